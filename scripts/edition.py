"""Regenerate the real-data edition in book/, or check that it still holds."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from clockbook.chapters.contents import CHAPTERS
from clockbook.errors import BuildError, InputError
from clockbook.report.book import write_pages
from clockbook.report.kernel import ONE_THREAD
from clockbook.report.notebook import with_parameters
from clockbook.report.plan import checked_outline, plan
from clockbook.report.progress import Progress
from clockbook.report.runs import finish_all
from clockbook.report.template import notebook_path

STUDY = "papers"
BOOK = Path(__file__).parents[1] / "book"


def update() -> None:
    """Run every chapter on the real data, and replace the front page and the chapters."""
    study = checked_outline(STUDY)
    runs, _ = plan(STUDY, study)
    outcomes = finish_all(runs, environment={}, progress=Progress())
    outcomes.sort(key=lambda outcome: outcome.chapter.number)
    shutil.rmtree(BOOK / "chapters", ignore_errors=True)
    write_pages(BOOK, study, outcomes)
    for path in (BOOK / "chapters").glob("*.ipynb"):
        nbformat.write(with_parameters(nbformat.read(path, 4), {"study": STUDY}), path)


def check() -> None:
    """Compare the edition's cells with the notebooks', then have nbval compare its outputs."""
    for chapter in CHAPTERS:
        shipped = with_parameters(nbformat.read(notebook_path(chapter), 4), {"study": STUDY})
        stored = nbformat.read(BOOK / "chapters" / f"{chapter.stem}.ipynb", 4)
        if [cell.source for cell in shipped.cells] != [cell.source for cell in stored.cells]:
            sys.exit(f"{chapter.stem} has changed since the edition was made. Run make edition.")
    with tempfile.TemporaryDirectory() as scratch:
        nbval = ["--nbval", "--nbval-current-env", "--numprocesses", "2", "--dist", "loadfile"]
        command = [sys.executable, "-m", "pytest", *nbval, BOOK / "chapters"]
        environment = {**os.environ, **ONE_THREAD, "IPYTHONDIR": scratch}
        sys.exit(subprocess.run(command, env=environment).returncode)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["update", "check"])
    try:
        {"update": update, "check": check}[parser.parse_args().action]()
    except (InputError, BuildError) as error:
        sys.exit(str(error))
