"""How far patients lie from controls on one score: size, uncertainty and what could be seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# Sawilowsky 2009, doi 10.22237/jmasm/1257035100: each label holds from its value upwards.
_LABELS = (
    (2.0, "huge"),
    (1.2, "very large"),
    (0.8, "large"),
    (0.5, "medium"),
    (0.2, "small"),
    (0.01, "very small"),
    (0.0, "negligible"),
)


@dataclass(frozen=True)
class Contrast:
    """Patients minus controls. What the groups are too small or too uniform to give is NaN.

    Attributes
    ----------
    shift
        Difference of the means, in the unit of the values.
    cohens_d, d_low, d_high
        The shift over `pooled_sd`, and its 95% interval.
    p
        From Welch's two-sided test.
    label
        Sawilowsky's word for the size of d; empty when there is no d.
    """

    n_control: int
    n_case: int
    control_mean: float = np.nan
    case_mean: float = np.nan
    shift: float = np.nan
    pooled_sd: float = np.nan
    cohens_d: float = np.nan
    d_low: float = np.nan
    d_high: float = np.nan
    p: float = np.nan
    label: str = ""


def contrast(values: ArrayLike, case: ArrayLike) -> Contrast:
    """Compare patients with controls.

    Parameters
    ----------
    values
        One score for each sample. NaN is left out.
    case
        True for patients. Two Series are matched by label, anything else by position.

    Notes
    -----
    The interval of d uses the large-sample variance of Hedges and Olkin (1985) with Student's t.
    """
    from scipy.special import stdtr, stdtrit

    controls, cases = _groups(values, case)
    n0, n1 = len(controls), len(cases)
    mean0, mean1 = (float(group.mean()) if len(group) else np.nan for group in (controls, cases))
    shift = mean1 - mean0
    if min(n0, n1) < 2 or np.ptp(controls) == np.ptp(cases) == 0:
        return Contrast(n0, n1, mean0, mean1, shift)

    sd = _pooled_sd(controls, cases)
    d = shift / sd
    margin = float(stdtrit(n0 + n1 - 2, 0.975) * np.sqrt(1 / n0 + 1 / n1 + d**2 / (2 * (n0 + n1))))
    error0, error1 = controls.var(ddof=1) / n0, cases.var(ddof=1) / n1
    welch_df = (error0 + error1) ** 2 / (error0**2 / (n0 - 1) + error1**2 / (n1 - 1))
    p = float(2 * stdtr(welch_df, -abs(shift) / np.sqrt(error0 + error1)))
    return Contrast(n0, n1, mean0, mean1, shift, sd, d, d - margin, d + margin, p, size_label(d))


def size_label(d: float) -> str:
    """Name the size of an effect by Sawilowsky's rule of thumb, as printed to two decimals."""
    return next((label for floor, label in _LABELS if round(abs(d), 2) >= floor), "")


def detectable_d(n_control: int, n_case: int, *, alpha: float = 0.05, power: float = 0.8) -> float:
    """Find the smallest Cohen's d that a two-sided t-test detects with this power.

    NaN when either group has fewer than two samples.
    """
    from scipy.special import nctdtrinc, stdtrit

    if min(n_control, n_case) < 2:
        return np.nan
    df = n_control + n_case - 2
    noncentrality = nctdtrinc(df, 1 - power, stdtrit(df, 1 - alpha / 2))
    return float(noncentrality * np.sqrt(1 / n_control + 1 / n_case))


def q_values(p: pd.Series) -> pd.Series:
    """Adjust a family of p-values by Benjamini and Hochberg's method. NaN is no test."""
    from statsmodels.stats.multitest import fdrcorrection

    tested = p.dropna()
    return pd.Series(fdrcorrection(tested)[1], tested.index).reindex(p.index)


def _groups(values: ArrayLike, case: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(values, pd.Series) and isinstance(case, pd.Series):
        case = case if case.index.equals(values.index) else case.loc[values.index]
    scores, is_case = np.asarray(values, dtype=float), np.asarray(case, dtype=bool)
    known = ~np.isnan(scores)
    return scores[known & ~is_case], scores[known & is_case]


def _pooled_sd(controls: np.ndarray, cases: np.ndarray) -> float:
    squares = len(controls) * controls.var() + len(cases) * cases.var()
    return float(np.sqrt(squares / (len(controls) + len(cases) - 2)))
