"""Where a score changes with age, how much of that chance explains, and the shape of the trend."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from clockbook.cache import cached
from clockbook.errors import check_number
from clockbook.io.chromosomes import keyed
from clockbook.reads._spearman import spearman
from clockbook.reads.cohort import ReadCohort
from clockbook.reads.learn.nesting import Design, check_dealt
from clockbook.stats.splitting import Folds, explained_by_batch, stratum_codes

_LOCI = {"chrom": "category", "start": int, "end": int, "rho": float, "shuffled_rho": np.float32}
N_SHUFFLES = 20
MAX_SHUFFLED_LOCI = 30_000
_CLEAR_Z = 3.3
"""A one-sided 1% bar, times √2: folds choose each other's loci, which doubles z's variance."""
DIRECTIONS = {"rising": 1, "falling": -1}
HELD_OUT, IN_SAMPLE, SHUFFLED = CHOICES = ("held out", "in sample", "shuffled")
"""The ways of choosing the loci that a sample's mean is taken over: on the other folds, on all
samples, and on all samples with their ages shuffled."""


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """One score against age, over every covered locus.

    Attributes
    ----------
    loci
        `chrom`, `start`, `end`, Spearman's `rho` (NaN for a constant locus), and `shuffled_rho`
        from one shuffle of the ages.
    by_chance
        For each threshold, the mean number of loci that reach it when the ages are shuffled.
        Batches keep their own ages, so this includes what batch alone would give.
    means
        Samples by (choice, direction): the mean score over the loci that reach `min_rho`.
    overall
        Each sample's mean score over all loci.
    shuffled_age
        The one shuffle behind `shuffled_rho` and the shuffled means.
    """

    cohort: ReadCohort
    min_rho: float
    strong_rho: float
    loci: pd.DataFrame
    by_chance: dict[float, float]
    means: pd.DataFrame
    overall: pd.Series
    shuffled_age: np.ndarray

    def __repr__(self) -> str:
        return f"{self.counts['n_passing']:,} of {len(self.loci):,} loci pass the age filter"

    @property
    def strong(self) -> pd.DataFrame:
        """The `loci` that reach `strong_rho`."""
        return self.loci[self.loci["rho"].abs() >= self.strong_rho].astype({"chrom": str})

    @property
    def counts(self) -> dict[str, float]:
        """Loci at each threshold and by chance, and ``depth_rho``: that of `overall` with depth."""
        rho, depth = self.loci["rho"], self.cohort.samples["depth"]
        return {
            "n_loci": len(rho),
            "n_rising": (rho >= self.min_rho).sum(),
            "n_falling": (rho <= -self.min_rho).sum(),
            "n_passing": (rho.abs() >= self.min_rho).sum(),
            "passing_by_chance": self.by_chance[self.min_rho],
            "n_strong": len(self.strong),
            "strong_by_chance": self.by_chance[self.strong_rho],
            "depth_rho": pd.concat([self.overall, depth], axis=1).corr("spearman").iloc[0, 1],
        }

    @property
    def trends(self) -> pd.DataFrame:
        """By ``direction``, the `Trend` of the held-out mean.

        ``follows_age`` says whether it clearly goes that way, within batches if there are any.
        ``in_sample_r2`` and ``shuffled_r2`` are the parabola's, for the other choices of loci.
        """
        age, rows = self.cohort.age.to_numpy(dtype=float), []
        for direction, sign in DIRECTIONS.items():
            held_out, in_sample, shuffled = (self.means[c, direction].to_numpy() for c in CHOICES)
            rows.append(
                {
                    **vars(fit_trend(held_out, age)),
                    "follows_age": sign * _z(held_out, age, _batches(self.cohort)) > _CLEAR_Z,
                    "in_sample_r2": fit_trend(in_sample, age).quadratic_r2,
                    "shuffled_r2": fit_trend(shuffled, self.shuffled_age).quadratic_r2,
                }
            )
        return pd.DataFrame(rows, pd.Index(DIRECTIONS, name="direction"))

    def agreement(self, other: "Survey") -> dict[str, int]:
        """Count another cohort's strong loci that are measured here, and those of the same sign."""
        here = self.loci[self.loci["start"].isin(other.strong["start"])].dropna(subset="rho")
        both = keyed(other.strong).merge(keyed(here), on=["chrom", "start", "end"])
        return {"n_shared": len(both), "n_agreeing": int((both["rho_x"] * both["rho_y"] > 0).sum())}


def survey_score(
    cohort: ReadCohort, score: str, folds: Folds, *, min_rho: float = 0.25, strong_rho: float = 0.5
) -> Survey:
    """Correlate each locus of one score with age, in one pass over a cohort.

    Parameters
    ----------
    folds
        From `clockbook.stats.folds`. A sample's held-out mean is over loci chosen without its fold.
    min_rho, strong_rho
        The |ρ| at which a locus counts as rising or falling, and as strong.
    """
    check_number("min_rho", min_rho, 0, 1)
    check_number("strong_rho", strong_rho, min_rho, 1)
    (score,), ids = cohort.checked(score), cohort.samples.index
    check_dealt([folds], ids)
    design = Design(cohort.age.to_numpy(dtype=float), folds)
    loci, by_chance, means, overall = _survey(
        cohort, score, design, _batches(cohort), (min_rho, strong_rho)
    )
    by_sample = means.set_axis(ids), pd.Series(overall, ids)
    return Survey(cohort, min_rho, strong_rho, loci, by_chance, *by_sample, design.shuffled().age)


def _batches(cohort: ReadCohort) -> np.ndarray:
    """Number the samples' batches. Labels that never repeat are no batches."""
    has_batches = np.isfinite(explained_by_batch(cohort.samples))
    return stratum_codes(cohort.samples, ["batch"] if has_batches else [])


def _z(values: np.ndarray, age: np.ndarray, batches: np.ndarray) -> float:
    """Give Fisher's z of the correlation with age within batches."""
    known = pd.DataFrame({"value": values, "age": age, "batch": batches}).dropna()
    centred = known[["value", "age"]] - known.groupby("batch").transform("mean")
    r = np.clip(centred.round(12).corr().iloc[0, 1], -0.999999, 0.999999)
    return np.arctanh(r) * np.sqrt(max(len(known) - known["batch"].nunique() - 2, 0))


@cached
def _survey(
    cohort: ReadCohort, score: str, design: Design, batches: np.ndarray, thresholds: Sequence[float]
) -> tuple[pd.DataFrame, dict[float, float], pd.DataFrame, np.ndarray]:
    subsets = np.array([design.training_sets[name] for name in design.outer_sets])
    ages = np.array([design.age] * len(subsets) + [design.shuffled().age])
    subsets = np.vstack([subsets, np.ones(len(design.age), dtype=bool)])
    # One row of choices per outer set, one for the shuffled ages, and one that takes every locus.
    means = _Means(2 * len(subsets) + 1, len(design.age))
    chance = _Chance(design, batches, thresholds, max(own.size(score) for own in cohort.tracks))
    parts = []
    for block in cohort.blocks([score]):
        rho = spearman(block.values, ages, subsets)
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
    return loci.reset_index(drop=True), by_chance, pd.DataFrame(columns), overall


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
    """The share of loci that pass on ages shuffled within batches, with the data's own gaps."""

    def __init__(
        self, design: Design, batches: np.ndarray, thresholds: Sequence[float], n_loci: int
    ) -> None:
        self._batches = [np.flatnonzero(batches == batch) for batch in np.unique(batches)]
        self._age, self._rng = design.age, np.random.default_rng(design.folds.seed)
        self._thresholds = np.array(thresholds)[:, None]
        self._step = 1 + n_loci // MAX_SHUFFLED_LOCI
        self._passed, self._tried = np.zeros(len(thresholds)), 0

    def add(self, values: np.ndarray) -> None:
        ages = np.tile(self._age, (N_SHUFFLES, 1))
        for age, members in product(ages, self._batches):
            age[members] = self._rng.permutation(age[members])
        rho = spearman(values[:, :: self._step], ages).ravel()
        self._passed += (np.abs(rho) >= self._thresholds).sum(axis=1)
        self._tried += len(rho)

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
