"""LASSO clocks, from one exact path per training set.

The LASSO's weights are piecewise linear in the penalty, so one path gives them for every
penalty. Each outer set tries the penalties that scikit-learn's `LassoCV` would, on paths that it
shares with the other outer sets.
"""

from dataclasses import dataclass

import numpy as np

from clockbook.reads.clock import Linear
from clockbook.reads.design import LeftOut, Nested, Tuned
from clockbook.reads.homotopy import lasso_path
from clockbook.reads.shortlist import Inputs, Shortlist

PENALTY_RANGE = 0.01
"""The smallest penalty tried, as a share of the one that empties the model. glmnet's choice."""
N_PENALTIES = 100


@dataclass(frozen=True)
class _Path:
    """The weights (knots by loci) at each knot of the penalty, which falls."""

    inputs: Inputs
    mean_age: float
    knots: np.ndarray
    weights: np.ndarray

    def at(self, penalties: np.ndarray) -> np.ndarray:
        place = np.interp(-penalties, -self.knots, np.arange(len(self.knots)))
        before = place.astype(int)
        after = np.minimum(before + 1, len(self.knots) - 1)
        share = (place - before)[:, None]
        return (1 - share) * self.weights[before] + share * self.weights[after]

    def predict(self, penalties: np.ndarray, samples: np.ndarray) -> np.ndarray:
        centred = self.inputs.values[samples] - self.inputs.means
        return self.mean_age + self.at(penalties) @ centred.T


class LassoPaths:
    """The LASSO path of every training set of a shortlist.

    Each set scales its loci to unit variance, as glmnet does, and holds other samples within its
    range; weights are still given per unit of the input. With `plain` it does neither, and the
    clocks are exactly those of `LassoCV`.
    """

    def __init__(self, shortlist: Shortlist, *, plain: bool = False) -> None:
        self.shortlist = shortlist
        design = shortlist.design
        problems = {
            left_out: _Problem(shortlist.inputs(left_out, limited=not plain), design.age, not plain)
            for left_out in design.training_sets
        }
        shares = np.geomspace(1, PENALTY_RANGE, N_PENALTIES)
        self._penalties = {
            outer: shares * problems[outer].emptying_penalty for outer in design.outer_sets
        }
        smallest = min((grid[-1] for grid in self._penalties.values() if grid[-1]), default=0.0)
        self._paths = {left_out: problem.trace(smallest) for left_out, problem in problems.items()}

    def nested(self) -> Nested:
        """Choose the penalty inside each outer set, and fit a clock with it."""
        design = self.shortlist.design
        return Nested(design, {outer: self._tune(outer) for outer in design.outer_sets})

    def solution(self, left_out: LeftOut, penalty: float) -> tuple[Inputs, np.ndarray]:
        """Give the loci that have a weight in one training set at one penalty, and the weights."""
        path = self._paths[left_out]
        weights = path.at(np.array([penalty]))[0]
        used = np.flatnonzero(np.abs(weights) > 1e-9)  # at a knot, zero up to rounding
        return path.inputs.take(used), weights[used]

    def _tune(self, outer: LeftOut) -> Tuned:
        design, penalties = self.shortlist.design, self._penalties[outer]
        inner = design.cross_validate(
            outer, lambda left_out, samples: self._paths[left_out].predict(penalties, samples)
        )
        best = design.squared_error(outer, inner).argmin()
        inputs, weights = self.solution(outer, penalties[best])
        setting = {"penalty": float(penalties[best])}
        return linear_clock(self.shortlist, inputs, weights, inner=inner[best], setting=setting)


def lasso_clock(shortlist: Shortlist) -> Nested:
    """Build a LASSO clock on a shortlist, by nested cross-validation."""
    return LassoPaths(shortlist).nested()


def linear_clock(
    shortlist: Shortlist,
    inputs: Inputs,
    weights: np.ndarray,
    *,
    inner: np.ndarray,
    setting: dict[str, float],
) -> Tuned:
    """Make a clock of weights. A locus's importance is the spread of its term in training."""
    intercept = shortlist.design.age[inputs.training].mean() - inputs.means @ weights
    importance = np.abs(weights) * inputs.values[inputs.training].std(axis=0)
    model = Linear(float(intercept), weights)
    return shortlist.tuned(inputs, model, importance=importance, inner=inner, setting=setting)


class _Problem:
    """One training set, centred and scaled."""

    def __init__(self, inputs: Inputs, age: np.ndarray, standardise: bool) -> None:
        self.inputs = inputs.take(
            np.flatnonzero(np.ptp(inputs.values[inputs.training], axis=0) > 1e-9)
        )
        X, y = self.inputs.values[inputs.training] - self.inputs.means, age[inputs.training]
        self.scale = X.std(axis=0) if standardise else np.ones(X.shape[1])
        self.X, self.y, self.mean_age = X / self.scale, y - y.mean(), y.mean()
        self.emptying_penalty = np.abs(self.y @ self.X).max(initial=0) / len(y)

    def trace(self, smallest: float) -> _Path:
        knots, weights = lasso_path(self.X, self.y, smallest)
        used = np.flatnonzero(weights.any(axis=0))
        weights = weights[:, used] / self.scale[used]
        return _Path(self.inputs.take(used), self.mean_age, knots, weights)
