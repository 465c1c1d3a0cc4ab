"""The targeted clock as a scikit-learn regressor."""

from numbers import Real
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from clockbook.arrays.targeting import Targeting
from clockbook.clocks.clock import Clock
from clockbook.errors import InputError
from clockbook.stats.adjustment import is_known


class TargetedClock(RegressorMixin, BaseEstimator):
    """A linear age clock that spends a budget of error on making patients look older.

    It rewards the gap between patients and controls of one age in one batch, and chooses its own
    settings on held-out batches or donors. See `arrays.targeting` for the method. A gap found by
    this clock shows that the CpGs see the disease, not that patients age faster.

    Parameters
    ----------
    budget
        Mean absolute error allowed in controls, in years. By default 4, or a quarter more than an
        age-only clock needs if that is more.
    cell_free
        Cancel the clock's response to the ``cell_*`` fractions of `samples`.

    Attributes
    ----------
    coef_, intercept_
        The clock, on raw betas.
    means_
        Training mean of each CpG, which fills its gaps.
    budget_, control_mae_
        The error allowed, and the error reached in the inner folds. When the first cannot be met,
        the clock predicts age alone.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"samples": True}

    def __init__(self, budget: float | None = None, cell_free: bool = False) -> None:
        self.budget = budget
        self.cell_free = cell_free

    def fit(self, X: ArrayLike, y: ArrayLike, samples: pd.DataFrame | None = None) -> Self:
        """Train on samples by CpGs, NaN where missing, and their ages in years.

        Parameters
        ----------
        samples
            Matched to `X` by ID if it is a DataFrame, and else by position. ``case`` is True for
            patients, False for controls and missing for those who should only teach age. Optional:
            ``batch``, ``donor``, ``cohort``, ``cell_*`` and ``screened``, which is True where the
            sample's age helped to choose the CpGs. Without `samples`, this is a clock for age.
        """
        if self.budget is not None and not (isinstance(self.budget, Real) and self.budget > 0):
            raise InputError(f"The budget must be a positive number of years, not {self.budget!r}.")
        ids = X.index if isinstance(X, pd.DataFrame) else None
        age = _by_id(y, ids, "age") if isinstance(y, pd.Series) else y
        betas, age = validate_data(
            self,
            X,
            age,
            dtype=np.float64,
            y_numeric=True,
            ensure_all_finite="allow-nan",
            ensure_min_samples=3,
        )
        people = _people(pd.DataFrame() if samples is None else samples, ids, age)
        if self.cell_free and not is_known(people[people["labelled"]], "cells"):
            raise InputError("cell_free needs cell fractions: add cell_* columns to `samples`.")
        self.means_ = pd.DataFrame(betas).mean().fillna(0).to_numpy()
        case = people.loc[people["labelled"], "case"].to_numpy(dtype=bool)
        targeting = Targeting(self._filled(betas), people)
        (blend,) = targeting.blends(case, self.budget, cell_free=self.cell_free)
        if case.any() and np.isnan(blend.within_batch_d):
            raise InputError(
                "No batch or cohort holds both patients and controls, so the effect of disease "
                "cannot be estimated."
            )
        self.coef_, self.intercept_ = blend.coef, blend.intercept
        self.budget_, self.control_mae_ = blend.budget, blend.control_mae
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict ages, in years."""
        check_is_fitted(self)
        betas = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        return self._filled(betas) @ self.coef_ + self.intercept_

    def to_clock(self, name: str = "targeted") -> Clock:
        """Give the fitted clock in the form that can be saved, audited and scored by name."""
        check_is_fitted(self)
        if not hasattr(self, "feature_names_in_"):
            raise InputError("A clock needs the CpGs' names: fit on a DataFrame of betas.")
        weights, means = (pd.Series(v, self.feature_names_in_) for v in (self.coef_, self.means_))
        provenance = {"method": f"Targeted clock, with a budget of {self.budget_:.2f} years"}
        return Clock(name, weights[weights != 0], self.intercept_, means, provenance=provenance)

    def _filled(self, betas: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(betas), self.means_, betas)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _people(samples: pd.DataFrame, ids: pd.Index | None, age: np.ndarray) -> pd.DataFrame:
    """Lay the user's table out as `Targeting` takes it."""
    if samples.empty:
        return pd.DataFrame({"age": age, "case": False, "labelled": True, "screened": False})
    if len(samples := _by_id(samples, ids, "row in `samples`")) != len(age):
        raise InputError(f"`samples` has {len(samples):,} rows, but the betas have {len(age):,}.")
    known = samples["case"].dropna() if "case" in samples else pd.Series()
    if known.empty or not known.isin([True, False, 0, 1]).all():
        raise InputError("`samples` needs a column 'case': True for patients, False for controls.")
    return samples.reset_index(drop=True).assign(
        age=age,
        labelled=samples["case"].notna().to_numpy(),
        screened=np.asarray(samples.get("screened", False), dtype=bool),
    )


def _by_id(values: pd.Series | pd.DataFrame, ids: pd.Index | None, what: str) -> pd.DataFrame:
    if ids is None or values.index.equals(ids):
        return values
    if len(absent := ids.difference(values.index)):
        raise InputError(f"{len(absent):,} samples, such as {absent[0]!r}, have no {what}.")
    return values.loc[ids]
