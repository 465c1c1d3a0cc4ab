"""Spearman's correlation of every locus with age, with ties and gaps, in many subsets at once.

Each locus is sorted once. Its ranks within any subset of the samples then follow from running
counts, so the training sets of every deal, and of every shuffle of the ages, share that sort.
"""

from typing import Any

import numpy as np
from numba import njit

from clockbook.reads._lanes import N_LANES, load, new_table, store

_LOCI_PER_CHUNK = 128
_MAX_SINGLE = 256
"""The sums are whole numbers below n³, which single precision holds exactly up to this n."""
_GAP = 2**31 - 1
_SAMPLE = 2**32 - 1
_Bundle = tuple[np.ndarray, np.ndarray, np.ndarray]


def spearman(values: np.ndarray, age: np.ndarray, subsets: np.ndarray | None = None) -> np.ndarray:
    """Correlate each locus with age, over the samples in which it was measured.

    Parameters
    ----------
    values
        Samples by loci, compared in single precision. NaN is a gap.
    age
        One age per sample, or a row of them for each subset.
    subsets
        Boolean, subsets by samples. By default each row of ages has all samples.

    Returns
    -------
    Subsets by loci. NaN where fewer than three samples remain, or either side is constant.
    """
    age, subsets = np.broadcast_arrays(np.atleast_2d(age), True if subsets is None else subsets)
    values = np.ascontiguousarray(values, dtype=np.float32)
    bundles = _bundles(age, subsets)
    rho = np.empty((len(subsets), values.shape[1]))
    for first in range(0, values.shape[1], _LOCI_PER_CHUNK):
        keys = _sort_keys(values, first, min(_LOCI_PER_CHUNK, values.shape[1] - first))
        keys.sort(axis=1)
        gaps = _gaps(keys)
        for rows, level, member in bundles:
            _correlate(keys, *gaps, level, member, rows, rho, first)
    return rho


def _bundles(age: np.ndarray, subsets: np.ndarray) -> list[_Bundle]:
    """Gather subsets that have the same ages: their rows, the ages' order, and a lane for each."""
    alike: dict[bytes, list[int]] = {}
    for row, own in enumerate(age):
        alike.setdefault(own.tobytes(), []).append(row)
    bundles = []
    for same in alike.values():
        level = np.unique(age[same[0]], return_inverse=True)[1]
        precision = np.float32 if len(level) <= _MAX_SINGLE else np.float64
        for rows in np.split(np.array(same), range(N_LANES, len(same), N_LANES)):
            member = new_table(len(level), np.empty(0, precision))
            member[:, : len(rows)] = subsets[rows].T
            bundles.append((rows, level, member))
    return bundles


@njit(cache=True, nogil=True)
def _sort_keys(values: np.ndarray, first: int, n_loci: int) -> np.ndarray:
    """Give integers that sort as each locus's values do, gaps last, with the sample below."""
    keys = np.empty((n_loci, len(values)), dtype=np.int64)
    order = np.empty(n_loci, dtype=np.int32)
    for sample in range(len(values)):
        bits = values[sample, first : first + n_loci].view(np.int32)
        for locus in range(n_loci):
            size = bits[locus] & _GAP
            signed = -size if bits[locus] < 0 else size
            order[locus] = _GAP if size > 0x7F800000 else signed  # NaN lies above infinity
        for locus in range(n_loci):
            keys[locus, sample] = np.int64(order[locus]) << 32 | sample
    return keys


@njit(cache=True, nogil=True)
def _gaps(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count each locus's values, and mark the loci whose gaps are not those of the one before.

    Neighbours lie on the same reads, so they often lack the same samples and share ranks of age.
    """
    n_present, is_new = np.full(len(keys), keys.shape[1]), np.ones(len(keys), dtype=np.bool_)
    for locus in range(len(keys)):
        present, same = n_present[locus], locus > 0
        while present and keys[locus, present - 1] >> 32 == _GAP:
            present -= 1
            same &= keys[locus, present] == keys[locus - 1, present]
        n_present[locus] = present
        is_new[locus] = not (same and present == n_present[locus - 1])
    return n_present, is_new


@njit(inline="always")
def _rank_ages(
    gaps: np.ndarray,
    level: np.ndarray,
    member: np.ndarray,
    at_level: np.ndarray,
    ranks: np.ndarray,
    zero: Any,
) -> Any:
    """Fill `ranks` for each level of age, without the samples in `gaps`. Sum their squares."""
    n = younger = squares = zero
    for each in range(len(at_level)):
        store(ranks, each, load(at_level, each))
        n = n + load(at_level, each)
    for key in gaps:
        sample = key & _SAMPLE
        store(ranks, level[sample], load(ranks, level[sample]) - load(member, sample))
        n = n - load(member, sample)
    for each in range(len(at_level)):
        count = load(ranks, each)
        rank = younger + younger + count - n
        store(ranks, each, rank)
        younger, squares = younger + count, squares + count * rank * rank
    return squares


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _correlate(
    keys: np.ndarray,
    n_present: np.ndarray,
    new_gaps: np.ndarray,
    level: np.ndarray,
    member: np.ndarray,
    rows: np.ndarray,
    rho: np.ndarray,
    first: int,
) -> None:
    """Fill some `rows` of `rho`, from column `first`, given each locus's sorted keys.

    A rank is taken as the samples below less the samples above, which is whole and has mean zero.
    """
    n_loci, n_samples = keys.shape
    at_level = new_table(level.max() + 1, member)
    age_rank = new_table(len(at_level), member)
    sums = np.zeros((3, n_loci, N_LANES), dtype=member.dtype)
    switch = new_table(2, member)
    switch[1] = 1
    zero = yy = load(at_level, 0)
    for sample in range(n_samples):
        store(at_level, level[sample], load(at_level, level[sample]) + load(member, sample))

    for locus in range(n_loci):
        present = n_present[locus]
        if new_gaps[locus]:
            yy = _rank_ages(keys[locus, present:], level, member, at_level, age_rank, zero)

        # Both sums run over pairs: each sample with those whose value is strictly lower.
        seen = seen_y = lower = lower_y = xx = xy = zero
        last = _GAP
        for place in range(present):
            value, sample = keys[locus, place] >> 32, keys[locus, place] & _SAMPLE
            # Ties cannot be foreseen, so multiplying by 0 or 1 is quicker than a branch.
            same, new = load(switch, value == last), load(switch, value != last)
            lower, lower_y = same * lower + new * seen, same * lower_y + new * seen_y
            inside, y = load(member, sample), load(age_rank, level[sample])
            xy = xy + inside * (y * lower - lower_y)
            xx = xx + inside * lower * (seen + seen + inside - lower)
            seen, seen_y, last = seen + inside, seen_y + inside * y, value
        store(sums[0], locus, xy)
        store(sums[1], locus, xx)
        store(sums[2], locus, yy)

    for lane, row in enumerate(rows):
        found = rho[row, first : first + n_loci]
        for locus in range(n_loci):
            spread = np.float64(sums[1, locus, lane]) * sums[2, locus, lane]
            # Two samples that differ on both sides give 2 times 2, and three give at least 6 each.
            found[locus] = sums[0, locus, lane] / np.sqrt(spread) if spread > 4 else np.nan
