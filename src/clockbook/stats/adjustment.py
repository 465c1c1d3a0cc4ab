"""What a comparison of patients with controls allows for, and which samples are independent.

Every effect is the patients' coefficient in a regression, divided by the pooled SD of the
unadjusted score. So a smaller adjusted effect means a smaller gap, not a change of ruler.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from clockbook.stats.labels import with_status
from clockbook.stats.regression import GroupRegression, stratum_means
from clockbook.stats.splitting import linked_groups, stratum_codes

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

BatchDesign = Literal["unknown", "shared", "nested", "confounded"]


def batch_design(samples: pd.DataFrame) -> BatchDesign:
    """Say how patients and controls lie across the batches of their cohorts.

    Returns
    -------
    ``"unknown"``
        No cohort has two batches.
    ``"shared"``
        Batches hold both groups, which are compared within them.
    ``"nested"``
        Batches hold one group each, or so nearly that a comparison of whole batches has more to
        go on. Each batch is then one unit.
    ``"confounded"``
        A group lies in one batch, so the two cannot be told apart.
    """
    samples = with_status(samples)
    return design_of(samples["case"].to_numpy(dtype=float), samples)


def design_of(case: np.ndarray, samples: pd.DataFrame) -> BatchDesign:
    """Give the `batch_design` of patient status, or of any other number for each sample."""
    if not is_known(samples, "batch"):
        return "unknown"
    batches, cohorts = (stratum_codes(samples, ["cohort", *more]) for more in (["batch"], []))
    shares, first = stratum_means(case, batches), np.unique(batches, return_index=True)[1]
    # How much each kind of comparison can tell, if batches differ about as much as people do.
    within = np.square(case - shares).sum()
    between = np.square(shares[first] - stratum_means(shares[first], cohorts[first])).sum()
    if within > between:
        return "shared"
    if Adjustment(samples, ["cohort"]).can_test(case):
        return "nested"
    return "shared" if Adjustment(samples, ["cohort", "batch"]).can_test(case) else "confounded"


def known_steps(samples: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """List the steps that these samples allow, each with all that it adjusts for."""
    steps: dict[str, tuple[str, ...]] = {"plain": ()}
    so_far: tuple[str, ...] = ()
    for step, variables in STEPS.items():
        if added := tuple(name for name in variables if is_known(samples, name)):
            so_far = steps[step] = so_far + added
    return steps


def is_known(samples: pd.DataFrame, variable: str) -> bool:
    """Tell whether a column varies enough to adjust for. ``"cells"`` means all of ``cell_*``."""
    if variable == "cells":
        cells = cell_columns(samples)
        return not cells.empty and cells.notna().all(axis=1).mean() >= MIN_KNOWN
    if variable not in samples:
        return False
    if variable == "batch":
        n_batches, n_cohorts = (
            stratum_codes(samples, ["cohort", *more]).max(initial=0) for more in (["batch"], [])
        )
        return bool(n_batches > n_cohorts and samples["batch"].nunique() > 1)
    return samples[variable].nunique() > 1


def cell_columns(samples: pd.DataFrame) -> pd.DataFrame:
    """Pick the cell fractions. A cell type that only other cohorts report counts as zero."""
    cells = samples.filter(regex="^cell_").dropna(axis="columns", how="all").astype(float)
    if "cohort" in samples and not cells.empty:
        reported = cells.notna().groupby(samples["cohort"]).transform("any")
        cells = cells.mask(~reported & cells.notna().any(axis=1).to_numpy()[:, None], 0.0)
    return cells


class Adjustment:
    """One set of adjustments for one set of samples, ready for any scores and labels.

    A donor's samples always share an error. So do a batch's, unless the batch has an intercept of
    its own. A cohort's samples without a batch have one intercept between them.

    Attributes
    ----------
    variables
        Those that the samples have enough of.
    rows
        Marks the samples that take part. One that lacks a number to adjust for sits out, while a
        missing category is one more category.
    """

    def __init__(self, samples: pd.DataFrame, variables: Sequence[str]) -> None:
        self.variables = [name for name in variables if is_known(samples, name)]
        fixed = [name for name in self.variables if name in ("cohort", "batch")]
        has_batch_error = is_known(samples, "batch") and "batch" not in fixed
        others = [name for name in self.variables if name not in fixed]
        columns = [_covariate(samples, name) for name in others if name != "donor"]
        if "donor" in others:
            # A stratum costs nothing and a column much, and donors outnumber batches.
            columns.append(pd.get_dummies(stratum_codes(samples, fixed)).to_numpy(dtype=float))
            fixed = ["donor"]
        covariates = np.column_stack([np.empty((len(samples), 0)), *columns])
        self.rows = np.isfinite(covariates).all(axis=1)
        samples = samples[self.rows]
        strata = stratum_codes(samples, fixed)
        self._regressions = [
            GroupRegression(covariates[self.rows], strata, clusters)
            for clusters in _clusters(samples, by_batch=has_batch_error)
            if len(samples)
        ]

    def shifts(self, scores: np.ndarray, case: np.ndarray) -> np.ndarray:
        """Give three rows: each score's shift, its standard error, and the degrees of freedom."""
        if not self._regressions:
            return np.full((3, scores.shape[1]), np.nan)
        fits = [each.fit(scores[self.rows], case[self.rows]) for each in self._regressions]
        shifts, errors, dfs = map(np.array, zip(*fits, strict=True))
        se = errors[0]
        if len(fits) > 1:
            # Two-way clustering (Cameron et al. 2011), never below either way alone.
            by_batch, by_donor, by_both = errors**2
            se = np.sqrt(np.max([by_batch + by_donor - by_both, by_batch, by_donor], axis=0))
        return np.array([shifts[0], se, np.full(len(se), dfs.min())])

    def can_test(self, case: np.ndarray) -> bool:
        """Tell whether these labels leave an effect that has a standard error."""
        return bool(np.isfinite(self.shifts(np.zeros((len(case), 1)), case)).all())


def as_d(shifts: np.ndarray, sd: np.ndarray, n_samples: int) -> np.ndarray:
    """Turn the three rows of `Adjustment.shifts` into those of Cohen's d."""
    shift, se, df = shifts
    d = shift / sd
    # The second term is the uncertainty of the SD (Hedges and Olkin 1985).
    return np.array([d, np.sqrt((se / sd) ** 2 + d**2 / (2 * n_samples)), df])


def _covariate(samples: pd.DataFrame, name: str) -> np.ndarray:
    if name == "cells":
        return cell_columns(samples).to_numpy()
    if pd.api.types.is_numeric_dtype(column := samples[name]):
        return column.to_numpy(dtype=float, na_value=np.nan)
    return pd.get_dummies(column, dummy_na=True).to_numpy(dtype=float)


def _clusters(samples: pd.DataFrame, *, by_batch: bool) -> list[np.ndarray]:
    """List the groupings that share an error: one, or three where donors cross batches."""
    donors = linked_groups(samples.filter(["donor"])).to_numpy()
    if not by_batch:
        return [donors]
    batches = linked_groups(samples[["batch"]]).to_numpy()
    both = pd.factorize(batches * len(samples) + donors)[0]
    return [batches] if np.array_equal(both, donors) else [batches, donors, both]
