"""Move a finished report into the user's folder without losing anything of theirs."""

import hashlib
import json
import logging
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock

from clockbook.errors import InputError

logger = logging.getLogger(__name__)

STATE_FOLDER = ".clockbook"


def check_writable(out: Path) -> None:
    """Fail before the work, rather than after it, if ``out`` cannot hold a report."""
    nearest = next(path for path in (out, *out.parents) if path.exists())
    in_the_way = [out / name for name in ("html", "notebooks", "results")]
    for path in (nearest, *in_the_way):
        if path.is_file():
            raise InputError(f"{path} is a file where a folder is needed. Choose another --out.")


@contextmanager
def publishing(out: Path, *, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Give an empty folder whose files, once all are written, replace those in ``out``.

    Only files that clockbook wrote and nobody has changed are overwritten or removed. Any
    other file that is in the way is kept under a new name, with a warning. ``inputs`` are
    never removed.
    """
    state = out / STATE_FOLDER
    state.mkdir(parents=True, exist_ok=True)
    with FileLock(state / "lock"):
        stage = state / "stage"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        try:
            yield stage
            _replace(stage, out, state / "written.json", {path.resolve() for path in inputs})
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def _replace(stage: Path, out: Path, record: Path, inputs: set[Path]) -> None:
    before: dict[str, str] = json.loads(record.read_bytes()) if record.exists() else {}
    files = sorted(path for path in stage.rglob("*") if path.is_file())
    now = {path.relative_to(stage).as_posix(): _digest(path) for path in files}
    for name, digest in now.items():
        target = out / name
        if target.exists() and _digest(target) not in (digest, before.get(name)):
            _keep_aside(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(target)
    for name in before.keys() - now.keys():
        stale = (out / name).resolve()
        ours = stale.is_relative_to(out.resolve()) and stale not in inputs and "/" in name
        if ours and stale.is_file() and _digest(stale) == before[name]:
            stale.unlink()
    (stage / record.name).write_text(json.dumps(now, indent=0), encoding="utf-8")
    (stage / record.name).replace(record)


def _digest(path: Path) -> str:
    """Digest a file. Running a notebook and saving it does not count as an edit."""
    content = path.read_bytes() if path.is_file() else b""
    if path.suffix == ".ipynb":
        try:
            content = repr(["".join(c["source"]) for c in json.loads(content)["cells"]]).encode()
        except (ValueError, KeyError, TypeError):
            logger.debug("%s is not a valid notebook; comparing its bytes.", path)
    return hashlib.sha256(content).hexdigest()


def _keep_aside(path: Path) -> None:
    names = (path.with_name(f"{path.stem}.yours-{number}{path.suffix}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    logger.warning("%s is not as clockbook wrote it. Your version is kept as %s.", path, kept.name)
