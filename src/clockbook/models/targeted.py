"""The targeted clock as a scikit-learn regressor."""

from numbers import Real
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clockbook.errors import InputError, check_number
from clockbook.models._budget import Teachers
from clockbook.models._columns import validated
from clockbook.models._targeting import Blend, Targeting
from clockbook.models.linear import LinearModel, by_id, check_flag
from clockbook.stats.adjustment import batch_design, is_known
from clockbook.stats.labels import aligned, column_names, status


class TargetedClock(LinearModel):
    """A linear age clock that spends a budget of error on making patients look older.

    It rewards the gap between patients and controls of one age in one batch, and chooses its own
    settings on held-out batches or donors. Where groups are nested in batches, the gap is that
    within cohorts. A gap found by this clock shows that the CpGs see the disease, not that
    patients age faster.

    Parameters
    ----------
    budget
        Mean absolute error allowed in controls, in years. By default 4, or a quarter more than an
        age-only clock needs if that is more.
    cell_free
        Cancel the clock's response to the ``cell_*`` fractions of `samples`.
    allowance
        In place of `budget`, that many times the error of an age-only clock. With 1, it is one.

    Attributes
    ----------
    coef_, intercept_, means_, ages_
        As for `MFSS`.
    budget_, control_mae_
        The error allowed, and the error reached in the inner folds. When the first cannot be met,
        the clock predicts age alone.
    is_affordable_
        Whether the budget left anything to spend on disease.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"samples": True}
    _clock_name = "targeted"

    def __init__(
        self,
        budget: float | None = None,
        cell_free: bool = False,
        *,
        allowance: float | None = None,
    ) -> None:
        self.budget = budget
        self.cell_free = cell_free
        self.allowance = allowance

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
        self.check_settings()
        betas, age = self._samples(X, y, reset=True, at_least=3)
        betas = self._filled_training(betas.astype(np.float64), age)
        people = _people(by_id(samples, X, "row in `samples`"), age)
        teachers = people[people["labelled"]]
        if self.cell_free:
            require_cells(teachers)
        case = teachers["case"].to_numpy()
        judges = Teachers(teachers, not case.any() or batch_design(teachers) != "nested")
        blender = Targeting(betas, people, judges).blender(case, cell_free=self.cell_free)
        return self._keep(blender(*self._limit()), case)

    def check_settings(self) -> None:
        """Refuse settings that cannot be used."""
        check_limit(self.budget, self.allowance)
        check_flag("cell_free", self.cell_free)

    def _limit(self) -> tuple[float | None, float | None]:
        return self.budget, self.allowance

    def _adopt(self, blend: Blend, X: pd.DataFrame, age: np.ndarray, case: np.ndarray) -> Self:
        """Become the clock that a shared solver found for these samples."""
        self._filled_training(validated(self, X, reset=True), age)
        return self._keep(blend, case)

    def _keep(self, blend: Blend, case: np.ndarray) -> Self:
        if case.any() and np.isnan(blend.within_batch_d):
            raise InputError(
                "No batch or cohort holds both patients and controls, so the effect of disease "
                "cannot be estimated."
            )
        self.coef_, self.intercept_ = blend.coef, blend.intercept
        self.budget_, self.control_mae_ = blend.budget, blend.control_mae
        self.is_affordable_ = blend.is_affordable
        return self

    def _method(self) -> str:
        form = ", cell-free" if self.cell_free else ""
        return f"Targeted clock{form}, with a budget of {self.budget_:.2f} years"


def check_limit(budget: object, allowance: object) -> None:
    """Refuse a limit on the error that is no number, or that is given in both ways."""
    if budget is not None and not (isinstance(budget, Real) and 0 < float(budget) < np.inf):
        raise InputError(f"The budget must be a positive number of years, not {budget!r}.")
    if allowance is not None:
        check_number("allowance", allowance, 1, 100)
        if budget is not None:
            raise InputError("Give a budget or an allowance, not both.")


def require_cells(teachers: pd.DataFrame) -> None:
    """Refuse to train the cell-free form without cell fractions."""
    if not is_known(teachers, "cells"):
        raise InputError("cell_free needs cell fractions: add cell_* columns to `samples`.")


def _people(samples: pd.DataFrame | None, age: np.ndarray) -> pd.DataFrame:
    """Lay the user's table out as `Targeting` takes it."""
    if samples is None:
        return pd.DataFrame({"age": age, "case": False, "labelled": True, "screened": False})
    samples = aligned(samples, age, "row in `samples`")
    (column,) = column_names("case", samples.columns)
    if np.isnan(case := status(samples[column])).all():
        raise InputError("`samples` needs a 'case': True for patients, False for controls.")
    return samples.reset_index(drop=True).assign(
        age=age,
        case=case == 1,
        labelled=~np.isnan(case),
        screened=np.asarray(samples.get("screened", False), dtype=bool),
    )
