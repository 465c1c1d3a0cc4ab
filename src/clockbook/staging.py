"""Write into a user's folder all at once or not at all, and lose nothing of theirs.

A hidden folder there records the checksum of each file that clockbook wrote. That is how a later
run tells its own files, which it may replace, from the user's.
"""

import errno
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock

from clockbook.errors import InputError

logger = logging.getLogger(__name__)

STATE_FOLDER = ".clockbook"
_WRITTEN, _WRITING = "written.json", "writing.json"
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)

Move = tuple[Path, Path]


def check_writable(out: Path) -> None:
    """Fail before the work, rather than after it, if files cannot be written in ``out``."""
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file where a folder is needed. Choose another --out.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {nearest}: it is read-only. Choose another --out.")


@contextmanager
def lent_folder(folder: Path) -> Iterator[None]:
    """Make a folder, and afterwards remove as much of what was made as is still empty."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


@contextmanager
def publishing(
    out: Path, *, inputs: Collection[Path] = (), owned: Mapping[Path, bool] | None = None
) -> Iterator[Path]:
    """Give an empty folder whose files, if the block succeeds, replace ours in ``out``.

    A file is ours if clockbook wrote it and nobody has changed it. Any other file in the way is
    kept under a new name, with a warning. Our older files are removed only from the subfolders
    that are written again, so different commands can share ``out``.

    Parameters
    ----------
    inputs
        Files that are never removed. It is an error if one would be overwritten.
    owned
        Whether certain files in ``out`` are ours, where the caller knows better than a checksum.
    """
    check_writable(out)
    state = out / STATE_FOLDER
    stage, replaced = state / "stage", state / "replaced"
    with lent_folder(state), FileLock(state / "lock"):
        try:
            for folder in (stage, replaced):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            yield stage
            _commit(stage, replaced, out, {path.resolve() for path in inputs}, owned or {})
        except OSError as error:
            if error.errno not in _CANNOT_WRITE:
                raise
            raise InputError(
                f"Cannot write to {out}: {error.strerror}. Choose another --out."
            ) from error
        finally:
            for folder in (stage, replaced):
                shutil.rmtree(folder, ignore_errors=True)
            if not (state / _WRITTEN).exists():
                with suppress(OSError):
                    (state / "lock").unlink()


def written(out: Path) -> dict[str, str]:
    """Give the checksum of each file that clockbook wrote in ``out``, by its relative path."""
    done, begun = (_read_record(out / STATE_FOLDER / name) for name in (_WRITTEN, _WRITING))
    # A process that was killed while it moved files leaves some of each.
    return done | {name: digest for name, digest in begun.items() if _digest(out / name) == digest}


def _commit(
    stage: Path, replaced: Path, out: Path, inputs: set[Path], owned: Mapping[Path, bool]
) -> None:
    before = written(out)
    files = sorted(path for path in stage.rglob("*") if path.is_file())
    new = {path.relative_to(stage).as_posix(): _digest(path) for path in files}
    folders = tuple(f"{path.name}/" for path in stage.iterdir() if path.is_dir())
    stale = [name for name in before if name.startswith(folders) and name not in new]

    def is_ours(name: str) -> bool:
        return owned.get(out / name, _digest(out / name) == before.get(name))

    moves: list[Move] = []
    kept: list[Move] = []
    for name, digest in new.items():
        target = out / name
        if _digest(target) == digest:
            continue
        if target.resolve() in inputs:
            raise InputError(
                f"{target} is an input, and would be overwritten. Use a copy of it that lies "
                "elsewhere, or choose another --out."
            )
        check_writable(target.parent)
        if is_ours(name):
            moves.append((target, replaced / name))
        elif os.path.lexists(target):
            kept.append((target, _spare_name(target)))
        moves.append((stage / name, target))
    for name in stale:
        path = (out / name).resolve()
        if is_ours(name) and path.is_relative_to(out.resolve()) and path not in inputs:
            moves.append((out / name, replaced / name))

    state = out / STATE_FOLDER
    record = {name: digest for name, digest in before.items() if name not in stale} | new
    if (state / _WRITING).exists():
        _write_record(state / _WRITTEN, before)
    _write_record(state / _WRITING, record)
    try:
        _move_all([*kept, *moves])
    except BaseException:
        (state / _WRITING).unlink()
        raise
    (state / _WRITING).replace(state / _WRITTEN)
    for path, spare in kept:
        logger.warning("%s was in the way. Your version is kept as %s.", path, spare.name)


def _move_all(moves: list[Move]) -> None:
    """Make every move or, after an error or Ctrl-C, undo those that were made."""
    try:
        for source, target in moves:
            if os.path.lexists(source):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(source, target)
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                shutil.move(target, source)
        raise


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _spare_name(path: Path) -> Path:
    names = (path.with_name(f"{path.stem}.yours-{number}{path.suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _read_record(path: Path) -> dict[str, str]:
    """Without a readable record every file counts as the user's, which loses nothing."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _write_record(path: Path, record: Mapping[str, str]) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(record, indent=0), encoding="utf-8")
    draft.replace(path)
