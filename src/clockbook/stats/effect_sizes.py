"""How far patients lie from controls on one score: size, uncertainty and what could be seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clockbook.stats.labels import aligned, status

Z_95 = 1.96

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
        True for patients; a sample whose status is missing is left out. Two Series are matched
        by label, anything else by position.

    Notes
    -----
    The interval of d uses the large-sample variance of Hedges and Olkin (1985) with Student's t.
    """
    from scipy import stats

    controls, cases = _groups(values, case)
    n0, n1 = len(controls), len(cases)
    mean0, mean1 = (float(group.mean()) if len(group) else np.nan for group in (controls, cases))
    shift = mean1 - mean0
    if min(n0, n1) < 2 or np.ptp(controls) == np.ptp(cases) == 0:
        return Contrast(n0, n1, mean0, mean1, shift)

    groups = np.repeat([False, True], [n0, n1])
    sd = float(pooled_sds(np.concatenate([controls, cases])[:, None], groups)[0])
    d = shift / sd
    error = np.sqrt(1 / n0 + 1 / n1 + d**2 / (2 * (n0 + n1)))
    margin = float(critical_value(n0 + n1 - 2) * error)
    summaries = mean1, cases.std(ddof=1), n1, mean0, controls.std(ddof=1), n0
    p = float(stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue)
    return Contrast(n0, n1, mean0, mean1, shift, sd, d, d - margin, d + margin, p, size_label(d))


def contrasts(values: pd.DataFrame, case: pd.Series) -> pd.DataFrame:
    """Give the `contrast` of each column of samples by clocks.

    Returns
    -------
    By ``clock``, the fields of `Contrast`, with its label as ``size``; and ``detectable_d``, the
    smallest d that a two-sided test at 0.05 finds four times in five in groups of these sizes.
    """
    rows = [contrast(column, case) for _, column in values.items()]
    table = pd.DataFrame(map(vars, rows), values.columns.rename("clock"))
    detectable = [detectable_d(row.n_control, row.n_case) for row in rows]
    return table.rename(columns={"label": "size"}).assign(detectable_d=detectable)


def reference_range(values: pd.DataFrame, case: pd.Series) -> pd.DataFrame:
    """Fit a normal distribution to the controls in each column of samples by clocks.

    Returns
    -------
    By ``clock``: ``control_sd``, with divisor n; ``ipr_low`` and ``ipr_high``, the controls' mean
    ± 1.96 SD; and the shares ``controls_outside`` and ``patients_outside`` of that range.
    """
    case = status(aligned(case, values, "status"))
    controls = values[case == 0]
    sd = controls.std(ddof=0).where(controls.nunique() > 1)
    low, high = controls.mean() - Z_95 * sd, controls.mean() + Z_95 * sd
    outside = ((values < low) | (values > high)).astype(float).where((values + sd).notna())
    columns = {"control_sd": sd, "ipr_low": low, "ipr_high": high}
    columns["controls_outside"] = outside[case == 0].mean()
    columns["patients_outside"] = outside[case == 1].mean()
    return pd.DataFrame(columns).rename_axis("clock")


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


def pooled_sds(scores: np.ndarray, case: np.ndarray) -> np.ndarray:
    """Give the pooled SD of each column: the ruler of every effect. NaN if there is none."""
    groups = scores[~case], scores[case]
    if min(map(len, groups)) < 2:
        return np.full(scores.shape[1], np.nan)
    varies = sum(np.ptp(group, axis=0) for group in groups) > 0
    squares = sum(len(group) * group.var(axis=0) for group in groups)
    return np.where(varies, np.sqrt(squares / (len(scores) - 2)), np.nan)


def critical_value(df: float | np.ndarray) -> np.ndarray:
    """Give the number of standard errors to either end of a 95% interval."""
    from scipy.special import stdtrit

    return stdtrit(df, 0.975)


def _groups(values: ArrayLike, case: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(values, pd.Series) and isinstance(case, pd.Series):
        values = values if values.index.equals(case.index) else values.dropna()
    scores, flags = np.asarray(values, dtype=float), status(aligned(case, values, "status"))
    known = ~np.isnan(scores)
    return scores[known & (flags == 0)], scores[known & (flags == 1)]
