"""Read a matrix from typed columns: a data frame, or a Parquet file too large to be one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.io.containers import as_text, parsing, with_index
from clockbook.io.matrix.layout import (
    N_PREVIEW_ROWS,
    Matrix,
    SampleColumns,
    check_samples,
    find_id_column,
    find_sample_columns,
    ignored_note,
)
from clockbook.io.matrix.numbers import to_value
from clockbook.io.matrix.probes import ProbeFilter, are_probes
from clockbook.io.matrix.seams import Seams
from clockbook.io.values import clean

BLOCK_VALUES = 8_000_000
_N_TOP_ROWS = 5 * N_PREVIEW_ROWS

Columns = Callable[[Sequence[int] | np.ndarray], pd.DataFrame]
"""Fetch whole columns by position."""


def read_frame_matrix(frame: pd.DataFrame, probes: ProbeFilter, source: str | Path) -> Matrix:
    """Start to read a frame in either orientation, copying only the probes that are wanted."""
    if _has_probe_columns(frame.columns):
        # The index is kept apart, since adding a column to so many is slow.
        labels = with_index(pd.DataFrame(index=frame.index))

        def fetch(columns: Sequence[int] | np.ndarray) -> pd.DataFrame:
            in_frame = np.asarray(columns) - labels.shape[1]
            return frame.iloc[:, in_frame] if in_frame[0] >= 0 else labels.iloc[:, columns]

        header = labels.columns.astype("str").append(frame.columns.astype("str"))
        return _read_sample_rows(header, fetch, frame.index, probes, source)
    table = with_index(frame)
    size = max(BLOCK_VALUES // max(table.shape[1], 1), 1) * (16 if probes.selective else 1)
    parts = (table.iloc[start : start + size] for start in range(0, len(table), size))
    return _read_probe_rows(table.iloc[:_N_TOP_ROWS], parts, probes, source)


def read_parquet_matrix(path: Path, probes: ProbeFilter) -> Matrix:
    """Start to read a Parquet file in either orientation, a block at a time."""
    from pyarrow.parquet import ParquetFile

    with parsing(path, "Parquet"):
        file = ParquetFile(path, buffer_size=2**16, pre_buffer=False)
        stored = file.schema_arrow.names
    header = pd.Index(["" if name.startswith("__index_level_") else name for name in stored])

    def fetch(columns: Sequence[int] | np.ndarray) -> pd.DataFrame:
        with parsing(path, "Parquet"):
            return file.read([stored[i] for i in columns]).to_pandas(ignore_metadata=True)

    def parts(size: int) -> Iterator[pd.DataFrame]:
        with parsing(path, "Parquet"):
            for batch in file.iter_batches(size):
                yield batch.to_pandas(ignore_metadata=True).set_axis(header, axis="columns")

    if _has_probe_columns(header):
        return _read_sample_rows(header, fetch, None, probes, path)
    top = next(parts(_N_TOP_ROWS), pd.DataFrame())
    return _read_probe_rows(top, parts(max(BLOCK_VALUES // len(header), 1)), probes, path)


def _has_probe_columns(header: pd.Index) -> bool:
    return bool(are_probes(header[:1000]).any())


def _find_layout(header: list[str], top: pd.DataFrame, source: str | Path) -> SampleColumns:
    cells = top.to_numpy(dtype=object)
    named = are_probes([cell if isinstance(cell, str) else "" for cell in cells.ravel()])
    cells = cells[named.reshape(cells.shape).any(axis=1)][:N_PREVIEW_ROWS]
    return find_sample_columns(header, lambda i: list(map(as_text, cells[:, i])), source)


def _read_probe_rows(
    top: pd.DataFrame, parts: Iterable[pd.DataFrame], probes: ProbeFilter, source: str | Path
) -> Matrix:
    header = [as_text(name) for name in top.columns]
    layout = _find_layout(header, top, source)
    seams = Seams(header, layout, source)
    notes: list[str] = []

    def blocks() -> Iterator[tuple[pd.Index, np.ndarray]]:
        for part in parts:
            rows, names = probes.pick(part.iloc[:, layout.label])
            seams.check_rows(probes.found, partial(_cells, part))
            for column in layout.inner_labels:
                seams.check_labels(names, list(map(as_text, part.iloc[rows, column])))
            yield names, layout.mask(_numbers(part.iloc[rows].iloc[:, layout.needed], source))
        notes.extend(layout.notes(probes.skipped))

    return Matrix(pd.Index(layout.samples, dtype="str"), blocks(), notes)


def _read_sample_rows(
    header: pd.Index,
    fetch: Columns,
    index: pd.Index | None,
    probes: ProbeFilter,
    source: str | Path,
) -> Matrix:
    @cache
    def preview(column: int) -> list[str]:
        return [as_text(cell) for cell in fetch([column]).iloc[:N_PREVIEW_ROWS, 0]]

    columns, names = probes.pick(header)
    id_column = find_id_column(header, preview)
    if id_column is not None:
        index = pd.Index(fetch([id_column]).iloc[:, 0])
    if index is None:
        raise InputError(f"{source} has no column of sample IDs. Add one named 'sample'.")
    samples = pd.Index([clean(as_text(name)) for name in index], dtype="str")
    check_samples(samples, source)
    size = max(BLOCK_VALUES // len(samples), 1)
    blocks = (
        (names[start : start + size], _numbers(fetch(columns[start : start + size]), source).T)
        for start in range(0, len(columns), size)
    )
    ignored = [name for name in probes.skipped if id_column is None or name != header[id_column]]
    return Matrix(samples, blocks, ignored_note(ignored, "column"))


def _cells(table: pd.DataFrame, row: int) -> list[str]:
    return list(map(as_text, table.iloc[row]))


def _numbers(table: pd.DataFrame, source: str | Path) -> np.ndarray:
    """Take the values as floats of their own precision, parsing any that are stored as text."""
    dtypes = set(table.dtypes)
    if all(map(pd.api.types.is_numeric_dtype, dtypes)):
        if dtypes == {np.dtype(np.float32)}:
            return table.to_numpy()
        values = table.to_numpy(np.float64)
        gaps = np.isnan(values)
        # R's NA is a signalling NaN, on which arithmetic warns.
        return np.where(gaps, np.nan, values) if gaps.any() else values
    columns = [
        [to_value(as_text(cell), str(source), str(name)) for cell in cells]
        for name, cells in table.items()
    ]
    return np.array(columns).T
