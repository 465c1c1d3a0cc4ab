"""The one form that every read file becomes: methylation calls, read by read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clockbook.io.reads.bits import kernel

#: A *locus* is one integer: a chromosome's number shifted by this, plus a 0-based position.
CHROM_SHIFT = 32


class Reads(NamedTuple):
    """A batch of reads, as columns.

    Attributes
    ----------
    start, length
        The locus of the first aligned base (int64), and the bases spanned (int32).
    mate
        A hash of the read's name, or 0 when the read is not to be joined (uint64).
    weight
        How many identical reads this row stands for (int32).
    bounds, calls
        Read ``i`` has ``calls[bounds[i]:bounds[i + 1]]``, from left to right. A call is twice
        the distance from ``start`` to the top-strand C, plus 1 if methylated (int64; int32).
    """

    start: np.ndarray
    length: np.ndarray
    mate: np.ndarray
    weight: np.ndarray
    bounds: np.ndarray
    calls: np.ndarray


@dataclass(frozen=True)
class Filters:
    """Which records and bases give calls. Ignored bases are counted as the read was sequenced."""

    min_mapq: int = 10
    join_mates: bool = True
    ignore_first_mate: tuple[int, int] = (0, 0)
    ignore_second_mate: tuple[int, int] = (0, 0)
    keep_duplicates: bool = False
    min_base_quality: int = 0


@dataclass
class Tally:
    """What a reader has met so far. The two cytosine counts are of those outside CpGs."""

    seen: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    converted: int = 0
    unconverted: int = 0

    @property
    def used(self) -> int:
        """Records that passed every filter."""
        return self.seen - self.skipped.total()

    @property
    def conversion_rate(self) -> float | None:
        """The share of cytosines outside CpGs that were converted, if the file shows any."""
        total = self.converted + self.unconverted
        return self.converted / total if total else None


@dataclass(frozen=True)
class CallStream:
    """An open read file. ``tally`` is complete once ``batches`` is exhausted."""

    chromosomes: list[str]
    batches: Iterator[Reads]
    tally: Tally
    has_spans: bool = True


def bounds_of(sizes: np.ndarray) -> np.ndarray:
    """Turn the sizes of successive stretches into their ``len(sizes) + 1`` boundaries."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    return bounds


def concatenate(batches: Sequence[Reads]) -> Reads:
    """Put batches end to end."""
    if len(batches) == 1:
        return batches[0]
    start, length, mate, weight, bounds, calls = zip(*batches, strict=True)
    sizes = np.concatenate([np.diff(part) for part in bounds])
    columns = map(np.concatenate, (start, length, mate, weight))
    return Reads._make([*columns, bounds_of(sizes), np.concatenate(calls)])


def take(reads: Reads, rows: np.ndarray) -> Reads:
    """Pick reads by their row numbers."""
    bounds = bounds_of(np.diff(reads.bounds)[rows])
    calls = np.empty(bounds[-1], np.int32)
    _gather(reads.calls, reads.bounds[rows], bounds, calls)
    return Reads._make([*(column[rows] for column in reads[:4]), bounds, calls])


def sort_by_start(reads: Reads) -> Reads:
    """Put reads in genome order, at no cost if they already are."""
    if (reads.start[1:] >= reads.start[:-1]).all():
        return reads
    return take(reads, np.argsort(reads.start))


@kernel
def _gather(source: np.ndarray, firsts: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    for row, first in enumerate(firsts):
        for k in range(bounds[row + 1] - bounds[row]):
            out[bounds[row] + k] = source[first + k]
