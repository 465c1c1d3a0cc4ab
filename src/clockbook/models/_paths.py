"""Every nested least-squares model of a ranked list of CpGs, without refitting any.

Algorithm 1 of Skinner et al. (2025) fits the first k CpGs for k = 1, 2, ... and keeps the k with
the lowest validation error. With free weights, one Cholesky factor holds all those fits. With
signed weights, an active set is carried from each k to the next.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import lapack, solve_triangular

from clockbook.models._cross_products import BLOCK, DEPENDENT, SHARED_COLUMNS, CrossProducts

# The sums kept for each step. The first three are over the validation samples.
RECORD = ("squared_error", "fitted", "fitted_squares", "explained", "n_weights")


@dataclass(frozen=True, eq=False)
class Path:
    """The best of the nested models, and the errors of all that were tried.

    Attributes
    ----------
    k
        Number of ranked columns in the best model.
    coef, intercept
        That model, on the columns as they were given: neither reordered nor reflected.
    train_mse, validation_mse, train_r, validation_r, n_weights
        One value for each k tried, from 1.
    """

    k: int
    coef: np.ndarray
    intercept: float
    train_mse: np.ndarray
    validation_mse: np.ndarray
    train_r: np.ndarray
    validation_r: np.ndarray
    n_weights: np.ndarray

    @property
    def steps(self) -> pd.DataFrame:
        """The error path, indexed by k."""
        names = ("train_mse", "validation_mse", "train_r", "validation_r", "n_weights")
        index = pd.RangeIndex(1, len(self.n_weights) + 1, name="k")
        return pd.DataFrame({name: getattr(self, name) for name in names}, index=index)

    def holds_at(self, patience: int) -> bool:
        """Tell whether a search with this patience would have chosen the same model."""
        lowest = np.minimum.accumulate(self.validation_mse[: self.k])
        longest_wait = np.unique(lowest, return_counts=True)[1].max(initial=0)
        saw_enough = len(self.n_weights) >= min(self.k + patience, len(self.coef))
        return bool(saw_enough and longest_wait < patience)


class NestedModels:
    """Forward selection along a ranking. All searches share one set of cross-products.

    Parameters
    ----------
    X, y
        Training samples by columns in rank order, without gaps, and their ages.
    X_val, y_val
        The samples whose mean squared error chooses k.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> None:
        self._products = CrossProducts(np.asarray(X), np.asarray(y), np.asarray(X_val), y_val)

    def free(self, *, patience: int = 150) -> Path:
        """Search with unconstrained weights.

        A column that is constant, or that earlier ones span, takes a step and no weight. The
        search ends after `patience` steps without a lower error, or once the fit is exact.
        """
        products, record = self._products, self._new_record()
        factor = _Factor(products)
        step = best = 0
        while (reach := min(best + patience, products.n_columns)) > step and not factor.is_full:
            products.extend(max(reach, step + BLOCK))
            stop = factor.add(step, min(step + BLOCK, products.n_columns), record)
            while step < min(stop, best + patience):
                step += 1
                if step == 1 or record[step, 0] < record[best, 0]:
                    best = step
        return self._path(best, factor.weights(best), record[1 : step + 1])

    def signed(
        self, signs: np.ndarray, order: np.ndarray | None = None, *, patience: int = 800
    ) -> Path:
        """Search with each weight held to a sign, which is NNLS on reflected columns.

        Parameters
        ----------
        signs
            One number per column, of which only the sign counts. With zero or NaN, the column
            takes a step and no weight.
        order
            Column positions, to follow in place of the given ranking.
        patience
            Steps without a lower error that end the search.
        """
        n_columns = self._products.n_columns
        if np.shape(signs) != (n_columns,):
            raise ValueError(f"Expected {n_columns} signs, found {np.size(signs)}.")
        signs = np.sign(np.nan_to_num(np.asarray(signs, dtype=np.float64)))
        positions = np.arange(n_columns)[slice(None) if order is None else order]
        if order is None or n_columns <= SHARED_COLUMNS:
            if order is not None:
                self._products.complete()
            return self._signed(signs[positions], positions, patience)
        X, y, X_val, y_val = self._products.data
        reordered = NestedModels(X[:, positions], y, X_val[:, positions], y_val)
        path, coef = reordered.signed(signs[positions], patience=patience), np.zeros(n_columns)
        coef[positions] = path.coef
        return replace(path, coef=coef)

    def _signed(self, signs: np.ndarray, order: np.ndarray, patience: int) -> Path:
        """Alternate between extending the cross-products and stepping as far as they reach."""
        from clockbook.models._active_set import Columns, advance, empty_set

        products, record = self._products, self._new_record()
        active = empty_set(min(products.n_samples - 1, len(order)), len(order))
        weights, coef = np.zeros(len(order)), np.zeros(products.n_columns)
        step = best = 0
        while (reach := min(best + patience, len(order))) > step:
            ready = order[: reach + BLOCK]
            products.extend(ready.max() + 1)
            squares = products.gram.diagonal()[ready]
            scales = signs[: len(ready)] / np.sqrt(np.where(squares > 0, squares, np.inf))
            columns = Columns(
                order=ready.astype(np.uint32),  # Unsigned, so that numba checks no index's sign.
                scales=scales,
                gram=products.gram,
                target=products.target[ready] * scales,
                validation=products.validation,
                validation_gram=products.validation_gram,
                validation_sums=products.validation_sums,
            )
            step, best = advance(
                active, columns, products.total_squares, step, best, int(patience), record, weights
            )
            coef[ready] = weights[: len(ready)] * scales + 0.0  # no negative zeros
        return self._path(best, coef, record[1 : step + 1])

    def _new_record(self) -> np.ndarray:
        """Make room for every step; row 0 is the model with an intercept alone."""
        record = np.zeros((self._products.n_columns + 1, len(RECORD)))
        record[0, 0] = self._products.y_val @ self._products.y_val
        return record

    def _path(self, k: int, coef: np.ndarray, record: np.ndarray) -> Path:
        products, y_val = self._products, self._products.y_val
        used = np.flatnonzero(coef)
        error, fitted, squares, explained, n_weights = record.T
        covariance = (squares + y_val @ y_val - error) / 2 - fitted * y_val.mean()
        variances = (squares - fitted**2 / len(y_val)) * y_val.var() * len(y_val)
        with np.errstate(divide="ignore", invalid="ignore"):
            train_r = np.sqrt(np.minimum(explained / products.total_squares, 1.0))
            validation_r = np.where(variances > 0, covariance / np.sqrt(variances), np.nan)
        return Path(
            k=k,
            coef=coef,
            intercept=float(products.y_mean - products.means[used] @ coef[used]),
            train_mse=np.maximum(products.total_squares - explained, 0.0) / products.n_samples,
            validation_mse=error / len(y_val),
            train_r=train_r,
            validation_r=validation_r,
            n_weights=n_weights.astype(np.int64),
        )


class _Factor:
    """A Cholesky factor that grows by blocks of columns, leaving out dependent ones.

    In the orthonormal basis that it defines, a new column changes no earlier coordinate, so the
    predictions of the nested models are running sums.
    """

    def __init__(self, products: CrossProducts) -> None:
        self._products = products
        self._kept = np.empty(0, dtype=np.intp)
        self._lower = np.empty((0, 0))
        self._coordinates = np.empty(0)
        self._basis = np.empty((0, len(products.y_val)))  # its values in the validation samples

    @property
    def is_full(self) -> bool:
        """Whether the columns so far fit the training samples exactly."""
        return len(self._kept) >= self._products.n_samples - 1

    def add(self, start: int, stop: int, record: np.ndarray) -> int:
        """Take in columns `start` to `stop`, record their steps and return the last one taken."""
        products, gram = self._products, self._products.gram
        overlap = _solve(self._lower, gram[self._kept, start:stop])
        own = gram[start:stop, start:stop]
        room = products.n_samples - 1 - len(self._kept)
        kept, corner = _independent(own - overlap.T @ overlap, DEPENDENT * own.diagonal(), room)
        overlap, columns = overlap[:, kept].T, start + kept
        coordinates = _solve(corner, products.target[columns] - overlap @ self._coordinates)
        basis = _solve(corner, np.eye(len(kept))) @ (
            products.validation[columns] - overlap @ self._basis
        )

        fitted = basis * coordinates[:, None]
        np.cumsum(fitted, axis=0, out=fitted)
        fitted += self._coordinates @ self._basis
        errors = fitted - products.y_val
        sums = np.column_stack(
            [
                np.vecdot(errors, errors),
                fitted.sum(axis=1),
                np.vecdot(fitted, fitted),
                record[start, 3] + np.cumsum(coordinates**2),
                record[start, 4] + np.arange(1, len(kept) + 1),
            ]
        )
        latest = np.searchsorted(columns, np.arange(start, stop), side="right")
        record[start + 1 : stop + 1] = np.vstack([record[start], sums])[latest]

        self._lower = np.block([[self._lower, np.zeros(overlap.T.shape)], [overlap, corner]])
        self._kept = np.concatenate([self._kept, columns])
        self._coordinates = np.concatenate([self._coordinates, coordinates])
        self._basis = np.vstack([self._basis, basis])
        return int(self._kept[-1]) + 1 if self.is_full and len(self._kept) else stop

    def weights(self, k: int) -> np.ndarray:
        """Return the least-squares weights of the first `k` columns, and zero for the rest."""
        size = np.searchsorted(self._kept, k)
        coef = np.zeros(self._products.n_columns)
        coef[self._kept[:size]] = solve_triangular(
            self._lower[:size, :size].T, self._coordinates[:size], check_finite=False
        )
        return coef


def _solve(lower: np.ndarray, values: np.ndarray) -> np.ndarray:
    return solve_triangular(lower, values, lower=True, check_finite=False)


def _independent(gram: np.ndarray, floor: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray]:
    """Choose up to `room` columns, in order, that each add more variance than their `floor`.

    Returns their positions and their Cholesky factor.
    """
    kept = np.flatnonzero(gram.diagonal() > floor)
    while True:
        chosen = kept[:room]
        lower, failed = lapack.dpotrf(gram[np.ix_(chosen, chosen)], lower=True)
        pivots = lower.diagonal() ** 2
        if failed:
            pivots[failed - 1] = 0.0
        weak = np.flatnonzero(pivots <= floor[chosen])
        if not weak.size:
            return chosen, lower
        kept = np.delete(kept, weak[0])
