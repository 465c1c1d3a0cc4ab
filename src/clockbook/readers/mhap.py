"""Read mHap files, which list each pattern once, with its first and last CpG and its count."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from clockbook.errors import InputError
from clockbook.readers.calls import CHROM_SHIFT, CallStream, Reads, Tally, bounds_of
from clockbook.readers.chromosomes import chromosome_key
from clockbook.readers.text import open_binary

CHUNK_BYTES = 1 << 23

_CPG_COLUMNS = {"chrom": pl.String(), "first": pl.UInt32()}
_MHAP_COLUMNS = _CPG_COLUMNS | {"last": pl.UInt32(), "states": pl.String(), "count": pl.Int32()}


def read_mhap(path: Path, cpgs: Path | None) -> CallStream:
    """Stream the calls of an mHap file, given the CpG list that it was made with."""
    if cpgs is None:
        raise InputError(
            f"{path} is an mHap file, which does not say where its inner CpGs lie. "
            "Give the CpG list that it was made with as --cpgs."
        )
    numbers: dict[str, int] = {}
    parts = [np.empty(0, np.int64)]
    for rows in _tables(cpgs, _CPG_COLUMNS, "chromosome and position"):
        for name in rows["chrom"].unique(maintain_order=True):
            numbers.setdefault(name, len(numbers))
        parts.append(_loci(rows, "first", numbers))
    if not numbers:
        raise InputError(f"{cpgs} lists no CpGs. Give --cpgs the list that {path} was made with.")
    sites = np.concatenate(parts)
    sites.sort()
    tally = Tally()
    return CallStream(list(numbers), _batches(path, cpgs, sites, numbers, tally), tally, False)


def _batches(
    path: Path, cpgs: Path, sites: np.ndarray, numbers: dict[str, int], tally: Tally
) -> Iterator[Reads]:
    by_key = {chromosome_key(name): number for name, number in numbers.items()}
    for rows in _tables(path, _MHAP_COLUMNS, "chromosome, first and last CpG, pattern and count"):
        if not (rows["states"].str.contains("^[01]+$") & (rows["count"] > 0)).all():
            raise InputError(f"{path} is damaged: each pattern must be 0s and 1s, with a count.")
        known = {
            name: numbers.get(name, by_key.get(chromosome_key(name), len(numbers)))
            for name in rows["chrom"].unique()
        }
        start, last = _loci(rows, "first", known), _loci(rows, "last", known)
        sizes = rows["states"].str.len_bytes().to_numpy().astype(np.int64)
        first_site = np.searchsorted(sites, start)
        fits = first_site + sizes <= len(sites)
        fits &= sites.take(first_site, mode="clip") == start
        fits &= sites.take(first_site + sizes - 1, mode="clip") == last
        if not fits.all():
            chrom, first, *_ = rows.row(int(np.argmin(fits)))
            raise InputError(
                f"{cpgs} does not have the CpGs of the pattern at {chrom}:{first} in {path}. "
                "Give --cpgs the list, from the same genome build, that it was made with."
            )
        bounds = bounds_of(sizes)
        site = np.arange(bounds[-1]) + np.repeat(first_site - bounds[:-1], sizes)
        states = np.frombuffer(rows["states"].str.join().item().encode(), np.uint8) & 1
        calls = (2 * (sites[site] - np.repeat(start, sizes)) + states).astype(np.int32)
        weight = rows["count"].to_numpy(writable=True)
        tally.seen += int(weight.sum())
        length = (last - start + 2).astype(np.int32)
        yield Reads(start, length, np.zeros(len(start), np.uint64), weight, bounds, calls)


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
