"""A chapter's parameters, which its cell tagged ``parameters`` alone defines.

Each is a line ``name = literal  # meaning``, and its default gives its type.
"""

import ast
import json
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clockbook.errors import InputError, suggest
from clockbook.report.contents import Chapter, shipped_chapters
from clockbook.study import Study

SET_BY_BUILD = ("study", "out", "results", "panel", "cohort")
"""Parameters that say what a run is on and where it writes. A study file cannot set them."""

_INJECTED = "# Parameters\n"
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Parameter:
    """One line of a parameters cell."""

    name: str
    default: Any
    meaning: str


def list_parameters(notebook: Path) -> list[Parameter]:
    """List the name, default and meaning of each parameter of a notebook."""
    cells = json.loads(notebook.read_bytes())["cells"]
    tagged = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
    return parse_cell(next(("".join(cell["source"]) for cell in tagged), ""))


def parse_cell(source: str) -> list[Parameter]:
    """Read a cell's assignments. The default of one that is no literal is ``...``."""
    lines, found = source.encode().split(b"\n"), []
    for name, node in _assignments(source):
        rest = lines[(node.end_lineno or 0) - 1][node.end_col_offset :].decode()
        try:
            default = ast.literal_eval(node)
        except (ValueError, TypeError):
            default = ...
        found.append(Parameter(name, default, rest.partition("#")[2].strip()))
    return found


def fill_cell(source: str, values: Mapping[str, Any]) -> str:
    """Write values into a cell's assignments, and leave the rest of it as it is."""
    lines = source.encode().split(b"\n")  # ast counts columns in bytes.
    for name, old in reversed(_assignments(source)):
        if name in values:
            first, last = old.lineno - 1, (old.end_lineno or old.lineno) - 1
            before, after = lines[first][: old.col_offset], lines[last][old.end_col_offset :]
            lines[first : last + 1] = [before + _literal(values[name]).encode() + after]
    return b"\n".join(lines).decode()


def _assignments(source: str) -> list[tuple[str, ast.expr]]:
    # IPython's own commands are not Python.
    lines = ("" if line.startswith(("%", "!")) else line for line in source.split("\n"))
    found = []
    with suppress(SyntaxError):  # The kernel reports it, with its place.
        for statement in ast.parse("\n".join(lines)).body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    found += [(name, value)] if value else []
    return found


def _literal(value: Any) -> str:
    """Write a value as Python, in the double quotes of the notebooks."""
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def convert(chapter: Chapter, given: Mapping[str, Any], *, source: str) -> dict[str, Any]:
    """Check the names that a study file sets for a chapter, and give its texts their types."""
    defaults = _defaults(list_parameters(chapter.path))
    settable = {name.lower(): name for name in defaults if name not in SET_BY_BUILD}
    values = {}
    for typed, text in given.items():
        place = f"{source}, chapter {chapter.name}"
        if not (name := settable.get(typed.lower())):
            raise InputError(f"{place}: unknown setting {typed!r}.{suggest(typed, settable)}")
        values[name] = _from_text(text, defaults[name])
        if not _fits(values[name], defaults[name]):
            raise InputError(f"{place}: {name} should be {_kind(defaults[name])}, not {text!r}.")
    return values


def _defaults(parameters: list[Parameter]) -> dict[str, Any]:
    return {parameter.name: parameter.default for parameter in parameters}


def _from_text(given: Any, default: Any) -> Any:
    """Convert text to the type of ``default``. What does not convert is returned as it is."""
    if isinstance(default, list | tuple):
        items = given if isinstance(given, list | tuple) else [given]
        return [_from_text(item, default[0] if default else "") for item in items]
    if default is None and isinstance(given, list):
        return [_from_text(item, None) for item in given]
    if not isinstance(given, str) or isinstance(default, str):
        return given
    if isinstance(default, bool):
        return _TRUTH.get(given.lower(), given)
    with suppress(ValueError):
        if math.isfinite(number := float(given)):
            return int(number) if number.is_integer() and type(default) is not float else number
    return given


def _fits(value: Any, default: Any) -> bool:
    if default is None or ... in (value, default):
        return True
    if isinstance(default, list | tuple):
        example = default[0] if default else None
        return isinstance(value, list | tuple) and all(_fits(item, example) for item in value)
    return type(value) is type(default) or (type(value), type(default)) == (int, float)


def _kind(default: Any) -> str:
    if isinstance(default, list | tuple):
        return f"a list in which each item is {_kind(default[0])}" if default else "a list"
    return _KINDS.get(type(default), f"like {default!r}")


def check_running(chapter: str, study: Study) -> list[str]:
    """Check the parameters of the notebook that this kernel is running.

    Parameters
    ----------
    chapter
        The chapter's name, such as ``residuals``.

    Returns
    -------
    A sentence for each parameter whose value is not the one that the study sets. There are none
    outside IPython.

    Raises
    ------
    InputError
        If papermill was given an unknown name or a value of the wrong type, which it lets pass.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return []
    stated, injected = _cells_run(shell.history_manager.input_hist_raw)
    shipped = next((c for c in shipped_chapters() if chapter in (c.name, c.stem)), None)
    # A report's copy holds the study's values, which may not show the type: 4 for 4.5 or None.
    defaults = _defaults(list_parameters(shipped.path)) if shipped else {}
    for name, value in injected.items():
        if name not in stated:
            raise InputError(f"{chapter} has no parameter {name!r}.{suggest(name, stated)}")
        if not _fits(value, default := defaults.get(name, stated[name])):
            option = f"-r {name} TEXT" if isinstance(default, str) else f"-y '{name}: {default}'"
            raise InputError(
                f"The parameter {name} should be {_kind(default)}, not {value!r}. "
                f"Pass it in the form {option}."
            )
    if shipped is None:
        return []
    running = stated | injected
    wanted = convert(shipped, study.chapters.get(shipped.name, {}), source="The study")
    return [
        f"This run has {name} = {_literal(used)}, where the study sets {_literal(value)}."
        for name, value in wanted.items()
        if name in running
        and (used := shell.user_ns.get(name) if running[name] is ... else running[name]) != value
    ]


def _cells_run(history: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Find the parameters cell as it was last run, and what papermill has set since.

    A kernel sees no tags, so the cell is known by its setting ``study`` and ``out``.
    """
    stated: dict[str, Any] = {}
    injected: dict[str, Any] = {}
    for source in history:
        values = _defaults(parse_cell(source))
        if stated and source.startswith(_INJECTED):
            injected = values
        elif {"study", "out"} <= values.keys():
            stated, injected = values, {}
    return stated, injected
