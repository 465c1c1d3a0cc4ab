"""Lay out a report's files: notebooks, results and the record of the run."""

import json
import platform
import shutil
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import nbformat

from clockbook.cache import NUMERICAL_LIBRARIES, file_digest
from clockbook.report import notebook
from clockbook.report.runs import Outcome
from clockbook.study import Study, file_safe

RECORDED_LIBRARIES = (
    *("clockbook", "jupyter-book", "papermill", "matplotlib", "numba"),
    *NUMERICAL_LIBRARIES,
)

Names = dict[str, dict[str, str]]
"""By page, the name among the results of each file that its run wrote."""


def gather_results(folder: Path, outcomes: Sequence[Outcome]) -> Names:
    """Gather every run's files in a new folder.

    The chapters' tables of one name are stacked. Any other file whose name is taken, such as one
    from a user's copy of a chapter, gets its page's name in front.
    """
    folder.mkdir()
    sources: dict[str, list[Path]] = defaultdict(list)
    names: Names = defaultdict(dict)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.is_users_own):
        for path in sorted(filter(Path.is_file, outcome.folder.glob("results/**/*"))):
            own = "_".join(path.relative_to(outcome.folder / "results").parts)
            is_free = own not in sources or (_is_table(path) and not outcome.is_users_own)
            name = own if is_free else file_safe(f"{outcome.stem}_{own}")
            sources[name].append(path)
            names[outcome.stem][own] = name
    for name, paths in sources.items():
        if len(paths) == 1:
            shutil.copyfile(paths[0], folder / name)
        else:
            import pandas as pd

            tables = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths]
            pd.concat(tables).to_csv(folder / name, index=False)
    return names


def _is_table(path: Path) -> bool:
    """Whether a file can be stacked. A clock's file is CSV too, but starts with comments."""
    with path.open("rb") as file:
        return path.suffix == ".csv" and file.read(1) != b"#"


def write_notebooks(folder: Path, outcomes: Sequence[Outcome], address: str) -> None:
    """Write the executed chapters, set to run on the study at ``address`` when opened.

    Each records what it said, so that a later build can tell whether it was edited.
    """
    folder.mkdir()
    for outcome in outcomes:
        if not outcome.edited:
            own = notebook.with_parameters(
                outcome.notebook, {"study": address, "results": "../results"}
            )
            own.metadata["clockbook"] = {
                "chapter": outcome.chapter.name,
                "run": outcome.part,
                "file": f"{outcome.stem}.ipynb",
                "written": notebook.source_digest(own),
            }
            nbformat.write(own, folder / f"{outcome.stem}.ipynb")


def write_record(path: Path, study: Study, address: str, outcomes: Sequence[Outcome]) -> None:
    """Write ``run.json``: what is needed to tell whether two reports came from the same things."""
    runs = [each.run for each in outcomes if each.run]
    chapters: dict[str, dict[str, object]] = {}
    parameters = {}
    for outcome in sorted(outcomes, key=lambda outcome: bool(outcome.left_out)):
        name = outcome.chapter.name
        name = f"{name} ({outcome.part})" if name in chapters else name
        if outcome.left_out:
            chapters[name] = {"left_out": outcome.left_out}
            continue
        edited = {"edited": True} if outcome.edited else {}
        chapters[name] = {"executed": outcome.executed, "printed": outcome.printed, **edited}
        values = notebook.parameters(outcome.notebook).items()
        parameters[name] = {k: v for k, v in values if k not in ("study", "out", "results")}
    inputs = sorted({file for run in runs for file in run.study.files()})
    record = {
        "study": address,
        "title": study.title,
        "seed": study.seed,
        "versions": {
            "python": platform.python_version(),
            **{name: version(name) for name in RECORDED_LIBRARIES},
        },
        "parameters": parameters,
        "inputs": {str(file): f"sha256:{file_digest(file)}" for file in inputs},
        "chapters": chapters,
    }
    text = json.dumps(record, indent=2, ensure_ascii=False, default=str)
    path.write_text(text + "\n", encoding="utf-8")


def chapters_in(out: Path) -> set[str]:
    """Name the chapters of the report that is now in ``out``, if there is one."""
    try:
        chapters = json.loads((out / "run.json").read_bytes())["chapters"]
        return {name for name, run in chapters.items() if "left_out" not in run}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return set()
