"""Spearman's correlation of every locus with age, with ties and gaps, in many subsets at once.

Each locus is sorted once. Its ranks within any subset of the samples then follow from running
counts, so the training sets of every deal, and of every shuffle of the ages, share that sort.
"""

import numpy as np
from numba import njit

from clockbook.reads._lanes import N_LANES, load, store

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
        for rows, level, member in bundles:
            _correlate(keys, level, member, rows, rho, first)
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
            member = np.zeros((len(level), N_LANES), dtype=precision)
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


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _correlate(
    keys: np.ndarray,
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
    at_level = np.zeros((level.max() + 1, N_LANES), dtype=member.dtype)
    age_rank = at_level.copy()
    sums = np.zeros((3, n_loci, N_LANES), dtype=member.dtype)
    zero = everyone = load(at_level, 0)
    for sample in range(n_samples):
        store(at_level, level[sample], load(at_level, level[sample]) + load(member, sample))
        everyone = everyone + load(member, sample)

    for locus in range(n_loci):
        for each in range(len(at_level)):
            store(age_rank, each, load(at_level, each))
        present, n = n_samples, everyone
        while present and keys[locus, present - 1] >> 32 == _GAP:
            present -= 1
            sample = keys[locus, present] & _SAMPLE
            store(age_rank, level[sample], load(age_rank, level[sample]) - load(member, sample))
            n = n - load(member, sample)
        younger = yy = zero
        for each in range(len(at_level)):
            count = load(age_rank, each)
            rank = younger + younger + count - n
            store(age_rank, each, rank)
            yy = yy + count * rank * rank
            younger = younger + count

        # Both sums run over pairs: each sample with those whose value is strictly lower.
        seen = seen_y = lower = lower_y = xx = xy = zero
        last = _GAP
        for place in range(present):
            value, sample = keys[locus, place] >> 32, keys[locus, place] & _SAMPLE
            if value != last:
                lower, lower_y = seen, seen_y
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
