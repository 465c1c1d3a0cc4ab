"""The gap between patients and controls, before and after each adjustment, on one scale.

Every effect is the patients' coefficient in a regression, divided by the pooled SD of the
unadjusted score. So a smaller adjusted effect means a smaller gap, not a change of ruler.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clockbook.stats.contrast import contrast
from clockbook.stats.folds import independent_groups, linked_groups
from clockbook.stats.regression import GroupRegression

# Each step adjusts for its own variables and those of the steps before it.
STEPS = {
    "plain": (),
    "age_adjusted": ("age", "cohort"),
    "within_batch": ("batch",),
    "cell_adjusted": ("cells",),
    "fully_adjusted": ("sex", "smoking"),
}
# Cell mix counts as known when this share of samples has it; the rest sit that step out.
MIN_KNOWN = 0.8
MIN_CLUSTERS = 10
_MAX_LEVELS = 10


@dataclass(frozen=True)
class Effect:
    """Patients minus controls after adjustment. What cannot be estimated is NaN.

    Attributes
    ----------
    shift
        In the unit of the score.
    d, d_low, d_high
        The shift over the unadjusted pooled SD, and its 95% interval.
    p
        Two-sided.
    """

    shift: float
    d: float
    d_low: float
    d_high: float
    p: float


def adjusted_effect(
    score: pd.Series, samples: pd.DataFrame, *, adjust: Sequence[str] = ("age", "cohort")
) -> Effect:
    """Compare patients with controls on a score that was not trained on them.

    Parameters
    ----------
    score
        By sample ID. NaN is left out.
    samples
        With a boolean ``case``. The interval allows for ``batch`` and ``donor`` if they are there.
    adjust
        Columns to adjust for, where the samples have them; ``"cells"`` means all of ``cell_*``.
    """
    from scipy.special import stdtr

    score = score.dropna()
    samples = samples.loc[score.index]
    case = samples["case"].to_numpy(dtype=bool)
    if not 0 < case.sum() < len(case):
        return Effect(*[np.nan] * 5)
    scores = score.to_numpy(dtype=float)[:, None]
    sd = pooled_sds(scores, case)
    d, se, df = Adjustment(samples, adjust).estimate(scores, case, sd)[:, 0]
    margin = critical_value(df) * se
    p = 2 * stdtr(df, -abs(d) / se)
    return Effect(*map(float, (d * sd[0], d, d - margin, d + margin, p)))


def known_steps(samples: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """List the steps that these samples allow, each with all that it adjusts for."""
    steps: dict[str, tuple[str, ...]] = {"plain": ()}
    so_far: tuple[str, ...] = ()
    for step, variables in STEPS.items():
        if added := tuple(name for name in variables if is_known(samples, name)):
            so_far = steps[step] = so_far + added
    return steps


def is_known(samples: pd.DataFrame, variable: str) -> bool:
    """Tell whether the samples have enough of a variable to adjust for it."""
    if variable == "cells":
        cells = cell_columns(samples)
        return not cells.empty and cells.notna().all(axis=1).mean() >= MIN_KNOWN
    if variable not in samples:
        return False
    if variable == "batch":
        return bool(samples[variable].notna().any())
    return samples[variable].nunique() > 1


def cell_columns(samples: pd.DataFrame) -> pd.DataFrame:
    """Pick the cell fractions. A cell type that only other cohorts report counts as zero."""
    cells = samples.filter(regex="^cell_").dropna(axis="columns", how="all").astype(float)
    if "cohort" in samples and not cells.empty:
        reported = cells.notna().groupby(samples["cohort"]).transform("any")
        cells = cells.mask(~reported & cells.notna().any(axis=1).to_numpy()[:, None], 0.0)
    return cells


def stratum_codes(samples: pd.DataFrame, variables: Sequence[str]) -> np.ndarray:
    """Number the combinations of those variables that the samples have; a gap is a value too."""
    if columns := [name for name in variables if name in samples]:
        return samples.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()
    return np.zeros(len(samples), dtype=np.intp)


class Adjustment:
    """One set of adjustments for one set of samples, ready for any scores and labels.

    A cohort's samples without a batch count as one batch.
    """

    def __init__(self, samples: pd.DataFrame, variables: Sequence[str]) -> None:
        variables = [name for name in variables if is_known(samples, name)]
        self._rows = np.ones(len(samples), dtype=bool)
        if "cells" in variables:
            self._rows &= cell_columns(samples).notna().all(axis=1).to_numpy()
        samples = samples[self._rows]
        fixed = [name for name in variables if name in ("cohort", "batch")]
        strata = stratum_codes(samples, fixed)
        columns = [_covariate(samples, name) for name in variables if name not in fixed]
        covariates = np.column_stack([np.empty((len(samples), 0)), *columns])
        self._regression = GroupRegression(covariates, strata, _clusters(samples, strata))

    def estimate(self, scores: np.ndarray, case: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """Give three rows: each score's d, its standard error, and the degrees of freedom."""
        shift, se, df = self._regression.fit(scores[self._rows], case[self._rows])
        d = shift / sd
        # The second term is the uncertainty of the SD (Hedges and Olkin 1985).
        return np.array([d, np.sqrt((se / sd) ** 2 + d**2 / (2 * len(case))), np.full(len(d), df)])


def pooled_sds(scores: np.ndarray, case: np.ndarray) -> np.ndarray:
    """Give the pooled SD of each column: the ruler of every effect."""
    return np.array([contrast(column, case).pooled_sd for column in scores.T])


def critical_value(df: float | np.ndarray) -> np.ndarray:
    """Give the number of standard errors to either end of a 95% interval."""
    from scipy.special import stdtrit

    return stdtrit(df, 0.975)


def _covariate(samples: pd.DataFrame, name: str) -> np.ndarray:
    if name == "cells":
        return cell_columns(samples).to_numpy()
    column = samples[name]
    numbers = pd.to_numeric(column, errors="coerce")
    is_amount = name == "age" or numbers.nunique() > _MAX_LEVELS
    if is_amount:
        return np.column_stack([numbers.fillna(0), numbers.isna()]).astype(float)
    return pd.get_dummies(column, dummy_na=True).to_numpy(dtype=float)


def _clusters(samples: pd.DataFrame, strata: np.ndarray) -> np.ndarray:
    """Choose the units that count as independent: batches if need be or if many, else donors."""
    donors = linked_groups(samples.filter(["donor"])).to_numpy()
    if "batch" not in samples or samples["batch"].nunique() < 2:
        return donors
    batches = linked_groups(samples[["batch"]])
    groups = independent_groups(samples)
    mixed = (samples["case"].groupby(strata).transform("nunique") > 1).to_numpy()
    if len(np.unique(groups[mixed])) >= MIN_CLUSTERS:
        return groups
    # Where each batch has its own intercept, its samples no longer share an error.
    return donors if batches.groupby(strata).nunique().max() == 1 else batches.to_numpy()
