"""Modified forward stepwise selection as a scikit-learn regressor."""

from collections.abc import Sequence
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from clockbook.arrays import ranking as rankings
from clockbook.arrays.paths import NestedModels
from clockbook.arrays.rectify import column_labels, on_raw_betas
from clockbook.clocks.clock import Clock
from clockbook.errors import InputError, suggest

RANKINGS = ("given", "age", "noise", "shift")
_FLOATS = [np.float64, np.float32]


class MFSS(RegressorMixin, BaseEstimator):
    """Least squares on the first k ranked CpGs, with k chosen on validation samples.

    This is Algorithm 1 of Skinner et al. (2025). It gives the models of refitting at each k,
    without the refitting. A constant CpG, or one that earlier CpGs already span, takes a step
    and no weight. With free weights the search also ends once the training fit is exact.

    Parameters
    ----------
    patience
        Stop after this many steps without a lower validation error.
    positive
        Keep the weights non-negative. After a `Rectifier`, that makes the clock coherent.
    ranking
        ``"given"`` takes the columns as they come. ``"age"`` orders them by the size of their
        correlation with age, ``"noise"`` by the growth of their scatter with age, and
        ``"shift"`` by the size of `shifts`. A list of names or positions uses those alone.
    shifts
        One signal shift per column, for ``ranking="shift"``.
    validation_fraction, random_state
        When `fit` gets no validation set, this share of the samples is drawn to choose k. The
        first k CpGs are then fitted again on all samples.

    Attributes
    ----------
    n_features_
        The best k.
    coef_, intercept_
        The model, with one weight for each column of `X`; zero for those not chosen.
    ranking_
        Column positions in the order in which they were offered.
    path_
        By k: ``train_mse``, ``validation_mse``, ``train_r``, ``validation_r``, ``n_weights``.
    means_
        Training mean of each column. It stands in for NaN, in fitting and in predicting.
    """

    def __init__(
        self,
        patience: int = 150,
        positive: bool = False,
        *,
        ranking: str | Sequence[str] | Sequence[int] = "given",
        shifts: ArrayLike | None = None,
        validation_fraction: float = 0.15,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.patience = patience
        self.positive = positive
        self.ranking = ranking
        self.shifts = shifts
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Search for the best k.

        Parameters
        ----------
        X, y
            Training samples by CpGs, and their ages.
        X_val, y_val
            The samples whose error chooses k. Do not report that error as a test.
        """
        self._check_settings()
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        if isinstance(X_val, pd.DataFrame) and isinstance(X, np.ndarray):
            raise InputError(
                "X is an array but X_val is a DataFrame, so X_val may have missed a step that X "
                "went through. In a Pipeline, set transform_input=['X_val']."
            )
        if isinstance(X_val, pd.DataFrame) and isinstance(X, pd.DataFrame):
            X_val = _same_columns(X_val, X.columns)
        betas, age = self._samples(X, y, reset=True, at_least=3 if X_val is None else 2)
        if X_val is not None:
            self._search(betas, age, *self._samples(X_val, y_val, reset=False, at_least=1))
            return self
        n_held = int(np.clip(round(self.validation_fraction * len(age)), 1, len(age) - 2))
        held, kept = np.split(check_random_state(self.random_state).permutation(len(age)), [n_held])
        self._search(betas[kept], age[kept], betas[held], age[held])
        self._refit(betas, age)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict ages. As with any clock, a sample that lacks too much of the weight gets NaN."""
        check_is_fitted(self)
        betas = validate_data(self, X, reset=False, dtype=_FLOATS, ensure_all_finite="allow-nan")
        clock = self._clock("mfss", pd.RangeIndex(self.n_features_in_))
        return clock.apply(betas[:, clock.cpgs])

    def to_clock(self, name: str = "mfss", *, cpgs: Sequence[str] | None = None) -> Clock:
        """Give the model as a clock on raw betas, which finds its CpGs by name and can be saved.

        `cpgs` names the columns, and is needed only after fitting on a bare array. If that array
        was rectified, give the names from `Rectifier.get_feature_names_out`.
        """
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None) if cpgs is None else cpgs
        if names is None:
            raise InputError("A clock needs CpG names. Fit on a DataFrame, or give `cpgs`.")
        return on_raw_betas(self._clock(name, pd.Index(names)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_settings(self) -> None:
        if not isinstance(self.patience, Integral) or self.patience < 1:
            raise InputError(f"patience must be a whole number from 1, not {self.patience!r}.")
        if not isinstance(self.positive, bool | np.bool_):
            raise InputError(f"positive must be True or False, not {self.positive!r}.")
        if not 0 < self.validation_fraction < 1:
            raise InputError("validation_fraction must lie between 0 and 1.")
        if isinstance(self.ranking, str) and self.ranking not in RANKINGS:
            raise InputError(f"Unknown ranking {self.ranking!r}.{suggest(self.ranking, RANKINGS)}")
        if (isinstance(self.ranking, str) and self.ranking == "shift") != (self.shifts is not None):
            raise InputError(
                "ranking='shift' and `shifts` go together. To set the weights' signs from shifts, "
                "put a Rectifier first and use positive=True."
            )

    def _samples(
        self, X: ArrayLike, y: ArrayLike | None, *, reset: bool, at_least: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Check betas and ages, matching them by label when both list the same samples."""
        if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series):
            same = y.index.is_unique and len(X) == len(y) and y.index.isin(X.index).all()
            y = y.loc[X.index] if same else y
        # Infinities are caught by the pass that takes the means.
        options = {"dtype": _FLOATS, "ensure_all_finite": False, "ensure_min_samples": at_least}
        betas, age = validate_data(self, X, y, reset=reset, y_numeric=True, **options)
        return betas, age.astype(np.float64)

    def _search(self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> None:
        order = self._rank(X, y)
        X, self.means_ = _fill(X)
        X_val, _ = _fill(X_val, self.means_)
        # A slice, unlike a list of positions, copies nothing.
        self.ranking_ = np.arange(X.shape[1])[order]
        models = NestedModels(X[:, order], y, X_val[:, order], y_val)
        if self.positive:
            path = models.signed(np.ones(len(self.ranking_)), patience=self.patience)
        else:
            path = models.free(patience=self.patience)
        self.n_features_, self.intercept_, self.path_ = path.k, path.intercept, path.steps
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[order] = path.coef

    def _rank(self, X: np.ndarray, y: np.ndarray) -> np.ndarray | slice:
        if not isinstance(self.ranking, str):
            return rankings.by_list(self.ranking, column_labels(self))
        if self.shifts is not None:
            return rankings.by_size(rankings.align_shifts(self.shifts, column_labels(self)))
        if self.ranking == "given":
            return slice(None)
        return {"age": rankings.by_age, "noise": rankings.by_noise}[self.ranking](X, y)

    def _refit(self, X: np.ndarray, y: np.ndarray) -> None:
        """Fit the chosen columns on all samples."""
        from scipy.optimize import nnls

        X, self.means_ = _fill(X)
        chosen = self.ranking_[: self.n_features_] if self.positive else np.flatnonzero(self.coef_)
        chosen = chosen[np.ptp(X[:, chosen], axis=0) > 0]
        centred, target = X[:, chosen] - self.means_[chosen], y - y.mean()
        if len(chosen):
            self.coef_[chosen] = (nnls if self.positive else np.linalg.lstsq)(centred, target)[0]
        self.intercept_ = float(y.mean() - self.means_ @ self.coef_)

    def _clock(self, name: str, cpgs: pd.Index) -> Clock:
        method = f"mFSS, {'non-negative' if self.positive else 'free'} weights"
        return Clock(
            name,
            weights=pd.Series(self.coef_, cpgs)[self.coef_ != 0],
            intercept=self.intercept_,
            means=pd.Series(self.means_, cpgs),
            provenance={"method": f"{method}, k = {self.n_features_}, patience {self.patience}"},
        )


def _same_columns(betas: pd.DataFrame, columns: pd.Index) -> pd.DataFrame:
    if len(absent := columns.difference(betas.columns)):
        raise InputError(
            f"X_val lacks {len(absent):,} of the CpGs in X, such as {absent[0]!r}. Fit on those "
            "that both have, and put both through the same steps (in a Pipeline, with "
            "transform_input=['X_val'])."
        )
    return betas if betas.columns.equals(columns) else betas[columns]


def _fill(X: np.ndarray, means: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Replace NaN by `means`, by default the columns' own. An empty column becomes constant."""
    own = X.mean(axis=0, dtype=np.float64)
    if np.isfinite(own).all():
        return X, own
    assert_all_finite(X, allow_nan=True, input_name="X")
    gaps = np.isnan(X)
    if means is None:
        means = np.nansum(X, axis=0, dtype=np.float64) / np.maximum((~gaps).sum(axis=0), 1)
    return np.where(gaps, means.astype(X.dtype), X), means
