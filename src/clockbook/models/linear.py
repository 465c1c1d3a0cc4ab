"""What the estimators share: checked input, the rule for missing values, and becoming a clock."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from clockbook.clocks.clock import Clock
from clockbook.errors import InputError, check_number
from clockbook.models._columns import REFLECTED, validated
from clockbook.stats.labels import aligned


class LinearModel(RegressorMixin, BaseEstimator):
    """A regressor whose result is a linear clock.

    Attributes
    ----------
    coef_, intercept_
        The model, with one weight for each column of `X`; zero for those not chosen.
    means_
        Training mean of each column. It stands in for NaN, in fitting and in predicting.
    ages_
        The youngest and oldest age in training.
    """

    coef_: np.ndarray
    intercept_: float
    means_: np.ndarray
    ages_: tuple[float, float]
    _clock_name: str

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict ages. As with any clock, a sample that lacks too much of the weight gets NaN."""
        check_is_fitted(self)
        betas = validated(self, X, reset=False)
        clock = self._clock(self._clock_name, pd.RangeIndex(self.n_features_in_))
        return clock.apply(betas[:, clock.cpgs])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the R² of the predictions, with ages matched by sample ID."""
        return super().score(X, by_id(y, X), by_id(sample_weight, X, "weight"))

    def to_clock(
        self,
        name: str = "",
        *,
        cpgs: Sequence[str] | None = None,
        label: str = "",
        provenance: Mapping[str, str] | None = None,
    ) -> Clock:
        """Give the model as a clock on raw betas, which finds its CpGs by name and can be saved.

        `cpgs` names the columns, and is needed only after fitting on a bare array. If that array
        was rectified, give the names from `Rectifier.get_feature_names_out`. `provenance` adds
        to what the clock's file says of how it was made.
        """
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None) if cpgs is None else cpgs
        if names is None or len(names) != len(self.coef_):
            raise InputError(
                "A clock needs a name for each CpG. Fit on a DataFrame, or give `cpgs`."
            )
        clock = _on_raw_betas(self._clock(name or self._clock_name, pd.Index(names)))
        return replace(clock, label=label, provenance={**clock.provenance, **(provenance or {})})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def check_settings(self) -> None:
        """Refuse settings that cannot be used."""
        raise NotImplementedError

    def _method(self) -> str:
        """Say how the model was made, for its clock's file."""
        raise NotImplementedError

    def _samples(
        self, X: ArrayLike, y: ArrayLike | None, *, reset: bool, at_least: int
    ) -> tuple[np.ndarray, np.ndarray]:
        # Infinities are caught by the pass that takes the means.
        options = {"ensure_all_finite": False, "ensure_min_samples": at_least}
        y = by_id(y, X)
        y = y.to_numpy() if isinstance(y, pd.Series) and y.dtype == float else y  # Checked faster.
        betas, age = validated(self, X, y=y, reset=reset, y_numeric=True, **options)
        return betas, age.astype(np.float64)

    def _filled_training(self, X: np.ndarray, age: np.ndarray) -> np.ndarray:
        """Note the training means and ages, and give the betas without gaps."""
        X, self.means_ = filled(X)
        self.ages_ = (float(age.min()), float(age.max()))
        return X

    def _clock(self, name: str, cpgs: pd.Index) -> Clock:
        return Clock(
            name,
            weights=pd.Series(self.coef_, cpgs)[self.coef_ != 0],
            intercept=self.intercept_,
            means=pd.Series(self.means_, cpgs),
            provenance={"method": self._method()},
            ages=self.ages_,
        )


class ValidatedModel(LinearModel):
    """A linear model whose size is chosen by its error in validation samples."""

    patience: int
    positive: bool
    validation_fraction: float
    random_state: int | np.random.RandomState | None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Search for the model with the lowest validation error.

        Parameters
        ----------
        X, y
            Training samples by CpGs, and their ages.
        X_val, y_val
            The samples whose error chooses the model. Do not report that error as a test.
            Without them, some training samples are drawn, and the choice is refitted on all.
        """
        self.check_settings()
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        if isinstance(X_val, pd.DataFrame) and isinstance(X, np.ndarray):
            raise InputError(
                "X is an array but X_val is a DataFrame, so X_val may have missed a step that X "
                "went through. In a Pipeline, set transform_input=['X_val']."
            )
        betas, age = self._samples(X, y, reset=True, at_least=3 if X_val is None else 2)
        if X_val is not None:
            self._search(betas, age, *self._samples(X_val, y_val, reset=False, at_least=1))
            return self
        n_held = int(np.clip(round(self.validation_fraction * len(age)), 1, len(age) - 2))
        held, kept = np.split(check_random_state(self.random_state).permutation(len(age)), [n_held])
        self._search(betas[kept], age[kept], betas[held], age[held])
        self._refit(self._filled_training(betas, age), age)
        return self

    def refit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Give a copy whose weights are fitted to these samples, with all that was chosen kept."""
        check_is_fitted(self)
        model = deepcopy(self)
        betas, age = model._samples(X, y, reset=False, at_least=2)
        model._refit(model._filled_training(betas, age), age)
        return model

    def check_settings(self) -> None:
        """Refuse settings that cannot be used."""
        check_number("patience", self.patience, 1, whole=True)
        check_flag("positive", self.positive)
        if not (isinstance(self.validation_fraction, Real) and 0 < self.validation_fraction < 1):
            raise InputError("validation_fraction must lie between 0 and 1.")

    def _search(self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> None:
        raise NotImplementedError

    def _refit(self, X: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError


def fit_validated(
    model: BaseEstimator, X: Any, y: ArrayLike, X_val: Any, y_val: ArrayLike
) -> BaseEstimator:
    """Fit any regressor or pipeline. One that takes no validation set trains on that too."""
    *earlier, last = steps(model)
    if not has_fit_parameter(last, "X_val"):
        stack = pd.concat if isinstance(X, pd.DataFrame) else np.concatenate
        return model.fit(stack([X, X_val]), np.concatenate([y, y_val]))
    for step in earlier:
        X, X_val = step.fit_transform(X, y), step.transform(X_val)
    last.fit(X, y, X_val=X_val, y_val=y_val)
    return model


def steps(model: BaseEstimator) -> list[BaseEstimator]:
    """List the steps of a pipeline; any other estimator is one step."""
    if not isinstance(model, Pipeline):
        return [model]
    real = (step for _, step in model.steps if step not in (None, "passthrough"))
    return [inner for step in real for inner in steps(step)]


def by_id(values: Any, X: ArrayLike, what: str = "age") -> Any:
    """Match values to the rows of `X` where both carry sample IDs."""
    is_labelled = isinstance(values, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame)
    return aligned(values, X, what) if is_labelled else values


def check_flag(name: str, value: object) -> None:
    """Refuse a setting such as ``"false"``, which would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")


def filled(X: np.ndarray, means: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Replace NaN by `means`, by default the columns' own. An empty column becomes constant."""
    with np.errstate(invalid="ignore"):  # Infinities are refused below.
        own = np.ones(len(X)) @ X / len(X) if X.dtype == float else X.mean(axis=0, dtype=float)
    if np.isfinite(own).all():
        return X, own
    assert_all_finite(X, allow_nan=True, input_name="X")
    gaps = np.isnan(X)
    if means is None:
        means = np.nansum(X, axis=0, dtype=np.float64) / np.maximum((~gaps).sum(axis=0), 1)
    return np.where(gaps, means, X), means


def _on_raw_betas(clock: Clock) -> Clock:
    """Rewrite a clock whose CpGs are named as a `Rectifier` names them: w (1 − x) = w − w x."""
    reflected = clock.cpgs.str.startswith(REFLECTED)
    cpgs = clock.cpgs.str.removeprefix(REFLECTED).rename("cpg")
    return replace(
        clock,
        weights=clock.weights.mask(reflected, -clock.weights).set_axis(cpgs),
        intercept=clock.intercept + float(clock.weights[reflected].sum()),
        means=clock.means.mask(reflected, 1 - clock.means).set_axis(cpgs),
    )
