"""How a disease moves each CpG, and how much of that a linear clock lets through.

The terms are those of Box 2 in Skinner et al. (2025). A CpG's *signal shift* is the gap in beta
between patients and controls of one age. Its *feature shift* is that times its weight, and the
clock's *age shift* is the sum of those.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clockbook.arrays.arguments import checked_ages, checked_betas
from clockbook.errors import InputError, check_choice
from clockbook.stats.labels import aligned, status

ShiftMethod = Literal["adjusted", "paper"]

# The paper averages the gap between two lines over ages 0 to 99, which is their gap here.
PAPER_AGE = 49.5

_ROUNDING = 1e-9


def signal_shifts(
    betas: pd.DataFrame,
    age: pd.Series,
    case: pd.Series,
    *,
    cohort: pd.Series | None = None,
    method: ShiftMethod = "adjusted",
) -> pd.Series:
    """Measure how far each CpG lies in patients from where it lies in controls of their age.

    Parameters
    ----------
    betas
        Samples by CpGs. Each CpG is measured on the samples that have it.
    age, case, cohort
        By sample ID: years, True for patients, and the cohort or batch to compare within.
        A sample whose status is missing is left out.
    method
        ``"adjusted"`` is the patients' coefficient in a regression that gives each cohort its
        own line on age. ``"paper"`` pools the cohorts, fits one line to patients and one to
        controls, and takes their gap at age 49.5.

    Returns
    -------
    Patients minus controls, in beta, by CpG. NaN where the two cannot be compared.
    """
    return labelled_shifts(checked_betas(betas), age, case, cohort=cohort, method=method)


def labelled_shifts(
    values: pd.DataFrame,
    age: pd.Series,
    case: pd.Series,
    *,
    cohort: pd.Series | None,
    method: ShiftMethod,
) -> pd.Series:
    """Compute `signal_shifts` on any scale, such as that of a clock's normalised inputs."""
    shifts = shift_values(
        values.to_numpy(dtype=np.float64),
        checked_ages(age, values),
        aligned(case, values, "status"),
        cohort=None if cohort is None else aligned(cohort, values, "cohort"),
        method=method,
    )
    return pd.Series(shifts, index=values.columns, name="signal_shift")


def shift_values(
    betas: np.ndarray,
    age: ArrayLike,
    case: ArrayLike,
    *,
    cohort: ArrayLike | None = None,
    method: ShiftMethod = "adjusted",
) -> np.ndarray:
    """Compute `signal_shifts` on arrays that are aligned by position."""
    check_choice("shift method", method, get_args(ShiftMethod))
    age, case = np.asarray(age, dtype=np.float64), np.asarray(case)
    if case.dtype != bool:
        known = ~np.isnan(flags := status(case))
        betas, age, case = betas[known], age[known], flags[known] == 1
        cohort = None if cohort is None else np.asarray(cohort)[known]
    if np.isnan(age).any():
        raise InputError(f"{np.isnan(age).sum()} samples have no age. Leave them out first.")
    with np.errstate(divide="ignore", invalid="ignore"):
        if method == "paper":
            patients, controls = (_Lines(betas[rows], age[rows]) for rows in (case, ~case))
            return patients.at(PAPER_AGE) - controls.at(PAPER_AGE)
        codes = np.zeros(len(age)) if cohort is None else pd.factorize(np.asarray(cohort))[0]
        products, squares = np.zeros((2, betas.shape[1]))
        for rows in (codes == code for code in np.unique(codes)):
            product, square = _Lines(betas[rows], age[rows]).beyond_age(case[rows])
            products += product
            squares += square
        return np.where(squares > 0, products / squares, np.nan)


class _Lines:
    """The regression of each CpG on age, over the samples that have it."""

    def __init__(self, betas: np.ndarray, age: np.ndarray) -> None:
        self._origin = age.sum() / len(age)
        self._age = age - self._origin
        self._betas, self._seen = betas, np.ones((len(age), 1))
        if np.isnan(betas.sum()):
            gaps = np.isnan(betas)
            self._betas, self._seen = np.where(gaps, 0.0, betas), (~gaps).astype(np.float64)
        self._n = self._seen.sum(axis=0)
        self._mean_age = self._age @ self._seen / self._n
        self._mean = np.ones(len(age)) @ self._betas / self._n
        spread = self._age**2 @ self._seen - self._n * self._mean_age**2
        # People of one age give a flat line.
        self._spread = np.where(spread > _ROUNDING, spread, np.inf)
        self._slope = (
            self._age @ self._betas - self._n * self._mean_age * self._mean
        ) / self._spread

    def at(self, age: float) -> np.ndarray:
        """Read the lines at one age."""
        return self._mean + self._slope * (age - self._origin - self._mean_age)

    def beyond_age(self, case: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sum case × beta and case × case, once age is regressed out of both."""
        flags = case.astype(np.float64)
        n_cases = flags @ self._seen
        with_age = (flags * self._age) @ self._seen - n_cases * self._mean_age
        product = flags @ self._betas - n_cases * self._mean - self._slope * with_age
        square = n_cases - n_cases**2 / self._n - with_age**2 / self._spread
        usable = square > _ROUNDING
        return np.where(usable, product, 0.0), np.where(usable, square, 0.0)


@dataclass(frozen=True, eq=False)
class Coherence:
    """A clock's response to a disease, CpG by CpG.

    Attributes
    ----------
    features
        `weight`, `signal_shift` and `feature_shift` of each weighted CpG that has a shift, from
        the largest feature shift to the smallest.
    n_unmeasured
        Weighted CpGs without a shift. They are left out of every sum.
    totals_by_chance
        The `total` under each set of shuffled labels, if any were given. Noise makes it positive.
    """

    features: pd.DataFrame
    n_unmeasured: int
    totals_by_chance: tuple[float, ...] = ()

    @property
    def upward(self) -> float:
        """Sum of the feature shifts that make patients look older."""
        return float(self.features["feature_shift"].clip(lower=0).sum())

    @property
    def downward(self) -> float:
        """Sum of those that make them look younger; never positive."""
        return float(self.features["feature_shift"].clip(upper=0).sum())

    @property
    def age_shift(self) -> float:
        """The net shift, in the units of the weights."""
        return self.upward + self.downward

    @property
    def total(self) -> float:
        """Sum of the sizes of the feature shifts."""
        return self.upward - self.downward

    @property
    def cancelled(self) -> float:
        """Share of the total absolute feature shift that is lost in the sum, from 0 to 1."""
        return 1 - abs(self.age_shift) / self.total if self.total else 0.0

    @property
    def coherent(self) -> float:
        """Share of the CpGs whose feature shift is not negative."""
        return float((self.features["feature_shift"] >= 0).mean())


def coherence(weights: pd.Series, shifts: pd.Series) -> Coherence:
    """Split a linear clock's age shift into the part that each CpG contributes.

    Parameters
    ----------
    weights
        The clock's weights on raw betas, by CpG.
    shifts
        From `signal_shifts`, by CpG.
    """
    for what, values in (("weights", weights), ("shifts", shifts)):
        if not (isinstance(values, pd.Series) and values.index.is_unique):
            raise InputError(f"Give the {what} as a Series with one value for each CpG.")
    weights = weights[weights != 0]
    features = pd.DataFrame({"weight": weights, "signal_shift": shifts.reindex(weights.index)})
    features = features.dropna().rename_axis("cpg")
    if features.empty and len(weights):
        raise InputError(f"None of the clock's {len(weights):,} CpGs has a signal shift.")
    features["feature_shift"] = features["weight"] * features["signal_shift"]
    ordered = features.sort_values("feature_shift", ascending=False, kind="stable")
    return Coherence(ordered, len(weights) - len(features))
