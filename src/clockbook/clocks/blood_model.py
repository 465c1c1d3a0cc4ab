"""How the clocks' probes vary together in blood, so that those present can predict the rest."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.clocks.references import DATA

MODEL_FILE = DATA / "blood_model.npz"
MAX_DISTANCE = 4.0
"""The mean squared Mahalanobis distance, per probe, beyond which a sample is unlike blood.

In cohorts that the model never saw, the median is about 0.4.
"""
MIN_PROBES = 50
"""Fewer probes than this cannot show that a sample is blood."""

_N_FACTORS = 200
_LEAST_SD = 0.01
# Another laboratory's samples stray further from the factors than the training samples do.
_EXTRA_NOISE = 0.6
_CURVE_KNOTS, _CURVE_SD = 11, 0.03


@dataclass(frozen=True, eq=False)
class BloodModel:
    """A factor model: ``betas = means + scales * (loadings @ factors + noise)``.

    Factors and noise are independent standard normals, and `loadings` is `cpgs` by factors.
    """

    cpgs: pd.Index
    means: np.ndarray
    scales: np.ndarray
    loadings: np.ndarray

    @classmethod
    def fit(cls, betas: pd.DataFrame, medians: pd.Series) -> "BloodModel":
        """Fit to complete samples by CpGs, given the CpGs' `medians` in other blood."""
        values = betas.to_numpy(dtype=float)
        means, sd = values.mean(axis=0), np.hypot(values.std(axis=0), _LEAST_SD)
        z = (values - means) / sd
        _, by_sample = np.linalg.eigh(z @ z.T)
        components = z.T @ by_sample[:, ::-1][:, :_N_FACTORS] / np.sqrt(len(z))
        scales = sd * np.sqrt(z.var(axis=0) - np.square(components).sum(axis=1) + _EXTRA_NOISE)
        # A few cohorts cannot show every normalisation. So further factors bend the beta scale
        # along any smooth curve, and lead to the medians, which were normalised another way.
        knots = np.linspace(0, 1, _CURVE_KNOTS)
        curves = _CURVE_SD * np.maximum(0, 1 - np.abs(means[:, None] - knots) / knots[1])
        to_medians = medians[betas.columns].to_numpy() - means
        loadings = np.column_stack([components * sd[:, None], curves, to_medians])
        return cls(betas.columns, means, scales, loadings / scales[:, None])

    def save(self, path: Path) -> None:
        """Write the file that `blood_model` reads."""
        np.savez_compressed(
            path,
            cpgs=self.cpgs.to_numpy(dtype=bytes),
            means=self.means.astype(np.float32),
            scales=self.scales.astype(np.float32),
            loadings=self.loadings.astype(np.float16),
        )

    def complete(self, betas: pd.DataFrame) -> pd.DataFrame:
        """Give samples by `cpgs`, with each gap at its expected value given the sample's others.

        A sample unlike blood keeps its gaps. No sample's result depends on another's.
        """
        values = betas.reindex(columns=self.cpgs).to_numpy(dtype=float, copy=True)
        rows = np.flatnonzero(np.isnan(values).any(axis=1))
        if len(rows):
            factors, distances = self._factors(values[rows])
            expected = (self.means + self.scales * (factors @ self.loadings.T)).clip(0, 1)
            fillable = np.isnan(values[rows]) & (distances <= MAX_DISTANCE)[:, None]
            values[rows] = np.where(fillable, expected, values[rows])
        return pd.DataFrame(values, betas.index, self.cpgs)

    def distances(self, betas: pd.DataFrame) -> pd.Series:
        """Give each sample's distance from blood, as for `MAX_DISTANCE`; NaN with few probes."""
        values = betas.reindex(columns=self.cpgs).to_numpy(dtype=float)
        return pd.Series(self._factors(values)[1], betas.index)

    def errors(self, betas: pd.DataFrame, weights: pd.Series, dropped: np.ndarray) -> np.ndarray:
        """Find how far a weighted sum moves when probes are dropped and then predicted.

        `betas` has no gaps, and `dropped` is weights by draws. The result is samples by draws:
        what `complete` would give each draw, but for holding betas within 0 to 1.
        """
        known = self.cpgs.isin(betas.columns)
        z = (betas[self.cpgs[known]].to_numpy(dtype=float) - self.means[known]) / self.scales[known]
        basis = self.loadings[known] @ self._whitener(known)
        own = self.cpgs[known].get_indexer(weights.index)
        precision = np.eye(len(own)) - basis[own] @ basis[own].T
        scaled = weights.to_numpy() * self.scales[known][own]
        solved = np.zeros(dropped.shape)
        for draw, gaps in enumerate(dropped.T):
            solved[gaps, draw] = np.linalg.solve(precision[np.ix_(gaps, gaps)], scaled[gaps])
        return (z @ basis @ basis[own].T - z[:, own]) @ solved

    def _whitener(self, known: np.ndarray) -> np.ndarray:
        """Give W, where W W' is the covariance of the factors once these probes are known."""
        loadings = self.loadings[known]
        precision = np.eye(loadings.shape[1]) + loadings.T @ loadings
        return np.linalg.inv(np.linalg.cholesky(precision)).T

    def _factors(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each sample's expected factors, and its distance from blood."""
        observed = ~np.isnan(values)
        z = np.where(observed, (values - self.means) / self.scales, 0)
        known = observed.any(axis=0)
        whitener = self._whitener(known)
        basis = self.loadings @ whitener
        projected = z @ basis
        factors = projected.copy()
        # What the whole matrix lacks is solved for once. A sample's own gaps are then a small
        # correction, by the Woodbury identity where that is the smaller system.
        own_gaps = known & ~observed
        for row in np.flatnonzero(own_gaps.any(axis=1)):
            lost, start = basis[own_gaps[row]], projected[row]
            if len(lost) < len(start):
                system = np.eye(len(lost)) - lost @ lost.T
                factors[row] += np.linalg.solve(system, lost @ start) @ lost
            else:
                factors[row] = np.linalg.solve(np.eye(len(start)) - lost.T @ lost, start)
        n_probes = observed.sum(axis=1)
        squares = np.square(z).sum(axis=1) - (projected * factors).sum(axis=1)
        return factors @ whitener.T, squares / np.where(n_probes < MIN_PROBES, np.nan, n_probes)


@cache
def blood_model() -> BloodModel:
    """Load the model that ``scripts/make_blood_model.py`` fitted to 903 healthy adults."""
    with np.load(MODEL_FILE) as file:
        numbers = (file[key].astype(float) for key in ("means", "scales", "loadings"))
        return BloodModel(pd.Index(file["cpgs"].astype(str)), *numbers)
