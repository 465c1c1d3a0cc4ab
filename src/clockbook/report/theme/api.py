"""Fill the API reference from the ``__init__.pyi`` files.

The source is parsed and never imported: numba, scikit-learn and matplotlib take seconds to load.
"""

import ast
import functools
import html
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from clockbook.report.theme.docstrings import to_html

_PACKAGE = Path(__file__).parents[2]
_LINE_LENGTH = 76

Definition = tuple[Path, ast.stmt]


class Namespace(SphinxDirective):
    """``{namespace} clockbook.stats`` gives a section for each public name in it."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        namespace = self.arguments[0]
        stub = _PACKAGE.joinpath(*namespace.split(".")[1:], "__init__.pyi")
        self.env.note_dependency(str(stub))
        imports = [s for s in _statements(stub) if isinstance(s, ast.ImportFrom) and s.module]
        names = [alias.asname or alias.name for line in imports for alias in line.names]
        sections: list[nodes.Node] = []
        for name in sorted(names, key=str.lower):
            if found := _find(stub, name):
                self.env.note_dependency(str(found[0]))
                title = f"cb{namespace.removeprefix('clockbook')}.{name}"
                text = f'<div class="clockbook-api">{_describe(title, *found)}</div>'
                body = nodes.raw("", text, format="html")
                sections.append(nodes.section("", nodes.title(name, name), body, ids=[name]))
        return sections


@functools.cache
def _statements(file: Path) -> list[ast.stmt]:
    return ast.parse(file.read_bytes()).body


def _find(file: Path, name: str) -> Definition | None:
    """Follow imports to where the package defines a name."""
    for statement in reversed(_statements(file)):  # The last of several overloads is the real one.
        match statement:
            case ast.FunctionDef(name=defined) | ast.ClassDef(name=defined) if defined == name:
                return file, statement
            case ast.Assign([ast.Name(defined)]) | ast.AnnAssign(ast.Name(defined)):
                if defined == name:
                    return file, statement
            case ast.ImportFrom(str(module), aliases, level):
                for alias in aliases:
                    if name == (alias.asname or alias.name):
                        base = file.parents[level - 1] if level else _PACKAGE.parent
                        path = base.joinpath(*module.split("."))
                        files = filter(
                            Path.exists, [path.with_suffix(".py"), path / "__init__.pyi"]
                        )
                        return next((_find(source, alias.name) for source in files), None)
    return None


def _describe(title: str, file: Path, definition: ast.stmt) -> str:
    if isinstance(definition, ast.FunctionDef):
        return _function(title, definition, is_method=False)
    if isinstance(definition, ast.ClassDef):
        return _class(title, file, definition)
    # A constant is described by the string below it.
    statements = _statements(file)
    below = ast.Module(statements[statements.index(definition) + 1 :], [])
    return _entry(title, ast.get_docstring(below))


def _class(title: str, file: Path, definition: ast.ClassDef) -> str:
    members = list(_members(file, definition))
    methods = {m.name: m for m in members if isinstance(m, ast.FunctionDef)}
    if "__init__" in methods:
        arguments = _arguments(methods["__init__"], is_method=True)
    else:
        fields = (ast.unparse(m) for m in members if isinstance(m, ast.AnnAssign))
        is_record = definition.decorator_list or "NamedTuple" in map(ast.unparse, definition.bases)
        arguments = [f for f in fields if is_record and f[0] != "_" and "ClassVar" not in f]
    described = (
        _function(f"{definition.name}.{name}", method, is_method=True)
        for name, method in methods.items()
        if not name.startswith("_")
    )
    entry = _entry(_call(f"class {title}", arguments, ""), ast.get_docstring(definition))
    return f'{entry}<div class="clockbook-members">{"".join(described)}</div>'


def _members(file: Path, definition: ast.ClassDef) -> Iterator[ast.stmt]:
    """List what a class inherits within the package, and then its own body."""
    for base in definition.bases:
        match _find(file, ast.unparse(base)):
            case (home, ast.ClassDef() as parent) if parent is not definition:
                yield from _members(home, parent)
    yield from definition.body


def _function(title: str, function: ast.FunctionDef, *, is_method: bool) -> str:
    returns = ast.unparse(function.returns).strip("'") if function.returns else ""
    decorators = " ".join(map(ast.unparse, function.decorator_list))
    if "property" in decorators:
        signature = f"{title}: {returns}" if returns else title
    else:
        arguments = _arguments(function, is_method=is_method and "staticmethod" not in decorators)
        signature = _call(title, arguments, returns and f" -> {returns}")
    return _entry(signature, ast.get_docstring(function))


def _arguments(function: ast.FunctionDef, *, is_method: bool) -> list[str]:
    def spell(argument: ast.arg, default: ast.expr | None = None) -> str:
        kind = ast.unparse(argument.annotation).strip("'") if argument.annotation else ""
        value = f" = {ast.unparse(default)}" if default else ""
        return argument.arg + (kind and f": {kind}") + value

    given = function.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    spelt = list(map(spell, positional, defaults))
    if given.posonlyargs:
        spelt.insert(len(given.posonlyargs), "/")
    if given.vararg or given.kwonlyargs:
        spelt.append(f"*{spell(given.vararg)}" if given.vararg else "*")
    spelt += map(spell, given.kwonlyargs, given.kw_defaults)
    spelt += [f"**{spell(given.kwarg)}"] if given.kwarg else []
    return spelt[is_method:]


def _call(title: str, arguments: list[str], returns: str) -> str:
    line = f"{title}({', '.join(arguments)}){returns}"
    if len(line) <= _LINE_LENGTH:
        return line
    return "\n".join([f"{title}(", *(f"    {argument}," for argument in arguments), f"){returns}"])


def _entry(signature: str, docstring: str | None) -> str:
    return f"<pre>{html.escape(signature)}</pre>\n{to_html(docstring or '')}\n"


def setup(app: Sphinx) -> None:
    app.add_directive("namespace", Namespace)
