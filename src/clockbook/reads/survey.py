"""Where a score changes with age, how much of that chance explains, and the shape of the trend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clockbook.cache import cached
from clockbook.reads._spearman import spearman
from clockbook.reads.cohort import ReadCohort
from clockbook.reads.learn.nesting import Design

_LOCI = {"chrom": "category", "start": int, "end": int, "rho": float, "shuffled_rho": np.float32}
N_SHUFFLES = 20
MAX_SHUFFLED_LOCI = 30_000
DIRECTIONS = {"rising": 1, "falling": -1}
HELD_OUT, IN_SAMPLE, SHUFFLED = CHOICES = ("held out", "in sample", "shuffled")
"""The ways of choosing the loci that a sample's mean is taken over: on the other folds, on all
samples, and on all samples with their ages shuffled."""


@dataclass(frozen=True)
class Survey:
    """One score against age, over every covered locus.

    Attributes
    ----------
    loci
        `chrom`, `start`, `end`, Spearman's `rho` (NaN for a constant locus), and `shuffled_rho`
        from one shuffle of the ages.
    by_chance
        For each threshold, the mean number of loci that reach it when the ages are shuffled.
    means
        Samples by (choice, direction): the mean score over the loci that pass the first threshold.
    overall
        Each sample's mean score over all loci.
    """

    loci: pd.DataFrame
    by_chance: dict[float, float]
    means: pd.DataFrame
    overall: np.ndarray


@cached
def survey(cohort: ReadCohort, score: str, design: Design, thresholds: Sequence[float]) -> Survey:
    """Correlate each locus with age in one pass over a cohort."""
    subsets = np.array([design.training_sets[name] for name in design.outer_sets])
    shuffled_age = design.shuffled().age
    # One row of choices per outer set, one for the shuffled ages, and one that takes every locus.
    means = _Means(2 * (len(subsets) + 1) + 1, len(design.age))
    chance = _Chance(design, thresholds, max(sample.size(score) for sample in cohort.tracks))
    parts = []
    for block in cohort.blocks([score]):
        rho = np.vstack(
            [spearman(block.values, design.age, subsets), spearman(block.values, shuffled_age)]
        )
        signed = [sign * rho >= thresholds[0] for sign in DIRECTIONS.values()]
        means.add(block.values, np.vstack([*signed, np.ones(rho.shape[1], dtype=bool)]))
        chance.add(block.values)
        parts.append(block.loci().drop(columns="measure").assign(rho=rho[0], shuffled_rho=rho[-1]))

    loci = pd.concat(parts or [pd.DataFrame(columns=list(_LOCI))]).astype(_LOCI)
    columns = {}
    for direction, rows in zip(
        DIRECTIONS, np.split(np.arange(len(means.level) - 1), 2), strict=True
    ):
        on_all, *on_folds, on_shuffled = rows
        # Folds choose different loci, whose levels differ; only the departures are comparable.
        held_out = means.departure[on_folds][design.fold, np.arange(len(design.age))]
        columns[HELD_OUT, direction] = means.level[on_all] + held_out
        columns[IN_SAMPLE, direction] = means.level[on_all] + means.departure[on_all]
        columns[SHUFFLED, direction] = means.level[on_shuffled] + means.departure[on_shuffled]
    by_chance = dict(zip(thresholds, (chance.share * len(loci)).tolist(), strict=True))
    overall = means.level[-1] + means.departure[-1]
    return Survey(loci.reset_index(drop=True), by_chance, pd.DataFrame(columns), overall)


class _Means:
    """Each sample's mean over several choices of loci.

    A mean is the chosen loci's level plus the sample's mean departure from each locus's own
    level, so that which loci a sample happens to cover does not move it.
    """

    def __init__(self, n_choices: int, n_samples: int) -> None:
        self._levels = np.zeros((2, n_choices))
        self._departures = np.zeros((2, n_choices, n_samples))

    def add(self, values: np.ndarray, chosen: np.ndarray) -> None:
        weights, present = chosen.astype(np.float32), np.isfinite(values)
        filled = np.where(present, values, 0)
        level = (filled.sum(axis=0) / present.sum(axis=0)).astype(np.float32)
        self._levels += [weights @ level, chosen.sum(axis=1)]
        self._departures += [weights @ (filled - level * present).T, weights @ present.T]

    @property
    def level(self) -> np.ndarray:
        return _ratio(*self._levels)

    @property
    def departure(self) -> np.ndarray:
        return _ratio(*self._departures)


class _Chance:
    """The share of loci that pass on shuffled ages, with the data's own ties and gaps."""

    def __init__(self, design: Design, thresholds: Sequence[float], n_loci: int) -> None:
        self._age, self._rng = design.age, np.random.default_rng(design.folds.seed)
        self._thresholds = np.array(thresholds)[:, None]
        self._step = 1 + n_loci // MAX_SHUFFLED_LOCI
        self._passed, self._tried = np.zeros(len(thresholds)), 0

    def add(self, values: np.ndarray) -> None:
        some = np.asfortranarray(values[:, :: self._step])
        for _ in range(N_SHUFFLES):
            rho = spearman(some, self._rng.permutation(self._age))
            self._passed += (np.abs(rho) >= self._thresholds).sum(axis=1)
            self._tried += some.shape[1]

    @property
    def share(self) -> np.ndarray:
        return self._passed / max(self._tried, 1)


def _ratio(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.full(total.shape, np.nan), where=count > 0)


@dataclass(frozen=True)
class Trend:
    """A straight line and a parabola through values against age.

    Attributes
    ----------
    r, linear_r2, quadratic_r2
        Pearson's correlation, and the share of variance that each curve explains.
    curvature_p
        The F test of the parabola against the line.
    young_slope, old_slope
        The parabola's slope at the first and third quartiles of age.
    """

    r: float = np.nan
    linear_r2: float = np.nan
    quadratic_r2: float = np.nan
    curvature_p: float = np.nan
    young_slope: float = np.nan
    old_slope: float = np.nan


def fit_trend(values: np.ndarray, age: np.ndarray) -> Trend:
    """Compare a parabola with a line. Gaps are skipped, and what cannot be fitted is NaN."""
    from scipy.special import fdtrc

    y, x = values[np.isfinite(values)], age[np.isfinite(values)]
    if len(y) < 5 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return Trend()
    r = float(np.corrcoef(x, y)[0, 1])
    if len(np.unique(x)) < 3:
        return Trend(r, r**2, r**2)  # through two ages, no parabola beats the line
    parabola = np.polynomial.Polynomial.fit(x, y, 2)
    unexplained = max(np.var(y - parabola(x)) / np.var(y), np.finfo(float).tiny)
    f = max(1 - r**2 - unexplained, 0) / unexplained * (len(y) - 3)
    young, old = parabola.deriv()(np.quantile(x, [0.25, 0.75]))
    return Trend(r, r**2, 1 - unexplained, float(fdtrc(1, len(y) - 3, f)), young, old)
