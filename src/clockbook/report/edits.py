"""Find what the user has changed or added in a report's ``notebooks/``."""

import re
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from clockbook.errors import InputError
from clockbook.report.contents import shipped_chapters
from clockbook.report.notebook import parameters, source_digest
from clockbook.staging import written
from clockbook.study import portable_path

_SET_ASIDE = re.compile(r"^\.|\.yours-\d+$")


@dataclass(frozen=True)
class Edits:
    """The notebooks of a report.

    Attributes
    ----------
    changed
        Notebooks whose cells have changed, by the chapter and the panel or cohort that they were
        written for.
    added
        The user's own notebooks, copies of chapters among them.
    untouched
        Those that say what they said when they were written, though they may have been run.
    """

    changed: dict[tuple[str, str], Path]
    added: list[Path]
    untouched: list[Path]


def find_edits(out: Path) -> Edits:
    """Sort the notebooks of the report in ``out``, if there is one."""
    edits, digests = Edits({}, [], []), written(out)
    shipped = {chapter.stem: chapter.name for chapter in shipped_chapters()}
    for path in sorted(out.glob("notebooks/*.ipynb")):
        if _SET_ASIDE.search(path.stem):
            continue
        notebook = read_notebook(path)
        origin = notebook.metadata.get("clockbook", {})
        sources = "".join(cell.source for cell in notebook.cells)
        if "clockbook.chapters" in sources:
            # Release 0.1.0 wrote it, and its modules are gone. If changed, it will be kept aside.
            if source_digest(notebook, tags=False) == digests.get(f"notebooks/{path.name}"):
                edits.untouched.append(path)
        elif origin.get("file") != path.name and path.stem in shipped:
            edits.changed[shipped[path.stem], ""] = path
        elif origin.get("file") != path.name:
            if sources.strip():
                edits.added.append(path)
        elif source_digest(notebook) == origin["written"]:
            edits.untouched.append(path)
        else:
            edits.changed[origin["chapter"], origin["run"]] = path
    return edits


def check_study(edits: Edits, study: str | Path) -> None:
    """Refuse a notebook whose parameters name another study than the report's."""
    for path in (*edits.changed.values(), *edits.added):
        named = parameters(read_notebook(path)).get("study")
        if not isinstance(named, str) or named == study:
            continue
        if isinstance(study, str) or (path.parent / named).resolve() not in (
            study.resolve(),
            study.resolve().parent,
        ):
            wanted = portable_path(study, path.parent) if isinstance(study, Path) else study
            raise InputError(
                f"{path} sets study = {named!r}, but this report is about {wanted!r}. Set that, or "
                "move the notebook out of that folder."
            )


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook that a user may have saved."""
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"{path} is not a notebook that Jupyter can open. Move it away.") from None
