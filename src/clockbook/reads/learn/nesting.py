"""The nested cross-validation that every clock from sequencing shares.

With k folds, the inner folds of each outer training set are the other k - 1 folds. Leaving out
folds i and j then serves outer fold i and outer fold j alike, so five folds need 16 training
sets where an ordinary nested search needs 36. Loci are chosen afresh in every one of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from clockbook.cache import fingerprint
from clockbook.clocks.clock import Clock
from clockbook.errors import InputError
from clockbook.stats.splitting import Folds

LeftOut = tuple[int, ...]
"""A training set, named by the folds that it leaves out."""

ALL: LeftOut = ()


@dataclass(frozen=True, eq=False)
class Design:
    """Each sample's age, and the training sets that some folds give."""

    age: np.ndarray
    folds: Folds

    def shuffled(self) -> "Design":
        """Give the same folds with the ages dealt out at random: the control for any model."""
        return replace(self, age=np.random.default_rng(self.folds.seed).permutation(self.age))

    @property
    def fold(self) -> np.ndarray:
        """Each sample's fold."""
        return self.folds.number.to_numpy()

    @cached_property
    def outer_sets(self) -> list[LeftOut]:
        """The sets that a clock is tuned on: all samples, then all but each fold."""
        return [ALL, *combinations(range(len(self.folds)), 1)]

    @cached_property
    def training_sets(self) -> dict[LeftOut, np.ndarray]:
        """Mark the samples of every set that is fitted on: the outer ones, then the inner ones."""
        names = [*self.outer_sets, *combinations(range(len(self.folds)), 2)]
        return {left_out: self.folds.training(*left_out) for left_out in names}

    @property
    def fingerprint(self) -> str:
        """A digest of the ages and the training sets."""
        return fingerprint((self.age, self.fold, self.folds.seed, [*self.training_sets.values()]))

    def tuning(self, outer: LeftOut) -> np.ndarray:
        """Mark the samples whose errors choose an outer set's settings: all of its own."""
        return self.training_sets[outer]

    def cross_validate(
        self, outer: LeftOut, predict: Callable[[LeftOut, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Predict each sample of an outer set from the rest of that set, under every setting.

        Parameters
        ----------
        outer
            The set to tune on. Its left-out fold is never touched.
        predict
            Takes a training set and a mask of samples; gives settings by those samples.

        Returns
        -------
        Settings by the samples of `outer`, in their order.
        """
        inner = {fold: self.tuning(outer) & (self.fold == fold) for fold in range(len(self.folds))}
        inner = {fold: samples for fold, samples in inner.items() if samples.any()}
        parts = [predict(tuple(sorted((*outer, fold))), rows) for fold, rows in inner.items()]
        places = np.concatenate([np.flatnonzero(rows) for rows in inner.values()])
        return np.concatenate(parts, axis=-1)[..., np.argsort(places)]

    def squared_error(self, outer: LeftOut, predicted: np.ndarray) -> np.ndarray:
        """Score the settings of `cross_validate` by the mean over folds of the squared error."""
        training = self.tuning(outer)
        weight = 1 / np.bincount(self.fold)[self.fold[training]]
        return np.average((predicted - self.age[training]) ** 2, axis=-1, weights=weight)

    def mean_age(self) -> np.ndarray:
        """Predict each fold by the mean age of the others: what any clock has to beat."""
        means = [self.age[self.training_sets[outer]].mean() for outer in self.outer_sets[1:]]
        return np.array(means)[self.fold]


def check_dealt(deals: Sequence[Folds], samples: pd.Index) -> None:
    """Refuse folds that were dealt from other samples."""
    if not deals or not all(deal.number.index.equals(samples) for deal in deals):
        raise InputError("Give at least one deal of folds, made from this cohort's `samples`.")


def check_same(*deals: Sequence[Design]) -> None:
    """Refuse to mix results from different folds, in which one's test samples train another."""
    if len({tuple(design.fingerprint for design in designs) for designs in deals}) != 1:
        raise InputError("Give results that were made on the same cohort and the same folds.")


@dataclass(frozen=True)
class Tuned:
    """A clock tuned and fitted on one outer set.

    Attributes
    ----------
    clock
        Fitted on the whole set, with the setting that won.
    inner
        That setting's cross-validated predictions of the set's own samples.
    held_out
        The clock's predictions of the fold that the set leaves out.
    setting
        What won, by name.
    """

    clock: Clock
    inner: np.ndarray
    held_out: np.ndarray
    setting: dict[str, float]


@dataclass(frozen=True)
class Nested:
    """One way of building a clock, carried out on every outer set.

    Attributes
    ----------
    by_size
        For a learner that shrinks a panel: sizes from 0, by samples, the held-out prediction at
        each size. It describes the trade; no size was chosen on it.
    """

    design: Design
    tuned: dict[LeftOut, Tuned]
    by_size: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def predicted(self) -> np.ndarray:
        """Each sample's age, from a clock that owes nothing to the sample's fold."""
        predicted = np.empty(len(self.design.age))
        for outer, tuned in self.tuned.items():
            predicted[self.design.folds.held_out(*outer)] = tuned.held_out
        return predicted


def best_inside(ways: Sequence[Nested]) -> Nested:
    """Choose among ways of building a clock inside each outer set, by its own inner error."""
    design = ways[0].design

    def best(outer: LeftOut) -> Tuned:
        errors = design.squared_error(outer, np.array([way.tuned[outer].inner for way in ways]))
        return ways[int(errors.argmin())].tuned[outer]

    return Nested(design, {outer: best(outer) for outer in design.outer_sets})
