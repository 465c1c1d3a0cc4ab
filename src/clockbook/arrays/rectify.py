"""Feature rectification: reflect the CpGs that a disease lowers, so that it raises them all."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.coherence import ShiftMethod, shift_values, signal_shifts
from clockbook.arrays.mfss import MFSS, column_labels
from clockbook.arrays.ranking import align_shifts
from clockbook.errors import InputError


class Rectifier(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace beta by 1 − beta wherever the signal shift is negative (Skinner et al. 2025).

    A model with non-negative weights on the result has no negative feature shift. A DataFrame
    stays a DataFrame, and NaN stays NaN.

    Parameters
    ----------
    shifts
        Signal shift of each CpG. Without them, `fit` measures them in its own samples.
    method
        How it measures them; see `signal_shifts`.

    Attributes
    ----------
    shifts_
        The shift of each column.
    reflected_
        Whether each column is reflected.
    """

    def __init__(
        self, shifts: ArrayLike | None = None, *, method: ShiftMethod = "adjusted"
    ) -> None:
        self.shifts = shifts
        self.method = method

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        case: ArrayLike | None = None,
        cohort: ArrayLike | None = None,
    ) -> Self:
        """Decide which columns to reflect.

        Parameters
        ----------
        X
            Samples by CpGs.
        y, case, cohort
            Ages, True for patients, and the cohort or batch to compare within. They are used
            only when no `shifts` were given.
        """
        betas = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        if self.shifts is not None:
            shifts = align_shifts(self.shifts, column_labels(self))
        elif y is None or case is None:
            raise InputError("A Rectifier needs `shifts`, or else ages and `case` in fit.")
        elif isinstance(X, pd.DataFrame):
            age, case = pd.Series(y, X.index), pd.Series(case, X.index)
            cohort = None if cohort is None else pd.Series(cohort, X.index)
            shifts = signal_shifts(X, age, case, cohort=cohort, method=self.method).to_numpy()
        else:
            shifts = shift_values(betas, y, case, cohort=cohort, method=self.method)
        if (unknown := np.isnan(shifts)).any():
            raise InputError(
                f"{unknown.sum():,} CpGs have no signal shift. Each needs values in patients and "
                "in controls of the same cohort; leave out those that have not."
            )
        self.shifts_, self.reflected_ = shifts, shifts < 0
        return self

    def transform(self, X: ArrayLike) -> np.ndarray | pd.DataFrame:
        """Reflect the columns. Doing so twice gives back the betas."""
        check_is_fitted(self)
        options = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}
        betas = validate_data(self, X, reset=False, **options)
        rectified = np.where(self.reflected_, 1 - betas, betas)
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(rectified, X.index, X.columns, copy=False)
        return rectified

    inverse_transform = transform

    def to_clock(self, model: MFSS, name: str = "rectified_mfss") -> LinearClock:
        """Rewrite a model that was fitted on rectified betas as a clock on raw ones."""
        check_is_fitted(self)
        clock = model.to_clock(name, cpgs=getattr(self, "feature_names_in_", None))
        reflected = self.reflected_[model.coef_ != 0]
        return replace(
            clock,
            weights=clock.weights.mask(reflected, -clock.weights),
            intercept=clock.intercept + float(clock.weights[reflected].sum()),
            means=clock.means.mask(reflected, 1 - clock.means),
            provenance={"method": f"Rectified {clock.provenance['method']}"},
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
