"""Tables inside binary files: workbooks, Parquet and R's own formats."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Literal

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.text import first_bytes, open_binary

Format = Literal["text", "workbook", "parquet", "r"]

# Workbooks and R files cannot be streamed, so their size on disk is bounded.
MAX_BYTES = {"workbook": 256 * 2**20, "r": 4 * 2**30}

_FORMATS: dict[Format, tuple[bytes, ...]] = {
    "workbook": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    "parquet": (b"PAR1\x15",),
    "r": (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\x00\x00", b"A\n2\n", b"A\n3\n"),
}
_REFUSED = {
    (b"IDAT\x03",): "a raw IDAT file. Turn the IDAT files into betas with minfi or SeSAMe first",
    (b"BAM\x01", b"CRAM\x03"): "a file of aligned reads, not a table",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "a Python pickle, which can run code when opened. Save it as Parquet or CSV"
    ),
    (b"\x89HDF", b"ARROW1", b"\x93NUMPY", b"%PDF"): (
        "in a format that clockbook does not read. Save it as Parquet or CSV"
    ),
    (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"): (
        "a web page or XML, not a table. Download the file itself, or save it as CSV"
    ),
    (b"version https://git-lfs",): "a Git LFS pointer. Run 'git lfs pull' to fetch the file",
}


def file_format(path: Path) -> Format:
    """Tell a file's format from its first bytes; its name does not count."""
    head = first_bytes(path, 32)
    for magic, what in _REFUSED.items():
        if head.startswith(magic):
            raise InputError(f"{path} is {what}.")
    found: Format = next(
        (name for name, magic in _FORMATS.items() if head.startswith(magic)), "text"
    )
    if found in MAX_BYTES and path.stat().st_size > MAX_BYTES[found]:
        raise InputError(
            f"{path} is larger than {MAX_BYTES[found] >> 20:,} MB, the limit for a format that "
            "must be loaded whole. Save it as gzipped CSV or as Parquet."
        )
    return found


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """Read the visible sheets of an Excel or OpenDocument workbook as rows of text."""
    from python_calamine import SheetVisibleEnum, load_workbook

    with parsing(path, "a workbook"):
        book = load_workbook(_in_memory(path))
        return {
            sheet.name: _sheet_rows(book, sheet.name)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }


def read_r_tables(path: Path) -> dict[str, pd.DataFrame]:
    """Read the matrices and data frames of an .rds or .RData file, by name."""
    import rdata

    with parsing(path, "an R file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rdata warns about each class that it leaves unconverted.
        with open_binary(path) as stream:
            parsed = rdata.parser.parse_data(stream.read())
        content = {
            name: rdata.conversion.convert(replace(parsed, object=item), default_encoding="utf8")
            for name, item in _r_objects(parsed.object, path.stem)
            if item.info.type.name in ("REAL", "VEC")  # Not the functions of a workspace.
        }
    tables = dict(_tables_in(content, path.stem))
    if not tables:
        raise InputError(
            f"{path} holds no data frame, and no matrix with row and column names. "
            "In R, save the table itself, for example saveRDS(getBeta(x), 'betas.rds')."
        )
    return tables


def as_text(cell: object) -> str:
    """Write a typed cell as a spreadsheet would show it: 12.0 is 12, and a gap is empty."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell is pd.NA or cell != cell else str(cell)


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Move a frame's row labels into a first column, unless they merely number the rows."""
    if isinstance(frame.index, pd.RangeIndex):
        return frame
    names = [name or "" for name in frame.index.names]
    labels = frame.index.to_frame(index=False).set_axis(names, axis=1)
    return pd.concat([labels, frame.reset_index(drop=True)], axis="columns")


@contextmanager
def parsing(path: Path, what: str) -> Iterator[None]:
    """Report whatever a format's library raises on a broken file as a fault of that file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(
            f"{path} cannot be read as {what} ({reason}). Save it again, or save it as CSV."
        ) from error


def _in_memory(path: Path) -> IO[bytes]:
    with open_binary(path) as stream:
        return io.BytesIO(stream.read())


def _sheet_rows(book: Any, name: str) -> list[list[str]]:
    """Read a sheet as text. A cell merged down several rows, such as a group's, is in each."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = [[as_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = rows[top][left]
    return rows


def _r_objects(node: Any, name: str) -> Iterator[tuple[str, Any]]:
    """List the objects of a workspace, which is a linked list, or the one object of an .rds."""
    if node.info.type.name != "LIST":
        yield name, node
    while node.info.type.name == "LIST":
        symbol = node.tag.referenced_object or node.tag
        item, node = node.value
        yield symbol.value.value.decode(errors="replace"), item


def _tables_in(content: Any, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(content, pd.DataFrame):
        yield name, content
    elif isinstance(content, dict):
        for key, item in content.items():
            yield from _tables_in(item, str(key))
    elif len(getattr(content, "coords", ())) == 2:  # rdata gives a named matrix as a DataArray.
        yield name, content.to_pandas().rename_axis(index=None, columns=None)
