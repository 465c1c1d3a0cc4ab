"""A clock that is a weighted sum of betas, and the rule for the probes that a sample lacks."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from clockbook.errors import Unsupported

MAX_MISSING_WEIGHT = 0.15
"""The largest share of a clock's absolute weight that may be filled in for one sample.

In real blood, filling this much moves an age by about half the SD of healthy people's residuals.
Chapter 1 measures that, with `audit.filling_error`.
"""

Transform = Literal["identity", "horvath"]
Normalisation = Literal["none", "dunedinpace", "z-score"]


@dataclass(frozen=True, eq=False)
class LinearClock:
    """A clock of the form ``transform(intercept + weights · betas)``.

    Attributes
    ----------
    name
        Short name, used for columns and options.
    weights
        One weight for each CpG, on raw betas unless there is a `normalisation`.
    intercept
        Added to the weighted sum.
    means
        The beta that stands in for a missing one, by CpG: the training mean, or a blood median.
    label
        Name for readers; `name` when empty.
    unit
        Unit of the score. Only clocks in ``"years"`` are compared with age.
    transform
        ``"horvath"`` maps the sum from Horvath's log-linear scale to years.
    normalisation
        What is done to each sample before the weights apply.
    provenance
        Free text by key, such as citation, terms and training data.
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name)
        object.__setattr__(self, "means", self.means.reindex(self.weights.index))

    @property
    def cpgs(self) -> pd.Index:
        """The CpGs that have a weight."""
        return self.weights.index

    @property
    def predicts_age(self) -> bool:
        """Whether the score is an age, which can be compared with the true one."""
        return self.unit.lower() == "years"

    @property
    def fingerprint(self) -> str:
        """A digest of the whole clock, by which results are cached."""
        content = (self, list(self.cpgs), self.weights.tolist(), self.means.tolist())
        return hashlib.sha256(repr((content, dict(self.provenance))).encode()).hexdigest()

    def predict(self, betas: pd.DataFrame) -> pd.Series:
        """Score each sample.

        Parameters
        ----------
        betas
            Samples by CpGs, between 0 and 1, NaN where missing. `clockbook.predict` takes
            matrices in other forms too.

        Returns
        -------
        The score of each sample; NaN for one that lacks too much of the clock's weight.

        Raises
        ------
        Unsupported
            If no sample can be scored. The message gives the reason.
        """
        from clockbook.arrays.scoring import score

        result = score(self, betas)
        if result.refusal:
            raise Unsupported(f"{self.label} cannot be scored: {result.refusal}.")
        return result.values

    def missing_weight(self, missing: np.ndarray) -> np.ndarray:
        """Turn a samples-by-`cpgs` mask of missing betas into each sample's share of |weight|."""
        size = np.abs(self.weights.to_numpy(dtype=float))
        return missing @ size / (size.sum() or 1.0)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Apply weights, intercept and transform to a complete samples-by-`cpgs` array."""
        return self.to_unit(values @ self.weights.to_numpy(dtype=float) + self.intercept)

    def to_unit(self, total: np.ndarray) -> np.ndarray:
        """Apply the transform to weighted sums that include the intercept."""
        if self.transform == "horvath":
            return np.where(total < 0, 21 * np.exp(np.minimum(total, 0)) - 1, 21 * total + 20)
        return total
