"""Modified forward stepwise selection as a scikit-learn regressor."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clockbook.arrays.candidates import rank_order
from clockbook.arrays.cpg_measures import age_trends
from clockbook.errors import InputError, check_choice
from clockbook.models._columns import align_shifts, by_list, by_size, column_labels
from clockbook.models._paths import NestedModels
from clockbook.models.linear import ValidatedModel, filled

RANKINGS = ("given", "age", "noise", "shift")


class MFSS(ValidatedModel):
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
        One signal shift per column, for ``ranking="shift"``. `evaluate` and `train` supply them.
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
    ages_
        The youngest and oldest age in training.
    """

    _clock_name = "mfss"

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

    def check_settings(self) -> None:
        """Refuse settings that cannot be used."""
        super().check_settings()
        if isinstance(self.ranking, str):
            check_choice("ranking", self.ranking, RANKINGS)
        if self.shifts is not None and not self._ranks_by_shift():
            raise InputError(
                "ranking='shift' and `shifts` go together. To set the weights' signs from shifts, "
                "put a Rectifier first and use positive=True."
            )

    def _ranks_by_shift(self) -> bool:
        return isinstance(self.ranking, str) and self.ranking == "shift"

    def _search(self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> None:
        order = self._rank(X, y)
        X = self._filled_training(X, y)
        X_val, _ = filled(X_val, self.means_)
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
            return by_list(self.ranking, column_labels(self))
        if self.ranking == "given":
            return slice(None)
        if self.ranking != "shift":
            return rank_order(age_trends(pd.DataFrame(X, copy=False), pd.Series(y)), self.ranking)
        if self.shifts is None:
            raise InputError("ranking='shift' and `shifts` go together. Give the signal shifts.")
        return by_size(align_shifts(self.shifts, column_labels(self)))

    def _refit(self, X: np.ndarray, y: np.ndarray) -> None:
        from scipy.optimize import nnls

        chosen = self.ranking_[: self.n_features_] if self.positive else np.flatnonzero(self.coef_)
        chosen = chosen[np.ptp(X[:, chosen], axis=0) > 0]
        centred, target = X[:, chosen] - self.means_[chosen], y - y.mean()
        self.coef_ = np.zeros(X.shape[1])
        if len(chosen):
            self.coef_[chosen] = (nnls if self.positive else np.linalg.lstsq)(centred, target)[0]
        self.intercept_ = float(y.mean() - self.means_ @ self.coef_)

    def _method(self) -> str:
        weights = "non-negative" if self.positive else "free"
        return f"mFSS, {weights} weights, k = {self.n_features_}, patience {self.patience}"
