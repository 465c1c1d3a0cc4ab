"""Scores that look along each read: PDR (Landau 2014), MHL (Guo 2017) and LPMD (Lee 2023)."""

from typing import NamedTuple

import numpy as np

from clockbook.io.reads.bits import kernel
from clockbook.io.reads.calls import bounds_of
from clockbook.reads.scores.patterns import Shapes, sum_by_site


class ReadScores(NamedTuple):
    """PDR and MHL at the sites that pass, and how many reads count at each."""

    sites: np.ndarray
    depth: np.ndarray
    pdr: np.ndarray
    mhl: np.ndarray


def read_scores(shapes: Shapes, wanted: np.ndarray, *, min_cpgs: int, min_depth: int) -> ReadScores:
    """Score the ``wanted`` sites (a mask) from the reads that have at least ``min_cpgs`` calls."""
    sizes = np.diff(shapes.site_bounds)
    eligible = sizes >= min_cpgs
    depth = sum_by_site(shapes, shapes.depth * eligible)
    passes = wanted & (depth >= min_depth)
    sites = np.flatnonzero(passes)

    # Each passing site gets a row for every length up to the most calls in any of its reads.
    longest = np.zeros(len(depth), np.int64)
    np.maximum.at(longest, shapes.sites, np.repeat(sizes, sizes))
    bounds = bounds_of(longest * passes)
    reads, stretches = np.zeros((2, bounds[-1]), np.int64)
    discordant = np.zeros(len(depth), np.int64)
    scratch = np.empty(sizes.max(initial=0) + 1, np.int64)
    _tally_lengths(shapes, np.flatnonzero(eligible), bounds, reads, stretches, discordant, scratch)
    mhl = np.empty(len(sites))
    _haplotype_load(sites, bounds, reads, stretches, mhl)
    return ReadScores(sites, depth[sites], discordant[sites] / depth[sites], mhl)


@kernel
def _tally_lengths(
    shapes: Shapes,
    eligible: np.ndarray,
    bounds: np.ndarray,
    reads: np.ndarray,
    stretches: np.ndarray,
    discordant: np.ndarray,
    runs: np.ndarray,
) -> None:
    """At each site, count reads by their calls, and methylated runs by how far back they reach.

    A call that closes ``r`` successive methylated calls closes one wholly methylated run of each
    length up to ``r``.
    """
    for shape in eligible:
        first = shapes.site_bounds[shape]
        size = shapes.site_bounds[shape + 1] - first
        for length in range(size + 1):
            runs[length] = 0
        mixed = 0
        for pattern in range(shapes.pattern_bounds[shape], shapes.pattern_bounds[shape + 1]):
            call, weight = shapes.first_call[pattern], shapes.weight[pattern]
            run = n_methylated = 0
            for k in range(size):
                state = shapes.calls[np.uint64(call + k)] & 1
                run = (run + 1) * state
                runs[np.uint64(run)] += weight
                n_methylated += state
            mixed += weight * ((n_methylated > 0) & (n_methylated < size))
        for k in range(first, first + size):
            site = shapes.sites[k]
            row = bounds[site]
            if bounds[site + 1] > row:
                discordant[site] += mixed
                reads[row + size - 1] += shapes.depth[shape]
                for length in range(size):
                    stretches[np.uint64(row + length)] += runs[length + 1]


@kernel
def _haplotype_load(
    sites: np.ndarray, bounds: np.ndarray, reads: np.ndarray, stretches: np.ndarray, out: np.ndarray
) -> None:
    for number, site in enumerate(sites):
        longest = bounds[site + 1] - bounds[site]
        long_enough = runs = methylated_runs = 0
        load = 0.0
        for length in range(longest, 0, -1):
            long_enough += reads[bounds[site] + length - 1]
            runs += long_enough
            methylated_runs += stretches[bounds[site] + length - 1]
            load += length * methylated_runs / runs
        out[number] = load / (longest * (longest + 1) // 2)


@kernel
def local_pairs(shapes: Shapes, wanted: np.ndarray, nearest: int, farthest: int) -> tuple[int, int]:
    """Count pairs of calls in one read that lie within a range of bases, and those that differ.

    A pair belongs to its left site, which must be ``wanted``.
    """
    pairs = differing = 0
    for shape in range(len(shapes.start)):
        first, stop = shapes.site_bounds[shape], shapes.site_bounds[shape + 1]
        for left in range(first, stop):
            if not wanted[shapes.sites[left]]:
                continue
            for right in range(left + 1, stop):
                distance = shapes.loci[shapes.sites[right]] - shapes.loci[shapes.sites[left]]
                if distance > farthest:
                    break
                if distance < nearest:
                    continue
                pairs += shapes.depth[shape]
                for p in range(shapes.pattern_bounds[shape], shapes.pattern_bounds[shape + 1]):
                    call = shapes.first_call[np.uint64(p)] - first
                    states = (
                        shapes.calls[np.uint64(call + left)] ^ shapes.calls[np.uint64(call + right)]
                    )
                    differing += shapes.weight[np.uint64(p)] * (states & 1)
    return pairs, differing
