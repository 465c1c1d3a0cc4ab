"""A ridge regression that trusts each locus as far as it follows age.

Where many loci each carry a little of the same signal, the LASSO keeps a few and inherits their
noise, and a plain ridge drowns them among the rest. Scaling loci by their correlation with age
lies between the two. Everything is solved in the space of samples, so many loci cost little.
"""

from dataclasses import dataclass

import numpy as np

from clockbook.reads.learn.nesting import LeftOut, Nested, Tuned
from clockbook.reads.learn.shortlist import Inputs, Shortlist

POWERS = np.array([1, 2, 3, 4])
PENALTIES = np.geomspace(1e-3, 10, 17)
"""Per sample, for scaled loci whose variances sum to one."""
MAX_STRETCH = 2.0


@dataclass(frozen=True)
class WeightedRidge:
    """The mean of four ridge regressions, on standardised loci scaled by |r|, r², |r|³ and r⁴.

    Here r is a locus's correlation with age in the training set. Each ridge tunes its penalty
    there. A ridge pulls ages towards the mean, so the clock is then stretched by the slope of age
    on its cross-validated predictions, also from the training set.
    """

    def nest(self, shortlist: Shortlist) -> Nested:
        """Build a clock in each outer set."""
        design = shortlist.design
        fits = {
            left_out: _Ridges.fit(shortlist.inputs(left_out), design.age)
            for left_out in design.training_sets
        }

        def tune(outer: LeftOut) -> Tuned:
            own, age = fits[outer], design.age[design.tuning(outer)]
            inner = design.cross_validate(outer, lambda left_out, rows: fits[left_out].ages(rows))
            best = np.arange(len(POWERS)), design.squared_error(outer, inner).argmin(axis=1)
            departure = inner[best].mean(axis=0) - own.mean_age
            slope = departure @ (age - own.mean_age) / (departure @ departure or 1)
            stretch = float(np.clip(slope, 0, MAX_STRETCH))
            weights = stretch * own.weights[best].mean(axis=0)
            used = np.flatnonzero(weights)
            predicted = own.mean_age + stretch * departure
            return shortlist.linear(
                own.inputs.take(used), weights[used], predicted, stretch=stretch
            )

        return Nested(design, {outer: tune(outer) for outer in design.outer_sets})


@dataclass(frozen=True)
class _Ridges:
    """One training set's weights per unit of the input: powers by penalties by loci."""

    inputs: Inputs
    mean_age: float
    weights: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, age: np.ndarray) -> "_Ridges":
        inputs = inputs.take(np.flatnonzero(np.ptp(inputs.limits, axis=0) > 1e-9))
        X, age = inputs.values[inputs.training] - inputs.means, age[inputs.training]
        spread, y = X.std(axis=0), age - age.mean()
        X = X / spread
        strength = np.abs(y @ X)  # In proportion to |r|, which is all that the shares need.
        weights = []
        for power in POWERS:
            share = strength ** (2 * power)
            scaled = X * share / (share.sum() or 1)
            variances, axes = np.linalg.eigh(scaled @ X.T)
            dual = (y @ axes / (variances + len(y) * PENALTIES[:, None])) @ axes.T
            weights.append(dual @ scaled / spread)
        return cls(inputs, age.mean(), np.array(weights))

    def ages(self, samples: np.ndarray) -> np.ndarray:
        return self.mean_age + self.weights @ (self.inputs.values[samples] - self.inputs.means).T
