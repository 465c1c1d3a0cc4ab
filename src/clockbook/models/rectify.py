"""Feature rectification: reflect the CpGs that a disease lowers, so that it raises them all."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from clockbook.arrays.shifts import ShiftMethod, shift_values
from clockbook.errors import InputError
from clockbook.models._columns import REFLECTED, align_shifts, column_labels, validated
from clockbook.models.linear import by_id
from clockbook.stats.labels import aligned, status


class Rectifier(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace beta by 1 − beta wherever the signal shift is negative (Skinner et al. 2025).

    A model with non-negative weights on the result has no negative feature shift. A DataFrame
    stays a DataFrame, in which a reflected ``cg123`` is called ``1-cg123``. NaN stays NaN.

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
            only when no `shifts` were given. A sample whose status is missing is left out.
        """
        betas = validated(self, X, reset=True, dtype=np.float64)
        if self.shifts is not None:
            shifts = align_shifts(self.shifts, column_labels(self))
        elif y is None or case is None:
            raise InputError("A Rectifier needs `shifts`, or else ages and `case` in fit.")
        else:

            def per_sample(values: ArrayLike, what: str) -> np.ndarray:
                return np.asarray(aligned(by_id(values, X, what), betas, what))

            flags = status(per_sample(case, "status"))
            known, age = ~np.isnan(flags), per_sample(y, "age")
            within = None if cohort is None else per_sample(cohort, "cohort")[known]
            shifts = shift_values(
                betas[known], age[known], flags[known] == 1, cohort=within, method=self.method
            )
        if (unknown := np.isnan(shifts)).any():
            raise InputError(
                f"{unknown.sum():,} CpGs have no signal shift. Each needs values in patients and "
                "in controls of the same cohort; leave out those that have not."
            )
        self.shifts_, self.reflected_ = shifts, shifts < 0
        return self

    def transform(self, X: ArrayLike) -> np.ndarray | pd.DataFrame:
        """Reflect the columns whose shift is negative."""
        check_is_fitted(self)
        betas = validated(self, X, reset=False)
        rectified = np.where(self.reflected_, 1 - betas, betas)
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(rectified, X.index, self.get_feature_names_out(), copy=False)
        return rectified

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of the result."""
        names = super().get_feature_names_out(input_features)
        return np.where(self.reflected_, REFLECTED + names, names)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
