"""Which CpGs a clock leans on, and whether they are the ones that track age or disease."""

import numpy as np
import pandas as pd

from clockbook.clocks.clock import Clock

IMPORTANCES = ("importance", "importance_sd")
MEASURES = ("r2", "noise_r2", "log_p")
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


def rank_correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Correlate each importance with each measure over one clock's CpGs, by Spearman's ρ.

    The 95% interval (Bonett and Wright 2000) and p treat the CpGs as independent. A pair with
    too few CpGs, or with no variation, has no row.
    """
    from scipy.special import stdtr

    rows = []
    for importance in IMPORTANCES:
        for measure in MEASURES:
            pair = table[[importance, measure]].dropna()
            if (n := len(pair)) < MIN_CPGS or pair.nunique().min() < 2:
                continue
            rho = float(np.clip(pair.corr("spearman").iloc[0, 1], -1 + 1e-12, 1 - 1e-12))
            margin = 1.96 * np.sqrt((1 + rho**2 / 2) / (n - 3))
            low, high = np.tanh(np.arctanh(rho) + np.array([-margin, margin]))
            p = 2 * stdtr(n - 2, -abs(rho) * np.sqrt((n - 2) / (1 - rho**2)))
            rows.append((importance, measure, n, rho, low, high, p))
    return pd.DataFrame(
        rows, columns=["importance", "measure", "n_cpgs", "rho", "low", "high", "p"]
    )


def summarise(table: pd.DataFrame) -> dict[str, float]:
    """Sum up one clock's `importances`: its age trends, and the shares that are misaligned."""
    size = table["weight"].abs()
    return {
        "n_cpgs": len(table),
        "mean_r2": table["r2"].mean(),
        "top_r": table["r"][table["importance"].idxmax()],
        "top_r_sd": table["r"][table["importance_sd"].idxmax()],
        "misaligned_cpgs": table["misaligned"].mean(),
        "misaligned_weight": size[table["misaligned"]].sum() / size.sum(),
    }


def _relative(values: pd.Series) -> pd.Series:
    return values / values.max()
