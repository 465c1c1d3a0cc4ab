"""A clock, for arrays or for reads, and the rule for the values that a sample lacks."""

import hashlib
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from clockbook.errors import InputError

MAX_MISSING_PROBES = 0.15
"""The largest share of an array clock that may be filled in for one sample.

In real blood, filling this much with medians moves an age by about half the SD of healthy people's
residuals. Chapter 1 measures that, with `filling_error`.
"""
MAX_MISSING_LOCI = 0.3
"""The same for a clock from sequencing, whose training samples had gaps too."""

Transform = Literal["identity", "horvath", "wu"]
Normalisation = Literal["none", "dunedinpace", "z-score"]


class Model(Protocol):
    """Anything fitted that turns complete values, samples by inputs, into ages."""

    def predict(self, values: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Clock:
    """A clock of the form ``transform(intercept + weights · values)``, or a fitted `model`.

    Attributes
    ----------
    name
        Short name, used for columns and options.
    weights
        One weight for each CpG, on raw betas unless there is a `normalisation`; or one for each
        row of `loci`. They are NaN beside a `model`.
    intercept
        Added to the weighted sum.
    means
        The value that stands in for a missing one: the training mean, or a blood median.
    label
        Name for readers; `name` when empty.
    unit
        Unit of the score. Only array clocks in ``"years"`` are compared with age.
    transform
        ``"horvath"`` maps the sum from Horvath's log-linear scale to years. ``"wu"`` does so
        from the scale of Wu et al., which bends at 48 months instead of 20 years.
    normalisation
        What is done to each sample before the weights apply.
    provenance
        Free text by key, such as citation, terms and training data.
    ages
        The youngest and oldest age in training, if they are known.
    loci
        Only in a clock from sequencing, a row for each input: ``measure`` (a score, or a window
        size); ``chrom``, ``start`` and ``end``, counted as in BED; ``low`` and ``high``, its range
        in training; and ``importance``, which sums to one.
    measuring
        Only there too: the settings with which a new sample is measured at the `loci`.
    model
        What takes the place of the weights, such as a forest.
    filling
        ``"blood"`` predicts a missing beta from the sample's other probes, and leaves only samples
        unlike blood to the `means`.
    missing_limit
        Takes the place of the usual `max_missing`.
    covariates
        Weights on ``age`` in years and on ``female`` (1 or 0), added after the transform.
    """

    name: str
    weights: pd.Series = field(repr=False)
    intercept: float = 0.0
    means: pd.Series = field(default_factory=lambda: pd.Series(dtype=float), repr=False)
    label: str = ""
    unit: str = "years"
    transform: Transform = "identity"
    normalisation: Normalisation = "none"
    provenance: Mapping[str, str] = field(default_factory=dict, repr=False)
    ages: tuple[float, float] | None = field(default=None, repr=False)
    loci: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    measuring: Mapping[str, int] = field(default_factory=dict, repr=False)
    model: Model | None = field(default=None, repr=False)
    filling: Literal["means", "blood"] = "means"
    missing_limit: float | None = None
    covariates: Mapping[str, float] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name)
        object.__setattr__(self, "means", self.means.reindex(self.weights.index))

    @property
    def cpgs(self) -> pd.Index:
        """The CpGs that have a weight."""
        return self.weights.index

    @property
    def is_for_reads(self) -> bool:
        """Whether the clock scores sequencing data, as opposed to arrays."""
        return "measure" in self.loci

    @property
    def predicts_age(self) -> bool:
        """Whether the score is an age, which can be compared with the true one."""
        return self.is_for_reads or self.unit.lower() == "years"

    @property
    def importance(self) -> np.ndarray:
        """Each input's share of the clock; for an array clock, of its absolute weight."""
        if self.is_for_reads:
            return self.loci["importance"].to_numpy()
        size = np.abs(self.weights.to_numpy(dtype=float))
        return size / (size.sum() or 1.0)

    @property
    def max_missing(self) -> float:
        """The largest share of the clock that a sample may lack, and still get a score."""
        if self.missing_limit is not None:
            return self.missing_limit
        return MAX_MISSING_LOCI if self.is_for_reads else MAX_MISSING_PROBES

    @property
    def fingerprint(self) -> str:
        """A digest of the whole clock, by which results are cached."""
        numbers = self.weights.tolist(), self.means.tolist(), self.loci.to_numpy().tolist()
        settings = dict(self.provenance), dict(self.measuring), self.ages, dict(self.covariates)
        content = repr((self, list(self.cpgs), numbers, settings)).encode()
        return hashlib.sha256(content + pickle.dumps(self.model)).hexdigest()

    def predict(self, betas: pd.DataFrame) -> pd.Series:
        """Score each sample of a beta matrix, just as `clockbook.predict` does.

        Returns
        -------
        The score of each sample; NaN for one that lacks too much of the clock.

        Raises
        ------
        InputError
            If no sample can be scored. The message gives the reason.
        """
        from clockbook.clocks.matrices import predict_matrix

        return predict_matrix(betas, [self])[self.name]

    def missing_weight(self, missing: np.ndarray) -> np.ndarray:
        """Turn a samples-by-inputs mask of missing values into each sample's share of the clock."""
        return missing @ self.importance

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Put the means into the gaps of samples by inputs, and hold loci within their range."""
        values = np.where(np.isnan(values), self.means.to_numpy(), values)
        if self.is_for_reads:
            return values.clip(self.loci["low"].to_numpy(), self.loci["high"].to_numpy())
        return values

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Score samples by inputs: a few gaps are `filled`, and too many give NaN."""
        if self.covariates:
            raise InputError(f"{self.label} needs age and sex: give clockbook.predict a sheet.")
        too_many = self.missing_weight(np.isnan(values)) > self.max_missing
        return np.where(too_many, np.nan, self.apply_complete(self.filled(values)))

    def apply_complete(self, values: np.ndarray) -> np.ndarray:
        """Score samples by inputs that have no gaps."""
        if self.model is not None:
            return self.model.predict(values)
        return self.to_unit(values @ self.weights.to_numpy(dtype=float) + self.intercept)

    def to_unit(self, total: np.ndarray) -> np.ndarray:
        """Apply the transform to weighted sums that include the intercept."""
        if self.transform == "horvath":
            return np.where(total < 0, 21 * np.exp(np.minimum(total, 0)) - 1, 21 * total + 20)
        if self.transform == "wu":
            return np.where(total < 0, 49 * np.exp(np.minimum(total, 0)) - 1, 49 * total + 48) / 12
        return total


LinearClock = Clock
"""Another name for `Clock`, for one that is given weights."""
