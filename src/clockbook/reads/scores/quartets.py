"""Scores of the 16 patterns on four successive CpGs: PM (Landan 2012) and ME (Xie 2011)."""

from typing import NamedTuple

import numpy as np

from clockbook.io.reads.bits import kernel
from clockbook.reads.scores.patterns import Shapes

_NONE = -1


class QuartetScores(NamedTuple):
    """PM and ME of the quartets that pass. ``sites`` has a row of four for each, in order."""

    sites: np.ndarray
    depth: np.ndarray
    pm: np.ndarray
    me: np.ndarray


def quartet_scores(
    shapes: Shapes, wanted: np.ndarray, *, min_depth: int, unbiased: bool
) -> QuartetScores:
    """Score the quartets whose first site is ``wanted`` (a mask).

    With ``unbiased``, PM is the chance that two reads drawn *without* replacement differ.
    """
    head = np.full(len(shapes.loci), _NONE)
    quartet_at, following, example = np.full((3, len(shapes.sites)), _NONE)
    n_quartets = _list_quartets(shapes, wanted, head, following, example, quartet_at)
    counts = np.zeros((n_quartets, 16), np.int32)
    _count_patterns(shapes, quartet_at, counts)
    order, depth = np.empty((2, n_quartets), np.int64)
    pm, me = np.empty((2, n_quartets))
    n = _diversity(head, following, counts, min_depth, unbiased, order, depth, pm, me)
    sites = shapes.sites[example[order[:n], None] + np.arange(4)]
    return QuartetScores(sites, depth[:n], pm[:n], me[:n])


@kernel
def _list_quartets(
    shapes: Shapes,
    wanted: np.ndarray,
    head: np.ndarray,
    following: np.ndarray,
    example: np.ndarray,
    quartet_at: np.ndarray,
) -> int:
    """Number the distinct quartets, keeping those that open at one site in a sorted linked list.

    There are several where some reads lack a call that others have.
    """
    sites, n = shapes.sites, 0
    for shape in range(len(shapes.start)):
        for k in range(shapes.site_bounds[shape], shapes.site_bounds[shape + 1] - 3):
            if not wanted[sites[k]]:
                continue
            previous, quartet, gap = _NONE, head[sites[k]], -1
            while quartet != _NONE:
                other = example[quartet]
                for step in range(1, 4):
                    gap = sites[k + step] - sites[other + step]
                    if gap:
                        break
                if gap <= 0:
                    break
                previous, quartet = quartet, following[quartet]
            if gap:
                example[n], following[n], quartet = k, quartet, n
                if previous == _NONE:
                    head[sites[k]] = n
                else:
                    following[previous] = n
                n += 1
            quartet_at[k] = quartet
    return n


@kernel
def _count_patterns(shapes: Shapes, quartet_at: np.ndarray, counts: np.ndarray) -> None:
    for shape in range(len(shapes.start)):
        first = shapes.site_bounds[shape]
        size = shapes.site_bounds[shape + 1] - first
        for pattern in range(shapes.pattern_bounds[shape], shapes.pattern_bounds[shape + 1]):
            call, weight, window = shapes.first_call[pattern], shapes.weight[pattern], 0
            for k in range(size):
                window = (window << 1 | shapes.calls[np.uint64(call + k)] & 1) & 15
                quartet = quartet_at[np.uint64(first + k - 3)] if k >= 3 else _NONE
                if quartet != _NONE:
                    counts[np.uint64(quartet), window] += weight


@kernel
def _diversity(
    head: np.ndarray,
    following: np.ndarray,
    counts: np.ndarray,
    min_depth: int,
    unbiased: bool,
    order: np.ndarray,
    depth: np.ndarray,
    pm: np.ndarray,
    me: np.ndarray,
) -> int:
    n = 0
    for quartet in head:
        while quartet != _NONE:
            total = squares = 0
            information = 0.0
            for pattern in range(16):
                count = counts[quartet, pattern]
                total += count
                squares += count * count
                information += _n_log_n(count)
            if total >= min_depth:
                order[n], depth[n] = quartet, total
                pm[n] = (total * total - squares) / (total * (total - unbiased))
                me[n] = (_n_log_n(total) - information) / (4 * total)
                n += 1
            quartet = following[quartet]
    return n


_SMALL_N_LOG_N = np.arange(256) * np.log2(np.arange(256).clip(1))


@kernel
def _n_log_n(n: int) -> float:
    return _SMALL_N_LOG_N[n] if n < len(_SMALL_N_LOG_N) else n * np.log2(n)
