"""The baseline for a disease signal: an age clock, and a blood count."""

from sklearn.base import BaseEstimator


class PlusCellFraction(BaseEstimator):
    """An age clock plus a multiple of one cell fraction, for `evaluate` to set beside real clocks.

    In each training fold, the multiple is the largest that the budget allows, in the direction
    that makes patients look older: the rule of `TargetedClock`. A clock that does no better than
    this sees no more of the disease than a blood count does. Since it reads the sample sheet, it
    is no clock, and cannot be saved.

    Parameters
    ----------
    model
        An estimator that predicts age alone.
    budget, allowance
        As for `TargetedClock`.
    column
        The fraction's column in the samples. A missing one takes the training mean.
    """

    def __init__(
        self,
        model: BaseEstimator,
        budget: float | None = None,
        *,
        allowance: float | None = None,
        column: str = "cell_gran",
    ) -> None:
        self.model = model
        self.budget = budget
        self.allowance = allowance
        self.column = column
