"""What the chapters that train clocks on sequencing share: models, their table and their files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from clockbook.chapters.phrases import count, listing, number
from clockbook.chapters.sequencing import Distinct, OneOrMore, Studied
from clockbook.reads.clock_file import SavedClock, save_clock
from clockbook.reads.design import ALL, Nested
from clockbook.reads.measures import MAX_WINDOW_BP
from clockbook.stats.age_error import accuracy

MIN_SAMPLES = 15

Width = Annotated[int, Field(ge=1, le=MAX_WINDOW_BP)]
Widths = Annotated[tuple[Width, ...], Field(max_length=50), OneOrMore, Distinct]
MaxLoci = Annotated[int, Field(ge=1, le=20_000)]
Trees = Annotated[int, Field(ge=1, le=2_000)]


@dataclass(frozen=True)
class Model:
    """One way of building a clock, carried out on a cohort's true ages and on shuffled ones."""

    name: str
    label: str
    studied: Studied
    real: Nested
    shuffled: Nested

    @property
    def predicted(self) -> pd.Series:
        """Held-out predictions, by sample."""
        return pd.Series(self.real.predicted, index=self.studied.cohort.samples.index)

    @property
    def errors(self) -> pd.Series:
        """Their absolute errors."""
        return (self.predicted - self.studied.cohort.samples["age"]).abs()

    @property
    def n_empty_folds(self) -> int:
        """Folds for which training found nothing to use, and so predicted the mean age."""
        return sum(tuned.clock.loci.empty for outer, tuned in self.real.tuned.items() if outer)

    @property
    def row(self) -> dict[str, object]:
        """The model's line in ``read_clocks.csv``."""
        design = self.real.design
        held_out = accuracy(self.real.predicted, design.age)
        inner = [
            accuracy(tuned.inner, design.age[design.training(outer)])
            for outer, tuned in self.real.tuned.items()
            if outer != ALL
        ]
        return {
            "model": self.name,
            "cohort": self.studied.name,
            "r2": held_out.r2,
            "mae": held_out.mae,
            "mean_age_mae": accuracy(design.mean_age(), design.age).mae,
            "shuffled_r2": accuracy(self.shuffled.predicted, self.shuffled.design.age).r2,
            "tuning_r2": pd.Series([fold.r2 for fold in inner]).mean(),
            "tuning_mae": np.mean([fold.mae for fold in inner]),
            "n_loci": len(self.real.clock.loci),
            "n_samples": held_out.n,
            "unit": self.studied.cohort.unit,
            "label": self.label,
            "simulated": self.studied.simulated,
        }

    @property
    def has_skill(self) -> bool:
        """Whether its error is clearly below that of predicting the mean age."""
        guessing = np.abs(self.real.design.mean_age() - self.real.design.age)
        return error_change(self.errors - guessing, self.studied)[2] < 0


def tabulate(models: Iterable[Model]) -> pd.DataFrame:
    """List models with their held-out accuracy."""
    return pd.DataFrame([model.row for model in models])


def columns(studied: Studied, first: str, *, loci: str = "Loci") -> dict[str, str]:
    """Give the headings under which to show `tabulate`'s table."""
    return {
        "label": first,
        "n_loci": loci,
        "tuning_r2": "Tuning R²",
        "tuning_mae": "Tuning MAE",
        "r2": "Held-out R²",
        "mae": f"Held-out MAE ({studied.cohort.unit})",
        "mean_age_mae": "MAE of the mean age",
        "shuffled_r2": "R², ages shuffled",
    }


def error_change(differences: pd.Series, studied: Studied) -> tuple[float, float, float]:
    """Give the mean of paired differences in error with its 95% interval, counting donors once."""
    from scipy.special import stdtrit

    samples = studied.cohort.samples
    donors = samples.get("donor", samples["content"]).fillna(samples["content"])
    by_donor = differences.groupby(donors).mean()
    margin = stdtrit(len(by_donor) - 1, 0.975) * by_donor.sem()
    return differences.mean(), differences.mean() - margin, differences.mean() + margin


def performance(model: Model) -> str:
    """Word a model's held-out accuracy beside that of the mean age, for use after a verb."""
    row = tabulate([model]).iloc[0]
    return (
        f"a held-out error of {number(row.mae, 1)} {row.unit} (R² {number(row.r2)}), against "
        f"{number(row.mean_age_mae, 1)} for predicting the mean age"
    )


def shuffled_sentence(models: Sequence[Model]) -> str:
    """Report the control on shuffled ages."""
    best = tabulate(models)["shuffled_r2"].max()
    warning = ", so in this cohort values up to that can be luck" if best >= 0.1 else ""
    return (
        f"With the ages shuffled, the best of the {count(len(models), 'model')} reaches an R² of "
        f"{number(best)}{warning}."
    )


def empty_sentence(models: Sequence[Model]) -> str:
    """Name the models that had nothing to train on in some folds."""
    empty = [
        f"{model.label} ({model.n_empty_folds} of {model.real.design.n_folds} folds)"
        for model in models
        if model.n_empty_folds
    ]
    if not empty:
        return ""
    return (
        "Where training leaves no locus, the model predicts the mean age. "
        f"That happened for {listing(empty)}."
    )


def save_clocks(models: Iterable[Model], path: Callable[[str], Path]) -> str:
    """Save each clock that has any locus, and say where."""
    names = []
    for model in models:
        if model.real.clock.loci.empty:
            continue
        cohort, row = model.studied.cohort, model.row
        provenance = {
            "trained_on": f"{cohort.name}, {count(len(cohort.samples), 'sample')}",
            "ages": f"{cohort.samples['age'].min():g} to {cohort.samples['age'].max():g}",
            "held_out_mae": f"{row['mae']:.3g}",
            "simulated": "yes" if cohort.simulated else "no",
        }
        rule = cohort.rule.min_coverage
        clock = model.real.clock
        file = path(f"clock_{cohort.name}_{model.name}.csv")
        save_clock(
            SavedClock(model.name, clock, cohort.unit, rule, cohort.scoring, provenance), file
        )
        names.append(file.name)
    if not names:
        return ""
    return (
        f"Each clock, rebuilt on all samples, is saved among the results. To apply one to new "
        f"samples: clockbook predict SHEET --clock results/{names[0]}"
    )
