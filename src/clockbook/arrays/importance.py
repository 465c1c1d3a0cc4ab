"""Which CpGs a clock leans on, and whether they are the ones that track age or disease."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.errors import InputError, check_choice

MIN_CPGS = 5


def importances(clock: Clock, statistics: pd.DataFrame) -> pd.DataFrame:
    """Put a clock's weights beside its CpGs' `cpg_statistics`.

    Returns
    -------
    The statistics of each weighted CpG that has an age trend, with ``weight`` and:

    ``importance``
        |weight ÷ standard error of the age slope|, as in Skinner et al. (2025).
    ``importance_sd``
        |weight| × SD of beta: how far the CpG moves the score between people.
    ``misaligned``
        Whether the weight pulls against the CpG's age trend (Mei et al. 2025).

    Both importances are divided by the clock's largest.
    """
    if not {"r", "sd", "slope", "slope_se"} <= set(statistics):
        raise InputError("`statistics` must be a table from cpg_statistics, with a row per CpG.")
    weights = clock.weights[clock.weights != 0].rename("weight").rename_axis("cpg")
    table = weights.to_frame().join(statistics).dropna(subset="r")
    table = table[table["slope_se"] > 0]
    size, pull = table["weight"].abs(), table["weight"] * table["slope"]
    # A score such as telomere length falls with age, and so should its terms.
    direction = 1 if clock.predicts_age or pull.sum() >= 0 else -1
    return table.assign(
        importance=_relative(size / table["slope_se"]),
        importance_sd=_relative(size * table["sd"]),
        misaligned=direction * pull < 0,
    )


def rank_correlations(
    table: pd.DataFrame,
    *,
    importance: Sequence[str] = ("importance", "importance_sd"),
    measures: Sequence[str] = ("r2", "noise_r2", "log_p"),
) -> pd.DataFrame:
    """Correlate each importance with each measure over one clock's CpGs, by Spearman's ρ.

    Parameters
    ----------
    table
        From `importances`.
    importance, measures
        Names of its columns.

    Returns
    -------
    ``importance``, ``measure``, ``n_cpgs``, ``rho``, its 95% interval (Bonett and Wright 2000) from
    ``low`` to ``high``, and ``p``. Both treat the CpGs as independent. A pair with fewer than five
    CpGs, or with no variation, has no row.
    """
    from scipy.stats import spearmanr

    for name in [*importance, *measures]:
        check_choice("column", name, table.columns)
    rows = []
    for names in product(importance, measures):
        pair = table[list(names)].dropna()
        if (n := len(pair)) < MIN_CPGS or pair.nunique().min() < 2:
            continue
        rho, p = spearmanr(pair)
        margin = 1.96 * np.sqrt((1 + rho**2 / 2) / (n - 3))
        centre = np.arctanh(np.clip(rho, -1 + 1e-12, 1 - 1e-12))
        rows.append((*names, n, rho, np.tanh(centre - margin), np.tanh(centre + margin), p))
    return pd.DataFrame(
        rows, columns=["importance", "measure", "n_cpgs", "rho", "low", "high", "p"]
    )


def _relative(values: pd.Series) -> pd.Series:
    return values / values.max()
