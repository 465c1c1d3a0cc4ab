"""Tidy an executed notebook for readers, and read back what it found."""

import ast
import base64
import copy
from collections.abc import Iterator, Mapping
from typing import Any

from nbformat import NotebookNode

PORTABLE_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def tidy(notebook: NotebookNode) -> list[str]:
    """Remove what belongs to one run: paths, times and printed text, which is returned."""
    printed = [output.text for output in _outputs(notebook) if output.output_type == "stream"]
    notebook.metadata = NotebookNode(PORTABLE_METADATA)
    notebook.cells = [cell for cell in notebook.cells if not _has_tag(cell, "injected-parameters")]
    for cell in notebook.cells:
        cell.metadata = NotebookNode({"tags": tags} if (tags := cell.metadata.get("tags")) else {})
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, start=1):
        cell.execution_count = count
        cell.outputs = [output for output in cell.outputs if output.output_type != "stream"]
        if descriptions := [text for output in cell.outputs if (text := _note(output, "alt"))]:
            cell.metadata["mystnb"] = {"image": {"alt": " ".join(descriptions)}}
    return printed


def with_parameters(notebook: NotebookNode, values: Mapping[str, Any]) -> NotebookNode:
    """Write values into a copy's parameters cell, so that running it by hand repeats the run."""
    notebook = copy.deepcopy(notebook)
    cell = next(cell for cell in notebook.cells if _has_tag(cell, "parameters"))
    lines = cell.source.encode().split(b"\n")  # ast counts columns in bytes.
    for statement in reversed(ast.parse(cell.source).body):
        match statement:
            case ast.Assign([ast.Name(name)], old) if name in values:
                first, last = old.lineno - 1, (old.end_lineno or old.lineno) - 1
                before, after = lines[first][: old.col_offset], lines[last][old.end_col_offset :]
                lines[first : last + 1] = [before + repr(values[name]).encode() + after]
    cell.source = b"\n".join(lines).decode()
    return notebook


def question(notebook: NotebookNode) -> str:
    """Read the title, which is the chapter's question."""
    return notebook.cells[0].source.splitlines()[0].lstrip("# ")


def answer(notebook: NotebookNode) -> str:
    """Read the first sentence of the chapter's answer."""
    return next((text for output in _outputs(notebook) if (text := _note(output, "answer"))), "")


def figures(notebook: NotebookNode) -> dict[str, tuple[bytes, str]]:
    """Read each figure's PNG and caption, by the figure's name."""
    return {
        name: (base64.b64decode(output.data["image/png"]), _note(output, "alt"))
        for output in _outputs(notebook)
        if (name := _note(output, "figure"))
    }


def _outputs(notebook: NotebookNode) -> Iterator[NotebookNode]:
    return (output for cell in notebook.cells for output in cell.get("outputs", []))


def _note(output: NotebookNode, key: str) -> str:
    return output.get("metadata", {}).get("clockbook", {}).get(key, "")


def _has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])
