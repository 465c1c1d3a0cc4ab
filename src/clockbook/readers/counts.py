"""Methylation counts per cytosine: Bismark coverage and cytosine reports, bedGraph, methylKit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import pandas as pd
import polars as pl

from clockbook.errors import InputError
from clockbook.readers.cells import is_number, name_key, quote
from clockbook.readers.delimited import find_separator, split_line
from clockbook.readers.text import open_text

NOMINAL_COVERAGE = 10_000
"""The calls that stand in for a site of a plain bedGraph, which gives a level and no counts."""

MAX_POSITION = 2**31 - 1
_HEAD_LINES = 100
_CHUNK_CHARACTERS = 2**23
_NOT_DATA = ("track", "browser", "#")
_FORMATS = "a Bismark coverage file or cytosine report, a bedGraph or a methylKit table"
_SCHEMA = {"chrom": pl.String, "start": pl.Int64, "methylated": pl.Int64, "unmethylated": pl.Int64}


@dataclass(frozen=True)
class _Layout:
    """Where a format keeps things, as expressions over its columns."""

    name: str
    chrom_column: int
    start: pl.Expr
    methylated: pl.Expr
    unmethylated: pl.Expr
    wanted: pl.Expr
    sound: pl.Expr


def _cytosine_report(n_columns: int) -> _Layout:
    context = pl.nth(5).str.to_uppercase() if n_columns > 5 else pl.lit("CG")
    counts = pl.nth(3), pl.nth(4)
    wanted, sound = context.is_in(["CG", "CPG"]), context.str.len_bytes() > 1
    return _Layout("cytosine report", 0, pl.nth(1) - 1, *counts, wanted, sound)


def _bed_start() -> pl.Expr:
    # Only one-based files have start = end. Reading a merged one-based row as zero-based
    # gives the G of the same CpG, so either way the site lands on its own CpG.
    return pl.min_horizontal(pl.nth(1), pl.nth(2) - 1)


def _has_span() -> pl.Expr:
    return (pl.nth(2) - pl.nth(1)).is_between(0, 2)


def _coverage_file() -> _Layout:
    level, methylated, unmethylated = pl.nth(3), pl.nth(4), pl.nth(5)
    total = methylated + unmethylated
    gap = pl.min_horizontal(
        (level * total - 100 * methylated).abs(), (100 * level * total - 100 * methylated).abs()
    )
    # MethylDackel rounds the percentage down to a whole number.
    sound = _has_span() & ((total == 0) | (level.is_not_null() & (gap <= 1.01 * total)))
    counts = methylated, unmethylated
    return _Layout("coverage file", 0, _bed_start(), *counts, pl.lit(True), sound)


def _bedgraph() -> _Layout:
    methylated = (pl.nth(3) * NOMINAL_COVERAGE / 100).round()
    counts = methylated, NOMINAL_COVERAGE - methylated
    return _Layout("bedGraph", 0, _bed_start(), *counts, pl.lit(True), _has_span())


def _methylkit(names: list[str]) -> _Layout:
    def column(*spellings: str) -> int:
        return next(names.index(name) for name in spellings if name in names)

    coverage = pl.nth(column("coverage"))
    if "freqc" in names:
        methylated, unmethylated = (
            (pl.nth(column(name)) * coverage / 100).round() for name in ("freqc", "freqt")
        )
    else:
        methylated, unmethylated = pl.nth(column("numcs")), pl.nth(column("numts"))
    chrom, start = column("chr"), pl.nth(column("base", "start")) - 1
    always = pl.lit(True)
    return _Layout("methylKit table", chrom, start, methylated, unmethylated, always, always)


_METHYLKIT_HEADERS = (
    {"chr", "base", "coverage", "freqc", "freqt"},
    {"chr", "start", "coverage", "numcs", "numts"},
)


def read_counts(path: str | Path) -> pd.DataFrame:
    """Read one sample's methylation counts. The format is told from the content.

    Returns
    -------
    One row per covered CpG cytosine, in the file's order: `chrom`, `start` (0-based),
    `methylated` and `unmethylated`. The two strands are left as the file has them.
    ``attrs["counted"]`` is false for a plain bedGraph, whose sites get `NOMINAL_COVERAGE`.

    Raises
    ------
    InputError
        If the file is in none of the formats, or a line breaks its format.
    """
    parts, counted = [pl.DataFrame(schema=_SCHEMA)], True
    with open_text(path) as stream:
        head = _head(stream)
        if found := _recognise(head, path):
            layout, separator, skipped = found
            kinds = [
                pl.Float64 if is_number(cell) and place != layout.chrom_column else pl.String
                for place, cell in enumerate(split_line(head[skipped], separator))
            ]
            schema = pl.Schema({str(place): kind for place, kind in enumerate(kinds)})
            counted, line = layout.name != "bedGraph", skipped + 1
            for text in _chunks("".join(head[skipped:]), stream):
                cells = _cells(text, separator, schema)
                parts.append(_interpret(cells, layout, text, line, path))
                line += len(cells)
    sites = pl.concat(parts)
    if not counted and sites["methylated"].le(NOMINAL_COVERAGE / 100).all():
        raise InputError(
            f"{path}: no level is above 1, so they may be fractions. A bedGraph needs percentages."
        )
    counts = sites.with_columns(pl.col("chrom").cast(pl.Categorical)).to_pandas()
    counts.attrs["counted"] = counted
    return counts


def holds_counts(path: str | Path) -> bool:
    """Tell whether a file begins as a count file does."""
    try:
        with open_text(path) as stream:
            return _recognise(_head(stream), path) is not None
    except InputError:
        return False


def _head(stream: TextIO) -> list[str]:
    return [line for _ in range(_HEAD_LINES) if (line := stream.readline(2**16))]


def _recognise(head: list[str], path: str | Path) -> tuple[_Layout, str, int] | None:
    """Find the layout, the separator and the first line of data, if there is any data."""
    lines = {n: line for n, line in enumerate(head) if line.strip(" \t,;\n")}
    separator = find_separator([line for line in lines.values() if not line.startswith(_NOT_DATA)])
    methylkit, strangers = None, []
    for n, line in lines.items():
        cells = split_line(line, separator)
        while cells and not cells[-1].strip():
            cells.pop()
        names = list(map(name_key, cells))
        if any(header <= set(names) for header in _METHYLKIT_HEADERS):
            methylkit = names
        elif methylkit:
            # R writes row names without a heading for them.
            return _methylkit([""] * (len(cells) - len(methylkit)) + methylkit), separator, n
        elif not line.startswith(_NOT_DATA):
            if layout := _layout_of(cells):
                return layout, separator, n
            strangers.append(n)
        if sum(any(map(is_number, split_line(head[k], separator)[1:])) for k in strangers) > 3:
            break
    if not strangers:
        return None
    raise InputError(
        f"{path} is neither reads (BAM, SAM, mHap) nor {_FORMATS}: line {strangers[0] + 1} is "
        f"{quote(head[strangers[0]].strip())}. Check that it is the right file."
    )


def _layout_of(cells: list[str]) -> _Layout | None:
    shape = "".join(
        "n" if is_number(cell) else "s" if cell in ("+", "-") else "t" for cell in cells[1:]
    )
    if shape in ("nsnn", "nsnnt", "nsnntt"):
        return _cytosine_report(len(cells))
    return {"nnnnn": _coverage_file(), "nnn": _bedgraph()}.get(shape)


def _chunks(head: str, stream: TextIO) -> Iterator[str]:
    """Yield whole lines, a bounded amount at a time: a report of all contexts runs to 30 GB."""
    while text := head + stream.read(_CHUNK_CHARACTERS) + stream.readline():
        head = ""
        yield text


def _cells(text: str, separator: str, schema: pl.Schema) -> pl.DataFrame:
    """Parse text into one row per line. A cell that should be a number and is not becomes null."""
    if separator == " ":
        text = "\n".join(map("\t".join, map(str.split, text.splitlines()))) + "\n"
        separator = "\t"
    text = text.replace('"', "").replace(" ", "")
    if separator != ",":
        text = text.replace(",", ".")
    # A full first line keeps a blank one, or a trailing separator, from setting the width.
    return pl.read_csv(
        (separator.join(schema) + "\n" + text).encode(),
        separator=separator,
        schema=schema,
        quote_char=None,
        ignore_errors=True,
        truncate_ragged_lines=True,
    )


def _interpret(
    cells: pl.DataFrame, layout: _Layout, text: str, first_line: int, path: str | Path
) -> pl.DataFrame:
    """Turn cells into covered sites, refusing the first line that breaks the layout."""
    numbers = ["start", "methylated", "unmethylated"]
    rows = (
        cells.lazy()
        .select(
            chrom=pl.nth(layout.chrom_column),
            **{name: getattr(layout, name) for name in (*numbers, "wanted", "sound")},
            blank=pl.all_horizontal(pl.all().is_null()),
        )
        .collect()
    )
    whole = [
        pl.col(n).is_between(0, MAX_POSITION) & (pl.col(n).floor() == pl.col(n)) for n in numbers
    ]
    valid = pl.all_horizontal("sound", pl.col("chrom").is_not_null(), *whole).fill_null(False)
    if len(broken := rows.select(~valid & ~pl.col("blank")).to_series().arg_true()):
        raise InputError(
            f"{path}, line {first_line + broken[0]:,}: {quote(text.splitlines()[broken[0]])} is "
            f"not a row of a {layout.name}. If the file was cut short or edited, make it again."
        )
    covered = pl.col("methylated") + pl.col("unmethylated") > 0
    return rows.filter("wanted", covered).select(*_SCHEMA).cast(pl.Schema(_SCHEMA))
