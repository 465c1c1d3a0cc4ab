"""How well predicted ages agree with true ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clockbook.stats.effect_sizes import critical_value
from clockbook.stats.labels import aligned
from clockbook.stats.splitting import linked_groups


@dataclass(frozen=True)
class Accuracy:
    """Agreement in `n` samples, in the unit of the ages. What they cannot give is NaN.

    Attributes
    ----------
    r
        Pearson's correlation.
    r2
        One minus the squared error over the variance of the ages. Unlike r squared, it falls
        when predictions are offset, and it can be negative.
    mae, median_error, rmse
        Mean, median and root mean square of the absolute errors.
    bias
        Mean of predicted minus true age.
    slope, intercept
        The line of predicted on true age; 1 and 0 for a calibrated clock.
    """

    n: int
    r: float = np.nan
    r2: float = np.nan
    mae: float = np.nan
    median_error: float = np.nan
    rmse: float = np.nan
    bias: float = np.nan
    slope: float = np.nan
    intercept: float = np.nan


def accuracy(predicted: ArrayLike, age: ArrayLike) -> Accuracy:
    """Measure the error and calibration of predictions, leaving out samples with a NaN.

    Two Series are matched by label, anything else by position.
    """
    predicted, age = _paired(predicted, age)
    if not len(age):
        return Accuracy(0)
    errors = predicted - age
    mse = np.mean(errors**2)
    variance = age.var() if np.ptp(age) else np.nan
    spread = predicted.var() if np.ptp(predicted) else np.nan
    covariance = np.mean((predicted - predicted.mean()) * (age - age.mean()))
    return Accuracy(
        n=len(age),
        r=float(np.clip(covariance / np.sqrt(variance * spread), -1, 1)),
        r2=float(1 - mse / variance),
        mae=float(np.abs(errors).mean()),
        median_error=float(np.median(np.abs(errors))),
        rmse=float(np.sqrt(mse)),
        bias=float(errors.mean()),
        slope=float(covariance / variance),
        intercept=float(predicted.mean() - covariance / variance * age.mean()),
    )


@dataclass(frozen=True)
class ErrorChange:
    """One clock's mean absolute error minus another's, with its 95% interval."""

    change: float
    low: float
    high: float


def error_change(errors: pd.Series, rival: pd.Series, samples: pd.DataFrame) -> ErrorChange:
    """Compare two clocks' errors in the same people, counting each donor once.

    Parameters
    ----------
    errors, rival
        Predicted minus true age, or its size, by sample ID. A sample needs both.
    samples
        With ``donor``, if known.
    """
    gaps = (errors.abs() - aligned(rival, errors, "error of the rival").abs()).dropna()
    donors = linked_groups(aligned(samples, gaps, "row in `samples`").filter(["donor"]))
    sums = (gaps - gaps.mean()).groupby(donors).sum()
    margin = critical_value(len(sums) - 1) * np.sqrt(len(sums) * sums.var()) / max(len(gaps), 1)
    return ErrorChange(*map(float, (gaps.mean(), gaps.mean() - margin, gaps.mean() + margin)))


def _paired(predicted: ArrayLike, age: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Line up predictions with ages, and drop the pairs that have a gap."""
    age = aligned(age, predicted, "age")
    pairs = np.array([np.asarray(predicted, dtype=float), np.asarray(age, dtype=float)])
    predicted, age = pairs[:, ~np.isnan(pairs).any(axis=0)]
    return predicted, age
