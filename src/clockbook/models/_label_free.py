"""What a training fold decides before any label is known, worked out once for all shuffles."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from threading import RLock
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from clockbook.arrays.candidates import MIN_TRAIN, rank_cpgs
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.shifts import ShiftMethod, shift_values
from clockbook.clocks.clock import MAX_MISSING_PROBES
from clockbook.errors import Unsupported
from clockbook.models._budget import Teachers
from clockbook.models._paths import NestedModels, Path
from clockbook.models._targeting import Blend, Targeting
from clockbook.models._working_set import Nets
from clockbook.stats.regression import stratum_means

T = TypeVar("T")

MIN_VALIDATION = 8


class Weights(NamedTuple):
    """A linear model on the raw candidates."""

    coef: np.ndarray
    intercept: float


Linear: TypeAlias = Weights | Blend | Path


class Memo:
    """Results that are computed once, whichever thread asks first."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._lock = RLock()

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute what belongs to `key`, or recall it."""
        with self._lock:
            if key not in self._results:
                self._results[key] = compute()
            return self._results[key]


class Controls(Memo):
    """All that one set of training and validation controls decides: candidates, means, solvers."""

    def __init__(
        self, cohort: Cohort, train: np.ndarray, validation: np.ndarray, n_candidates: int
    ) -> None:
        super().__init__()
        if train.sum() < MIN_TRAIN or validation.sum() < MIN_VALIDATION:
            raise Unsupported(
                f"It needs at least {MIN_TRAIN} controls to train on and {MIN_VALIDATION} to "
                f"validate on, in every fold; here there are {train.sum():,} and "
                f"{validation.sum():,}."
            )
        cohort = replace(cohort, samples=cohort.samples.assign(train=train))
        means = rank_cpgs(cohort, n_candidates=n_candidates)["mean"]
        values = cohort.betas(means.index).to_numpy(dtype=np.float64)
        gaps, age = np.isnan(values), cohort.age.to_numpy(dtype=float)
        self.cpgs, self.X = means.index, np.where(gaps, means.to_numpy(), values)
        self.parts = self.X[train], age[train], self.X[validation], age[validation]
        self.scorable = (cohort.samples["shifts"] | cohort.samples["test"]).to_numpy()
        # By CpG, so that a model with few weights reads little.
        self.to_score, self._gaps = np.asfortranarray(self.X[self.scorable]), gaps[self.scorable]
        self._gappy = np.flatnonzero(self._gaps.any(axis=1))

    def frame(self, X: np.ndarray) -> pd.DataFrame:
        """Name the columns of some rows of `X`."""
        return pd.DataFrame(X, columns=self.cpgs, copy=False)

    def searches(self) -> NestedModels:
        """Give the solver of mFSS."""
        return self.once("searches", lambda: NestedModels(*self.parts))

    def nets(self) -> Nets:
        """Give the solver of the elastic nets."""
        return self.once("nets", lambda: Nets(*self.parts, shared=True))

    def scores(self, found: Sequence[Linear | None]) -> np.ndarray:
        """Apply linear models, as scorable samples by models. A missing model gives zeros."""
        nothing = Weights(np.zeros(len(self.cpgs)), 0.0)
        coefs = np.array([(each or nothing).coef for each in found])
        weights = csr_array(coefs) if np.count_nonzero(coefs) < coefs.size / 3 else coefs
        return (weights @ self.to_score.T).T + [(each or nothing).intercept for each in found]

    def refused(self, found: Sequence[Linear | None]) -> np.ndarray:
        """Mark, as scorable samples by models, those that lack too much of a model's weight."""
        # Without weights to go by, every candidate counts alike towards what a sample lacks.
        sizes = np.abs([each.coef if each else np.ones(len(self.cpgs)) for each in found]).T
        refused = np.zeros((len(self._gaps), len(found)), dtype=bool)
        lacking = self._gaps[self._gappy] @ sizes
        refused[self._gappy] = lacking > MAX_MISSING_PROBES * sizes.sum(axis=0)
        return refused


class Training(Memo):
    """One training fold, before any label is known.

    Weights come from the ``train`` controls, stopping from the ``validation`` controls and signs
    from the ``shifts`` samples, who are the teachers. A targeted clock learns age from all three.
    """

    def __init__(
        self, controls: Controls, samples: pd.DataFrame, rows: np.ndarray, within_batches: bool
    ) -> None:
        super().__init__()
        self.controls, self.within_batches = controls, within_batches
        used = rows & samples[["train", "validation", "shifts"]].any(axis="columns").to_numpy()
        self.used, self.teaches = used, rows & samples["shifts"].to_numpy()
        self.people = samples.assign(labelled=samples["shifts"], screened=samples["train"])[used]
        self.teachers = self.people[self.people["labelled"]]
        self.scorable = samples[controls.scorable]

    def shifts(self, case: np.ndarray, method: ShiftMethod) -> np.ndarray:
        """Measure the signal shift of each candidate.

        Without gaps, a shift is a weighted sum of the betas, and the weights are a line on age in
        each group of each cohort. So the shifts of an orthonormal basis of those lines give them.
        """
        betas = self.once("betas", lambda: self.controls.X[self.teaches])
        cohorts = self.once("cohorts", lambda: pd.factorize(self.teachers["cohort"])[0])
        age = self.once("age", lambda: self.teachers["age"].to_numpy(dtype=float))
        groups = pd.factorize(2 * cohorts + case)[0]
        members = groups[:, None] == np.arange(groups.max() + 1)
        lines = np.hstack([members, members * (age - stratum_means(age, groups))[:, None]])
        lengths = np.linalg.norm(lines, axis=0)
        lines /= np.where(lengths > 1e-9, lengths, np.inf)
        return lines @ shift_values(lines, age, case, cohort=cohorts, method=method) @ betas

    def cells(self, column: str) -> np.ndarray:
        """Give a cell fraction of all who can be scored, less the teachers' mean; gaps are zero."""

        def centred() -> np.ndarray:
            values = self.scorable[column].to_numpy(dtype=float)
            return np.nan_to_num(values - self.teachers[column].mean())

        return self.once(("cells", column), centred)

    def judges(self) -> Teachers:
        """Give the people in whom a budget of error is judged."""
        return self.once("judges", lambda: Teachers(self.teachers, self.within_batches))

    def targeting(self) -> Targeting:
        """Give the solver of the targeted clocks."""
        X = self.controls.X
        return self.once("targeting", lambda: Targeting(X[self.used], self.people, self.judges()))
