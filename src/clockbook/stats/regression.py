"""The patients' coefficient in a regression, with an error that allows for clustered samples.

The variance is the bias-reduced sandwich (CR2) and its degrees of freedom are Satterthwaite's, as
in Bell and McCaffrey (2002) and Pustejovsky and Tipton (2018). They are worked out for errors that
are independent and for errors that a cluster shares, and the fewer are used. Unlike the usual
sandwich, this holds its level with few or unequal clusters.
"""

import numpy as np
import pandas as pd

_ROUNDING = 1e-9
_MANY_CLUSTERS = 100
_MANY_VALUES = 100_000


class GroupRegression:
    """Regress scores on case status, covariates and one intercept per stratum.

    What does not depend on case status is worked out once, so shuffled labels are cheap.

    Parameters
    ----------
    covariates
        Samples by numeric columns, which may be collinear.
    strata, clusters
        Integer codes from 0. Errors may be correlated within a cluster.
    """

    def __init__(self, covariates: np.ndarray, strata: np.ndarray, clusters: np.ndarray) -> None:
        self._strata, self._sizes = strata, np.bincount(strata)
        self._basis = orthonormal(covariates - stratum_means(covariates, strata))
        # An intercept that lies inside one cluster does not change the sandwich.
        spread = np.flatnonzero(pd.Series(clusters).groupby(strata).nunique() > 1)
        self._intercepts = (strata[:, None] == spread) / np.sqrt(self._sizes[spread])
        self._members = members_by_size(clusters)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Remove the strata and covariates from one value, or one row of values, per sample."""
        centred = values - stratum_means(values, self._strata)
        return centred - self._basis @ (self._basis.T @ centred)

    def contrast(self, case: np.ndarray) -> np.ndarray:
        """Give the weights whose product with any score is the patients' coefficient.

        They are NaN when strata and covariates already tell patients from controls.
        """
        own = self.residuals(case.astype(float))
        return own / (own @ own if own @ own > _ROUNDING else np.nan)

    def fit(self, scores: np.ndarray, case: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Estimate each column's coefficient and standard error, and their degrees of freedom.

        The errors are NaN when a single cluster decides part of the comparison.
        """
        weights, unknown = self.contrast(case), np.full(scores.shape[1], np.nan)
        if np.isnan(weights).any():
            return unknown, unknown, np.nan
        direction = weights / np.linalg.norm(weights)
        errors = self.residuals(scores) - np.outer(direction, direction @ scores)
        basis = np.column_stack([self._intercepts, self._basis, direction])
        parts = [_sandwich(basis[rows], weights[rows], errors[rows]) for rows in self._members]
        sums, squares, totals, overlaps, masses = map(np.concatenate, zip(*parts, strict=True))
        df = np.fmin(_df_if_independent(squares, overlaps), _df_if_shared(totals, masses, overlaps))
        return weights @ scores, np.sqrt((sums**2).sum(axis=0)), float(df)


def _df_if_independent(squares: np.ndarray, overlaps: np.ndarray) -> float:
    """Give Satterthwaite's degrees of freedom when each sample has an error of its own."""
    explained = (overlaps**2).sum(axis=1)
    spread = (squares**2 - 2 * squares * explained).sum() + ((overlaps.T @ overlaps) ** 2).sum()
    return (squares - explained).sum() ** 2 / spread


def _df_if_shared(totals: np.ndarray, masses: np.ndarray, overlaps: np.ndarray) -> float:
    """Give them when each cluster has one error; NaN if that cancels, or if clusters abound."""
    if len(totals) > _MANY_CLUSTERS:
        return np.nan
    response = np.diag(totals) - overlaps @ masses.T
    covariance = response @ response.T
    return (
        np.trace(covariance) ** 2 / (covariance**2).sum()
        if np.trace(covariance) > 1e-18
        else np.nan
    )


def _sandwich(basis: np.ndarray, weights: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, ...]:
    """Undo the shrinkage of residuals in a stack of equal-sized clusters.

    Returns, for each cluster, the sum of its adjusted weights times the errors, their sum of
    squares, their sum, their coordinates in the basis, and the sum of its rows of the basis.
    """
    if basis.shape[1] == 1:  # The usual case, and LAPACK would be called once for each sample.
        vectors, singular = np.ones((len(basis), 1, 1)), np.linalg.norm(basis, axis=2)
    else:
        vectors, singular, _ = np.linalg.svd(basis, full_matrices=False)
    along, free = np.einsum("gik,gi->gk", vectors, weights), 1 - singular**2
    hidden = free < _ROUNDING
    extra = along * (1 / np.sqrt(np.where(hidden, 1, free)) - 1)
    extra[hidden & (np.abs(along) > _ROUNDING)] = np.nan
    adjusted = weights + np.einsum("gik,gk->gi", vectors, extra)
    return (
        np.einsum("gi,gim->gm", adjusted, errors),
        (adjusted**2).sum(axis=1),
        adjusted.sum(axis=1),
        np.einsum("gi,gik->gk", adjusted, basis),
        basis.sum(axis=1),
    )


def stratum_means(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Replace each sample's value, or row of values, by the mean of its stratum."""
    sizes = np.bincount(strata)
    if np.size(values) > _MANY_VALUES:  # Slower to set up, but then it copies nothing.
        from scipy.sparse import csr_array

        sums = csr_array((np.ones(len(strata)), (strata, np.arange(len(strata))))) @ values
    else:
        in_order, starts = values[np.argsort(strata, kind="stable")], np.cumsum(sizes) - sizes
        sums = np.add.reduceat(in_order, starts, dtype=np.float64)
    return (sums.T / sizes).T[strata]


def members_by_size(clusters: np.ndarray) -> list[np.ndarray]:
    """List the row positions of all clusters, as one clusters-by-members array per size."""
    order = np.argsort(clusters, kind="stable")
    sizes = np.bincount(clusters)[clusters[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """Find an orthonormal basis of the columns, whatever their units."""
    lengths = np.linalg.norm(columns, axis=0)
    varied = lengths > _ROUNDING
    vectors, singular, _ = np.linalg.svd(columns[:, varied] / lengths[varied], full_matrices=False)
    return vectors[:, singular > 1e-6]
