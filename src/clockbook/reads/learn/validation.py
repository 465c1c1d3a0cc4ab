"""Test a learner on held-out samples, beside shuffled ages and beside guessing the mean age."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from clockbook.cache import cached
from clockbook.clocks.clock import Clock
from clockbook.reads.cohort import ReadCohort
from clockbook.reads.learn.nesting import ALL, Nested, best_inside, check_same
from clockbook.reads.learn.regressors import nest_regressor
from clockbook.reads.learn.screening import Screen
from clockbook.reads.learn.shortlist import Shortlist
from clockbook.stats.age_error import ErrorChange, accuracy, error_change


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """One way of building a clock, carried out on each deal of the folds.

    Attributes
    ----------
    real, shuffled
        For each deal, the clocks built on the true ages and on shuffled ones.
    """

    cohort: ReadCohort
    real: tuple[Nested, ...]
    shuffled: tuple[Nested, ...]

    def __repr__(self) -> str:
        return f"Held-out MAE {self.errors.mean():.2f} {self.cohort.unit}"

    @property
    def predicted(self) -> pd.Series:
        """Each sample's held-out age, in the first deal."""
        return pd.Series(self.real[0].predicted, self.cohort.samples.index, name="predicted")

    @property
    def predictions(self) -> pd.DataFrame:
        """Each sample's held-out age, with a column for each deal."""
        return pd.DataFrame([deal.predicted for deal in self.real], columns=self.cohort.age.index).T

    @property
    def errors(self) -> pd.Series:
        """Each sample's absolute held-out error, averaged over the deals."""
        return self._errors([deal.predicted for deal in self.real])

    @property
    def fold_clocks(self) -> list[Clock]:
        """The clocks that made the held-out predictions: one for each fold of each deal."""
        return [tuned.clock for deal in self.real for outer, tuned in deal.tuned.items() if outer]

    @property
    def error_by_size(self) -> pd.Series:
        """For `MinimalLasso`, the held-out error of a panel of each size, averaged over deals."""
        shrunk = (deal for deal in self.real if len(deal.by_size))
        errors = [pd.Series(np.abs(d.by_size - d.design.age).mean(axis=1)) for d in shrunk]
        return pd.DataFrame(errors).ffill(axis="columns").mean().rename_axis("n_loci")

    def against(self, rival: "CrossValidation | None" = None) -> ErrorChange:
        """Compare the error with a rival's, by default that of guessing the mean training age."""
        guessing = self._errors([deal.design.mean_age() for deal in self.real])
        return error_change(self.errors, rival.errors if rival else guessing, self.cohort.samples)

    def to_clock(self, name: str) -> Clock:
        """Give the clock that was built on all samples, for use on new ones."""
        cohort, tuned = self.cohort, self.real[0].tuned[ALL]
        provenance = {key: f"{value:.6g}" for key, value in tuned.setting.items()} | {
            "trained_on": f"{cohort.name}, {len(cohort):,} samples",
            "training_files": " ".join(sorted(cohort.samples["content"].unique())),
            "held_out_mae": f"{self.errors.mean():.3g}",
            "simulated": "yes" if cohort.simulated else "no",
        }
        return replace(
            tuned.clock,
            name=name,
            label=name,
            unit=cohort.unit,
            ages=(cohort.age.min(), cohort.age.max()),
            measuring=cohort.measuring,
            provenance=provenance | cohort.scoring.regions_at(tuned.clock.loci),
        )

    def _errors(self, predictions: Sequence[np.ndarray]) -> pd.Series:
        age = self.cohort.age
        return pd.Series(np.abs(predictions - age.to_numpy()).mean(axis=0), age.index)


def cross_validate(learner: Any, loci: Screen) -> CrossValidation:
    """Predict each fold with a clock that owes it nothing, and do the same on shuffled ages.

    Parameters
    ----------
    learner
        `WeightedRidge`, `Lasso`, `ElasticNet`, `MinimalLasso` or `Forest`, which tune themselves
        inside each training set; or any scikit-learn regressor, which gets standardised values
        without gaps.
    loci
        From `screen`, which also fixes the folds.
    """
    real, shuffled = (tuple(_nest(learner, each) for each in side) for side in loci.sides)
    return CrossValidation(loci.cohort, real, shuffled)


@cached
def _nest(learner: Any, shortlist: Shortlist) -> Nested:
    if hasattr(learner, "nest"):
        return learner.nest(shortlist)
    return nest_regressor(learner, shortlist)


def best_of(fits: Mapping[str, CrossValidation] | Iterable[CrossValidation]) -> CrossValidation:
    """Choose among fits on the same folds inside each training set, by its own inner error."""
    ways = list(fits.values() if isinstance(fits, Mapping) else fits)
    check_same(*([deal.design for deal in way.real] for way in ways))
    real = map(best_inside, zip(*(way.real for way in ways), strict=True))
    shuffled = map(best_inside, zip(*(way.shuffled for way in ways), strict=True))
    return CrossValidation(ways[0].cohort, tuple(real), tuple(shuffled))


def accuracy_table(fits: Mapping[str, CrossValidation]) -> pd.DataFrame:
    """List fits, by ``model``, with their accuracy averaged over the deals of the folds.

    Returns
    -------
    ``r2``, ``mae``
        On the held-out folds. ``r2_min`` to ``r2_max`` is the range over deals, and so on.
    ``mean_age_mae``, ``beats_mean_age``
        The error of guessing the mean training age, and whether ``mae`` is clearly below it.
    ``shuffled_r2``
        ``r2`` with the ages shuffled anew in each deal.
    ``tuning_r2``, ``tuning_mae``
        Cross-validated inside the training folds, so a little optimistic.
    ``n_loci``, ``n_empty_folds``
        Loci in the clock built on all samples; folds in which training found none, and so
        predicted the mean age.
    """
    return pd.DataFrame([{"model": name, **_row(fit)} for name, fit in fits.items()])


def held_out_ages(fits: Mapping[str, CrossValidation]) -> pd.DataFrame:
    """List ``age``, ``predicted`` and ``fold`` by ``sample`` and ``model``, in the first deal."""
    return pd.concat(
        pd.DataFrame({"cohort": fit.cohort.name, "model": name, "age": fit.cohort.age})
        .assign(predicted=fit.predicted, fold=fit.real[0].design.fold + 1)
        .reset_index()
        for name, fit in fits.items()
    )


def _row(fit: CrossValidation) -> dict[str, object]:
    deals = pd.DataFrame(map(_deal_row, fit.real, fit.shuffled))
    ranges = deals[["r2", "mae", "shuffled_r2"]].agg(["min", "max"]).unstack()
    return {
        "cohort": fit.cohort.name,
        **deals.mean(),
        **{f"{column}_{end}": value for (column, end), value in ranges.items()},
        "beats_mean_age": fit.against().high < 0,
        "n_loci": len(fit.real[0].tuned[ALL].clock.loci),
        "n_empty_folds": sum(clock.loci.empty for clock in fit.fold_clocks),
        "n_samples": len(fit.cohort),
        "n_deals": len(deals),
        "unit": fit.cohort.unit,
        "simulated": fit.cohort.simulated,
    }


def _deal_row(real: Nested, shuffled: Nested) -> dict[str, float]:
    design = real.design
    held_out = accuracy(real.predicted, design.age)
    inner = pd.DataFrame(
        vars(accuracy(tuned.inner, design.age[design.tuning(outer)]))
        for outer, tuned in real.tuned.items()
        if outer != ALL
    )
    return {
        "r2": held_out.r2,
        "mae": held_out.mae,
        "mean_age_mae": accuracy(design.mean_age(), design.age).mae,
        "shuffled_r2": accuracy(shuffled.predicted, shuffled.design.age).r2,
        "tuning_r2": inner["r2"].mean(),
        "tuning_mae": inner["mae"].mean(),
    }
