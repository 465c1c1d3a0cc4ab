"""Minimal clocks: recursive feature elimination (Guyon et al. 2002) from a LASSO's loci."""

from dataclasses import dataclass

import numpy as np

from clockbook.errors import check_number
from clockbook.reads.learn.lasso import Paths
from clockbook.reads.learn.nesting import LeftOut, Nested, Tuned
from clockbook.reads.learn.shortlist import Inputs, Shortlist

RIDGES = (0.5, 0.1, 0.02)
"""The refit's penalties per sample, to tune among. A LASSO can keep as many loci as there are
samples, and plain least squares on those would rank noise."""


@dataclass(frozen=True)
class MinimalLasso:
    """The smallest panel of a `Lasso`'s loci that keeps its accuracy in each training set.

    That is the smallest whose inner mean absolute error is within `tolerance`, a share, of the
    LASSO's; or of the best panel's, where no panel matches the LASSO.
    """

    tolerance: float = 0.05

    def nest(self, shortlist: Shortlist) -> Nested:
        """Build a clock in each outer set."""
        check_number("tolerance", self.tolerance, 0, 1)
        return _shrink(Paths(shortlist), self.tolerance)


def eliminate(X: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray:
    """Refit a ridge regression on standardised columns, dropping the lightest one each time.

    Returns
    -------
    Row k holds the weights, per unit of `X`, of the panel of k columns; row 0 is all zero.
    """
    n_samples, n_loci = X.shape
    scale = X.std(axis=0)
    standard = (X - X.mean(axis=0)) / scale
    inverse = np.linalg.inv(standard.T @ standard + ridge * n_samples * np.eye(n_loci))
    weights = inverse @ (standard.T @ y)
    panels = np.zeros((n_loci + 1, n_loci))
    kept = np.ones(n_loci, dtype=bool)
    for size in range(n_loci, 0, -1):
        panels[size, kept] = weights[kept]
        lightest = np.where(kept, np.abs(weights), np.inf).argmin()
        kept[lightest] = False
        # Removing a column is a rank-one change of the inverse, so nothing is solved twice.
        effect = inverse[lightest] / inverse[lightest, lightest]
        weights = weights - effect * weights[lightest]
        inverse = inverse - np.outer(effect, inverse[lightest])
    return panels / scale


def _shrink(paths: Paths, tolerance: float) -> Nested:
    full = paths.nested()
    design = full.design
    largest = max(len(tuned.clock.loci) for tuned in full.tuned.values())
    by_size = np.empty((largest + 1, len(design.age)))

    def shrink(outer: LeftOut) -> Tuned:
        lasso = full.tuned[outer]
        penalty = lasso.setting["penalty"]
        n_loci, age = len(lasso.clock.loci), design.age[design.tuning(outer)]

        def predict(left_out: LeftOut, samples: np.ndarray) -> np.ndarray:
            panels = _Panels.fit(paths.solution(left_out, penalty)[0], design.age)
            return panels.predict(samples, largest)

        sizes = np.arange(largest + 1)
        inner = design.cross_validate(outer, predict)
        ridge = design.squared_error(outer, inner).argmin(axis=0)
        inner = inner[ridge, sizes]
        errors = np.abs(inner[: n_loci + 1] - age).mean(axis=1)
        target = max(np.abs(lasso.inner - age).mean(), errors.min()) * (1 + tolerance)
        size = int(np.argmax(errors <= target))
        panels = _Panels.fit(paths.solution(outer, penalty)[0], design.age)
        held_out = design.folds.held_out(*outer)
        by_size[:, held_out] = panels.predict(held_out, largest)[ridge, sizes]
        used = np.flatnonzero(panels.weights[ridge[size], size])
        inputs, weights = panels.inputs.take(used), panels.weights[ridge[size], size, used]
        setting = {"penalty": penalty, "ridge": RIDGES[ridge[size]], "panel_size": size}
        return paths.shortlist.linear(inputs, weights, inner[size], intercept=None, **setting)

    return Nested(design, {outer: shrink(outer) for outer in design.outer_sets}, by_size)


@dataclass(frozen=True)
class _Panels:
    """The panels that one training set gives: weights by ridge, size and locus."""

    inputs: Inputs
    mean_age: float
    weights: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, age: np.ndarray) -> "_Panels":
        X, y = inputs.values[inputs.training], age[inputs.training]
        return cls(inputs, y.mean(), np.array([eliminate(X, y, ridge) for ridge in RIDGES]))

    def predict(self, samples: np.ndarray, largest: int) -> np.ndarray:
        """Predict at sizes 0 to `largest`. Past its own largest panel, a set repeats that one."""
        sizes = np.minimum(np.arange(largest + 1), len(self.inputs.columns))
        centred = self.inputs.values[samples] - self.inputs.means
        return self.mean_age + self.weights[:, sizes] @ centred.T
