"""Imports run one way: files, then clocks and statistics, then cohorts, models and the report."""

import ast
import subprocess
import sys
from importlib import import_module

from clockbook.cache import PACKAGE

LAYERS = [
    {"errors"},
    {"cache", "parallel", "settings", "staging"},
    {"study"},
    {"io"},
    {"clocks", "stats", "genes"},
    {"arrays", "reads"},
    {"models"},
    {"datasets", "plots"},
    {"predicting"},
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


def test_help_loads_no_scientific_library():
    script = "import sys, clockbook.cli as c; c.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_every_public_name_resolves_whatever_was_imported_first():
    """A module that shares a public function's name would take its place."""
    for stub in PACKAGE.rglob("__init__.pyi"):
        package = import_module(".".join(stub.parent.relative_to(PACKAGE.parent).parts))
        for name in package.__all__:
            assert not (stub.parent / f"{name}.py").exists(), name
            assert getattr(package, name).__doc__, name
