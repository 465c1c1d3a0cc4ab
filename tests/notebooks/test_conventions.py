"""The notebooks hold the analysis, and use the package only through its public names."""

import ast
import re
import sys
from pathlib import Path

import nbformat
import pytest

import clockbook as cb

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
LIBRARIES = {"numpy", "pandas", "scipy", "matplotlib", "sklearn", "statsmodels"}
LIBRARIES |= sys.stdlib_module_names

pytestmark = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def nodes(path):
    cells = nbformat.read(path, 4).cells
    return ast.walk(ast.parse("\n".join(c.source for c in cells if c.cell_type == "code")))


def test_only_public_names_are_used(path):
    for node in nodes(path):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for module in (
                [node.module] if hasattr(node, "module") else [a.name for a in node.names]
            ):
                assert module == "clockbook" or module.split(".")[0] in LIBRARIES
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
            if match := re.fullmatch(r"cb(?:\.(\w+))?", ast.unparse(node.value)):
                owner = getattr(cb, match[1]) if match[1] else cb
                assert node.attr in getattr(owner, "__all__", dir(owner)), ast.unparse(node)


def test_no_sentence_of_a_chapter_is_in_the_package(path):
    package = " ".join(" ".join(file.read_text().split()) for file in ROOT.glob("src/**/*.py"))
    texts = [
        n.value for n in nodes(path) if isinstance(n, ast.Constant) and isinstance(n.value, str)
    ]
    assert [text for text in texts if len(text.split()) > 7 and text in package] == []


def test_a_chapter_runs_from_a_question_to_a_takeaway_and_is_stored_clean(path):
    title, parameters, *_, last = cells = nbformat.read(path, 4).cells
    assert re.match(r"# .*\?$", title.source, re.MULTILINE)
    assert "parameters" in parameters.metadata["tags"]
    assert "takeaway" in last.metadata["tags"]
    assert not any(cell.get("outputs") for cell in cells)
    assert not any(re.search(r"\{[\w:]+\}`", cell.source) for cell in cells)
