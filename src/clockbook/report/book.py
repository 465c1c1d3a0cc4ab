"""Assemble the book's pages and render them with jupyter-book."""

import copy
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode

from clockbook.cache import cached_folder, code_digest, private_folder
from clockbook.errors import BuildError
from clockbook.report import notebook, template
from clockbook.report.front_page import write_front_page, write_results_page
from clockbook.report.results import Names
from clockbook.report.runs import Outcome
from clockbook.study import Study, file_safe

THEME_FILES = Path(__file__).parent / "theme"
OWN_CHAPTERS = "Your own chapters"
_RESULT_LINK = re.compile(r"(?<=\]\(\.\./results/)[^)]+(?=\))")


def write_pages(
    folder: Path, study: Study, outcomes: Sequence[Outcome], results: Path, names: Names
) -> None:
    """Write the generated part of a book, with those of the results that its pages link to."""
    built = [outcome for outcome in outcomes if not outcome.left_out]
    pages = {each.stem: _page(each, names.get(each.stem, {})) for each in built}
    for subfolder in ("chapters", "results"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    for stem, page in pages.items():
        nbformat.write(page, folder / "chapters" / f"{file_safe(stem)}.ipynb")
        for output in notebook.outputs(page.cells):
            for name in _RESULT_LINK.findall(output.get("data", {}).get("text/markdown", "")):
                if (results / name).is_file() and name == file_safe(name):
                    shutil.copyfile(results / name, folder / "results" / name)
    write_front_page(folder, study, outcomes, pages)
    write_results_page(folder, built, names)


def _page(outcome: Outcome, names: Mapping[str, str]) -> NotebookNode:
    """Make a run's notebook fit to be published: with sound links and nobody's rows."""
    page = copy.deepcopy(outcome.notebook)
    for cell in notebook.tagged(page, "people"):
        if cell.cell_type == "code":
            cell.outputs = []
    for output in notebook.outputs(page.cells):
        if text := output.get("data", {}).get("text/markdown"):
            output.data["text/markdown"] = _RESULT_LINK.sub(lambda m: names.get(m[0], m[0]), text)
    about = {"number": outcome.chapter.number, "part": outcome.part, "edited": bool(outcome.edited)}
    page.metadata["clockbook"] = {key: value for key, value in about.items() if value}
    return page


def render(study: Study, outcomes: Sequence[Outcome], results: Path, names: Names) -> Path:
    """Render the book, unless the same pages have been rendered before. Returns its folder."""
    with tempfile.TemporaryDirectory(dir=private_folder("scratch")) as scratch:
        source, generated = Path(scratch, "book"), shutil.ignore_patterns("chapters", "results")
        shutil.copytree(template.TEMPLATE / "book", source, ignore=generated)
        write_pages(source, study, outcomes, results, names)
        _write_settings(source, [outcome for outcome in outcomes if not outcome.left_out])
        pages = {str(path.relative_to(source)): path.read_bytes() for path in _files(source)}
        shipped = [
            path.read_bytes() for path in (*_files(THEME_FILES), *_files(template.NOTEBOOKS))
        ]
        key = pages, shipped, code_digest(), version("jupyter-book")
        # A slip in a user's own Markdown should not cost them the book.
        strict = not any(outcome.edited for outcome in outcomes)
        return cached_folder("books", key, lambda new: _jupyter_book(source, new, strict)) / "html"


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")


def _contents(text: str, built: Sequence[Outcome]) -> dict[str, Any]:
    """Add the user's own chapters to the contents. The theme fits the rest to what was built."""
    table = yaml.safe_load(text)
    last = max(i for i, part in enumerate(table["parts"]) if "chapters/" in str(part["chapters"]))
    own = [
        {"file": f"chapters/{file_safe(each.stem)}", "title": f"{each.chapter.number}. {each.stem}"}
        for each in built
        if each.is_users_own
    ]
    if own:  # jupyter-book refuses an empty part.
        table["parts"].insert(last + 1, {"caption": OWN_CHAPTERS, "chapters": own})
    return table


def _write_settings(source: Path, built: Sequence[Outcome]) -> None:
    """Adapt the checkout's settings: here ``book/`` is the root."""

    def text(name: str) -> str:
        return (template.TEMPLATE / name).read_text(encoding="utf-8").replace(" book/", " ")

    (source / "_toc.yml").write_text(yaml.safe_dump(_contents(text("_toc.yml"), built)), "utf-8")
    (source / "_config.yml").write_text(text("_config.yml"), encoding="utf-8")


def _jupyter_book(source: Path, folder: Path, strict: bool) -> None:
    # Sphinx makes many small objects, and collecting them less often saves a fifth of its time.
    start = "import gc; gc.set_threshold(100_000); from jupyter_book.cli.main import main; main()"
    program = [sys.executable, "-c", start]
    command = [*program, "build", *["-W", "--keep-going"] * strict, "-q", str(source)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        log = folder.with_name("failed.log")
        log.write_text(result.stdout + result.stderr, encoding="utf-8")
        raise BuildError(f"jupyter-book could not render the book. See {log}.")
    shutil.move(source / "_build" / "html", folder / "html")
