"""Stream a text matrix in blocks, parsing only the probes that are wanted."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TextIO

import numpy as np
import pandas as pd

from clockbook.cache import cache_folder
from clockbook.errors import InputError
from clockbook.io.delimited import split_line
from clockbook.io.matrix.header import Head, read_head
from clockbook.io.matrix.layout import (
    Matrix,
    check_sample_count,
    check_samples,
    find_id_column,
    find_sample_columns,
    ignored_note,
)
from clockbook.io.matrix.numbers import NumberParser
from clockbook.io.matrix.probes import ProbeFilter, is_probe, mentions_probe
from clockbook.io.matrix.seams import Seams, check_probe_header
from clockbook.io.values import clean, is_number, is_total

BATCH_CHARACTERS = 8 * 2**20
SPOOL_BYTES = 128 * 2**20
BAND_VALUES = 4_000_000


def read_text_matrix(stream: TextIO, probes: ProbeFilter, path: Path) -> Matrix:
    """Start to read delimited text in either orientation."""
    head = read_head(stream, path)
    read = _read_probe_rows if head.probes_in_rows else _read_sample_rows
    return read(head, _batches(head, stream, path), probes, path)


Batches = Iterator[tuple[int, list[str]]]


def _read_probe_rows(head: Head, batches: Batches, probes: ProbeFilter, path: Path) -> Matrix:
    layout = find_sample_columns(head.header, head.preview, path)
    parser = NumberParser(head.header, layout.needed, head.separator, path)
    seams = Seams(head.header, layout, path)
    notes: list[str] = []

    def blocks() -> Iterator[tuple[pd.Index, np.ndarray]]:
        for first_line, lines in batches:
            rows, names = probes.pick(_fields(lines, layout.label, head.separator))
            seams.check_rows(probes.found, partial(_cells, lines, head.separator))
            picked = [lines[row] for row in rows]
            for column in layout.inner_labels:
                seams.check_labels(names, _fields(picked, column, head.separator))
            yield names, layout.mask(parser.parse(picked, first_line + rows))
        notes.extend(layout.notes([name for name in probes.skipped if name[0] not in "!`#"]))

    return Matrix(pd.Index(layout.samples, dtype="str"), blocks(), notes)


def _read_sample_rows(head: Head, batches: Batches, probes: ProbeFilter, path: Path) -> Matrix:
    """Parse every row first, into a file if they are many, and then hand them on by probe."""
    id_column = find_id_column(head.header, head.preview)
    if id_column is None:
        raise InputError(f"{path} has no column of sample IDs. Add one named 'sample'.")
    columns, names = probes.pick(head.header)
    parser = NumberParser(head.header, columns.tolist(), head.separator, path)
    folder = str(cache_folder()) if cache_folder().is_dir() else None  # /tmp may be memory.
    spool = SpooledTemporaryFile(SPOOL_BYTES, dir=folder)  # noqa: SIM115
    samples: list[str] = []
    try:
        for first_line, lines in batches:
            ids = [clean(cell) for cell in _fields(lines, id_column, head.separator)]
            rows = []
            for i, cell in enumerate(_fields(lines, columns[0], head.separator)):
                if is_probe(cell):
                    cells = _cells(lines, head.separator, i)
                    check_probe_header(head.header, cells, f"{path}, line {first_line + i}")
                elif _is_sample(ids[i], lines[i], head.separator):
                    rows.append(i)
            values = parser.parse([lines[i] for i in rows], [first_line + i for i in rows])
            with np.errstate(over="ignore"):  # Infinity is refused later, with its place.
                spool.write(values.astype(_spooled_type(probes)).data)
            samples += [ids[i] for i in rows]
            check_sample_count(len(samples), path)
        check_samples(pd.Index(samples, dtype="str"), path)
    except BaseException:
        spool.close()
        raise
    ignored = [name for name in probes.skipped if name != head.header[id_column]]
    blocks = _bands(spool, names, len(samples), _spooled_type(probes))
    return Matrix(pd.Index(samples, dtype="str"), blocks, ignored_note(ignored, "column"))


def _spooled_type(probes: ProbeFilter) -> np.dtype:
    return np.dtype(np.float64 if probes.selective else np.float32)


def _is_sample(name: str, line: str, separator: str) -> bool:
    if not name:  # Values without an ID are kept, so that they are refused rather than lost.
        return any(map(is_number, split_line(line, separator)))
    return not (is_total(name) or name.startswith("```"))


def _bands(
    spool: IO[bytes], names: pd.Index, n_samples: int, dtype: np.dtype
) -> Iterator[tuple[pd.Index, np.ndarray]]:
    width = max(BAND_VALUES // n_samples, 1)
    with spool:
        for start in range(0, len(names), width):
            band = names[start : start + width]
            values = np.empty((n_samples, len(band)), dtype)
            for sample, row in enumerate(values):
                spool.seek((sample * len(names) + start) * dtype.itemsize)
                row[:] = np.frombuffer(spool.read(row.nbytes), dtype)
            yield band, values.T


def _batches(head: Head, stream: TextIO, path: Path) -> Batches:
    """Yield lines with the number of the first, and refuse a file that stops early."""
    first_line, lines = head.first_line, head.lines + stream.readlines(BATCH_CHARACTERS)
    ended = not head.is_series
    while lines:
        if not lines[-1].endswith("\n"):
            lines[-1] += "\n"
            _check_last_line(head, lines[-1], first_line + len(lines) - 1, path)
        ended = ended or any("!series_matrix_table_end" in line[:30] for line in lines)
        yield first_line, lines
        first_line, lines = first_line + len(lines), stream.readlines(BATCH_CHARACTERS)
    if not ended:
        raise InputError(f"{path} stops before the end of its table. Download it again.")


def _check_last_line(head: Head, line: str, number: int, path: Path) -> None:
    """Check the width of a line that lacks its line feed, even if its probe is not wanted."""
    if any(map(is_number, split_line(line, head.separator))) or mentions_probe(line):
        NumberParser(head.header, [], head.separator, path).parse_line(line, number)


def _cells(lines: list[str], separator: str, row: int) -> list[str]:
    return split_line(lines[row], separator)


def _fields(lines: list[str], position: int, separator: str) -> list[str]:
    """Take one field of each line without splitting the rest; empty where a line lacks it."""
    mark = re.escape(separator)
    pattern = re.compile(
        rf'(?: *+(?:"(?:[^"]|"")*"|[^{mark}\n]*+){mark}){{{position}}}'
        rf' *(?:"((?:[^"]+|"")*+)"|([^{mark}\n]*))'
    )
    return [
        match[2] or (match[1] or "").replace('""', '"') if match else ""
        for match in map(pattern.match, lines)
    ]
