"""Lay out a report's files: notebooks, results and the record of the run."""

import json
import platform
import shutil
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import nbformat
import pandas as pd

from clockbook.cache import NUMERICAL_LIBRARIES, file_digest
from clockbook.report.notebook import with_parameters
from clockbook.report.runs import Outcome, Run
from clockbook.study import Study

RECORDED_LIBRARIES = (
    *("clockbook", "jupyter-book", "papermill", "matplotlib", "numba"),
    *NUMERICAL_LIBRARIES,
)


def write_notebooks(folder: Path, outcomes: Sequence[Outcome], study: Study, address: str) -> None:
    """Write the executed chapters, set to run on the study at ``address`` when opened."""
    folder.mkdir()
    for outcome in outcomes:
        values = {"study": address, **study.chapters.get(outcome.chapter.name, {})}
        path = folder / f"{outcome.chapter.stem}.ipynb"
        nbformat.write(with_parameters(outcome.notebook(), values), path)


def write_results(folder: Path, outcomes: Sequence[Outcome]) -> None:
    """Gather every chapter's files. Tables that share a name become one."""
    folder.mkdir()
    by_name = defaultdict(list)
    for outcome in outcomes:
        for path in sorted(outcome.folder.glob("results/*")):
            by_name[path.name].append(path)
    for name, paths in by_name.items():
        if len(paths) == 1:
            shutil.copyfile(paths[0], folder / name)
        else:
            tables = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths]
            pd.concat(tables).to_csv(folder / name, index=False)


def write_record(
    path: Path, study: Study, address: str, runs: Sequence[Run], outcomes: Sequence[Outcome]
) -> None:
    """Write ``run.json``: what is needed to tell whether two reports came from the same things."""
    inputs = {file for run in runs for file in run.study.files()}
    record = {
        "study": address,
        "title": study.title,
        "seed": study.seed,
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in RECORDED_LIBRARIES},
        },
        "parameters": {run.chapter.name: run.parameters for run in runs},
        "inputs": {str(file): f"sha256:{file_digest(file)}" for file in sorted(inputs)},
        "chapters": {
            outcome.chapter.name: {"left_out": outcome.left_out}
            if outcome.left_out
            else {"executed": outcome.executed, "printed": outcome.printed}
            for outcome in outcomes
        },
    }
    path.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def chapters_in(out: Path) -> set[str]:
    """Name the chapters of the report that is now in ``out``, if there is one."""
    pages = (out / "html" / "chapters").glob("*.html")
    return {page.stem for page in pages}
