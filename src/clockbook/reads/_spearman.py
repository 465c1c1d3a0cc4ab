"""Spearman's correlation of every locus with age, with ties and gaps, in many subsets at once.

Each locus is sorted once. Its ranks within any subset of the samples then follow from running
counts, so the training sets of a whole nested cross-validation cost little more than one.
"""

import numpy as np
from numba import njit

_LOCI_PER_CHUNK = 1024
_MISSING = np.uint64(0xFFFFFFFF)
_SHIFT = np.uint64(32)


def spearman(values: np.ndarray, age: np.ndarray, subsets: np.ndarray | None = None) -> np.ndarray:
    """Correlate each locus with age, over the samples in which it was measured.

    Parameters
    ----------
    values
        Samples by loci, compared in single precision. NaN is a gap.
    age
        One age per sample.
    subsets
        Boolean, subsets by samples. The default is one subset of all samples.

    Returns
    -------
    Subsets by loci. NaN where fewer than three samples remain, or either side is constant.
    """
    if subsets is None:
        subsets = np.ones((1, len(age)), dtype=bool)
    _, age_level = np.unique(age, return_inverse=True)
    member = np.ascontiguousarray(subsets.T, dtype=np.float64)
    rho = np.empty((values.shape[1], len(subsets)))
    sample = np.arange(len(age), dtype=np.uint64)
    for first in range(0, len(rho), _LOCI_PER_CHUNK):
        chunk = slice(first, first + _LOCI_PER_CHUNK)
        keys = _sortable(values[:, chunk].T).astype(np.uint64)
        keys <<= _SHIFT
        keys |= sample
        keys.sort(axis=1)
        _correlate(keys, age_level, member, rho[chunk])
    return rho.T


def _sortable(values: np.ndarray) -> np.ndarray:
    """Map floats to unsigned integers of the same order, with gaps last."""
    floats = np.add(values, np.float32(0), dtype=np.float32, order="C")  # makes -0.0 equal 0.0
    bits = floats.view(np.int32)
    keys = bits ^ ((bits >> 31) | np.int32(-(2**31)))
    keys |= -np.isnan(floats).view(np.int8)
    return keys.view(np.uint32)


@njit(cache=True, nogil=True, error_model="numpy")
def _correlate(
    keys: np.ndarray, age_level: np.ndarray, member: np.ndarray, rho: np.ndarray
) -> None:
    """Fill `rho` from each locus's sorted keys: the value above, the sample below."""
    n_samples, n_subsets = member.shape
    n_levels = age_level.max() + 1
    at_level = np.zeros((n_levels, n_subsets))
    for i in range(n_samples):
        for s in range(n_subsets):
            at_level[age_level[i], s] += member[i, s]
    age_rank = np.empty((n_levels, n_subsets))
    sums = np.empty((7, n_subsets))
    n, seen, tied, tied_y, xx, xy, yy = (
        sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6]
    )  # fmt: skip

    for locus in range(len(keys)):
        row = keys[locus]
        sums.fill(0.0)
        for level in range(n_levels):
            for s in range(n_subsets):
                age_rank[level, s] = at_level[level, s]
        present = n_samples
        while present and row[present - 1] >> _SHIFT == _MISSING:
            present -= 1
            absent = np.int64(row[present] & _MISSING)
            level = age_level[absent]
            for s in range(n_subsets):
                age_rank[level, s] -= member[absent, s]
        # Counts become mid-ranks. Ranks start at one half, so that their mean is n / 2.
        for level in range(n_levels):
            for s in range(n_subsets):
                count = age_rank[level, s]
                rank = n[s] + 0.5 * count
                age_rank[level, s] = rank
                yy[s] += count * rank * rank
                n[s] += count
        for i in range(present):
            sample = np.int64(row[i] & _MISSING)
            level = age_level[sample]
            if i + 1 < present and row[i + 1] >> _SHIFT == row[i] >> _SHIFT:
                for s in range(n_subsets):
                    tied[s] += member[sample, s]
                    tied_y[s] += member[sample, s] * age_rank[level, s]
                continue
            for s in range(n_subsets):
                count = tied[s] + member[sample, s]
                rank = seen[s] + 0.5 * count
                xy[s] += rank * (tied_y[s] + member[sample, s] * age_rank[level, s])
                xx[s] += count * rank * rank
                seen[s] += count
                tied[s] = tied_y[s] = 0.0
        for s in range(n_subsets):
            centre = n[s] * n[s] * n[s] / 4
            spread = (xx[s] - centre) * (yy[s] - centre)
            defined = n[s] >= 3 and spread > 0
            rho[locus, s] = (xy[s] - centre) / np.sqrt(spread) if defined else np.nan
