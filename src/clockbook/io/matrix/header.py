"""Find the header, the separator and the orientation at the top of a text matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from clockbook.errors import InputError
from clockbook.io.delimited import find_separator, split_line
from clockbook.io.matrix.layout import N_PREVIEW_ROWS, PROBE_HEADINGS, no_probes
from clockbook.io.matrix.probes import is_probe, mentions_probe
from clockbook.io.values import clean, is_number, is_text, name_key

MAX_LINE_CHARACTERS = 128 * 2**20
_HEADER_WITHIN = 1000
_PREVIEW_CHARACTERS = 16 * 2**20


@dataclass(frozen=True)
class Head:
    """The top of a text matrix.

    Attributes
    ----------
    header
        One name for each field of a data line.
    lines
        The lines below the header that have been taken from the stream already.
    first_line
        The number of the first of them.
    rows
        The first data lines, split.
    """

    separator: str
    probes_in_rows: bool
    header: list[str]
    lines: list[str]
    first_line: int
    rows: list[list[str]]
    is_series: bool

    def preview(self, column: int) -> list[str]:
        """Give the first cells of a column."""
        return [row[column] if column < len(row) else "" for row in self.rows]


def read_head(stream: TextIO, path: Path) -> Head:
    """Read a stream up to its first few data lines."""
    lines, first, separator = _read_to_probes(stream, path)
    below = [split_line(line, separator) for line in lines[first:] if _is_filled(line)]
    in_rows = any(map(is_number, _edges(below[0]))) and sum(map(is_probe, _edges(below[0]))) < 3
    in_rows = in_rows or (len(below) > 1 and any(map(is_probe, _edges(below[1]))))
    if in_rows:
        rows = [row for row in below if any(map(is_probe, _edges(row)))]
        position, header = _header_above(lines[:first], rows[0], separator, path)
    else:
        position, header, rows = first, below[0], below[1:]
    return Head(
        separator,
        in_rows,
        _align(header, rows, path),
        lines[position + 1 :],
        position + 2,
        rows,
        is_series=any(line.startswith("!series_matrix_table_begin") for line in lines),
    )


def _read_to_probes(stream: TextIO, path: Path) -> tuple[list[str], int, str]:
    """Give the lines read, the position of the first that names a probe, and its separator."""
    source, position = _lines(stream, path), 0
    lines: list[str] = []
    while position < _HEADER_WITHIN:
        lines += islice(source, max(position + 1 - len(lines), 0))
        if position == len(lines):
            break
        if _is_filled(lines[position]) and mentions_probe(lines[position]):
            _read_preview(source, lines, position)
            separator = find_separator(list(filter(_is_filled, lines[position:]))[:4])
            if any(map(is_probe, split_line(lines[position], separator))):
                return lines, position, separator
        position += 1
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty. Save or export it again.")
    if any(line.startswith("!Series_") for line in lines):
        raise InputError(
            f"{path} is a GEO series matrix without betas. They are in a supplementary file of "
            "the series: give that as the betas, and this file as the samples."
        )
    raise no_probes(path)


def _lines(stream: TextIO, path: Path) -> Iterator[str]:
    while line := stream.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path} has a line of over {MAX_LINE_CHARACTERS >> 20} MB, the limit for a beta "
                "matrix. Check that it is the right file."
            )
        yield line


def _read_preview(source: Iterator[str], lines: list[str], position: int) -> None:
    n_lines = min(max(_PREVIEW_CHARACTERS // len(lines[position]), 3), N_PREVIEW_ROWS)
    while sum(map(_is_filled, lines[position:])) <= n_lines and len(lines) < 2 * _HEADER_WITHIN:
        if (line := next(source, None)) is None:
            return
        lines.append(line)


def _is_filled(line: str) -> bool:
    return not line.startswith(("!", '"!', "```")) and bool(line.strip(' \t\n,;"'))


def _edges(row: list[str]) -> list[str]:
    return row if len(row) <= 100 else row[:50] + row[-50:]


def _header_above(
    lines: list[str], row: list[str], separator: str, path: Path
) -> tuple[int, list[str]]:
    """Tell the line of sample IDs from titles, and from rows of ages or groups beside it."""
    candidates = {
        position: split_line(line, separator)
        for position, line in enumerate(lines)
        if _is_filled(line)
    }

    def merit(position: int) -> tuple[bool | int, ...]:
        names = [clean(name) for name in candidates[position]]
        distinct = len(set(names) - {""})
        return (
            2 * _width(names) >= _width(row) and 2 * sum(map(bool, names)) >= _width(row),
            any(name_key(name) in PROBE_HEADINGS for name in names[:2] + names[-1:]),
            abs(len(names) - len(row)) <= 1,
            2 * distinct >= _width(row),
            not names[0] or len(names) < len(row),
            distinct,
            -position,
        )

    best = max(candidates, key=merit, default=None)
    if best is not None and merit(best)[0]:
        return best, candidates[best]
    if len(row) == 2:  # The Genomic Data Commons gives one sample per file, without a header.
        return len(lines) - 1, ["", path.name.partition(".")[0]]
    raise InputError(f"{path} has no header above its first probe. Add a line of sample IDs.")


def _width(fields: list[str]) -> int:
    """Count the fields up to the last one that holds something."""
    return len(fields) - next((i for i, cell in enumerate(reversed(fields)) if cell.strip()), 0)


def _align(header: list[str], rows: list[list[str]], path: Path) -> list[str]:
    """Drop empty names from the end of a header, and supply the one that R leaves out."""
    names = header[: _width(header)]
    if not rows:
        raise InputError(f"{path} has a header but no betas. Export the matrix again.")
    widest = max(map(_width, rows))
    starts_with_probes = all(is_probe(row[0]) for row in rows)
    n_probe_columns = sum(map(is_probe, rows[0][:2]))
    names_them = name_key(names[0]) in PROBE_HEADINGS | {""} and n_probe_columns == 1
    if starts_with_probes and names_them:
        return names
    longer = all(len(row) > len(names) for row in rows)
    if longer and widest == len(names) + 1:
        labels_last = not any(is_text(row[0]) for row in rows) and is_text(rows[0][len(names)])
        return [*names, ""] if labels_last and len(header) > len(names) else ["", *names]
    if starts_with_probes and all(len(row) == len(header) + 1 for row in rows):
        raise InputError(
            f"{path}: each line has one field more than the header, and it is empty, so the IDs "
            "could belong to either column. Name the first column 'cpg'."
        )
    return names
