"""Tell zeros that were written for missing values from zeros that were measured.

Sequencing gives true zeros, and so does an array once its background is subtracted. Those fall
mostly on probes that are usually unmethylated, whereas gaps fall on any probe alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clockbook.io.matrix.blood import usual_betas
from clockbook.io.values import counted

# How far a probe's usual beta lies from the one that a zero would mean.
_NEAR, _FAR, _OPPOSITE = 0.1, 0.2, 0.75

_COMMON = 0.02  # Sequencing to a depth of 100 leaves more zeros than this at the near probes.
_CLEAR_Z = 2.5
_STREWN_SHARE, _STREWN_COUNT = 0.005, 3  # More than real arrays have at the far probes.
_FLOOR = 0.05  # If another sample comes this close to zero at a probe, zero is in its range.
_BLANK_SHARE, _BLANK_COUNT = 0.4, 4  # A depth of one leaves a third as many at opposite probes.


@dataclass
class ZeroMask:
    """Replace the zeros of one matrix by NaN where they stand for missing values.

    Attributes
    ----------
    probes, witnesses
        The first probes of the matrix and their values as written, probes by samples. They alone
        say how zeros are used, so that a part of a matrix is read as the whole would be.
    scale
        The scale of the values.
    """

    probes: pd.Index
    witnesses: np.ndarray
    scale: str
    n_masked: int = 0

    @property
    def notes(self) -> list[str]:
        """Say how many zeros were masked so far."""
        note = (
            f"Took {counted(self.n_masked, 'zero')} as missing: in this matrix, zeros fall on "
            "probes whose usual value is far from zero."
        )
        return [note] if self.n_masked else []

    def apply(self, probes: pd.Index, values: np.ndarray) -> np.ndarray:
        """Mask a block of probes by samples, leaving the block itself untouched."""
        gaps = values == 0
        if not gaps.any():
            return values
        rows = np.flatnonzero(gaps.any(axis=1))
        gaps[rows] &= self._written_for_gaps | self._out_of_range(probes[rows], values[rows])
        self.n_masked += int(gaps.sum())
        return np.where(gaps, np.nan, values)

    def _out_of_range(self, probes: pd.Index, values: np.ndarray) -> np.ndarray:
        """Mark, as a column, the probes at which even a lone zero cannot be a measurement."""
        if self._sequenced or self._has_floor:
            return np.zeros((len(probes), 1), dtype=bool)
        reached = ((values != 0) & (np.abs(values) < _FLOOR * self._unit)).any(axis=1)
        return ((self._distances(probes) >= _FAR) & ~reached)[:, None]

    @cached_property
    def _has_floor(self) -> bool:
        """Whether zero is a value that this matrix's processing gives, and so not a mark."""
        return bool((self._at(0, _FAR) == 0).sum() >= _STREWN_COUNT)

    @cached_property
    def _written_for_gaps(self) -> np.ndarray:
        """Mark the samples in which every zero is a gap."""
        if self._sequenced:
            return self._blank
        near, far = self._at(0, _NEAR), self._at(_FAR, 1)
        in_all = _are_strewn(near[:, ~self._blank], far[:, ~self._blank], axis=None)
        return self._blank | in_all | _are_strewn(near, far, axis=0)

    @cached_property
    def _blank(self) -> np.ndarray:
        """Mark the samples with more zeros at methylated probes than any depth explains."""
        n_zeros, n_values = _count(self._at(_OPPOSITE, 1), axis=0)
        return (n_zeros >= _BLANK_COUNT) & (n_zeros > _BLANK_SHARE * n_values)

    @cached_property
    def _sequenced(self) -> bool:
        """Whether the matrix has the exact ones, or the many low zeros, of counted reads."""
        methylated = self._at(_OPPOSITE, 1)
        if (methylated == self._unit).sum() > _COMMON * np.isfinite(methylated).sum():
            return True
        near_zeros, n_near = _count(self._at(0, _NEAR)[:, ~self._blank], axis=None)
        far_zeros, n_far = _count(self._at(_FAR, 1)[:, ~self._blank], axis=None)
        pooled = (near_zeros + far_zeros) / (n_near + n_far)
        error = np.sqrt(pooled * (1 - pooled) * (1 / n_near + 1 / n_far))
        near, far = near_zeros / n_near, far_zeros / n_far
        return bool(near > max(_COMMON, 2 * far, far + _CLEAR_Z * error))

    @property
    def _unit(self) -> int:
        return 100 if self.scale == "percent" else 1

    def _at(self, least: float, most: float) -> np.ndarray:
        """Give the witnesses whose usual value lies within these distances of zero."""
        distances = self._distances(self.probes)
        return self.witnesses[(distances >= least) & (distances <= most)]

    def _distances(self, probes: pd.Index) -> np.ndarray:
        return np.abs(usual_betas(probes) - (0.5 if self.scale == "m" else 0))


def _count(values: np.ndarray, axis: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Count zeros and values. The second is at least one, so that it can divide."""
    return (values == 0).sum(axis=axis), np.maximum(np.isfinite(values).sum(axis=axis), 1)


def _are_strewn(near: np.ndarray, far: np.ndarray, axis: int | None) -> np.ndarray:
    """Tell whether zeros are frequent at the far probes, and about as much so as at the near."""
    (near_zeros, n_near), (far_zeros, n_far) = _count(near, axis), _count(far, axis)
    least_share = np.maximum(_STREWN_SHARE, near_zeros / n_near / 3)
    return (far_zeros >= _STREWN_COUNT) & (far_zeros / n_far > least_share)
