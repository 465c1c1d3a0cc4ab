"""Judge how much of a disease score an age score can take on within a budget of error."""

import numpy as np
import pandas as pd

from clockbook.stats.regression import GroupRegression, stratum_means
from clockbook.stats.splitting import independent_groups, stratum_codes

USUAL_BUDGET_YEARS = 4.0
LEAST_ALLOWANCE = 1.25
"""The default budget is the usual one, or this many times the age-only error if that is more."""

MIN_JUDGES = 30
_MIN_INNER_BATCHES = 3


class Teachers:
    """The people whose status is given, in whom a clock's error and its gap are judged.

    Parameters
    ----------
    people
        ``age``; ``screened``, true where the sample's age helped to choose the CpGs, which bars it
        from judging the error; and, if known, ``cohort``, ``batch``, ``donor`` and ``cell_*``.
    within_batches
        Whether the gap is that within batches, or only within cohorts.
    """

    def __init__(self, people: pd.DataFrame, within_batches: bool) -> None:
        self.age = people["age"].to_numpy(dtype=float)
        self.cohorts = stratum_codes(people, ["cohort"])
        self.fresh = ~people["screened"].to_numpy() | (people["screened"].mean() > 0.95)
        self.batches = stratum_codes(people, ["cohort", *["batch"] * within_batches])
        self.groups = inner_groups(people)
        self.within = GroupRegression(self.age[:, None], self.batches, self.groups)

    def gap(self, case: np.ndarray) -> np.ndarray:
        """Give the weights whose product with a score is its gap; zeros if there is none."""
        return np.nan_to_num(self.within.contrast(case))

    def judge(self, scores: np.ndarray, case: np.ndarray) -> "Judge":
        """Prepare to mix an age score, which comes first, with other scores."""
        return Judge(scores, self.age, case, self.cohorts, self.fresh, self.gap(case))


class Judge:
    """The error and the disease signal of any mix of held-out scores."""

    def __init__(
        self,
        scores: np.ndarray,
        age: np.ndarray,
        case: np.ndarray,
        cohorts: np.ndarray,
        fresh: np.ndarray,
        gap: np.ndarray,
    ) -> None:
        errors = scores - np.outer(age, np.eye(scores.shape[1])[0])
        everyone = centred(errors, 2 * cohorts + case, fresh)
        controls = ~case[fresh]
        # Patients scatter about their mean much as controls do, and stand in when those are few.
        judges = everyone[controls] if controls.sum() >= MIN_JUDGES else everyone
        self._errors = np.ascontiguousarray(judges.T)
        self._covariance = everyone.T @ everyone / len(everyone)
        self._shifts = gap @ errors
        self.floor = float(self._cautious_mae(self._errors[0]))

    def limit(self, budget: float | None, allowance: float | None) -> float:
        """Give the error allowed: in years, as a multiple of the age-only error, or by default."""
        if allowance is not None:
            return allowance * self.floor
        return budget or max(USUAL_BUDGET_YEARS, LEAST_ALLOWANCE * self.floor)

    def best_mix(self, limit: float) -> tuple[np.ndarray, float, float]:
        """Find the mix with the largest d within the limit; give it with its error and its d."""
        amounts = np.concatenate([[0.0], self.most_affordable(limit)])
        mixes = np.diag(amounts)
        mixes[0] = 1.0
        spread = np.sqrt(np.einsum("im,ij,jm->m", mixes, self._covariance, mixes).clip(1e-18))
        d = self._shifts @ mixes / spread
        mix = mixes[:, d.argmax()]
        return mix, float(np.abs(mix @ self._errors).mean()), float(d.max())

    def most_affordable(self, limit: float) -> np.ndarray:
        """Bisect for the amount of each gap score that brings the error up to the limit."""
        age_errors, gaps = self._errors[0], self._errors[1:]
        sizes = np.abs(gaps).mean(axis=1)
        low = np.zeros(len(sizes))
        if limit <= self.floor:
            return low
        step = limit / np.where(sizes > 0, sizes, np.inf)
        for _ in range(12):
            low += step * (self._cautious_mae(age_errors + gaps * (low + step)[:, None]) <= limit)
            step /= 2
        return low

    @staticmethod
    def _cautious_mae(errors: np.ndarray) -> np.ndarray:
        """Add one standard error to each row's MAE. This is the inner loop of every shuffle."""
        n = errors.shape[-1]
        mean = np.abs(errors).sum(axis=-1) / n
        return mean + np.sqrt(np.maximum(np.vecdot(errors, errors) / n - mean**2, 0) / n)


def inner_groups(samples: pd.DataFrame) -> np.ndarray:
    """Number the groups to hold out in turn: batches, or donors where batches are few."""
    groups = independent_groups(samples)
    if "batch" in samples and len(np.unique(groups[samples["labelled"]])) < _MIN_INNER_BATCHES:
        return independent_groups(samples.drop(columns="batch"))
    return groups


def centred(values: np.ndarray, strata: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give some rows, less the mean that their stratum has among them."""
    return values[rows] - stratum_means(values[rows], pd.factorize(strata[rows])[0])
