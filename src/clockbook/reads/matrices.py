"""Samples joined by locus, a stretch of the genome at a time, so that memory stays bounded."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from clockbook.io.chromosomes import chromosome_key
from clockbook.reads.measures import METHYLATION, Tiling, tiling_of
from clockbook.reads.tracks import COUNTS, Tracks

BLOCK_VALUES = 2**22
"""About how many values of a track are held at once, over all samples."""


@dataclass(frozen=True)
class Block:
    """One measure along part of a chromosome.

    Attributes
    ----------
    start, end
        BED coordinates of the loci, in order.
    values
        Samples by loci, float32; NaN where a sample lacks coverage.
    """

    measure: str
    chrom: str
    start: np.ndarray
    end: np.ndarray
    values: np.ndarray

    def take(self, chosen: np.ndarray) -> "Block":
        """Keep the loci that a mask marks."""
        if chosen.all():
            return self
        values = self.values.compress(chosen, axis=1)
        return Block(self.measure, self.chrom, self.start[chosen], self.end[chosen], values)

    def loci(self) -> pd.DataFrame:
        """List the loci: measure, chrom, start, end."""
        where = {"chrom": self.chrom, "start": self.start, "end": self.end}
        return pd.DataFrame({"measure": self.measure, **where})


def blocks(
    samples: Sequence[Tracks], measures: Sequence[str], *, min_coverage: int, min_share: float
) -> Iterator[Block]:
    """Walk the genome, giving each measure's loci in order.

    Parameters
    ----------
    samples
        The rows of every block.
    measures
        Scores and window sizes. All the window sizes share one reading of the counts.
    min_coverage
        A sample has a value in a window if it has this many calls there. A score's own depth
        rule was applied when the sample was scored.
    min_share
        A locus is kept if this share of the samples has a value there.
    """
    needed = max(int(np.ceil(round(min_share * len(samples), 9))), 1)
    names = _spellings(samples)
    tilings = {measure: tiling for measure in measures if (tiling := tiling_of(measure))}
    for score in (measure for measure in measures if measure not in tilings):
        for chrom, start, stop in _stretches(samples, score, needed):
            parts = [sample.read(score, chrom, start, stop) for sample in samples]
            yield Block(score, names[chrom], *_join_scores(parts, needed))
    if not tilings:
        return
    reach = 2 * max(tiling.size_bp for tiling in tilings.values())
    for chrom, start, stop in _stretches(samples, COUNTS, needed):
        margins = max(start - reach, 0), stop + reach
        sums = RunningCounts.join([sample.read(COUNTS, chrom, *margins) for sample in samples])
        for measure, tiling in tilings.items():
            starts = window_starts(sums.sites, tiling)
            seen_enough = sums.sightings(starts, starts + tiling.size_bp) >= needed
            starts = starts[(start <= starts) & (starts < stop) & seen_enough]
            ends = starts + tiling.size_bp
            values = sums.means(starts, ends, min_coverage)
            block = Block(measure, names[chrom], starts, ends, values)
            yield block.take(np.isfinite(values).sum(axis=0) >= needed)


@dataclass(frozen=True)
class RunningCounts:
    """Each sample's calls summed along a chromosome, so that any window is a subtraction.

    `calls` is samples by sites by (methylated, total). Its sums may wrap around 2³²; their
    differences are right all the same.
    """

    sites: np.ndarray
    calls: np.ndarray
    seen: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[np.ndarray]) -> "RunningCounts":
        """Join the samples' counts over one stretch."""
        from clockbook.reads._join import accumulate

        keys, counts = _union([(part[0], part[0]) for part in parts])
        sites = keys >> 32
        calls = np.empty((len(parts), len(sites) + 1, 2), dtype=np.uint32)
        for part, own in zip(parts, calls, strict=True):
            accumulate(sites, part, own)
        return cls(sites, calls, np.append(0, counts.cumsum()))

    def sightings(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Count each window's sites over all samples: a quick bound on how many cover it."""
        first, last = np.searchsorted(self.sites, [start, end])
        return self.seen[last] - self.seen[first]

    def means(self, start: np.ndarray, end: np.ndarray, min_coverage: int) -> np.ndarray:
        """Give methylated over all calls, samples by windows; NaN below `min_coverage` calls."""
        from clockbook.reads._join import window_means

        first, last = np.searchsorted(self.sites, [start, end])
        return window_means(self.calls, first, last, min_coverage)


def window_starts(sites: np.ndarray, tiling: Tiling) -> np.ndarray:
    """List the windows that hold a site. Of those that hold the same sites, keep the first."""
    # What a window holds changes only where a site enters it or leaves it.
    entering = np.maximum((sites - tiling.size_bp) // tiling.step_bp + 1, 0)
    steps = np.sort(np.concatenate([entering, sites // tiling.step_bp + 1]), kind="stable")
    starts = steps[np.diff(steps, prepend=-1) > 0] * tiling.step_bp
    first, last = np.searchsorted(sites, starts), np.searchsorted(sites, starts + tiling.size_bp)
    return starts[first < last]


def values_at(sample: Tracks, loci: pd.DataFrame, *, min_coverage: int) -> np.ndarray:
    """Look up one sample at given loci (measure, chrom, start, end). NaN where it has no value."""
    values = np.full(len(loci), np.nan, dtype=np.float32)
    for (measure, chrom), rows in loci.groupby(["measure", "chrom"]).indices.items():
        start, end = (loci[edge].to_numpy(np.int64)[rows] for edge in ("start", "end"))
        track = COUNTS if tiling_of(measure) or measure == METHYLATION else measure
        part = sample.read(track, chromosome_key(chrom), start.min(), end.max())
        if track == COUNTS:
            values[rows] = RunningCounts.join([part]).means(start, end, min_coverage)[0]
        else:
            place = pd.Index(_keys(part[0], part[1])).get_indexer(_keys(start, end))
            values[rows[place >= 0]] = part[2].view(np.float32)[place[place >= 0]]
    return values


def _spellings(samples: Sequence[Tracks]) -> dict[str, str]:
    """Spell each chromosome as most of the samples do."""
    counts = Counter(pair for sample in samples for pair in sample.names.items())
    return dict(pair for pair, _ in reversed(counts.most_common()))


def _stretches(
    samples: Sequence[Tracks], track: str, needed: int
) -> Iterator[tuple[str, int, int]]:
    """Cut the chromosomes that enough samples cover into stretches of about `BLOCK_VALUES`."""
    seen_in = Counter(chrom for sample in samples for chrom in sample.spans[track])
    for chrom in sorted(chrom for chrom, count in seen_in.items() if count >= needed):
        fullest = max(samples, key=lambda sample: sample.size(track, chrom))
        starts = fullest.read(track, chrom)[0]
        step = max(BLOCK_VALUES // len(samples), 1)
        for start, stop in pairwise([0, *np.unique(starts[step::step]).tolist(), 2**31]):
            yield chrom, start, stop


def _keys(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return start.astype(np.int64) << 32 | end


def _union(spans: Sequence[Sequence[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Give the sorted keys of the samples' starts and ends, and how many samples have each."""
    from clockbook.reads._join import tally

    keys = counts = np.empty(0, dtype=np.int64)
    for start, end in spans:
        keys, counts = tally(keys, counts, start, end)
    return keys, counts


def _join_scores(
    parts: Sequence[np.ndarray], needed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from clockbook.reads._join import look_up

    keys, counts = _union([(part[0], part[1]) for part in parts])
    keys = keys[counts >= needed]
    values = np.empty((len(parts), len(keys)), dtype=np.float32)
    for part, own in zip(parts, values, strict=True):
        look_up(keys, part, own)
    return keys >> 32, keys & 0xFFFFFFFF, values
