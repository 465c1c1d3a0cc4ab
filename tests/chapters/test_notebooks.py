"""The shipped notebooks keep to the form that builds and readers rely on."""

import ast

import nbformat
import pytest

from clockbook.chapters.contents import CHAPTERS
from clockbook.report.template import TEMPLATE, notebook_path

pytestmark = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.stem)


def code_cells(chapter):
    return [c for c in nbformat.read(notebook_path(chapter), 4).cells if c.cell_type == "code"]


def cell_values(chapter):
    (cell,) = [cell for cell in code_cells(chapter) if "parameters" in cell.metadata.tags]
    return {s.targets[0].id: ast.literal_eval(s.value) for s in ast.parse(cell.source).body}


def test_the_parameters_cell_repeats_the_defaults(chapter):
    values, defaults = cell_values(chapter), chapter.parameters({}, source="")
    assert (values.pop("study"), values.pop("out")) == ("demo", "")
    assert values.keys() == dict(defaults).keys()
    assert chapter.parameters(values, source="") == defaults


def test_the_manual_lists_every_parameter(chapter):
    manual = (TEMPLATE / "book/guide/parameters.md").read_text(encoding="utf-8")
    own = "".join(s for s in manual.split("\n## ") if f"`{chapter.name}`" in s.splitlines()[0])
    for name, value in cell_values(chapter).items():
        shown = repr(value).replace("'", "") or '""'
        assert name in ("study", "out") or f"| `{name}` | `{shown}` |" in own


def test_code_is_folded_away_defines_nothing_and_has_no_outputs(chapter):
    for cell in code_cells(chapter):
        assert {"hide-input", "remove-cell"} & set(cell.metadata.tags)
        assert not cell.outputs
        nodes = ast.walk(ast.parse(cell.source))
        assert not any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes)
