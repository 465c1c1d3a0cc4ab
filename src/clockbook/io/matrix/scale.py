"""Tell betas from percentages and M-values, and convert those."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.errors import InputError, suggest
from clockbook.io.matrix.blood import usual_betas
from clockbook.io.values import counted, fold, quote

SCALES = ("auto", "beta", "percent", "m")

_MARGIN = 0.01  # Rounding and normalisation leave betas this far outside [0, 1].
OVERSHOOT = 0.5  # Batch correction on the beta scale can leave them further out.
_LARGEST_M = 60  # The logit of the last float64 below one is 53.
_NOTES = {
    "percent": "The values are percentages, and were divided by 100.",
    "m": "The values are M-values (log2), and were converted to betas.",
}
_NAMES = {"percent": "percentages", "m": "M-values"}
_OPTION = "set scale (--scale, or 'scale:' in the study file)"


def check_scale(scale: str) -> str:
    """Give the plain name of a scale, or refuse an unknown one."""
    name = {"betas": "beta", "percentage": "percent", "m-value": "m", "m-values": "m"}.get(
        fold(scale), fold(scale)
    )
    if name not in SCALES:
        raise InputError(f"Unknown scale {quote(scale)}.{suggest(scale, SCALES)}")
    return name


@dataclass
class Converter:
    """Turn the blocks of one matrix into betas, and refuse a value that is off its scale."""

    scale: str
    stated: bool
    samples: pd.Index
    source: str | Path
    n_clipped: int = 0
    _small_means: list[pd.Series] = field(default_factory=list)

    @classmethod
    def for_matrix(
        cls,
        probes: pd.Index,
        witnesses: np.ndarray,
        scale: str,
        samples: pd.Index,
        source: str | Path,
    ) -> "Converter":
        """Settle the scale from the first probes of a matrix, probes by samples."""
        if scale == "auto":
            _refuse_counts(probes, witnesses, source)
        found = _infer(witnesses) if scale == "auto" else scale
        _refuse_betas_among(witnesses, found, samples, source)
        return cls(found, scale != "auto", samples, source)

    @property
    def notes(self) -> list[str]:
        """Say what was done to the values so far."""
        notes = [_NOTES[self.scale]] if self.scale in _NOTES else []
        if self.n_clipped:
            notes.append(f"Clipped {counted(self.n_clipped, 'value')} to [0, 1].")
        return notes

    def convert(self, probes: pd.Index, values: np.ndarray) -> np.ndarray:
        """Convert a block of probes by samples, leaving the block itself untouched."""
        if self.scale != "beta":
            self._small_means.append(_small_means(probes, values))
        if self.scale == "m":
            self._refuse(np.isfinite(values) & (np.abs(values) > _LARGEST_M), probes, values)
            return 1 / (1 + np.exp2(-values))
        betas = values / 100 if self.scale == "percent" else values
        if not (
            np.fmin.reduce(betas, None, initial=0) < 0 or np.fmax.reduce(betas, None, initial=0) > 1
        ):
            return betas
        excess = np.abs(betas - 0.5) - 0.5
        allowed = OVERSHOOT if self.stated and self.scale == "beta" else _MARGIN
        self._refuse(excess > allowed, probes, values)
        self.n_clipped += int((excess > 0).sum())
        return np.clip(betas, 0, 1)

    def refuse_runs_of_betas(self) -> None:
        """Refuse to have converted a run of probes that held betas, as after joining two exports.

        A low percentage or M-value lies in [0, 1] too. So a run counts only if, at probes where the
        two readings differ, its values are mostly the usual betas.
        """
        if not self._small_means:
            return
        means = pd.concat(self._small_means)
        n_needed = max(12 // len(self.samples), 4)
        runs = means.isna().cumsum()[means.notna()]
        in_long_run = (runs.groupby(runs.to_numpy()).transform("size") >= n_needed).to_numpy()
        if not in_long_run.any():
            return
        means, runs = means.dropna()[in_long_run], runs[in_long_run]
        usual = usual_betas(means.index)
        telling = usual >= 0.2 if self.scale == "percent" else np.abs(usual - 0.6) >= 0.2
        as_usual = ((means - usual).abs() < 0.15)[telling]
        for _, run in as_usual.groupby(runs.to_numpy()[telling]):
            if run.sum() >= max(n_needed, len(run) / 2):
                raise InputError(
                    f"{self.source}: the probes from {run.index[0]} to {run.index[-1]} hold betas, "
                    f"but the matrix is read as {_NAMES[self.scale]}. Put every probe on one scale."
                )

    def _refuse(self, wrong: np.ndarray, probes: pd.Index, values: np.ndarray) -> None:
        if not wrong.any():
            return
        row, column = np.unravel_index(
            np.where(wrong, np.abs(values - 0.5), 0).argmax(), wrong.shape
        )
        value = values[row, column]
        rule = {
            "beta": "betas must lie in [0, 1]",
            "percent": "percentages must lie in [0, 100]",
            "m": f"M-values must lie within ±{_LARGEST_M}",
        }[self.scale]
        if self.stated or self.scale != "beta":
            fix = "Correct the value or the scale"
        elif abs(value - 0.5) <= 0.5 + OVERSHOOT:
            fix = f"Correct it or, if normalisation caused this, {_OPTION} to beta to clip them"
        else:
            fix = f"Correct it, or {_OPTION} to percent or m if that is what the values are"
        raise InputError(
            f"{self.source}: {rule}, but {probes[row]} is {value:.6g} in sample "
            f"{quote(str(self.samples[column]))}. {fix}."
        )


def _small_means(probes: pd.Index, values: np.ndarray) -> pd.Series:
    """Give the mean of each probe whose values could all be betas, and NaN for the others."""
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    small = (lowest >= -_MARGIN) & (highest <= 1 + _MARGIN)
    means = np.full(len(values), np.nan)
    means[small] = np.nanmean(values[small], axis=1)
    return pd.Series(means, probes)[~np.isnan(highest)]


def _refuse_counts(probes: pd.Index, values: np.ndarray, source: str | Path) -> None:
    """Refuse whole numbers, unless they stop at 100 or follow the usual values as percentages."""
    finite = values[np.isfinite(values)]
    if (finite > 1).sum() < 2 or finite.min() < 0 or (finite != finite.round()).any():
        return
    usual = usual_betas(probes)
    low, high = values[usual < 0.2], values[usual > 0.75]
    low, high = low[low >= 0], high[high > 0]  # Without gaps, which zeros may be too.
    rises = low.size and high.size and np.median(low) < 30 and np.median(high) >= 70
    if finite.max() > 100 or not (rises or (finite == 100).sum() > 1):
        raise InputError(
            f"{source} holds whole numbers up to {finite.max():,.0f}, which look like read counts "
            "or intensities. Divide the methylated count by the total or, if they are "
            f"percentages, {_OPTION} to percent."
        )


def _infer(values: np.ndarray) -> str:
    """Name the scale where it is certain. Otherwise assume betas, which then fail their check."""
    finite = values[np.isfinite(values)]
    if finite.size == 0:
        return "beta"
    in_range = np.abs(finite / 100 - 0.5).max() <= 0.5 + _MARGIN
    if in_range and finite.max() > 20 and np.mean(finite[finite != 0] > 1) > 0.5:
        return "percent"
    two_sided = min(np.mean(finite < -1), np.mean(finite > 1)) > 0.02
    if two_sided and 2.5 < np.abs(finite).max() <= _LARGEST_M and not _centred(values):
        return "m"
    return "beta"


def _centred(values: np.ndarray) -> bool:
    """Tell whether every probe averages about zero, as z-scores and residuals do."""
    table = pd.DataFrame(np.where(np.isfinite(values), values, np.nan))
    spread = table.std(axis="columns").mean()
    return bool(table.mean(axis="columns").abs().mean() < 0.1 * spread)


def _refuse_betas_among(
    values: np.ndarray, scale: str, samples: pd.Index, source: str | Path
) -> None:
    """Refuse to convert a sample that already holds betas, as after merging two exports."""
    telling = ~np.isnan(values) & (values != 0)
    inside = (telling & (np.abs(values - 0.5) <= 0.5 + _MARGIN)).sum(axis=0)
    already = (inside >= 20) & (inside == telling.sum(axis=0))
    if scale != "beta" and already.any():
        raise InputError(
            f"{source}: sample {quote(str(samples[already.argmax()]))} holds betas, but the matrix "
            f"is read as {_NAMES[scale]}. Put every sample on one scale, and {_OPTION} to auto."
        )
