"""The header of a GEO series matrix, which describes the series and its samples."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.delimited import split_line
from clockbook.io.sheet.columns import column_key
from clockbook.io.text import first_bytes, open_text
from clockbook.io.values import clean

_CHARACTERISTICS = re.compile(r"(!?Sample_)?characteristics(_ch1)?([._]\d+| \(column \d+\))?")
_FIELDS = {
    "geo_accession": "geo_accession",
    "title": "title",
    "source_name_ch1": "source_name",
    "description": "description",
    "supplementary_file": "supplementary_file",
}


@dataclass(frozen=True)
class SeriesHeader:
    """What a series matrix says before its table.

    Attributes
    ----------
    samples
        Text, one row per sample: ``geo_accession``, ``title``, a few other fields and a column
        per characteristic. The index counts samples from one.
    supplementary_files
        The names of the series' other files.
    has_betas
        Whether the table has any row.
    """

    samples: pd.DataFrame
    supplementary_files: tuple[str, ...]
    has_betas: bool


def is_series_matrix(path: Path) -> bool:
    """Tell a series matrix by its first line."""
    return any(tag in first_bytes(path, 16) for tag in (b"!Series_", b"!Sample_"))


def read_series_header(path: Path) -> SeriesHeader:
    """Read a series matrix as far as the first row of its table."""
    tags = defaultdict(list)
    with open_text(path) as stream:
        for line in stream:
            tag, *values = map(clean, split_line(line, "\t") or [""])
            if tag == "!series_matrix_table_begin":
                break
            if tag.startswith("!"):
                tags[tag].append(values)
        stream.readline()
        first_row = stream.readline().strip('"\n\t ')
    files = (
        values[0].rpartition("/")[2] for values in tags["!Series_supplementary_file"] if values
    )
    return SeriesHeader(_samples(tags, path), tuple(files), first_row[:1] not in ("", "!"))


def split_characteristics(table: pd.DataFrame) -> pd.DataFrame:
    """Give each key of GEO's ``key: value`` cells a column, unless the table has it already."""
    named = filter(_CHARACTERISTICS.fullmatch, table.columns)
    packed = [name for name in named if table[name].str.contains(":").any()]
    unpacked = _characteristics((table[name].tolist() for name in packed), table.index)
    rest = table.drop(columns=packed)
    present = set(map(column_key, rest.columns))
    return rest.join(unpacked[[key for key in unpacked.columns if column_key(key) not in present]])


def _samples(tags: dict[str, list[list[str]]], path: Path) -> pd.DataFrame:
    if not tags["!Sample_geo_accession"]:
        raise InputError(f"{path} has no !Sample_geo_accession line. Download it again.")
    rows: list[dict[str, str]] = [{} for _ in filter(None, tags["!Sample_geo_accession"][0])]
    for tag, field in _FIELDS.items():
        for values in tags[f"!Sample_{tag}"]:
            for row, value in zip(rows, values, strict=False):
                row.setdefault(field, value)
    lines = tags["!Sample_characteristics_ch1"]
    if any(len(values) < len(rows) for values in lines):
        raise InputError(f"{path} describes fewer samples than it names. Download it again.")
    index = pd.RangeIndex(1, len(rows) + 1, name="sample number")
    fields = pd.DataFrame(rows, index=index, dtype="str").fillna("")
    return fields.join(_characteristics(lines, index).drop(columns=fields.columns, errors="ignore"))


def _characteristics(lines: Iterable[list[str]], index: pd.Index) -> pd.DataFrame:
    # One key may stand on different lines for different samples, and in different cases.
    rows: list[dict[str, str]] = [{} for _ in index]
    spelling: dict[str, str] = {}
    for values in lines:
        for row, value in zip(rows, values, strict=False):
            key, colon, content = map(str.strip, value.partition(":"))
            if colon:
                row.setdefault(spelling.setdefault(key.casefold(), key), content)
    return pd.DataFrame(rows, index=index, dtype="str").fillna("")
