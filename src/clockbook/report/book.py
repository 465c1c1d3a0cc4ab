"""Assemble the book's pages and render them with jupyter-book."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import nbformat
import yaml

from clockbook.cache import cached_folder
from clockbook.errors import BuildError
from clockbook.report.front_page import write_front_page
from clockbook.report.runs import Outcome
from clockbook.report.template import TEMPLATE
from clockbook.study import Study

THEME_FILES = Path(__file__).parent / "theme"
_CHAPTER_LINK = re.compile(r"\[([^\]]*)\]\((?:chapters/)?(\d\d_\w+)\.ipynb[^)]*\)")


def write_pages(folder: Path, study: Study, outcomes: Sequence[Outcome]) -> None:
    """Write the generated part of a book: ``index.md`` and ``chapters/``."""
    (folder / "chapters").mkdir(parents=True, exist_ok=True)
    built = {outcome.chapter.stem: outcome for outcome in outcomes if not outcome.left_out}
    for stem, outcome in built.items():
        executed = outcome.notebook()
        for cell in executed.cells:
            # A link to a chapter that was left out becomes its text.
            cell.source = _CHAPTER_LINK.sub(lambda m: m[0] if m[2] in built else m[1], cell.source)
        nbformat.write(executed, folder / "chapters" / f"{stem}.ipynb")
    write_front_page(folder, study, outcomes)


def render(study: Study, outcomes: Sequence[Outcome]) -> Path:
    """Render the book, unless the same pages have been rendered before. Returns its folder."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "book")
        shutil.copytree(TEMPLATE / "book", source, ignore=shutil.ignore_patterns("chapters"))
        write_pages(source, study, outcomes)
        _write_settings(source)
        pages = {str(path.relative_to(source)): path.read_bytes() for path in _files(source)}
        key = pages, _files(THEME_FILES), version("jupyter-book")
        return cached_folder("books", key, lambda folder: _jupyter_book(source, folder)) / "html"


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")


def _write_settings(source: Path) -> None:
    """Adapt the checkout's settings: here ``book/`` is the root, and chapters may be absent."""

    def text(name: str) -> str:
        return (TEMPLATE / name).read_text(encoding="utf-8").replace(" book/", " ")

    contents = yaml.safe_load(text("_toc.yml"))
    for part in contents["parts"]:
        part["chapters"] = [c for c in part["chapters"] if any(source.glob(f"{c['file']}.*"))]
    contents["parts"] = [part for part in contents["parts"] if part["chapters"]]
    (source / "_toc.yml").write_text(yaml.safe_dump(contents), encoding="utf-8")
    (source / "_config.yml").write_text(text("_config.yml"), encoding="utf-8")


def _jupyter_book(source: Path, folder: Path) -> None:
    program = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    command = [*program, "build", "-W", "--keep-going", "-q", str(source)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        log = folder.with_name("failed.log")
        log.write_text(result.stdout + result.stderr, encoding="utf-8")
        raise BuildError(f"jupyter-book could not render the book. See {log}.")
    shutil.move(source / "_build" / "html", folder / "html")
