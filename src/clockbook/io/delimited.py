"""Rows and fields of delimited text."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

Row = tuple[int, list[str]]
"""The number of a line, and its cells."""

# On a tie the earlier wins: commas may be decimal, and spaces may be part of a name.
SEPARATORS = "\t;,| "


def split_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Split text into rows, each with the number of its first line. Quotes may span lines."""
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    for row in reader:
        yield number, row
        number = reader.line_num + 1


def split_line(line: str, separator: str) -> list[str]:
    """Split one line into fields."""
    line = line.strip() if separator == " " else line.rstrip("\n")
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # A field of over 128 kB: this is not the line's separator.
        return [line]


def find_separator(lines: Sequence[str]) -> str:
    """Find the separator that splits the most lines into one number of fields.

    Spaces count only where no other separator splits most of the lines, since ordinary text
    holds them too.
    """
    lines = [line for line in lines if line.strip()]
    regular = {separator: _regular_lines(lines, separator) for separator in SEPARATORS}
    best = max(SEPARATORS[:-1], key=regular.__getitem__)
    split_by_best = sum(best in line for line in lines)
    if regular[" "] > regular[best] and 2 * split_by_best <= len(lines):
        return " "
    return best


def _regular_lines(lines: Sequence[str], separator: str) -> int:
    widths = Counter(len(split_line(line, separator)) for line in lines if separator in line)
    widths.pop(1, None)
    if separator in "\t;":  # Rare inside a value, so a ragged line is evidence too.
        return widths.total()
    return max(widths.values(), default=0)
