"""Scores that compare reads with each other: FDRP and qFDRP (Scherer 2020), over every pair.

Whether two reads overlap enough, and which sites they share, depends only on their shapes. So
pairs are counted between shapes, on states packed 64 sites to a word. All sums are integers,
which makes them independent of the order of the reads. Crowded sites go to `deep_pairs`.
"""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from threading import Event
from typing import NamedTuple

import numpy as np

from clockbook.io.reads.bits import ONE, kernel, lowest_bit, popcount
from clockbook.io.reads.calls import bounds_of
from clockbook.reads.scores.deep_pairs import PairSums, sum_deep_pairs
from clockbook.reads.scores.patterns import Shapes, sum_by_site

#: Above this many reads at a site, the sums below would overflow.
MAX_DEPTH = 5_000_000

# Shares of common sites are summed in these units: exactly for up to 16 sites, else within 1e-6.
_SHARE_UNITS = 720_720
# With more patterns than this at a site, `deep_pairs` is quicker. A shape costs as much as four.
_MANY_PATTERNS, _SHAPE_COST = 1500, 4
# Nothing can interrupt a kernel, so it returns after this much work: about a tenth of a second.
_PAIRS_PER_CALL = 5_000_000


class PairScores(NamedTuple):
    """FDRP and qFDRP at the sites that pass."""

    sites: np.ndarray
    fdrp: np.ndarray
    qfdrp: np.ndarray


class _Packed(NamedTuple):
    """Bit ``site % 64`` of word ``site // 64`` stands for a site.

    Shape ``s`` covers ``width[s]`` words from ``first[s]``. From ``words[bounds[s]]`` it has one
    row of that width for the sites it calls, then one for each pattern's methylated sites.
    """

    first: np.ndarray
    width: np.ndarray
    bounds: np.ndarray
    words: np.ndarray


def pair_scores(
    shapes: Shapes,
    depth: np.ndarray,
    passes: np.ndarray,
    *,
    min_overlap: int,
    all_pairs: bool,
    cancelled: Event,
) -> PairScores:
    """Score the sites in the mask ``passes`` at which some pair of reads qualifies.

    With ``all_pairs``, pairs that overlap too little count as alike, as they do in Metheor.
    A deep amplicon can take a minute; setting ``cancelled`` abandons it.
    """
    spanning = shapes.end - shapes.start >= min_overlap
    crowded = passes & (depth * (1 + _SHAPE_COST) > _MANY_PATTERNS)
    if crowded.any():
        costs = np.diff(shapes.pattern_bounds) + _SHAPE_COST
        crowded &= sum_by_site(shapes, spanning * costs) > _MANY_PATTERNS
    useful = np.flatnonzero(spanning & _calls_any(shapes, passes & ~crowded))
    sums = _sum_pairs(shapes, useful, min_overlap, cancelled)
    for chosen, sites in _stretches(shapes, spanning, np.flatnonzero(crowded)):
        found = sum_deep_pairs(shapes, chosen, sites, min_overlap, cancelled)
        for whole, part in zip(sums, found, strict=True):
            whole[sites] = part
    pairs = depth * (depth - 1) // 2 if all_pairs else sums.pairs
    sites = np.flatnonzero(passes & (pairs > 0))
    pairs = pairs[sites]
    return PairScores(sites, sums.differing[sites] / pairs, sums.shares[sites] / pairs)


def _calls_any(shapes: Shapes, wanted: np.ndarray) -> np.ndarray:
    return np.diff(bounds_of(wanted[shapes.sites])[shapes.site_bounds]) > 0


def _ends(shapes: Shapes) -> tuple[np.ndarray, np.ndarray]:
    return shapes.sites[shapes.site_bounds[:-1]], shapes.sites[shapes.site_bounds[1:] - 1]


def _stretches(
    shapes: Shapes, spanning: np.ndarray, sites: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Cut sites into stretches of about one read, and list the shapes that reach into each."""
    first, last = _ends(shapes)
    while len(sites):
        reached = last[spanning & (first <= sites[0])].max()
        own, sites = np.split(sites, [sites.searchsorted(reached, "right")])
        yield np.flatnonzero(spanning & (first <= own[-1]) & (last >= own[0])), own


def _sum_pairs(shapes: Shapes, useful: np.ndarray, min_overlap: int, cancelled: Event) -> PairSums:
    first_site, last_site = _ends(shapes)
    n_patterns = np.diff(shapes.pattern_bounds)
    width = (last_site >> 6) - (first_site >> 6) + 1
    bounds = bounds_of(width * (n_patterns + 1))
    packed = _Packed(first_site >> 6, width, bounds, np.zeros(bounds[-1], np.uint64))
    _pack(shapes, useful, packed)

    steps = np.zeros((len(shapes.loci) + 65, 3), np.int64)
    common = np.empty(width.max(initial=0), np.uint64)
    while len(useful):
        if cancelled.is_set():
            raise CancelledError
        n_done = _compare_shapes(shapes, packed, useful, min_overlap, common, steps)
        useful = useful[n_done:]
    pairs, differing, shares = np.cumsum(steps[: len(shapes.loci)], axis=0).T
    return PairSums(pairs, differing, shares / _SHARE_UNITS)


@kernel
def _pack(shapes: Shapes, useful: np.ndarray, packed: _Packed) -> None:
    for shape in useful:
        first, stop = shapes.site_bounds[shape], shapes.site_bounds[shape + 1]
        row = packed.bounds[shape] - packed.first[shape]
        for k in range(first, stop):
            packed.words[row + (shapes.sites[k] >> 6)] |= ONE << np.uint64(shapes.sites[k] & 63)
        for pattern in range(shapes.pattern_bounds[shape], shapes.pattern_bounds[shape + 1]):
            row += packed.width[shape]
            call = shapes.first_call[pattern] - first
            for k in range(first, stop):
                site, state = shapes.sites[np.uint64(k)], shapes.calls[np.uint64(call + k)] & 1
                packed.words[np.uint64(row + (site >> 6))] |= np.uint64(state << (site & 63))


class _Side(NamedTuple):
    """One shape in a comparison: its patterns' numbers, and where their shared words lie."""

    first: int
    size: int
    word: int
    stride: int


@kernel
def _compare_shapes(
    shapes: Shapes,
    packed: _Packed,
    useful: np.ndarray,
    min_overlap: int,
    common: np.ndarray,
    steps: np.ndarray,
) -> int:
    """Add up pairs, differing pairs and shares, as steps from each site to the next.

    Each shape is compared with itself and all later ones. Returns how many shapes were done.
    """
    work = 0
    words, weight, rows = packed.words, shapes.weight, shapes.pattern_bounds
    for number, a in enumerate(useful):
        if work > _PAIRS_PER_CALL:
            return number
        for b in useful[number:]:
            work += 1 + (rows[a + 1] - rows[a]) * (rows[b + 1] - rows[b])
            if shapes.end[a] - shapes.start[b] < min_overlap:
                break
            low = max(packed.first[a], packed.first[b])
            width = min(packed.first[a] + packed.width[a], packed.first[b] + packed.width[b]) - low
            at_a = packed.bounds[a] + low - packed.first[a]
            at_b = packed.bounds[b] + low - packed.first[b]
            n_common = 0
            for w in range(width):
                common[w] = words[at_a + w] & words[at_b + w]
                n_common += popcount(common[w])
            if not n_common:
                continue

            ours = _Side(rows[a], rows[a + 1] - rows[a], at_a + packed.width[a], packed.width[a])
            theirs = _Side(rows[b], rows[b + 1] - rows[b], at_b + packed.width[b], packed.width[b])
            pairs = shapes.depth[a] * shapes.depth[b]
            differing, mismatches = _compare_all(words, weight, common, width, ours, theirs)
            if a == b:  # Each pair was met twice, and each read met itself.
                pairs = (pairs - shapes.depth[a]) // 2
                differing, mismatches = differing // 2, mismatches // 2
            shares = np.int64(mismatches * (_SHARE_UNITS / n_common) + 0.5)
            for w in range(width):
                _add_steps(steps, 64 * (low + w), common[w], pairs, differing, shares)
    return len(useful)


@kernel
def _compare_all(
    words: np.ndarray, weight: np.ndarray, common: np.ndarray, width: int, a: _Side, b: _Side
) -> tuple[int, int]:
    """Count the pairs of reads that differ, and their differing sites, pattern by pattern."""
    differing = mismatches = 0
    for i in range(a.size):
        for j in range(b.size):
            here, there, n = a.word + i * a.stride, b.word + j * b.stride, 0
            for w in range(width):
                n += popcount(
                    (words[np.uint64(here + w)] ^ words[np.uint64(there + w)]) & common[w]
                )
            pairs = weight[np.uint64(a.first + i)] * weight[np.uint64(b.first + j)]
            differing += pairs * (n > 0)
            mismatches += pairs * n
    return differing, mismatches


@kernel
def _add_steps(
    steps: np.ndarray, first_site: int, sites: np.uint64, pairs: int, differing: int, shares: int
) -> None:
    """Step up where each run of set bits opens, and down where it closes."""
    while sites:
        opens = np.uint64(first_site + lowest_bit(sites))
        sites += sites & (~sites + ONE)  # The carry clears the run and sets the bit after it.
        closes = np.uint64(first_site + lowest_bit(sites))
        sites &= sites - ONE
        for column, value in enumerate((pairs, differing, shares)):
            steps[opens, column] += value
            steps[closes, column] -= value
