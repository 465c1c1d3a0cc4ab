"""Imports run one way: readers, then arrays or reads, then plots, chapters and the report."""

import ast
import subprocess
import sys

import clockbook
from clockbook.cache import PACKAGE

LAYERS = [
    {"errors"},
    {"cache", "parallel", "settings"},
    {"study"},
    {"readers"},
    {"stats", "genes"},
    {"arrays", "reads"},
    {"datasets"},
    {"plots"},
    {"chapters"},
    {"report"},
    {"cli"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
DISPLAY = {"matplotlib", "IPython", "nbformat", "papermill"}


def imports():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, layer, node, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (
                    (path, layer, node, [*node.module.split("."), a.name]) for a in node.names
                )


def test_a_module_imports_only_from_lower_layers():
    wrong = [
        (path.name, ".".join(name))
        for path, layer, _, name in imports()
        if (name[0] == "clockbook" and name[1] != layer and RANK[name[1]] >= RANK[layer])
        or (name[0] in DISPLAY and RANK[layer] < RANK["plots"])
    ]
    assert wrong == []


def test_the_package_imports_itself_in_the_form_that_the_cache_follows():
    wrong = [
        path.name
        for path, _, node, name in imports()
        if getattr(node, "level", 0) or (isinstance(node, ast.Import) and name[0] == "clockbook")
    ]
    assert wrong == []


def test_help_loads_no_scientific_library():
    script = "import sys, clockbook.cli as c; c.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_every_public_name_resolves():
    assert all(callable(getattr(clockbook, name)) for name in clockbook.__all__)
