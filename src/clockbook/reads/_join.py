"""Join samples by locus. Their loci are sorted, so a join is a walk and needs no hashing.

A locus is one key: its start above its end.
"""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def tally(
    keys: np.ndarray, counts: np.ndarray, start: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add one sample's loci to the `keys` seen so far, and to the `counts` of their samples."""
    merged = np.empty((2, len(keys) + len(start)), dtype=np.int64)
    old = n = 0
    for own in range(len(start)):
        key = np.int64(start[own]) << 32 | end[own]
        while old < len(keys) and keys[old] < key:
            merged[0, n], merged[1, n] = keys[old], counts[old]
            old, n = old + 1, n + 1
        merged[0, n], merged[1, n] = key, 1
        if old < len(keys) and keys[old] == key:
            merged[1, n] += counts[old]
            old += 1
        n += 1
    for rest in range(old, len(keys)):
        merged[0, n], merged[1, n] = keys[rest], counts[rest]
        n += 1
    return merged[0, :n], merged[1, :n]


@njit(cache=True, nogil=True)
def look_up(keys: np.ndarray, track: np.ndarray, values: np.ndarray) -> None:
    """Fill `values` with one sample's scores at `keys`, and with NaN where it has none."""
    start, end, score = track[0], track[1], track[2].view(np.float32)
    values[:] = np.nan
    place = 0
    for own in range(len(start)):
        key = np.int64(start[own]) << 32 | end[own]
        while place < len(keys) and keys[place] < key:
            place += 1
        if place < len(keys) and keys[place] == key:
            values[place] = score[own]
            place += 1


@njit(cache=True, nogil=True)
def accumulate(sites: np.ndarray, track: np.ndarray, sums: np.ndarray) -> None:
    """Fill `sums` with one sample's methylated and total calls before each site, and in all."""
    own = methylated = total = 0
    sums[0] = 0
    for place, site in enumerate(sites):
        if own < track.shape[1] and track[0, own] == site:
            methylated, total, own = methylated + track[1, own], total + track[2, own], own + 1
        sums[place + 1, 0], sums[place + 1, 1] = methylated, total


@njit(cache=True, nogil=True, error_model="numpy")
def window_means(
    sums: np.ndarray, first: np.ndarray, last: np.ndarray, min_coverage: int
) -> np.ndarray:
    """Divide each sample's methylated calls by its total, between two places in its `sums`."""
    means = np.empty((len(sums), len(first)), dtype=np.float32)
    for sample, own in enumerate(sums):
        for window in range(len(first)):
            methylated = np.uint32(own[last[window], 0] - own[first[window], 0])
            total = np.uint32(own[last[window], 1] - own[first[window], 1])
            share = np.float32(methylated) / np.float32(total)
            means[sample, window] = share if total >= min_coverage else np.nan
    return means
