"""Read and change notebooks: their parameters, their outputs, and whether anyone edited them."""

import copy
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from nbformat import NotebookNode

from clockbook.report.parameters import fill_cell, parse_cell

PORTABLE_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def tagged(notebook: NotebookNode, tag: str) -> list[NotebookNode]:
    """List the cells that have a tag."""
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def outputs(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    """Yield what some cells showed."""
    return (output for cell in cells for output in cell.get("outputs", []))


def parameters(notebook: NotebookNode) -> dict[str, Any]:
    """Read the values in the parameters cell."""
    cells = tagged(notebook, "parameters")
    return {each.name: each.default for cell in cells for each in parse_cell(cell.source)}


def with_parameters(notebook: NotebookNode, values: Mapping[str, Any]) -> NotebookNode:
    """Write values into a copy's parameters cell, so that running it by hand repeats the run."""
    notebook = copy.deepcopy(notebook)
    for cell in tagged(notebook, "parameters"):
        cell.source = fill_cell(cell.source, values)
    return notebook


def source_digest(notebook: NotebookNode, *, tags: bool = True) -> str:
    """Digest what the cells say. Running a notebook, which may add an empty cell, is no change."""
    sources = [
        (cell.source, sorted(cell.metadata.get("tags", []))) if tags else cell.source
        for cell in notebook.cells
        if cell.source.strip()
    ]
    return hashlib.sha256(repr(sources).encode()).hexdigest()


def question(notebook: NotebookNode) -> str:
    """Read the title, as Markdown; empty if there is none."""
    first = notebook.cells[0]
    is_title = first.cell_type == "markdown" and first.source.startswith("# ")
    return first.source.splitlines()[0].removeprefix("# ").strip() if is_title else ""


def tidy(notebook: NotebookNode) -> list[str]:
    """Remove what belongs to one run: paths, times and warnings, which are returned."""
    warned = [each.text for each in outputs(notebook.cells) if each.get("name") == "stderr"]
    notebook.metadata = NotebookNode(PORTABLE_METADATA)
    injected = tagged(notebook, "injected-parameters")
    notebook.cells = [cell for cell in notebook.cells if cell not in injected]
    for cell in notebook.cells:
        cell.metadata = NotebookNode({"tags": tags} if (tags := cell.metadata.get("tags")) else {})
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, start=1):
        cell.execution_count = count
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return warned
