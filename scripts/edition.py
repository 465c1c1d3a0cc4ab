"""Regenerate the real-data edition in book/, or check that it still holds."""

import argparse
import difflib
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat

from clockbook.errors import BuildError, InputError
from clockbook.report import notebook
from clockbook.report.book import write_pages
from clockbook.report.build import finish
from clockbook.report.plan import checked_outline, plan
from clockbook.report.progress import Progress
from clockbook.report.results import gather_results
from clockbook.report.runs import Runner

STUDY = "papers"
BOOK = Path(__file__).parents[1] / "book"


def write(book: Path) -> None:
    """Run every chapter on the real data, and replace the generated pages of a book."""
    study = checked_outline(STUDY)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        outcomes = finish(plan(STUDY, study)[0], Runner(scratch, Progress()))
        # A cohort that cannot have a chapter needs no mention, where another has it.
        built = sorted((each for each in outcomes if not each.left_out), key=lambda each: each.stem)
        names = gather_results(scratch / "all", built)
        for generated in ("chapters", "results"):
            shutil.rmtree(book / generated, ignore_errors=True)
        write_pages(book, study, built, scratch / "all", names)
    for path in book.glob("chapters/*.ipynb"):
        nbformat.write(notebook.with_parameters(nbformat.read(path, 4), {"study": STUDY}), path)


def words(book: Path) -> list[str]:
    """List the lines of the generated pages: code, prose and rounded numbers, but no images."""
    texts = [(book / name).read_text(encoding="utf-8") for name in ("index.md", "results.md")]
    for path in sorted(book.glob("chapters/*.ipynb")):
        cells = nbformat.read(path, 4).cells
        shown = [output.get("data", {}) for output in notebook.outputs(cells)]
        texts += [path.name, *(cell.source for cell in cells)]
        texts += [data.get("text/markdown", data.get("text/plain", "")) for data in shown]
    return "\n".join(texts).splitlines()


def check() -> None:
    """Make the edition afresh, and fail where it differs from the stored one."""
    with tempfile.TemporaryDirectory() as fresh:
        write(Path(fresh))
        if changes := list(difflib.unified_diff(words(BOOK), words(Path(fresh)), n=0, lineterm="")):
            sys.exit("\n".join([*changes, "The edition is out of date. Run make edition."]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["update", "check"])
    try:
        write(BOOK) if parser.parse_args().action == "update" else check()
    except (InputError, BuildError) as error:
        sys.exit(str(error))
