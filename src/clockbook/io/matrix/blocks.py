"""Open a beta matrix of any format as a stream of checked blocks."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.io import containers
from clockbook.io.matrix.frames import read_frame_matrix, read_parquet_matrix
from clockbook.io.matrix.layout import Matrix, no_probes
from clockbook.io.matrix.probes import N_WITNESSES, ProbeFilter, are_probes, is_probe
from clockbook.io.matrix.scale import Converter
from clockbook.io.matrix.streaming import read_text_matrix
from clockbook.io.matrix.zeros import ZeroMask
from clockbook.io.text import open_text
from clockbook.io.values import counted, examples

T = TypeVar("T")


@contextmanager
def open_matrix(path: Path, cpgs: Iterable[str] | None, scale: str) -> Iterator[Matrix]:
    """Open a file as blocks of betas. With ``cpgs``, most other probes are never parsed."""
    with open_values(path, cpgs) as matrix:
        yield as_betas(matrix, scale, path)


@contextmanager
def open_values(path: Path, cpgs: Iterable[str] | None = None) -> Iterator[Matrix]:
    """Open a file as blocks of its values as they stand."""
    probes = ProbeFilter(cpgs, path)
    match containers.file_format(path):
        case "text":
            with open_text(path, read_ahead=True) as stream:
                yield read_text_matrix(stream, probes, path)
        case "workbook":
            yield read_text_matrix(_sheet_as_text(path), probes, path)
        case "parquet":
            yield read_parquet_matrix(path, probes)
        case "r":
            yield read_frame_matrix(_r_matrix(path), probes, path)


def as_betas(matrix: Matrix, scale: str, source: str | Path) -> Matrix:
    """Convert and check the values of a matrix as its blocks go by."""
    notes: list[str] = []

    def blocks() -> Iterator[tuple[pd.Index, np.ndarray]]:
        first = []
        for block in matrix.blocks:
            first.append(block)
            if sum(len(probes) for probes, _ in first) >= N_WITNESSES:
                break
        witnesses = np.concatenate([values[:N_WITNESSES] for _, values in first])[:N_WITNESSES]
        names = first[0][0].append([probes for probes, _ in first[1:]])[:N_WITNESSES]
        converter = Converter.for_matrix(names, witnesses, scale, matrix.samples, source)
        zeros = ZeroMask(names, witnesses, converter.scale)
        for probes, values in chain(first, matrix.blocks):
            yield probes, converter.convert(probes, zeros.apply(probes, values))
        converter.refuse_runs_of_betas()
        notes.extend([*matrix.notes, *zeros.notes, *converter.notes])

    return Matrix(matrix.samples.rename("sample"), blocks(), notes)


def replicates_note(cpgs: pd.Index) -> str:
    """Say what was done to EPICv2's names, given the names without their suffixes."""
    n_replicated = cpgs[cpgs.duplicated()].nunique()
    averaged = f", and averaged the replicate probes of {counted(n_replicated, 'CpG')}"
    return f"Removed EPICv2's suffixes from the probe names{averaged if n_replicated else ''}."


def _sheet_as_text(path: Path) -> io.StringIO:
    sheets = {
        name: rows
        for name, rows in containers.read_workbook(path).items()
        if any(is_probe(cell) for row in rows[:100] for cell in row[:100] + row[-1:])
    }
    text = io.StringIO()
    rows = ([cell.replace("\n", " ") for cell in row] for row in _only(sheets, path))
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    text.seek(0)
    return text


def _r_matrix(path: Path) -> pd.DataFrame:
    tables = {
        name: table
        for name, table in containers.read_r_tables(path).items()
        if are_probes(
            [*table.columns[:100], *table.index[:100], *table.iloc[:5, :5].to_numpy().flat]
        ).any()
    }
    return _only(tables, path)


def _only(tables: Mapping[str, T], path: Path) -> T:
    if len(tables) > 1:  # Beside annotation or p-values, a table that is named for betas wins.
        tables = {name: table for name, table in tables.items() if "beta" in name.lower()} or tables
    if not tables:
        raise no_probes(path)
    if len(tables) > 1:
        raise InputError(
            f"{path} holds several tables of probes ({examples(tables)}). "
            "Save the betas as a file of their own."
        )
    return next(iter(tables.values()))
