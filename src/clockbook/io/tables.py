"""Small tables as people save them, and CSV that is safe to open in a spreadsheet."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pandas as pd

from clockbook.errors import InputError
from clockbook.io import containers
from clockbook.io.delimited import Row, find_separator, split_rows
from clockbook.io.text import MAX_TEXT_BYTES, check_text_size, open_text
from clockbook.io.values import (
    FORMULA,
    clean,
    examples,
    is_number,
    name_key,
    quote,
    to_number,
)

Skip = Callable[[Iterable[object]], set[int]]
"""Given a header, the positions of the columns that are not wanted."""

_HEADER_WITHIN = 100
_OPENING_CHARACTERS = 4 * 2**20
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_SECTION = re.compile(r"\[\w+\]")


def read_table(
    path: str | Path,
    *,
    expect: Iterable[str] | Callable[[str], object] = (),
    comment: str | None = None,
) -> pd.DataFrame:
    """Read a small table as text.

    The file may be delimited text, a workbook, Parquet or an R file. Title lines, empty rows
    and empty unnamed columns are skipped. Of an Illumina sample sheet, ``[Data]`` is read.

    Parameters
    ----------
    path
        The file.
    expect
        Column names that the table may have, or a test for one. They tell the header from a
        title, and the right sheet from the others. None of them has to be present.
    comment
        Skip lines of text that start with this.

    Returns
    -------
    Stripped strings, ``""`` for an empty cell, indexed by line number. Columns are named as
    typed; one without a name is ``Unnamed: 0``, counting from zero.
    """
    expected = expect if callable(expect) else _is_one_of(expect)
    return choose_table(read_parts(Path(path), comment=comment), expected, Path(path))


def read_parts(
    path: Path, *, comment: str | None = None, skip: Skip = lambda _: set()
) -> Mapping[str, Iterable[Row]]:
    """Give the rows of each table in a file. Text and Parquet are read only as far as needed.

    ``skip`` saves work in the formats that store columns; the others give every column.
    """
    match containers.file_format(path):
        case "workbook":
            sheets = containers.read_workbook(path)
            return {name: enumerate(rows, 1) for name, rows in sheets.items()}
        case "parquet":
            return {"": enumerate(_parquet_rows(path, skip), 1)}
        case "r":
            frames = containers.read_r_tables(path)
            return {name: enumerate(_frame_rows(frame, skip), 1) for name, frame in frames.items()}
        case _:
            return {"": _text_rows(path, comment)}


def choose_table(
    tables: Mapping[str, Iterable[Row]], expected: Callable[[str], object], path: Path
) -> pd.DataFrame:
    """Make a frame of the table whose header has the most expected names, as `read_table` does."""
    parts = {name: _tidy(rows, path) for name, rows in tables.items()}
    parts = {name: rows for name, rows in parts.items() if rows}
    if not parts:
        raise InputError(f"{path} is empty. Save or export it again.")
    headers = {name: _find_header(rows, expected) for name, rows in parts.items()}
    best = max(score for score, _ in headers.values())
    chosen = [name for name, (score, _) in headers.items() if score == best]
    if best and len(chosen) > 1:
        raise InputError(
            f"{path} holds several tables that could be meant ({examples(chosen)}). "
            "Save the right one as a file of its own."
        )
    return _to_frame(parts[chosen[0]][headers[chosen[0]][1] :], expected, path)


def find_column(table: pd.DataFrame, names: Iterable[str]) -> str | None:
    """Find the first of some names among the columns, whatever its case and punctuation."""
    columns = {name_key(column): column for column in reversed(table.columns)}
    return next((columns[key] for key in map(name_key, names) if key in columns), None)


def to_numbers(column: pd.Series, path: str | Path) -> pd.Series:
    """Turn a column from `read_table` into finite numbers, with NaN for "no value".

    A decimal comma is understood. Anything else, and a comma that could equally separate
    thousands, is an `InputError` that names the line and the value.
    """

    def refuse(cell: str, problem: str) -> InputError:
        return InputError(f"{where(column, column == cell, path)}: {quote(cell)} {problem}.")

    numbers = {}
    for cell in column.unique().tolist():
        try:
            numbers[cell] = to_number(cell)
        except ValueError:
            raise refuse(cell, "is not a number. Write one, or leave the cell empty") from None
        if math.isinf(numbers[cell]):
            raise refuse(cell, "is not finite. Write a number, or leave the cell empty")
    commas = [cell for cell in numbers if "," in cell]
    if commas and all(map(_THOUSANDS.fullmatch, commas)):
        raise refuse(commas[0], "may have a decimal or a thousands comma. Use a point, or no mark")
    return column.map(numbers).astype(float)


def where(column: pd.Series, wrong: pd.Series, path: str | Path) -> str:
    """Name the place of the first wrong cell in a column from `read_table`."""
    row = f"{column.index.name or 'line'} {wrong.idxmax()}"
    return f"{path}, {row}, column {quote(str(column.name))}"


def write_csv(frame: pd.DataFrame, target: str | Path | IO[str], *, index: bool = False) -> None:
    """Write a table as CSV in which no text can run as a spreadsheet formula.

    Such text gets a leading apostrophe, which `read_table` removes again.
    """
    safe = (frame.reset_index(allow_duplicates=True) if index else frame).copy(deep=False)
    for position, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_guard))
    safe.rename(columns=_guard).to_csv(target, index=False, lineterminator="\n")


def _guard(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", "\n")  # A bare carriage return would start a row without quotes.
    runs = FORMULA.match(cell) and cell not in ("+", "-") and not is_number(cell)
    return f"'{cell}" if runs else cell


def _is_one_of(names: Iterable[str]) -> Callable[[str], bool]:
    keys = set(map(name_key, names))
    return lambda name: name_key(name) in keys


def _parquet_rows(path: Path, skip: Skip) -> Iterator[list[str]]:
    from pyarrow.parquet import ParquetFile

    with containers.parsing(path, "Parquet"), ParquetFile(path, pre_buffer=False) as file:
        names = file.schema_arrow.names
        skipped = skip(names)
        kept = [name for position, name in enumerate(names) if position not in skipped]
        for number, batch in enumerate(file.iter_batches(1024, columns=kept)):
            yield from islice(_frame_rows(batch.to_pandas(), skip), bool(number), None)


def _frame_rows(frame: pd.DataFrame, skip: Skip) -> Iterator[list[str]]:
    skipped = skip(frame.columns)
    kept = [position for position in range(frame.shape[1]) if position not in skipped]
    frame = containers.with_index(frame.iloc[:, kept] if skipped else frame)
    for row in chain([frame.columns], frame.itertuples(index=False, name=None)):
        yield [containers.as_text(cell) for cell in row]


def _text_rows(path: Path, comment: str | None) -> Iterator[Row]:
    lines = _lines(path, ("```", "sep=", *([comment] if comment else [])))
    opening, n_characters = [], 0
    for text in lines:
        opening.append(text)
        if (n_characters := n_characters + len(text)) > _OPENING_CHARACTERS:
            break
    separator = find_separator([text for text in opening if text != "\n"][: 2 * _HEADER_WITHIN])
    sentinel = "end"  # An open quote swallows this last line, along with the real ones.
    rows = split_rows(chain(opening, lines, [sentinel]), separator)
    try:
        line, last = next(rows)
        for row in rows:
            yield line, last
            line, last = row
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Check its quotes.") from error
    if last != [sentinel]:
        raise InputError(f"{path}, line {line}: a quote opens and never closes. Remove it.")


def _lines(path: Path, skipped: tuple[str, ...]) -> Iterator[str]:
    with open_text(path) as stream:
        while line := stream.readline(MAX_TEXT_BYTES + 1):
            check_text_size(len(line), path)
            yield "\n" if line.startswith(skipped) else line.removesuffix("\n") + "\n"


def _tidy(rows: Iterable[Row], path: Path) -> list[Row]:
    """Drop empty rows, and all but the data section of an Illumina sample sheet."""
    kept, n_characters = [], 0
    for line, row in rows:
        n_characters += sum(map(len, row)) + len(row)
        check_text_size(n_characters, path)
        if any(cells := [clean(cell) for cell in row]):
            kept.append((line, cells))
    sections = [
        position
        for position, (_, row) in enumerate(kept)
        if _SECTION.fullmatch(row[0]) and not any(row[1:])
    ]
    for start, end in zip(sections, [*sections[1:], len(kept)], strict=False):
        if kept[start][1][0].lower() == "[data]":
            return kept[start + 1 : end]
    return kept


def _find_header(rows: list[Row], expected: Callable[[str], object]) -> tuple[int, int]:
    """Find the header: its count of expected names, and its position."""
    top = [row for _, row in rows[:_HEADER_WITHIN]]
    filled = [sum(map(bool, row)) for row in top]
    usual = max(Counter(filled).items(), key=lambda item: item[::-1])[0]
    # A title fills few cells. A header may lack one name, as R and pandas write it.
    full = [count >= max(usual - 1, min(usual, 2)) or count > max(usual / 2, 2) for count in filled]
    scores = [
        sum(bool(expected(cell)) for cell in set(row) if cell) if is_full or usual == 2 else 0
        for row, is_full in zip(top, full, strict=True)
    ]
    if usual == 2 and len(top[0]) == 2 and not top[0][0] and not any(scores):
        return 0, 0
    position = max(range(len(top)), key=lambda i: (scores[i], full[i], -i))
    return scores[position], position


def _to_frame(rows: list[Row], expected: Callable[[str], object], path: Path) -> pd.DataFrame:
    (_, header), *body = rows
    if body and all(len(row) == len(header) + 1 for _, row in body):
        # One field more than the header is R's row name, unless it is a trailing separator.
        header = ["", *header] if any(row[-1] for _, row in body) else header
    body = [(line, row) for line, row in body if row != header]
    for line, row in body:
        if any(row[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(row)} fields, but the header has {len(header)}. "
                "Put quotes around any value that contains the separator."
            )
    columns: dict[str, list[str]] = {}
    for position, name in enumerate(header):
        cells = [row[position] if position < len(row) else "" for _, row in body]
        if columns.get(name, cells) != cells:
            if expected(name):
                raise InputError(f"{path} has two columns named {quote(name)}. Rename one.")
            name = f"{name} (column {position + 1})"
        if name or any(cells):
            columns[name or f"Unnamed: {position}"] = cells
    return pd.DataFrame(columns, index=pd.Index([line for line, _ in body], name="line"), dtype=str)
