"""What each CpG does on its own: its trend with age, its noise, and its contrast in disease.

These are the three measures of Figure 1 in Skinner et al. (2025). Each function takes samples by
CpGs, whole or as blocks of CpGs, and measures a CpG on the samples that have it.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
import pandas as pd

from clockbook.clocks.scoring import column_blocks
from clockbook.errors import InputError
from clockbook.parallel import n_workers

Betas: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]

# A tile and its sort keys stay in a core's cache from one step to the next.
_TILE_VALUES = 250_000


def cpg_statistics(betas: Betas, age: pd.Series, case: pd.Series) -> pd.DataFrame:
    """Give each CpG's `age_trends` in the controls and its `mann_whitney` test, in one reading."""
    control_age = age.mask(case.loc[age.index].astype(bool))
    sums = _scan(betas, [(_age_sums, control_age), (_pair_counts, case)])
    return pd.concat([_trends(sums[0]), _u_test(sums[1])], axis="columns")


def age_trends(betas: Betas, age: pd.Series) -> pd.DataFrame:
    """Regress each CpG on age, and the size of its residuals on age too.

    Parameters
    ----------
    betas
        Samples by CpGs, NaN where missing.
    age
        By sample ID. A sample whose age is NaN is left out.

    Returns
    -------
    By CpG: ``n``, ``mean`` and ``sd``; the line's ``slope``, ``intercept`` and ``slope_se``;
    Pearson's ``r`` and ``r2``; and ``noise_r`` and ``noise_r2``, the same for the absolute
    residuals. What needs more samples, ages or variation than there are is NaN.
    """
    return _trends(_scan(betas, [(_age_sums, age)])[0])


def mann_whitney(betas: Betas, case: pd.Series) -> pd.DataFrame:
    """Test each CpG for a difference between patients and controls.

    The test is two-sided, by the normal approximation with corrections for ties and continuity.

    Parameters
    ----------
    betas
        Samples by CpGs, NaN where missing.
    case
        By sample ID, True for patients.

    Returns
    -------
    By CpG: ``n_control``, ``n_case``, ``u`` (the pairs in which the patient is higher), ``p``, and
    ``log_p``, which is −log₁₀ p and stays finite where p underflows. NaN if a group is absent.
    """
    return _u_test(_scan(betas, [(_pair_counts, case)])[0])


def _scan(betas: Betas, measures: list[tuple[Measure, pd.Series]]) -> list[pd.DataFrame]:
    """Apply measures, each with its value per sample, to every tile of CpGs, on all cores."""
    blocks = column_blocks(betas) if isinstance(betas, pd.DataFrame) else betas
    with ThreadPoolExecutor(n_workers()) as pool:
        tables = [_scan_block(block, measures, pool) for block in blocks]
        tables = tables or [_scan_block(pd.DataFrame(), measures, pool)]
    return [pd.concat(parts).rename_axis("cpg") for parts in zip(*tables, strict=True)]


def _scan_block(
    block: pd.DataFrame, measures: list[tuple[Measure, pd.Series]], pool: ThreadPoolExecutor
) -> list[pd.DataFrame]:
    aligned = [(measure, _align(values, block.index)) for measure, values in measures]
    width = max(1, _TILE_VALUES // max(len(block), 1))
    by_cpg = block.to_numpy().T
    dtype = np.float32 if by_cpg.dtype == np.float32 else np.float64

    def measure_tile(start: int) -> list[np.ndarray]:
        tile = np.ascontiguousarray(by_cpg[start : start + width], dtype=dtype)
        # Numba would compile once for writeable tiles and again for read-only ones.
        tile.flags.writeable = False
        return [measure(tile, values) for measure, values in aligned]

    tiles = pool.map(measure_tile, range(0, max(len(by_cpg), 1), width))
    return [
        pd.DataFrame(np.concatenate(parts), index=block.columns, copy=False)
        for parts in zip(*tiles, strict=True)
    ]


def _align(values: pd.Series, samples: pd.Index) -> np.ndarray:
    if len(unknown := samples.difference(values.index)):
        raise InputError(
            f"{len(unknown):,} samples, such as {unknown[0]!r}, have betas but no age or group. "
            "Give betas as samples by CpGs, and index both by the same sample IDs."
        )
    return values.loc[samples].to_numpy(dtype=float, copy=True)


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
