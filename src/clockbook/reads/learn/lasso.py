"""LASSO and elastic-net clocks, from one path per training set.

The LASSO's weights are piecewise linear in the penalty, so one path gives them for every
penalty. Each outer set tries the penalties that scikit-learn's `LassoCV` would, on paths that it
shares with the other outer sets.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from clockbook.errors import check_number
from clockbook.reads.learn._homotopy import lasso_path
from clockbook.reads.learn.nesting import LeftOut, Nested, Tuned
from clockbook.reads.learn.shortlist import Inputs, Shortlist

PENALTY_RANGE = 0.01
"""The smallest penalty tried, as a share of the one that empties the model. glmnet's choice."""
N_PENALTIES = 100
_NET_STEP = PENALTY_RANGE ** (1 / 19)


@dataclass(frozen=True)
class Lasso:
    """The LASSO on loci scaled to unit variance, with its penalty tuned in each training set."""

    def nest(self, shortlist: Shortlist) -> Nested:
        """Build a clock in each outer set."""
        return Paths(shortlist).nested()


@dataclass(frozen=True)
class ElasticNet:
    """The same with a share `l1_ratio` of the penalty L1, and the rest L2."""

    l1_ratio: float = 0.5

    def nest(self, shortlist: Shortlist) -> Nested:
        """Build a clock in each outer set."""
        check_number("l1_ratio", self.l1_ratio, 0.01, 1)
        return Paths(shortlist, self.l1_ratio).nested()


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


class Paths:
    """The path of every training set of a shortlist. Weights are given per unit of the input."""

    def __init__(self, shortlist: Shortlist, l1_ratio: float = 1.0) -> None:
        self.shortlist = shortlist
        design = shortlist.design
        problems = {
            left_out: _Problem(shortlist.inputs(left_out), design.age, l1_ratio)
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
        return self.shortlist.linear(inputs, weights, inner[best], penalty=float(penalties[best]))


class _Problem:
    """One training set, centred and scaled, without constant loci or exact repeats."""

    def __init__(self, inputs: Inputs, age: np.ndarray, l1_ratio: float) -> None:
        varied = inputs.take(np.flatnonzero(np.ptp(inputs.values[inputs.training], axis=0) > 1e-9))
        X, y = varied.values[inputs.training] - varied.means, age[inputs.training]
        self.y, self.mean_age, self.l1_ratio = y - y.mean(), y.mean(), l1_ratio
        # Repeats make least-angle regression degenerate. One projection tells columns apart.
        marks = np.abs(np.random.default_rng(0).normal(size=len(y)) @ X / X.std(axis=0))
        distinct = np.sort(np.unique(marks.round(9), return_index=True)[1])
        self.inputs, self.scale = varied.take(distinct), X.std(axis=0)[distinct]
        self.X = X[:, distinct] / self.scale
        self.emptying_penalty = np.abs(self.y @ self.X).max(initial=0) / len(y) / l1_ratio

    def trace(self, smallest: float) -> _Path:
        knots, weights = np.zeros(1), np.zeros((self.X.shape[1], 1))
        if self.emptying_penalty > smallest > 0:
            knots, weights = self._solve(smallest)
        used = np.flatnonzero(weights.any(axis=1))
        return _Path(
            self.inputs.take(used), self.mean_age, knots, weights[used].T / self.scale[used]
        )

    def _solve(self, smallest: float) -> tuple[np.ndarray, np.ndarray]:
        if self.l1_ratio == 1:
            knots, weights = lasso_path(self.X, self.y, smallest)
            return knots, weights.T

        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import enet_path

        # `smallest` comes from all training sets, so it may end the grid but not space it.
        n_steps = np.ceil(np.log(smallest / self.emptying_penalty) / np.log(_NET_STEP))
        grid = self.emptying_penalty * _NET_STEP ** np.arange(n_steps + 1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return enet_path(self.X, self.y, l1_ratio=self.l1_ratio, alphas=grid, tol=1e-3)[:2]
