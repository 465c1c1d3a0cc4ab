"""What each CpG does on its own: its trend with age, its noise, and its contrast in disease.

These are the three measures of Figure 1 in Skinner et al. (2025). Each function takes samples by
CpGs, whole or as blocks of CpGs, and measures a CpG on the samples that have it.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
import pandas as pd

from clockbook.arrays.arguments import checked_ages, checked_betas
from clockbook.clocks.scoring import column_blocks
from clockbook.errors import InputError
from clockbook.parallel import n_workers
from clockbook.stats.labels import aligned, status

Betas: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]
Measures = list[tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], np.ndarray]]
"""Functions of a tile and of one value per sample, each with those values."""

# A tile and its sort keys stay in a core's cache from one step to the next.
_TILE_VALUES = 250_000


def cpg_statistics(betas: Betas, age: pd.Series, case: pd.Series) -> pd.DataFrame:
    """Measure each CpG's trend with age in the controls, and its contrast in patients.

    Parameters
    ----------
    betas
        Samples by CpGs, NaN where missing; or blocks of CpGs, as from `Cohort.blocks`.
    age, case
        By sample ID: years, and True for patients. A sample whose status is missing is left out,
        and one without an age takes part only in the contrast.

    Returns
    -------
    By CpG, with NaN for what needs more samples, ages or variation than there are:

    ``n``, ``mean``, ``sd``
        Of the controls.
    ``slope``, ``intercept``, ``slope_se``, ``r``, ``r2``
        The controls' line on age, and Pearson's correlation.
    ``noise_r``, ``noise_r2``
        The correlation of that line's absolute residuals with age.
    ``n_control``, ``n_case``, ``u``, ``p``, ``log_p``
        A two-sided Mann-Whitney test by the normal approximation, corrected for ties and
        continuity. ``u`` counts the pairs in which the patient is higher, and ``log_p`` is
        −log₁₀ p, which stays finite where p underflows.
    """
    if isinstance(betas, pd.DataFrame | np.ndarray):
        betas = checked_betas(betas)

    def prepare(block: pd.DataFrame) -> tuple[pd.DataFrame, Measures]:
        flags, years = status(aligned(case, block, "status")), checked_ages(age, block)
        if not (known := ~np.isnan(flags)).all():
            block, flags, years = block[known], flags[known], years[known]
        return block, [(_age_sums, np.where(flags == 1, np.nan, years)), (_pair_counts, flags)]

    sums, counts = _scan(betas, prepare)
    return pd.concat([_trends(sums), _u_test(counts)], axis="columns")


def age_trends(betas: Betas, age: pd.Series) -> pd.DataFrame:
    """Give the columns of `cpg_statistics` that are about age, for values on any scale.

    A sample whose age is NaN is left out.
    """
    (sums,) = _scan(betas, lambda block: (block, [(_age_sums, checked_ages(age, block))]))
    return _trends(sums)


def _scan(
    betas: Betas, prepare: Callable[[pd.DataFrame], tuple[pd.DataFrame, Measures]]
) -> list[pd.DataFrame]:
    """Apply each block's measures to every tile of its CpGs, on all cores."""
    blocks = column_blocks(betas) if isinstance(betas, pd.DataFrame) else betas
    with ThreadPoolExecutor(n_workers()) as pool:
        tables = [_scan_block(*prepare(block), pool) for block in blocks]
        tables = tables or [_scan_block(*prepare(pd.DataFrame()), pool)]
    return [pd.concat(parts).rename_axis("cpg") for parts in zip(*tables, strict=True)]


def _scan_block(
    block: pd.DataFrame, measures: Measures, pool: ThreadPoolExecutor
) -> list[pd.DataFrame]:
    width = max(1, _TILE_VALUES // max(len(block), 1))
    by_cpg = block.to_numpy().T
    dtype = np.float32 if by_cpg.dtype == np.float32 else np.float64

    def measure_tile(start: int) -> list[np.ndarray]:
        tile = np.ascontiguousarray(by_cpg[start : start + width], dtype=dtype)
        # Numba would compile once for writeable tiles and again for read-only ones.
        tile.flags.writeable = False
        return [measure(tile, values) for measure, values in measures]

    tiles = pool.map(measure_tile, range(0, max(len(by_cpg), 1), width))
    return [
        pd.DataFrame(np.concatenate(parts), index=block.columns, copy=False)
        for parts in zip(*tiles, strict=True)
    ]


def _age_sums(tile: np.ndarray, age: np.ndarray) -> np.ndarray:
    from clockbook.arrays._cpg_kernels import regress_on_age

    sums = np.zeros((len(tile), 9))
    if len(age):
        regress_on_age(tile, age, sums)
    return sums


def _pair_counts(tile: np.ndarray, case: np.ndarray) -> np.ndarray:
    from clockbook.arrays._cpg_kernels import count_pairs, tag_with_group

    bits = tile.view(f"i{tile.itemsize}")
    keys, counts = np.empty_like(bits), np.empty((len(tile), 4))
    if not tag_with_group(tile, bits, (case != 0).astype(bits.dtype), keys):
        raise InputError("Beta values must lie in [0, 1]. Convert M-values or percentages first.")
    keys.sort()
    count_pairs(keys, counts)
    return counts


def _trends(sums: pd.DataFrame) -> pd.DataFrame:
    n, mean_age, mean, sxx, syy, sxy, see, spread_of_errors, sxe = (sums[i] for i in sums)
    sxx = sxx.where((sxx > 0) & (n > 2))
    slope = sxy / sxx
    r = (sxy / np.sqrt(sxx * syy.where(syy > 0))).clip(-1, 1)
    # The residuals of a perfect line are rounding error, which says nothing about noise.
    noise_r = sxe / np.sqrt(sxx * spread_of_errors.where(spread_of_errors > 1e-14 * syy))
    return pd.DataFrame(
        {
            "n": n.astype(int),
            "mean": mean.where(n > 0),
            "sd": np.sqrt(syy.clip(lower=0) / (n - 1).where(n > 1)),
            "slope": slope,
            "intercept": mean - slope * mean_age,
            "slope_se": np.sqrt(see / (n - 2) / sxx),
            "r": r,
            "r2": r**2,
            "noise_r": noise_r,
            "noise_r2": noise_r**2,
        }
    )


def _u_test(counts: pd.DataFrame) -> pd.DataFrame:
    from scipy.special import log_ndtr

    n_control, n_case, u, ties = (counts[i] for i in counts)
    n, n_pairs = n_control + n_case, (n_control * n_case).where(lambda pairs: pairs > 0)
    variance = n_pairs / 12 * (n + 1 - ties / (n * (n - 1)))
    z = ((u - n_pairs / 2).abs() - 0.5) / np.sqrt(variance.clip(lower=0))
    log_p = -(np.log(2) + log_ndtr(-z.clip(lower=0))) / np.log(10) + 0.0
    return pd.DataFrame(
        {
            "n_control": n_control.astype(int),
            "n_case": n_case.astype(int),
            "u": u.where(n_pairs.notna()),
            "p": 10.0**-log_p,
            "log_p": log_p,
        }
    )
