"""The tables of scores: their columns, and how they are written and read back."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from clockbook.io.reads.calls import CHROM_SHIFT
from clockbook.reads.measures import SCORE_LABELS

SCORES = tuple(SCORE_LABELS)

_SITE = ("chrom", "start", "end", "value", "depth")
_QUARTET = ("chrom", "cpg1", "cpg2", "cpg3", "cpg4", "value", "depth")
COLUMNS = {name: _QUARTET if name in ("pm", "me") else _SITE for name in SCORES} | {
    "counts": ("chrom", "start", "end", "methylated", "unmethylated")
}


class Rows(NamedTuple):
    """Part of a table: a locus or a row of four for each line, and its last two columns."""

    loci: np.ndarray
    value: np.ndarray
    depth: np.ndarray


def schema(name: str) -> pl.Schema:
    """Give a table's columns with their types."""
    types = {"chrom": pl.String(), "value": pl.Float64()}
    return pl.Schema({column: types.get(column, pl.Int64()) for column in COLUMNS[name]})


def to_frame(name: str, rows: Rows, chromosomes: pl.Series) -> pl.DataFrame:
    """Spell loci out as chromosome names and BED positions."""
    positions = rows.loci & (1 << CHROM_SHIFT) - 1
    places = [positions, positions + 2] if rows.loci.ndim == 1 else list(positions.T)
    first = rows.loci if rows.loci.ndim == 1 else rows.loci[:, 0]
    columns = [chromosomes.gather(first >> CHROM_SHIFT), *places, rows.value, rows.depth]
    return pl.DataFrame(dict(zip(COLUMNS[name], columns, strict=True)))


def append_rows(name: str, frame: pl.DataFrame, folder: Path) -> None:
    """Add rows to a table and, for a score, to its track for genome browsers."""
    append_tsv(frame, folder / f"{name}.tsv")
    if name not in SCORES:
        return
    if "cpg1" in frame:
        # A bedGraph's rows may not overlap, so each CpG shows the deepest quartet that it opens.
        opened = frame.with_columns(start="cpg1", end=pl.col("cpg1") + 2)
        deepest = opened.filter(pl.col("depth") == pl.col("depth").max().over("chrom", "start"))
        frame = deepest.unique(["chrom", "start"], keep="first", maintain_order=True)
    track = frame.select("chrom", "start", "end", "value")
    append_tsv(track, folder / f"{name}.bedGraph", headed=False)


def append_tsv(frame: pl.DataFrame, path: Path, *, headed: bool = True) -> None:
    """Add rows to a table, which gets its header first. Scores keep seven significant digits."""
    header = headed and not path.exists()
    with path.open("ab") as stream:
        frame = frame.cast({pl.Float64: pl.Float32})
        frame.write_csv(stream, separator="\t", include_header=header, quote_style="never")


def read_tsv(name: str, folder: Path) -> pl.DataFrame:
    """Read back a table that `append_tsv` wrote."""
    with (folder / f"{name}.tsv").open("rb") as stream:
        return pl.read_csv(stream, separator="\t", schema=schema(name), quote_char=None)
