"""Train estimators on a cohort's roles, sharing all work that does not depend on who is ill.

Any scikit-learn regressor is cloned and fitted. For this package's own estimators, alone or after
a `Rectifier`, the same models come from solvers that are set up once for many labels and models.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from threading import RLock
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from clockbook.arrays.cohort import Cohort
from clockbook.arrays.shifts import ShiftMethod
from clockbook.models._columns import by_size
from clockbook.models._label_free import Controls, Linear, Memo, Training, Weights
from clockbook.models._paths import Path
from clockbook.models._targeting import Blend
from clockbook.models.baseline import PlusCellFraction
from clockbook.models.linear import fit_validated, steps
from clockbook.models.mfss import MFSS
from clockbook.models.rectify import Rectifier
from clockbook.models.targeted import TargetedClock, require_cells
from clockbook.models.tuned_net import TunedElasticNet
from clockbook.stats.adjustment import batch_design

_OWN = (MFSS, Rectifier, TargetedClock, TunedElasticNet)


class Fits(Memo):
    """The models of one training fold under one set of labels."""

    def __init__(self, training: Training, case: np.ndarray) -> None:
        super().__init__()
        self._training, self._controls, self._case = training, training.controls, case

    def fitted(self, model: BaseEstimator) -> BaseEstimator:
        """Fit a copy of any estimator."""
        model, controls, training = clone(model), self._controls, self._training
        rectifiers = [part for part in parts(model) if isinstance(part, Rectifier)]
        for part in parts(model):
            if _wants_shifts(part):
                shifts = self._shifts(rectifiers[0].method if rectifiers else "adjusted")
                part.set_params(shifts=pd.Series(shifts, controls.cpgs))
        *earlier, last = steps(model)
        if not has_fit_parameter(last, "samples"):
            X, y, X_val, y_val = controls.parts
            return fit_validated(model, controls.frame(X), y, controls.frame(X_val), y_val)
        X, people = controls.frame(controls.X[training.used]), training.people
        if type(model) is TargetedClock:
            return model._adopt(self._blend(model), X, people["age"].to_numpy(), self._case)
        case = pd.Series(self._case, training.teachers.index, dtype="boolean")
        people = people.assign(case=case).reset_index(drop=True)
        for step in earlier:
            X = step.fit_transform(X, people["age"])
        last.fit(X, people["age"], samples=people)
        return model

    def predictions(self, models: Mapping[str, BaseEstimator], anchors: np.ndarray) -> pd.DataFrame:
        """Predict all who can be scored; the teachers in `anchors` out of fold, if possible."""
        controls, training = self._controls, self._training
        bases = [m.model if isinstance(m, PlusCellFraction) else m for m in models.values()]
        found = [self._weights(model) for model in bases]
        predicted = controls.scores(found)
        teaches = training.teaches[controls.scorable]
        for column, model, base, own in zip(
            predicted.T, models.values(), bases, found, strict=True
        ):
            if own is None:
                column[:] = self._predicted(base)
            inner = own.held_out if isinstance(own, Blend) else column[teaches]
            column[np.flatnonzero(teaches)[anchors]] = inner[anchors]
            if isinstance(model, PlusCellFraction):
                column += self._cell_term(model, inner)
        predicted[controls.refused(found)] = np.nan
        return pd.DataFrame(predicted, training.scorable.index, list(models))

    def _predicted(self, model: BaseEstimator) -> np.ndarray:
        controls = self._controls
        is_taught = any(_wants_shifts(p) or _wants_samples(p) for p in parts(model))
        return (self if is_taught else controls).once(
            ("predicted", id(model)),
            lambda: np.ravel(self.fitted(model).predict(controls.frame(controls.to_score))),
        )

    def _weights(self, model: BaseEstimator) -> Linear | None:
        """Fit a model with the shared solvers, if it is one that they know."""
        controls, chain = self._controls, steps(model)
        if any(type(step) not in _OWN for step in chain):
            return None
        match chain:
            case [MFSS(positive=False, ranking=str("given" | "age")) as last]:
                search = controls.searches().free
                return controls.once(
                    ("mfss", last.patience), lambda: search(patience=last.patience)
                )
            case [Rectifier() as first, MFSS(positive=True, ranking=str(ranking)) as last] if (
                ranking != "noise"
            ):
                return self._signed_search(first.method, ranking == "shift", last.patience)
            case [TunedElasticNet(cpgs_from=None) as last]:
                every = np.ones(len(controls.cpgs))
                return controls.once(("net", id(last)), lambda: self._net(last, every))
            case [TunedElasticNet() as last] if source := self._weights(last.cpgs_from):
                return self._net(last, (source.coef != 0).astype(float))
            case [Rectifier() as first, TunedElasticNet(positive=True, cpgs_from=None) as last]:
                return self._net(last, np.sign(np.nan_to_num(self._shifts(first.method))))
            case [TargetedClock() as last]:
                return self._blend(last)
        return None

    def _shifts(self, method: ShiftMethod) -> np.ndarray:
        return self.once(method, lambda: self._training.shifts(self._case, method))

    def _net(self, model: TunedElasticNet, allowed: np.ndarray) -> Weights:
        return Weights(*model._best_of(self._controls.nets(), allowed)[:2])

    def _signed_search(self, method: ShiftMethod, by_shift: bool, patience: int) -> Path:
        """Run a search, or borrow one whose different patience made no difference."""
        done: dict[int, Path] = self.once((method, by_shift), dict)
        for other, path in done.items():
            if other == patience or path.holds_at(patience):
                return path
        shifts = self._shifts(method)
        order = by_size(shifts) if by_shift else None
        done[patience] = self._controls.searches().signed(shifts, order, patience=patience)
        return done[patience]

    def _blend(self, model: TargetedClock) -> Blend:
        def prepare() -> Callable[[float | None, float | None], Blend]:
            if model.cell_free:
                self._training.once("cells", lambda: require_cells(self._training.teachers))
            return self._training.targeting().blender(self._case, cell_free=model.cell_free)

        blend, limit = self.once(("blender", model.cell_free), prepare), model._limit()
        return self.once(("blend", model.cell_free, limit), lambda: blend(*limit))

    def _cell_term(self, model: PlusCellFraction, ages: np.ndarray) -> np.ndarray:
        training = self._training
        cells = training.cells(model.column)
        own = cells[training.teaches[self._controls.scorable]]
        judge = self.once(
            (model.column, ages.tobytes()),
            lambda: training.judges().judge(np.column_stack([ages, own, -own]), self._case),
        )
        (_, up, down), *_ = judge.best_mix(judge.limit(model.budget, model.allowance))
        return (up - down) * cells


class Estimators:
    """Named estimators on a cohort, as the `Method` that cross-fitting reruns."""

    def __init__(
        self, models: Mapping[str, BaseEstimator], cohort: Cohort, n_candidates: int
    ) -> None:
        self._given = models, cohort, n_candidates
        teachers = cohort.samples[cohort.samples["shifts"]]
        self._within_batches = teachers.empty or batch_design(teachers) != "nested"
        # Case status is withheld: under a shuffle, the true one must not reach a model.
        samples = cohort.samples.drop(columns=["case", "group"], errors="ignore")
        self._models, self._n_candidates = models, n_candidates
        self._cohort = replace(cohort, samples=samples)
        self._latest: tuple[bytes, Controls] | None = None
        self._lock = RLock()
        n_cpgs = min(n_candidates, len(cohort.cpgs))
        self.peak_bytes = 8 * n_cpgs * (n_cpgs + 7 * len(cohort))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), self._given

    def __call__(self, training: pd.Index, scored: pd.Index) -> Callable[[pd.Series], pd.DataFrame]:
        fold = self.training(training)
        teaching = training.get_indexer(fold.teachers.index)
        anchors = scored.get_indexer(fold.teachers.index) < 0

        def fit(case: pd.Series) -> pd.DataFrame:
            return Fits(fold, case.to_numpy()[teaching]).predictions(self._models, anchors)

        return fit

    def training(self, ids: pd.Index) -> Training:
        """Prepare a fold. Where the controls come from other cohorts, all folds share theirs."""
        samples = self._cohort.samples
        rows = ids.get_indexer(samples.index) >= 0
        train, validation = (rows & samples[role].to_numpy() for role in ("train", "validation"))
        key = train.tobytes() + validation.tobytes()
        with self._lock:
            if self._latest is None or self._latest[0] != key:
                self._latest = key, Controls(self._cohort, train, validation, self._n_candidates)
            controls = self._latest[1]
        return Training(controls, samples, rows, self._within_batches)


def parts(model: BaseEstimator) -> Iterator[Any]:
    """Yield an estimator and every estimator inside it."""
    yield from (each for each in (model, *model.get_params().values()) if _is_estimator(each))


def _is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _wants_samples(part: BaseEstimator) -> bool:
    return has_fit_parameter(part, "samples")


def _wants_shifts(part: BaseEstimator) -> bool:
    by_shift = isinstance(part, MFSS) and part._ranks_by_shift()
    return (by_shift or isinstance(part, Rectifier)) and part.shifts is None
