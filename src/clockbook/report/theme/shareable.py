"""The part of an executed notebook that may be passed on: no people's rows, and no paths."""

import re
from typing import Any

from clockbook.report.notebook import PORTABLE_METADATA
from clockbook.report.parameters import fill_cell, parse_cell

Cell = dict[str, Any]

_WITHHELD = {"people", "injected-parameters", "remove-cell"}
_PATHS = {"study": "../study.yml", "out": "", "results": "../results"}
"""What stands in for each path: the places as seen from a report's own notebooks."""


def tags(cell: Cell) -> set[str]:
    """Read a cell's tags."""
    return set(cell["metadata"].get("tags", ()))


def shareable_cells(notebook: dict[str, Any]) -> list[Cell]:
    """Copy the cells that both the page and its download are made from."""
    injected = {
        parameter.name: parameter.default
        for cell in notebook["cells"]
        if "injected-parameters" in tags(cell)
        for parameter in parse_cell("".join(cell["source"]))
    }
    return [_copy(cell, injected) for cell in notebook["cells"] if not tags(cell) & _WITHHELD]


def as_notebook(cells: list[Cell]) -> dict[str, Any]:
    """Wrap cells as a notebook, in the last format whose cells need no IDs."""
    return {"cells": cells, "metadata": PORTABLE_METADATA, "nbformat": 4, "nbformat_minor": 4}


def _copy(cell: Cell, injected: dict[str, Any]) -> Cell:
    copy = {key: value for key, value in cell.items() if key != "id"}
    copy |= {"source": "".join(cell["source"]), "metadata": {"tags": sorted(tags(cell))}}
    if "parameters" in tags(cell):
        copy["source"] = _without_paths(fill_cell(copy["source"], injected))
    if "outputs" in cell:
        # Warnings and tracebacks name files and samples.
        copy["outputs"] = [
            output
            for output in cell["outputs"]
            if output["output_type"] != "error"
            and output.get("name") != "stderr"
            and "remove-output" not in tags(cell)
        ]
    return copy


def _without_paths(source: str) -> str:
    study = next((p.default for p in parse_cell(source) if p.name == "study"), None)
    is_built_in = isinstance(study, str) and re.fullmatch(r"demo|papers(-full)?", study)
    return fill_cell(source, _PATHS | ({"study": study} if is_built_in else {}))
