"""The container that every stored clock shares: ``# key: value`` lines, then a CSV table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from urllib.parse import quote, unquote

import pandas as pd

from clockbook.errors import InputError

FORMAT_VERSION = 1

# A spreadsheet that re-saves the file may quote a line and pad it with separators.
_ENTRY = re.compile(r'"?#\s*([\w -]+?)\s*:[ ]?(.*?)"?[,;\t]*')
# What would break the line, be lost on reading, or start a formula in a spreadsheet cell.
_UNSAFE = re.compile(
    r'[\x00-\x1f\x85\u2028\u2029"]|%(?=[0-9a-fA-F]{2})|[,;](?=\s*[=+\-@]|$)',
)


@dataclass(frozen=True)
class ClockFile:
    """A stored clock, not yet interpreted.

    Attributes
    ----------
    kind
        What the clock scores, such as ``"array"``. None for a plain table with no header lines.
    header
        The other header entries, by lower-case key.
    table
        The table below the header, as strings.
    """

    kind: str | None
    header: dict[str, str]
    table: pd.DataFrame


def write_clock_file(
    path: str | Path, *, kind: str, header: Mapping[str, object], table: pd.DataFrame
) -> None:
    """Write header entries, then the table without its index and with every digit."""
    entries = {"format": f"clockbook clock {FORMAT_VERSION}", "kind": kind, **header}
    lines = [f"# {key}: {_escape(str(value))}\n" for key, value in entries.items()]
    text = "".join(lines) + table.to_csv(index=False, lineterminator="\n")
    Path(path).write_text(text, encoding="utf-8")


def read_clock_file(path: str | Path) -> ClockFile:
    """Read a stored clock, or a plain table of weights.

    Raises
    ------
    InputError
        If the file is missing, or was written in a later format than this release knows.
    """
    lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    entries = [match for line in lines if (match := _ENTRY.fullmatch(line))]
    header = {match[1].lower(): unquote(match[2]) for match in entries}
    _check_version(header.pop("format", None), path)
    table = pd.read_csv(StringIO("\n".join(lines[len(entries) :])), dtype=str)
    return ClockFile(header.pop("kind", None), header, table)


def _escape(value: str) -> str:
    return _UNSAFE.sub(lambda match: quote(match[0], safe=""), value)


def _check_version(stated: str | None, path: str | Path) -> None:
    version = re.fullmatch(r"clockbook clock (\d+)", stated or "")
    if version and int(version[1]) > FORMAT_VERSION:
        raise InputError(
            f"{path} is a clock in format {version[1]}, but this release reads formats up to "
            f"{FORMAT_VERSION}. Upgrade clockbook."
        )
