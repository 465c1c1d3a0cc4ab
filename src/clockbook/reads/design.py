"""The nested cross-validation that every clock from sequencing shares.

With k folds, the inner folds of each outer training set are the other k - 1 folds. Leaving out
folds i and j then serves outer fold i and outer fold j alike, so five folds need 16 training
sets where an ordinary nested search needs 36. Loci are chosen afresh in every one of them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from clockbook.errors import Unsupported
from clockbook.reads.clock import ReadClock
from clockbook.stats.splitting import assign_folds

LeftOut = tuple[int, ...]
"""A training set, named by the folds that it leaves out."""

ALL: LeftOut = ()


@dataclass(frozen=True)
class Design:
    """Each sample's age and fold, and the seed of whatever is trained on them."""

    age: np.ndarray
    fold: np.ndarray
    seed: int = 0

    @classmethod
    def deal(cls, samples: pd.DataFrame, *, n_folds: int = 5, seed: int = 0) -> "Design":
        """Deal samples into folds that span the ages and keep each donor's samples together."""
        bands = pd.qcut(samples["age"], 4, labels=False, duplicates="drop")
        ties = ("donor", "content")
        fold = assign_folds(samples, together=ties, strata=bands, n_folds=n_folds, seed=seed)
        if fold.nunique() < 3:
            raise Unsupported("Nested cross-validation needs samples from at least three donors.")
        return cls(samples["age"].to_numpy(float), fold.to_numpy(), seed)

    def shuffled(self) -> "Design":
        """Give the same folds with the ages dealt out at random: the control for any model."""
        return replace(self, age=np.random.default_rng(self.seed).permutation(self.age))

    @property
    def n_folds(self) -> int:
        """The number of outer folds."""
        return int(self.fold.max()) + 1

    @property
    def outer_sets(self) -> list[LeftOut]:
        """The sets that a clock is tuned on: all samples, then all but each fold."""
        return [ALL, *combinations(range(self.n_folds), 1)]

    @property
    def training_sets(self) -> list[LeftOut]:
        """Every set that something is fitted on: the outer ones, then the inner ones."""
        return [*self.outer_sets, *combinations(range(self.n_folds), 2)]

    def training(self, left_out: LeftOut) -> np.ndarray:
        """Mark the samples of a training set."""
        return ~np.isin(self.fold, left_out)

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
        folds = [fold for fold in range(self.n_folds) if fold not in outer]
        parts = [predict(tuple(sorted((*outer, fold))), self.fold == fold) for fold in folds]
        places = np.concatenate([np.flatnonzero(self.fold == fold) for fold in folds])
        return np.concatenate(parts, axis=-1)[..., np.argsort(places)]

    def squared_error(self, outer: LeftOut, predicted: np.ndarray) -> np.ndarray:
        """Score the settings of `cross_validate` by the mean over folds of the squared error."""
        training = self.training(outer)
        weight = 1 / np.bincount(self.fold)[self.fold[training]]
        return np.average((predicted - self.age[training]) ** 2, axis=-1, weights=weight)

    def mean_age(self) -> np.ndarray:
        """Predict each fold by the mean age of the others: what any clock has to beat."""
        means = [self.age[self.fold != fold].mean() for fold in range(self.n_folds)]
        return np.array(means)[self.fold]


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
    """

    clock: ReadClock
    inner: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Nested:
    """One way of building a clock, carried out on every outer set."""

    design: Design
    tuned: dict[LeftOut, Tuned]

    @property
    def clock(self) -> ReadClock:
        """The clock built on all samples, which is the one to save."""
        return self.tuned[ALL].clock

    @property
    def predicted(self) -> np.ndarray:
        """Each sample's age, from a clock that owes nothing to the sample's fold."""
        predicted = np.empty(len(self.design.age))
        for outer, tuned in self.tuned.items():
            predicted[~self.design.training(outer)] = tuned.held_out
        return predicted


def best_of(candidates: Iterable[Nested]) -> Nested:
    """Choose among ways of building a clock inside each outer set, by its own inner error."""
    ways = list(candidates)
    design = ways[0].design

    def best(outer: LeftOut) -> Tuned:
        errors = design.squared_error(outer, np.array([way.tuned[outer].inner for way in ways]))
        return ways[errors.argmin()].tuned[outer]

    return Nested(design, {outer: best(outer) for outer in design.outer_sets})
