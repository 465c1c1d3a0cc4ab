"""Score samples with a clock, filling the few betas that they lack and refusing when many."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clockbook.clocks.blood_model import blood_model
from clockbook.clocks.clock import Clock
from clockbook.clocks.normalisation import normalise_dunedinpace
from clockbook.clocks.references import dunedinpace_background

MIN_PROBES_FOR_Z_SCORE = 100_000
"""A sample's mean and SD over a chosen panel of probes are not those over its array."""
POSSIBLE_AGES = (-1.0, 125.0)
AGE_MARGIN_YEARS = 20
"""How far beyond its training ages a clock may reach before the result is doubted."""

_BLOCK_VALUES = 8_000_000


@dataclass(frozen=True)
class Score:
    """One clock's scores, with an account of what was missing.

    Attributes
    ----------
    values
        Score by sample; NaN for a sample that lacks too much.
    missing
        Samples by the clock's CpGs; True where a sample lacks the beta.
    refusals
        For each sample without a score, the reason, as a clause.
    modelled
        True for a sample whose gaps were predicted from its other probes.
    """

    clock: Clock
    values: pd.Series
    missing: pd.DataFrame
    refusals: pd.Series
    modelled: pd.Series

    @property
    def missing_weight(self) -> pd.Series:
        """The share of the clock's absolute weight that each sample lacks."""
        return pd.Series(self.clock.missing_weight(self.missing.to_numpy()), self.missing.index)

    @property
    def implausible(self) -> pd.Series:
        """True where an age is impossible, or far from those that the clock was trained on."""
        low, high = POSSIBLE_AGES
        if ages := self.clock.ages:
            low, high = max(low, ages[0] - AGE_MARGIN_YEARS), min(high, ages[1] + AGE_MARGIN_YEARS)
        return ((self.values < low) | (self.values > high)) & self.clock.predicts_age

    @property
    def refusal(self) -> str:
        """Why the most complete sample has no score, if none has one; otherwise empty."""
        if self.values.notna().any():
            return ""
        if self.refusals.empty:
            return "there are no samples"
        return str(self.refusals[self.missing_weight.idxmin()])


def needed_cpgs(clocks: Iterable[Clock]) -> pd.Index:
    """List the probes that scoring looks up: the clocks' own, and those that fill or normalise."""
    cpgs = pd.Index([], dtype="str")
    for clock in clocks:
        normalised = clock.normalisation == "dunedinpace"
        cpgs = cpgs.append(dunedinpace_background().index if normalised else clock.cpgs)
        if clock.filling == "blood":
            cpgs = cpgs.append(blood_model().cpgs)
    return cpgs.unique()


def column_blocks(betas: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Cut a matrix into blocks of CpGs, so that no step copies all of it."""
    step = max(1, _BLOCK_VALUES // max(1, len(betas)))
    return (betas.iloc[:, start : start + step] for start in range(0, betas.shape[1], step))


def sample_moments(blocks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Find each sample's `n`, `mean` and `sd` over an array that arrives in blocks of CpGs."""
    sums = []
    for block in blocks:
        values = block.to_numpy()
        known = ~np.isnan(values)
        powers = [p.sum(axis=1, where=known, dtype=float) for p in (known, values, values**2)]
        sums.append(pd.DataFrame(np.transpose(powers), index=block.index))
    n, total, squares = (column for _, column in sum(sums[1:], sums[0]).items())
    sd = ((squares - total**2 / n) / (n - 1)) ** 0.5
    return pd.DataFrame({"n": n, "mean": total / n, "sd": sd})


def score(clock: Clock, betas: pd.DataFrame, *, moments: pd.DataFrame | None = None) -> Score:
    """Score every sample that has enough of a clock's probes.

    Parameters
    ----------
    clock
        The clock.
    betas
        Samples by CpGs, NaN where missing. It is not changed.
    moments
        From `sample_moments`, for a z-scored clock when `betas` is not the whole array.
    """
    return score_all([clock], betas, moments=moments)[0]


def score_all(
    clocks: Sequence[Clock], betas: pd.DataFrame, *, moments: pd.DataFrame | None = None
) -> list[Score]:
    """Do as `score` does for several clocks, which share the work of predicting gaps."""
    completed, scores = _completed(clocks, betas), []
    for clock in clocks:
        values, missing, refusals, modelled = _prepare(clock, betas, completed, moments)
        scores.append(
            Score(
                clock=clock,
                values=pd.Series(clock.apply_complete(values), betas.index, name=clock.name),
                missing=pd.DataFrame(missing, betas.index, clock.cpgs),
                refusals=pd.Series(refusals, betas.index, dtype="str")[refusals != ""],
                modelled=pd.Series(modelled, betas.index),
            )
        )
    return scores


def weighted_values(
    clock: Clock, betas: pd.DataFrame, *, moments: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Give the filled and normalised values that `score` weights; NaN for a refused sample."""
    values = _prepare(clock, betas, _completed([clock], betas), moments)[0]
    return pd.DataFrame(values, betas.index, clock.cpgs)


def _completed(clocks: Sequence[Clock], betas: pd.DataFrame) -> pd.DataFrame:
    """Predict the gaps at the blood model's probes, if any of the clocks is filled that way."""
    if any(clock.filling == "blood" for clock in clocks):
        return blood_model().complete(betas)
    return betas.iloc[:, :0]


def _prepare(
    clock: Clock, betas: pd.DataFrame, completed: pd.DataFrame, moments: pd.DataFrame | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the values to weight, which were missing, and each sample's refusal and `modelled`."""
    values = betas.reindex(columns=clock.cpgs).to_numpy(dtype=float)
    missing = np.isnan(values)
    if clock.filling == "blood" and missing.any():
        values = np.where(missing, completed.reindex(columns=clock.cpgs), values)
    modelled = (missing & ~np.isnan(values)).any(axis=1)
    if clock.normalisation == "dunedinpace":
        refusals, values = normalise_dunedinpace(betas, clock.cpgs)
    else:
        refusals, values = _fill(clock, values, missing)
    if clock.normalisation == "z-score":
        moments = sample_moments(column_blocks(betas)) if moments is None else moments
        refusals, values = _standardise(values, moments.loc[betas.index], refusals)
    values[refusals != ""] = np.nan
    return values, missing, refusals, modelled


def _fill(clock: Clock, values: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill from the clock's means, or the other samples where it has none. Never with zero."""
    refusals = np.full(len(values), "", dtype=object)
    fill = clock.means.mask(clock.weights == 0, 0.0)
    if fill.hasnans:
        fill = fill.fillna(pd.DataFrame(values, columns=clock.cpgs).mean())
    if len(unknown := fill.index[fill.isna()]):
        refusals[:] = (
            f"{len(unknown):,} of its CpGs, such as {unknown[0]}, are absent and have no "
            "reference value to stand in"
        )
    shares = clock.missing_weight(missing)
    for row in np.flatnonzero(shares.round(12) > clock.max_missing):
        refusals[row] = (
            f"{missing[row].sum():,} of its {len(clock.cpgs):,} CpGs are missing, which carry "
            f"{shares[row]:.1%} of its weight (at most {100 * clock.max_missing:g}% may be filled)"
        )
    return refusals, np.where(np.isnan(values), fill, values)


def _standardise(
    values: np.ndarray, moments: pd.DataFrame, refusals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n, mean, sd = moments[["n", "mean", "sd"]].to_numpy().T
    for row in np.flatnonzero((n < MIN_PROBES_FOR_Z_SCORE) & (refusals == "")):
        refusals[row] = (
            f"it standardises each sample over its whole array, and only {n[row]:,.0f} probes are "
            f"present (it needs {MIN_PROBES_FOR_Z_SCORE:,})"
        )
    return refusals, (values - mean[:, None]) / np.where(sd > 0, sd, np.nan)[:, None]
