"""Read mHap and pat files, which list each pattern once with its count.

Neither says where a pattern's inner CpGs lie, so each needs the CpG list that it was made with.
mHap gives the positions of the first and last CpG; wgbstools' pat numbers the first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from clockbook.errors import InputError
from clockbook.io.chromosomes import chromosome_key
from clockbook.io.reads.calls import CHROM_SHIFT, CallStream, Reads, Tally, bounds_of, take
from clockbook.io.text import open_binary

CHUNK_BYTES = 1 << 23

_CPG_COLUMNS = {"chrom": pl.String(), "first": pl.UInt32()}
_MHAP_COLUMNS = _CPG_COLUMNS | {"last": pl.UInt32(), "states": pl.String(), "count": pl.Int32()}
_NUMBERED_COLUMNS = _CPG_COLUMNS | {"number": pl.Int64()}
_PAT_COLUMNS = {
    "chrom": pl.String(),
    "number": pl.Int64(),
    "states": pl.String(),
    "count": pl.Int32(),
}


@dataclass(frozen=True)
class _CpgList:
    """The CpGs' loci, and the numbers of the chromosomes in them."""

    path: Path
    loci: np.ndarray
    chromosomes: dict[str, int]

    def numbers_for(self, names: pl.Series) -> dict[str, int]:
        """Number another file's chromosomes. Those that the list lacks get a number beyond it."""
        by_key = {chromosome_key(name): number for name, number in self.chromosomes.items()}
        return {
            name: self.chromosomes.get(
                name, by_key.get(chromosome_key(name), len(self.chromosomes))
            )
            for name in names.unique()
        }

    def check(self, fits: np.ndarray, rows: pl.DataFrame, path: Path) -> None:
        """Refuse the first pattern that does not fit the list."""
        if not fits.all():
            chrom, first, *_ = rows.row(int(np.argmin(fits)))
            raise InputError(
                f"{self.path} does not have the CpGs of the pattern at {chrom}:{first} in {path}. "
                "Give --cpgs the list, from the same genome build, that it was made with."
            )


def read_mhap(path: Path, cpgs: Path | None) -> CallStream:
    """Stream the calls of an mHap file."""
    listed, _ = _read_cpgs(path, cpgs, _CPG_COLUMNS, "chromosome and position")
    sites, tally = listed.loci, Tally()
    sites.sort()

    def batches() -> Iterator[Reads]:
        layout = "chromosome, first and last CpG, pattern and count"
        for rows in _tables(path, _MHAP_COLUMNS, layout):
            sizes = _pattern_sizes(rows, "01", path)
            known = listed.numbers_for(rows["chrom"])
            start, end = _loci(rows, "first", known), _loci(rows, "last", known)
            first = np.searchsorted(sites, start)
            fits = (first + sizes <= len(sites)) & (sites.take(first, mode="clip") == start)
            listed.check(fits & (sites.take(first + sizes - 1, mode="clip") == end), rows, path)
            yield _spell_out(rows, sites, first, sizes, tally)

    return CallStream(list(listed.chromosomes), batches(), tally, has_spans=False)


def read_pat(path: Path, cpgs: Path | None) -> CallStream:
    """Stream the calls of a pat file. Its list is wgbstools' ``CpG.bed.gz``, or a part of that."""
    listed, (numbers,) = _read_cpgs(
        path, cpgs, _NUMBERED_COLUMNS, "chromosome, position and number"
    )
    sites, tally = listed.loci, Tally()
    # In a BED file or mHap's list, the third column would be the end of the CpG.
    is_bed = len(sites) > 1 and np.ptp(numbers - sites % (1 << CHROM_SHIFT)) == 0
    if is_bed or (np.diff(numbers) <= 0).any() or (np.diff(sites) <= 0).any():
        raise InputError(
            f"{cpgs} does not number its CpGs in order in its third column. "
            "Give --cpgs the CpG.bed.gz that wgbstools made for this genome."
        )

    def batches() -> Iterator[Reads]:
        for rows in _tables(path, _PAT_COLUMNS, "chromosome, CpG number, pattern and count"):
            sizes, number = _pattern_sizes(rows, "CT.", path), rows["number"].to_numpy()
            chrom = rows["chrom"].replace_strict(listed.numbers_for(rows["chrom"])).to_numpy()
            first = np.searchsorted(numbers, number)
            fits = first + sizes <= len(sites)
            for step in (0, sizes - 1):
                fits &= numbers.take(first + step, mode="clip") == number + step
                fits &= sites.take(first + step, mode="clip") >> CHROM_SHIFT == chrom
            listed.check(fits, rows, path)
            yield _spell_out(rows, sites, first, sizes, tally)

    return CallStream(list(listed.chromosomes), batches(), tally, has_spans=False)


def _read_cpgs(
    path: Path, cpgs: Path | None, columns: dict[str, pl.DataType], layout: str
) -> tuple[_CpgList, list[np.ndarray]]:
    """Read the list that goes with ``path``, in its own order, and its further ``columns``."""
    if cpgs is None:
        raise InputError(
            f"{path} lists patterns, and does not say where their CpGs lie. "
            "Give the CpG list that it was made with as --cpgs."
        )
    chromosomes: dict[str, int] = {}
    parts = []
    for rows in _tables(cpgs, columns, layout):
        for name in rows["chrom"].unique(maintain_order=True):
            chromosomes.setdefault(name, len(chromosomes))
        parts.append([_loci(rows, "first", chromosomes), *rows.drop(*_CPG_COLUMNS)])
    if not chromosomes:
        raise InputError(f"{cpgs} lists no CpGs. Give --cpgs the list that {path} was made with.")
    loci, *further = map(np.concatenate, zip(*parts, strict=True))
    return _CpgList(cpgs, loci, chromosomes), further


def _pattern_sizes(rows: pl.DataFrame, letters: str, path: Path) -> np.ndarray:
    if not (rows["states"].str.contains(f"^[{letters}]+$") & (rows["count"] > 0)).all():
        raise InputError(f"{path} is damaged: each pattern must be of {letters!r}, with a count.")
    return rows["states"].str.len_bytes().to_numpy().astype(np.int64)


def _spell_out(
    rows: pl.DataFrame, sites: np.ndarray, first: np.ndarray, sizes: np.ndarray, tally: Tally
) -> Reads:
    """Turn patterns over ``sizes`` sites from each ``first`` into calls. A dot gives none."""
    start, bounds = sites[first], bounds_of(sizes)
    site = np.arange(bounds[-1]) + np.repeat(first - bounds[:-1], sizes)
    letters = np.frombuffer(rows["states"].str.join().item().encode(), np.uint8)
    methylated = (letters == ord("1")) | (letters == ord("C"))
    calls = (2 * (sites[site] - np.repeat(start, sizes)) + methylated).astype(np.int32)
    called = letters != ord(".")
    length = (sites[first + sizes - 1] - start + 2).astype(np.int32)
    weight, no_mates = rows["count"].to_numpy(writable=True), np.zeros(len(start), np.uint64)
    tally.seen += int(weight.sum())
    reads = Reads(start, length, no_mates, weight, bounds_of(called)[bounds], calls[called])
    return reads if called.all() else take(reads, np.flatnonzero(np.diff(reads.bounds)))


def _loci(rows: pl.DataFrame, column: str, numbers: dict[str, int]) -> np.ndarray:
    chrom = rows["chrom"].replace_strict(numbers, return_dtype=pl.Int64).to_numpy()
    return (chrom << CHROM_SHIFT) + rows[column].to_numpy() - 1


def _tables(path: Path, columns: dict[str, pl.DataType], layout: str) -> Iterator[pl.DataFrame]:
    """Parse the leading columns of a tab-separated file, some megabytes at a time."""
    malformed = InputError(f"{path}: each line must open with {layout}, separated by tabs.")
    try:
        with open_binary(path) as stream:
            while chunk := stream.read(CHUNK_BYTES) + stream.readline():
                rows = pl.read_csv(
                    chunk.strip(),
                    has_header=False,
                    separator="\t",
                    comment_prefix="#",
                    columns=range(len(columns)),
                    infer_schema=False,
                    raise_if_empty=False,
                )
                rows.columns = list(columns)
                rows = rows.filter(pl.col("chrom").is_not_null()).cast(pl.Schema(columns))
                if any(rows.null_count().row(0)):
                    raise malformed
                yield rows
    except pl.exceptions.PolarsError:
        raise malformed from None
