"""Group reads so that each score does its work once for all reads that are alike.

Reads with the same span and the same called sites have one *shape*. Those of a shape that also
agree on every state are one *pattern*, with a weight.
"""

from typing import NamedTuple

import numpy as np

from clockbook.io.reads.bits import kernel, mix
from clockbook.io.reads.calls import Reads, bounds_of

_SHAPE_BITS, _PATTERN_BITS = 14, 20


class Shapes(NamedTuple):
    """Grouped reads, ordered by start.

    Attributes
    ----------
    loci
        Every called site, in order. A *site* elsewhere is an index into this.
    start, end, depth
        For each shape: its span, and how many reads have it.
    site_bounds, sites, methylated
        Shape ``s`` calls ``sites[site_bounds[s]:site_bounds[s + 1]]``; ``methylated`` lies over
        ``sites`` and counts the shape's reads that are methylated at each.
    pattern_bounds, weight, first_call, calls
        Shape ``s`` has the patterns from ``pattern_bounds[s]`` up to ``pattern_bounds[s + 1]``.
        Pattern ``p`` is methylated at its site ``k`` if ``calls[first_call[p] + k]`` is odd.
    """

    loci: np.ndarray
    start: np.ndarray
    end: np.ndarray
    depth: np.ndarray
    site_bounds: np.ndarray
    sites: np.ndarray
    methylated: np.ndarray
    pattern_bounds: np.ndarray
    weight: np.ndarray
    first_call: np.ndarray
    calls: np.ndarray


def group_reads(reads: Reads) -> Shapes:
    """Group reads that are sorted by start and have at least one call each."""
    keys = np.empty(len(reads.start), np.int64)
    _sort_keys(reads, keys)
    pattern_row, weight, pattern_bounds = np.zeros((3, len(keys) + 1), np.int64)
    n_shapes, n_patterns = _collapse(reads, np.argsort(keys), pattern_row, weight, pattern_bounds)
    pattern_bounds, weight = pattern_bounds[: n_shapes + 1], weight[:n_patterns]
    first_call = reads.bounds[pattern_row[:n_patterns]]

    row = pattern_row[pattern_bounds[:-1]]
    start, sizes = reads.start[row], reads.bounds[row + 1] - reads.bounds[row]
    site_bounds = bounds_of(sizes)
    call = np.arange(site_bounds[-1]) + np.repeat(reads.bounds[row] - site_bounds[:-1], sizes)
    sites = np.repeat(start, sizes) + (reads.calls[call] >> 1)
    loci = np.sort(sites)
    shapes = Shapes(
        loci=loci[np.diff(loci, prepend=-1) > 0],
        start=start,
        end=start + reads.length[row],
        depth=np.diff(bounds_of(weight)[pattern_bounds]),
        site_bounds=site_bounds,
        sites=sites,
        methylated=np.zeros_like(sites),
        pattern_bounds=pattern_bounds,
        weight=weight,
        first_call=first_call,
        calls=reads.calls,
    )
    _number_sites(shapes)
    return shapes


@kernel
def _sort_keys(reads: Reads, keys: np.ndarray) -> None:
    """Key reads by start, then shape, then pattern.

    A hash collision can only split a group in two, which changes no score.
    """
    rank = 0
    for row in range(len(keys)):
        rank += row > 0 and reads.start[row] != reads.start[row - 1]
        shape, pattern = np.int64(reads.length[row]), 0
        for k in range(reads.bounds[row], reads.bounds[row + 1]):
            call = reads.calls[np.uint64(k)]
            shape, pattern = 33 * shape + (call >> 1), 3 * pattern + (call & 1)
        shape = _hash(shape, _SHAPE_BITS)
        keys[row] = (rank << _SHAPE_BITS | shape) << _PATTERN_BITS | _hash(pattern, _PATTERN_BITS)


@kernel
def _hash(value: int | np.int64, n_bits: int) -> np.int64:
    return np.int64(mix(np.uint64(0), value) >> np.uint64(64 - n_bits))


@kernel
def _collapse(
    reads: Reads,
    order: np.ndarray,
    pattern_row: np.ndarray,
    weight: np.ndarray,
    pattern_bounds: np.ndarray,
) -> tuple[int, int]:
    n_shapes = n_patterns = 0
    last = -1
    for row in order:
        first, size = reads.bounds[row], reads.bounds[row + 1] - reads.bounds[row]
        difference = 2  # 0: the same pattern; 1: the same shape; more: another shape
        if (
            last >= 0
            and reads.start[row] == reads.start[last]
            and reads.length[row] == reads.length[last]
            and size == reads.bounds[last + 1] - reads.bounds[last]
        ):
            difference, other = 0, reads.bounds[last]
            for k in range(size):
                difference |= reads.calls[np.uint64(first + k)] ^ reads.calls[np.uint64(other + k)]
        n_shapes += difference >> 1 != 0
        n_patterns += difference != 0
        pattern_row[n_patterns - 1] = last = row
        weight[n_patterns - 1] += reads.weight[row]
        pattern_bounds[n_shapes] = n_patterns
    return n_shapes, n_patterns


@kernel
def _number_sites(shapes: Shapes) -> None:
    """Replace each locus in ``sites`` by its index, and fill ``methylated``."""
    leftmost = 0
    for shape in range(len(shapes.start)):
        while shapes.loci[leftmost] < shapes.start[shape] - 1:
            leftmost += 1
        site, first = leftmost, shapes.site_bounds[shape]
        size = shapes.site_bounds[shape + 1] - first
        for k in range(first, first + size):
            while shapes.loci[site] < shapes.sites[k]:
                site += 1
            shapes.sites[k] = site
        for pattern in range(shapes.pattern_bounds[shape], shapes.pattern_bounds[shape + 1]):
            call, weight = shapes.first_call[pattern], shapes.weight[pattern]
            for k in range(size):
                state = shapes.calls[np.uint64(call + k)] & 1
                shapes.methylated[np.uint64(first + k)] += weight * state


def sum_by_site(shapes: Shapes, per_shape: np.ndarray) -> np.ndarray:
    """Add a count for each shape to every site that the shape calls."""
    per_call = np.repeat(per_shape, np.diff(shapes.site_bounds))
    return np.bincount(shapes.sites, per_call, len(shapes.loci)).astype(np.int64)
