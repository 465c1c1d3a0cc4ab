"""Elastic nets on many CpGs, solved by scikit-learn on the few that matter."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from clockbook.models._cross_products import SHARED_COLUMNS

TOLERANCE = 1e-3
_FIRST_COLUMNS = 100


class Net(NamedTuple):
    """A model on raw betas, its settings in standardised units, and its validation error."""

    coef: np.ndarray
    intercept: float
    l1_ratio: float
    alpha: float
    error: float


class Nets:
    """Elastic nets for age on standardised CpGs, stopped by validation error as mFSS is.

    Parameters
    ----------
    X, y, X_val, y_val
        Training and validation samples by CpGs, without gaps, and their ages.
    shared
        Prepare for many searches, by computing the products of all CpGs if they are not too many.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        X_val: np.ndarray,
        y_val: np.ndarray,
        *,
        shared: bool = False,
    ) -> None:
        X = np.asarray(X, dtype=np.float64)
        self._means, sd = X.mean(axis=0), X.std(axis=0)
        self._sd = np.where(sd > 1e-9, sd, np.inf)
        self._mean_age, self._sd_age = y.mean(), y.std() or 1.0
        # CpGs by samples, so that a few of them are quick to gather.
        self._X, self._X_val = (
            np.ascontiguousarray(((each - self._means) / self._sd).T) for each in (X, X_val)
        )
        self._y, self._y_val = ((age - self._mean_age) / self._sd_age for age in (y, y_val))
        self._target = self._X @ self._y
        self._gram = self._X @ self._X.T if shared and len(self._X) <= SHARED_COLUMNS else None

    @config_context(skip_parameter_validation=True)  # It costs as much as a small fit.
    def search(
        self, allowed: np.ndarray, signed: bool, l1_ratio: float, shares: np.ndarray, patience: int
    ) -> Net:
        """Lower the penalty until the validation error rises, and keep the best fit.

        Parameters
        ----------
        allowed, signed
            Zero for a CpG that may have no weight, and else 1 or −1: its sign, if `signed`.
        shares
            Falling shares of the smallest penalty that leaves every weight at zero.
        patience
            Penalties without a lower validation error that end the search.
        """
        weights, slopes = np.zeros(len(self._X)), self._target
        best, waited = self._net(weights, l1_ratio, np.inf)._replace(error=np.inf), 0
        largest = self._pull(slopes, allowed, signed).max(initial=0) / l1_ratio
        for penalty in shares * largest if largest > 0 else ():
            weights, slopes = self._solve(penalty, l1_ratio, weights, slopes, allowed, signed)
            if (net := self._net(weights, l1_ratio, penalty)).error < best.error:
                best, waited = net, 0
            elif (waited := waited + 1) >= patience:
                break
        return best

    def at(self, allowed: np.ndarray, signed: bool, l1_ratio: float, alpha: float) -> Net:
        """Fit one penalty."""
        start = np.zeros(len(self._X))
        weights, _ = self._solve(alpha, l1_ratio, start, self._target, allowed, signed)
        return self._net(weights, l1_ratio, alpha)

    def _net(self, weights: np.ndarray, l1_ratio: float, alpha: float) -> Net:
        used, coef = np.flatnonzero(weights), weights * self._sd_age / self._sd
        error = float(np.square(weights[used] @ self._X_val[used] - self._y_val).mean())
        return Net(coef, float(self._mean_age - self._means @ coef), l1_ratio, alpha, error)

    def _solve(
        self,
        penalty: float,
        l1_ratio: float,
        start: np.ndarray,
        slopes: np.ndarray,
        allowed: np.ndarray,
        signed: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit one penalty, in standardised units, on a growing set of the CpGs that matter.

        Most CpGs never get a weight, and coordinate descent would spend its time on those.
        Takes and gives weights with their `slopes`: each CpG's product with the residual.
        """
        from sklearn.linear_model import enet_path

        weights, working = start.copy(), start != 0
        for attempt in range(len(weights) + 1):
            pull = np.where(working, 0, self._pull(slopes, allowed, signed))
            wanting = np.flatnonzero(pull > l1_ratio * penalty * (1 + 10 * TOLERANCE))
            if not wanting.size and (attempt or not working.any()):
                break
            most = max(_FIRST_COLUMNS, np.count_nonzero(weights))
            working[wanting[np.argsort(-pull[wanting])[:most]]] = True
            sign = allowed[working]
            path = enet_path(
                y=self._y,
                **self._problem(np.flatnonzero(working), sign),
                l1_ratio=l1_ratio,
                alphas=[penalty],
                coef_init=weights[working] * sign,
                positive=signed,
                check_input=False,
                tol=TOLERANCE,
                max_iter=100_000,
            )
            weights[working] = path[1][:, 0] * sign
            slopes = self._slopes(weights, allowed)
        return weights, slopes

    def _problem(self, columns: np.ndarray, sign: np.ndarray) -> dict[str, Any]:
        """Give some signed CpGs as `enet_path` takes them."""
        if self._gram is None:
            return {"X": (self._X[columns] * sign[:, None]).T, "precompute": False}
        gram = self._gram.take(columns[:, None] * len(self._gram) + columns)
        gram *= sign * sign[:, None]
        # Given the products, it reads nothing of X but the shape.
        shape = self._X[: len(columns)].T
        return {"X": shape, "precompute": gram, "Xy": self._target[columns] * sign}

    def _slopes(self, weights: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(weights)
        if self._gram is not None:
            return self._target - weights[used] @ self._gram[used]
        few = np.count_nonzero(allowed) < len(allowed) / 4  # Then a pass over all is mostly waste.
        slopes, rows = np.zeros(len(weights)), np.flatnonzero(allowed) if few else slice(None)
        slopes[rows] = self._X[rows] @ (self._y - weights[used] @ self._X[used])
        return slopes

    def _pull(self, slopes: np.ndarray, allowed: np.ndarray, signed: bool) -> np.ndarray:
        """Give the rate at which each CpG would lower the error by moving as it is allowed to."""
        pull = slopes * allowed / len(self._y)
        return pull if signed else np.abs(pull)
