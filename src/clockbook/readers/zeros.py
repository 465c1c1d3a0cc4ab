"""Tell zeros that were written for missing values from zeros that were measured.

An array almost never gives exactly zero. Sequencing does, but mostly at probes that are usually
unmethylated, whereas gaps fall on any probe alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clockbook.readers.blood import usual_betas
from clockbook.readers.cells import counted

# How far a probe's usual beta lies from the one that a zero would mean.
_NEAR, _FAR, _OPPOSITE = 0.1, 0.2, 0.75

_COMMON = 0.02  # Sequencing to a depth of 100 leaves more zeros than this at the near probes.
_CLEAR_Z = 2.5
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
        least_distance = self._least_distances
        if np.isinf(least_distance).all():
            return values
        rows = np.flatnonzero(gaps.any(axis=1))
        gaps[rows] &= np.nan_to_num(self._distances(probes[rows]))[:, None] >= least_distance
        self.n_masked += int(gaps.sum())
        return np.where(gaps, np.nan, values)

    def _distances(self, probes: pd.Index) -> np.ndarray:
        return np.abs(usual_betas(probes) - (0.5 if self.scale == "m" else 0))

    @cached_property
    def _least_distances(self) -> np.ndarray:
        """For each sample, how far from its probe's usual value a zero must be to be a gap."""
        distance = self._distances(self.probes)
        opposite = self.witnesses[distance >= _OPPOSITE]
        n_zeros, n_values = (opposite == 0).sum(axis=0), np.isfinite(opposite).sum(axis=0)
        blank = (n_zeros >= _BLANK_COUNT) & (n_zeros > _BLANK_SHARE * n_values)
        near, far = (
            _finite(self.witnesses[rows][:, ~blank])
            for rows in (distance < _NEAR, distance >= _FAR)
        )
        if _has_more_zeros(near, far) or self._reaches_one(_finite(opposite)):
            return np.where(blank, 0, np.inf)
        return np.where(blank | (far == 0).any(), 0, _FAR)

    def _reaches_one(self, methylated: np.ndarray) -> bool:
        """Tell whether full methylation is common, which is as sure a sign of counted reads."""
        full = 100 if self.scale == "percent" else 1
        return bool((methylated == full).sum() > _COMMON * methylated.size)


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _has_more_zeros(near: np.ndarray, far: np.ndarray) -> bool:
    """Tell whether zeros are common among ``near``, and clearly more so than among ``far``."""
    n_near, n_far = (near == 0).sum(), (far == 0).sum()
    if n_near <= _COMMON * near.size:
        return False
    if not far.size:
        return True
    pooled = (n_near + n_far) / (near.size + far.size)
    error = np.sqrt(pooled * (1 - pooled) * (1 / near.size + 1 / far.size))
    near_share, far_share = n_near / near.size, n_far / far.size
    return bool(near_share - far_share > max(_CLEAR_Z * error, far_share))
