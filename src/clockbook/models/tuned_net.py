"""The usual way to build a clock, tuned on the same samples as mFSS: its fair rival."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from clockbook.errors import InputError, check_number
from clockbook.models._columns import column_labels
from clockbook.models._working_set import Net, Nets
from clockbook.models.linear import LinearModel, ValidatedModel, filled, fit_validated, steps

PENALTIES = np.geomspace(0.75, 3e-4, 28)


class TunedElasticNet(ValidatedModel):
    """An elastic net on standardised betas, with its penalty chosen on validation samples.

    Parameters
    ----------
    l1_ratios
        The shares of the penalty that are L1, each of which is tried.
    penalties
        Shares of the smallest penalty that leaves every weight at zero, tried from the largest
        down. By default 28, from 0.75 to 0.0003.
    patience
        Stop after this many penalties without a lower validation error.
    positive
        Keep the weights non-negative. After a `Rectifier`, that makes the clock coherent.
    cpgs_from
        An estimator of this package, or a pipeline that ends in one. It is trained first, and
        only the CpGs to which it gives a weight are used.
    validation_fraction, random_state
        As for `MFSS`.

    Attributes
    ----------
    l1_ratio_, alpha_
        What was chosen, as scikit-learn's ``ElasticNet`` takes it for standardised betas and ages.
    support_
        Whether each column could get a weight.
    coef_, intercept_, means_, ages_
        As for `MFSS`.
    """

    _clock_name = "elastic_net"

    def __init__(
        self,
        l1_ratios: Sequence[float] = (0.1, 0.5, 1.0),
        *,
        penalties: Sequence[float] | None = None,
        patience: int = 4,
        positive: bool = False,
        cpgs_from: BaseEstimator | None = None,
        validation_fraction: float = 0.15,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.l1_ratios = l1_ratios
        self.penalties = penalties
        self.patience = patience
        self.positive = positive
        self.cpgs_from = cpgs_from
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def check_settings(self) -> None:
        """Refuse settings that cannot be used."""
        super().check_settings()
        for name, values in {"l1_ratios": self.l1_ratios, "penalties": self._shares()}.items():
            if np.ndim(values) != 1 or not len(values):
                raise InputError(f"{name} must be a list of numbers, not {values!r}.")
            for value in values:
                check_number(f"Each of {name}", value, 1e-9, 1)
        if self.cpgs_from is not None and not isinstance(steps(self.cpgs_from)[-1], LinearModel):
            raise InputError("cpgs_from must be an estimator of clockbook, such as MFSS().")

    def _shares(self) -> Sequence[float] | np.ndarray:
        return PENALTIES if self.penalties is None else self.penalties

    def _best_of(self, nets: Nets, allowed: np.ndarray) -> Net:
        """Tune one net. `allowed` is 0 for a column without a weight, and else its sign."""
        shares = np.sort(self._shares())[::-1]
        fits = (
            nets.search(allowed, self.positive, ratio, shares, self.patience)
            for ratio in self.l1_ratios
        )
        return min(fits, key=lambda net: net.error)

    def _search(self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> None:
        X = self._filled_training(X, y)
        X_val, _ = filled(X_val, self.means_)
        self.support_ = self._support(X, y, X_val, y_val)
        net = self._best_of(Nets(X, y, X_val, y_val), self.support_.astype(float))
        self.coef_, self.intercept_, self.l1_ratio_, self.alpha_, _ = net

    def _support(
        self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray
    ) -> np.ndarray:
        if self.cpgs_from is None:
            return np.ones(X.shape[1], dtype=bool)
        names = getattr(self, "feature_names_in_", None)
        train, validation = (pd.DataFrame(each, columns=names) for each in (X, X_val))
        if names is None:
            train, validation = X, X_val
        first = steps(fit_validated(clone(self.cpgs_from), train, y, validation, y_val))[-1]
        if not column_labels(first).equals(column_labels(self)):
            raise InputError("The steps of cpgs_from must keep every column, under its name.")
        return first.coef_ != 0

    def _refit(self, X: np.ndarray, y: np.ndarray) -> None:
        allowed, nets = self.support_.astype(float), Nets(X, y, X, y)
        net = nets.at(allowed, self.positive, self.l1_ratio_, self.alpha_)
        self.coef_, self.intercept_ = net.coef, net.intercept

    def _method(self) -> str:
        return (
            f"Elastic net on standardised betas{', non-negative' * bool(self.positive)}, "
            f"L1 ratio {self.l1_ratio_:g}, penalty {self.alpha_:.3g}"
        )
