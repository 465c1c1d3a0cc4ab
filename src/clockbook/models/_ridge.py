"""Ridge regression at many penalties, with every group's held-out scores from one factorisation."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from clockbook.stats.regression import members_by_size, stratum_means


class RidgePath:
    """Ridge fits of any target on fixed betas, with a free intercept for each cohort.

    The betas are factorised once. After that, a target costs a few matrix-vector products, and
    that includes the scores that each group would get from a fit that never saw it.

    Parameters
    ----------
    X
        Samples by CpGs, without gaps.
    cohorts, groups
        Integer codes from 0. Each group is held out in turn.
    penalties
        As multiples of the summed variance of the CpGs.
    batches, batch_share
        That share of each batch's mean is taken from its betas before fitting, so that
        differences within batches count for more. Batches must lie within cohorts and groups.
    """

    def __init__(
        self,
        X: np.ndarray,
        cohorts: np.ndarray,
        groups: np.ndarray,
        penalties: np.ndarray,
        *,
        batches: np.ndarray | None = None,
        batch_share: float = 0.0,
    ) -> None:
        batches = cohorts if batches is None else batches
        self._cohorts = cohorts
        self._X = X - stratum_means(X, cohorts)
        if batch_share:
            self._X -= batch_share * stratum_means(self._X, batches)
        self._vectors, self._variances = _left_vectors(self._X)
        self._penalties = penalties * self._variances.sum() / len(X)
        self._kept = self._variances / (self._variances + self._penalties[:, None])
        self._scoring = self._vectors
        if batch_share:
            means = stratum_means(self._vectors, batches)
            self._scoring = self._vectors + batch_share / (1 - batch_share) * means
        self._leverage = [(rows, self._own_effect(rows)) for rows in members_by_size(groups)]

    def weights(self, target: np.ndarray, penalty: int | np.ndarray) -> np.ndarray:
        """Fit one target at the penalties with these positions, or several targets at one."""
        coordinates = target.T @ self._vectors / (self._variances + self._penalties[penalty, None])
        return (coordinates @ self._vectors.T @ self._X).T

    def held_out(self, target: np.ndarray) -> np.ndarray:
        """Score each group with weights fitted to the others: samples by penalties.

        Scores are those of the betas less their cohort's mean, so they have no intercept.
        """
        target = target - stratum_means(target, self._cohorts)
        coordinates = (self._kept * (target @ self._vectors)).T
        errors = target[:, None] - self._vectors @ coordinates
        scores = self._scoring @ coordinates
        for rows, own_effect in self._leverage:
            scores[rows] -= np.einsum("pgij,gjp->gip", own_effect, errors[rows])
        return scores

    def _own_effect(self, rows: np.ndarray) -> np.ndarray:
        """Map the fitted errors of equal-sized groups to what they add to their own scores."""
        intercept = _intercept_leverage(self._cohorts, rows)
        vectors, scoring = self._vectors[rows], self._scoring[rows]
        effects = []
        for kept in self._kept:
            shrunk = (vectors * kept).mT
            free = np.eye(rows.shape[1]) - intercept - vectors @ shrunk
            effects.append(scoring @ shrunk @ _inverse(free))
        return np.array(effects)


def ridge_fitter(
    X: np.ndarray,
    cohorts: np.ndarray,
    groups: np.ndarray,
    penalties: np.ndarray,
    target: np.ndarray,
    wanted: np.ndarray,
) -> Callable[[int], tuple[np.ndarray, np.ndarray]]:
    """Prepare to fit one target as `RidgePath` does, at only some of the penalties.

    With more CpGs than samples, a few Cholesky factors cost far less than the eigenvectors.

    Returns
    -------
    A function from a penalty's position to the weights and the `wanted` samples' held-out scores.
    """
    if X.shape[0] > X.shape[1]:
        path = RidgePath(X, cohorts, groups, penalties)
        held_out = path.held_out(target)[wanted]
        return lambda position: (path.weights(target, position), held_out[:, position])
    # With the wanted groups last, the factor's corner gives their block of the inverse.
    needed = np.isin(groups, groups[wanted])
    order, start = np.argsort(needed, kind="stable"), (~needed).sum()
    X, target, cohorts = X[order], target[order], cohorts[order]
    X -= stratum_means(X, cohorts)
    target = target - stratum_means(target, cohorts)
    gram, members = X @ X.T, members_by_size(groups[order][start:])

    def fit(position: int) -> tuple[np.ndarray, np.ndarray]:
        penalty, shifted = penalties[position] * (gram.trace() / len(X) or 1.0), gram.copy().T
        shifted[np.diag_indices(len(X))] += penalty
        factor, _ = cho_factor(shifted, lower=True, overwrite_a=True, check_finite=False)
        duals = cho_solve((factor, True), target, check_finite=False)
        root, _ = lapack.dtrtri(np.tril(factor[start:, start:]), lower=True)
        errors = penalty * duals
        scores = target - errors
        for rows in members:
            block, own = penalty * root.T[rows] @ root.T[rows].mT, start + rows
            free = block - _intercept_leverage(cohorts, own)
            own_effect = (np.eye(rows.shape[1]) - block) @ _inverse(free)
            scores[own] -= np.einsum("gij,gj->gi", own_effect, errors[own])
        return duals @ X, scores[np.argsort(order)][wanted]

    return fit


def _intercept_leverage(cohorts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    cohort = cohorts[rows]
    return (cohort[:, :, None] == cohort[:, None]) / np.bincount(cohorts)[cohort[:, None]]


def _inverse(free: np.ndarray) -> np.ndarray:
    """Invert a stack. One is singular when its group is a whole cohort, whose intercept is moot."""
    is_single = free.shape[1] == 1  # Then LAPACK would be called for nothing, once a sample.
    sizes, axes = (free[:, 0], np.ones_like(free)) if is_single else np.linalg.eigh(free)
    return axes / np.where(sizes > 1e-9, sizes, np.inf)[:, None] @ axes.mT


def _left_vectors(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the left singular vectors and squared singular values, by the smaller Gram matrix."""
    is_wide = X.shape[0] <= X.shape[1]
    variances, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    real = variances > 1e-11 * variances[-1] + 1e-20
    variances, vectors = variances[real], vectors[:, real]
    return vectors if is_wide else X @ vectors / np.sqrt(variances), variances
