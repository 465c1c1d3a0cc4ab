"""The container that every stored clock shares: ``# key: value`` lines, then a CSV table."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from urllib.parse import quote, unquote

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.containers import file_format, read_workbook
from clockbook.io.tables import read_table, write_csv
from clockbook.io.text import read_text

FORMAT_VERSION = 1

# A spreadsheet that saves the file again may quote a line and pad it with separators.
_ENTRY = re.compile(r'("?)#\s*(\w[\w -]*):\s*(.*)')
_PADDING = ",;\t "
# What would break the line, be taken for padding, or start a formula in a spreadsheet cell.
_UNSAFE = re.compile(r'[\x00-\x1f"]|%(?=[0-9a-fA-F]{2})|[,;](?=\s*[=+\-@])|^ |[,; ]$')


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
        The table below the header, as `read_table` gives it.
    """

    kind: str | None
    header: dict[str, str]
    table: pd.DataFrame


def write_clock_file(
    path: str | Path, *, kind: str, header: Mapping[str, object], table: pd.DataFrame
) -> None:
    """Write header entries, then the table without its index and with every digit."""
    text = StringIO()
    for key, value in {
        "format": f"clockbook clock {FORMAT_VERSION}",
        "kind": kind,
        **header,
    }.items():
        text.write(f"# {key}: {_UNSAFE.sub(lambda match: quote(match[0]), str(value))}\n")
    write_csv(table, text)
    Path(path).write_text(text.getvalue(), encoding="utf-8", newline="\n")


def read_clock_file(
    path: str | Path, *, expect: Iterable[str] | Callable[[str], object] = ()
) -> ClockFile:
    """Read a stored clock, or a plain table of weights. `expect` is passed to `read_table`.

    Raises
    ------
    InputError
        If the file cannot be read, or is in a later format than this release knows.
    """
    entries = (match.groups() for line in _lines(Path(path)) if (match := _ENTRY.match(line)))
    header = {
        key.strip().lower(): unquote(value.rstrip(_PADDING + opening))
        for opening, key, value in entries
    }
    version = re.fullmatch(r"clockbook clock (\d+)", header.pop("format", "").lower())
    if version and int(version[1]) > FORMAT_VERSION:
        raise InputError(
            f"{path} is a clock in format {version[1]}, but this release reads formats up to "
            f"{FORMAT_VERSION}. Upgrade clockbook."
        )
    kind = header.pop("kind", "").lower() or None
    return ClockFile(kind, header, read_table(path, expect=expect, comment="#"))


def _lines(path: Path) -> list[str]:
    match file_format(path):
        case "workbook":
            return [",".join(row) for rows in read_workbook(path).values() for row in rows]
        case "parquet" | "r":
            return []
        case _:
            return read_text(path).split("\n")
