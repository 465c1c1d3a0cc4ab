"""Spend a budget of age error on the gap between patients and controls.

The clock is a sum of two ridge regressions. One predicts age. The other predicts who is a patient
among people of one age in one batch; that target sums to zero in every batch, so nothing rewards a
weight for telling batches apart. They need very different penalties, which is why one regression
on a raised age does worse. Both penalties and the mix are chosen on held-out groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from clockbook.models._budget import MIN_JUDGES, Teachers, centred, inner_groups
from clockbook.models._ridge import RidgePath, ridge_fitter
from clockbook.stats.adjustment import cell_columns
from clockbook.stats.regression import GroupRegression, orthonormal
from clockbook.stats.splitting import stratum_codes

AGE_PENALTIES = np.geomspace(0.01, 10, 7)
GAP_PENALTIES = np.geomspace(0.1, 100, 7)
_BATCH_SHARE = 2 / 3
# A direction of cell mix is cancelled only if the betas recover this much of it.
_MIN_CELL_RECOVERY = 0.1


@dataclass(frozen=True, eq=False)
class Blend:
    """One targeted clock, and how it did in the inner folds.

    Attributes
    ----------
    coef, intercept
        The clock, on raw betas.
    budget, control_mae
        The error allowed and the error reached, in years.
    is_affordable
        Whether the budget leaves room beyond the error of the age-only clock.
    within_batch_d
        Optimistic, since it chose the settings. NaN when no batch holds both groups.
    held_out
        Each labelled sample's age, as predicted without its group.
    """

    coef: np.ndarray
    intercept: float
    budget: float
    control_mae: float
    is_affordable: bool
    within_batch_d: float
    held_out: np.ndarray


class Targeting:
    """All the work on a targeted clock that does not depend on who is a patient.

    Parameters
    ----------
    X
        Samples by CpGs, without gaps. Every sample teaches age.
    samples
        In the same order, as for `Teachers`, with ``labelled`` true for the `teachers`.
    """

    def __init__(self, X: np.ndarray, samples: pd.DataFrame, teachers: Teachers) -> None:
        labelled = samples["labelled"].to_numpy()
        people, self._teachers = samples[labelled], teachers
        self._age, self._cohorts, self._fresh = teachers.age, teachers.cohorts, teachers.fresh
        self._X = X[labelled]
        self._means = pd.DataFrame(self._X).groupby(self._cohorts).mean().to_numpy()
        self._scale = _inverse_root_sd(X)
        self._age_coef, self._age_scores = self._fit_age(X, samples)

        batches, groups = teachers.batches, teachers.groups
        nested = (pd.Series(groups).groupby(batches).nunique() == 1).all()
        self._ridge = RidgePath(
            self._X * self._scale,
            self._cohorts,
            groups,
            GAP_PENALTIES,
            batches=batches,
            batch_share=_BATCH_SHARE if nested else 0.0,
        )
        cells = cell_columns(people)
        self._cells = _CellMix(cells.fillna(cells.mean()).to_numpy(), teachers.within, self._ridge)

    def _fit_age(self, X: np.ndarray, samples: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        age, screened = samples["age"].to_numpy(dtype=float), samples["screened"].to_numpy()
        scale = self._scale * _signal_to_noise(X[screened], age[screened])
        cohorts = stratum_codes(samples, ["cohort"])
        groups, wanted = inner_groups(samples), samples["labelled"].to_numpy()
        fit = cache(ridge_fitter(X * scale, cohorts, groups, AGE_PENALTIES, age, wanted))

        def error(position: int) -> float:
            return np.abs(centred(fit(position)[1] - self._age, self._cohorts, self._fresh)).mean()

        # The error has one valley, and each penalty that is tried costs a factorisation.
        coef, scores = fit(_downhill(error, len(AGE_PENALTIES)))
        return coef * scale, scores

    def blender(
        self, case: np.ndarray, *, cell_free: bool
    ) -> Callable[[float | None, float | None], Blend]:
        """Learn the gap, and return the function that gives the clock for a budget or allowance.

        The inner folds must come in one standard error below the limit. If even the age-only clock
        does not, that is the result.

        Parameters
        ----------
        case
            True for each labelled sample that is a patient.
        cell_free
            Cancel the clock's response to cell fractions.
        """
        gap = self._teachers.gap(case)
        target = self._cells.remove_from(gap) if cell_free else gap
        # Column 0 is the age score; the rest are the gap scores, one per penalty.
        scores = np.column_stack([self._age_scores, self._ridge.held_out(target)])
        coefs = np.column_stack([self._age_coef, self._gap_coefs(target)])
        if cell_free:
            excess = self._cells.excess(scores, gap)
            scores = scores - self._cells.scores @ excess
            coefs = coefs - self._scale[:, None] * self._cells.coefs @ excess

        judge = self._teachers.judge(scores, case)
        raw_scores = scores + (self._means @ coefs)[self._cohorts]

        def blend(budget: float | None, allowance: float | None) -> Blend:
            limit = judge.limit(budget, allowance)
            mix, mae, d = judge.best_mix(limit)
            raw = raw_scores @ mix
            intercept = float((self._age - raw)[~case if not case.all() else case].mean())
            d = d if gap.any() else np.nan
            return Blend(
                coefs @ mix, intercept, limit, mae, limit > judge.floor, d, raw + intercept
            )

        return blend

    def _gap_coefs(self, target: np.ndarray) -> np.ndarray:
        return self._ridge.weights(target, np.arange(len(GAP_PENALTIES))) * self._scale[:, None]


class _CellMix:
    """Scores that track cell fractions, to subtract from a clock that responds to them."""

    def __init__(self, cells: np.ndarray, within: GroupRegression, ridge: RidgePath) -> None:
        self._basis = orthonormal(within.residuals(cells))
        paths = np.zeros((len(GAP_PENALTIES), *self._basis.shape))
        for position, direction in enumerate(self._basis.T):
            paths[:, :, position] = ridge.held_out(direction).T
        errors = [np.linalg.norm(within.residuals(path) - self._basis) for path in paths]
        best = int(np.argmin(errors))
        self.scores, self.coefs = paths[best], ridge.weights(self._basis, best)

    def remove_from(self, target: np.ndarray) -> np.ndarray:
        return target - self._basis @ (self._basis.T @ target)

    def excess(self, scores: np.ndarray, gap: np.ndarray) -> np.ndarray:
        """Find how much of each cell score cancels each column's response to cell fractions.

        The response is measured at equal case status, so a direct effect is left alone.
        """
        slopes = np.linalg.pinv(np.column_stack([self._basis, orthonormal(gap[:, None])]))
        slopes = slopes[: self._basis.shape[1]]
        left, recovery, right = np.linalg.svd(slopes @ self.scores)
        gains = 1 / np.where(recovery > _MIN_CELL_RECOVERY, recovery, np.inf)
        return right.T * gains @ left.T @ slopes @ scores


def _downhill(error: Callable[[int], float], n_positions: int) -> int:
    """Walk from the middle of a grid to where neither neighbour has a lower error."""
    here = n_positions // 2
    for step in (1, -1):
        while 0 <= here + step < n_positions and error(here + step) < error(here):
            here += step
    return here


def _inverse_root_sd(X: np.ndarray) -> np.ndarray:
    """Scale CpGs halfway to equal variance: fully would magnify those that are only noise."""
    deviations = X - X.mean(axis=0)
    sd = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / len(X))
    return 1 / np.sqrt(np.where(sd > 1e-9, sd, np.inf))


def _signal_to_noise(X: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Give each CpG's ratio of age trend to scatter, so that better ones are penalised less."""
    if len(age) < MIN_JUDGES or np.ptp(age) == 0:
        return np.ones(X.shape[1])
    r = (age - age.mean()) @ X / (len(age) * age.std()) * _inverse_root_sd(X) ** 2
    return np.abs(r) / np.sqrt((1 - r**2).clip(0.01))
