"""Chapter 6: why the signals of a disease cancel inside a clock."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from clockbook.arrays.audit import audit_scores
from clockbook.arrays.cancellation import (
    Toy,
    measured,
    total_by_chance,
    toy_cancellation,
    unit_weights,
)
from clockbook.arrays.clock import LinearClock
from clockbook.arrays.coherence import Coherence, ShiftMethod, coherence, signal_shifts
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.cohort_scores import cohort_weighted_values
from clockbook.arrays.comparisons import Comparison, comparisons, too_few
from clockbook.arrays.cpg_statistics import age_trends
from clockbook.arrays.ranking import by_size
from clockbook.arrays.recipes import BASIC, prepare, shift_method
from clockbook.cache import cached
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, number, percent
from clockbook.chapters.trained import each_panel
from clockbook.datasets.clocks import study_clocks
from clockbook.errors import Unsupported
from clockbook.stats.cross_fit import Fold, shuffle_labels
from clockbook.study import Study

MIN_GROUP, N_SHUFFLES, N_TOY_CPGS = 10, 20, 12
MAX_WATERFALL_FIGURES = 6
_SUMS = ("upward", "downward", "age_shift")
COLUMNS = {
    "comparison": "Disease",
    "label": "Clock",
    "unit": "Unit",
    "upward": "Upward",
    "downward": "Downward",
    "age_shift": "Net shift",
    "cancelled": "Share cancelled",
    "over_chance": "Total ÷ shuffled",
}


class Parameters(ChapterParameters):
    """How signal shifts are measured, and the size in beta of those planted in the toy."""

    shifts: Literal["auto", "adjusted", "paper"] = "auto"
    toy_shift: Annotated[float, Field(gt=0, le=0.5)] = 0.05


@dataclass(frozen=True)
class Response:
    """One clock's response to one disease. `by_chance` is from `total_by_chance`."""

    clock: LinearClock
    coherence: Coherence
    by_chance: float
    n_control: int
    n_case: int


@dataclass(frozen=True)
class Disease:
    """One comparison of a panel, with each clock that can be scored in it."""

    panel: str
    comparison: Comparison
    responses: list[Response]

    @property
    def label(self) -> str:
        """The disease, its cohort and, if the study has several, its panel."""
        where = ", ".join(filter(None, [self.comparison.cohort, self.panel]))
        return f"{self.comparison.disease} ({where})"


@dataclass(frozen=True)
class Cancellation:
    """Every disease, by panel and from the most patients down. The first supplies the examples.

    Attributes
    ----------
    examples
        Betas of its most raised and most lowered CpG, for their noise, beside ``age`` and ``case``.
    example_shifts
        Their signal shifts.
    """

    diseases: list[Disease]
    method: ShiftMethod
    examples: pd.DataFrame
    example_shifts: pd.Series
    n_example_cpgs: int
    toy: Toy
    left_out: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each clock in each disease."""
        return pd.DataFrame(_row(d, response) for d in self.diseases for response in d.responses)


@cached
def analyse(study: Study, parameters: Parameters) -> Cancellation:
    """Split each clock's response to each disease into its feature shifts."""
    method = shift_method(study, parameters.shifts)
    panels, left_out = each_panel(study, lambda name, people: _panel(name, people, study, method))
    diseases, betas = panels[0]
    samples = diseases[0].comparison.samples
    betas = betas.loc[samples.index]
    betas = betas.loc[:, (betas.notna().mean() >= 0.9) & (betas.std() > 0)]
    if betas.shape[1] < 2:
        raise Unsupported("It needs clock CpGs that are measured in nearly every sample.")
    shifts = signal_shifts(betas, samples["age"], samples["case"], method=method)
    trends = age_trends(betas, samples["age"].mask(samples["case"]))
    clarity = (shifts / (betas.std() * np.sqrt(1 - trends["r2"].fillna(0)))).dropna().sort_values()
    pair = clarity.index[[-1, 0]]

    controls = samples[~samples["case"]]
    few = betas.columns[by_size(trends["r"])[: np.clip(len(controls) // 6, 2, N_TOY_CPGS)]]
    toy = toy_cancellation(
        betas.loc[controls.index, few], controls["age"], shift=parameters.toy_shift, seed=study.seed
    )
    return Cancellation(
        diseases=[disease for own, _ in panels for disease in own],
        method=method,
        examples=betas[pair].join(samples[["age", "case"]]),
        example_shifts=shifts[pair],
        n_example_cpgs=betas.shape[1],
        toy=toy,
        left_out=left_out,
    )


def _panel(
    name: str, panel: Cohort, study: Study, method: ShiftMethod
) -> tuple[list[Disease], pd.DataFrame]:
    """Analyse a panel's diseases, and give the betas of its clocks and candidates too."""
    people = panel.subset(panel.samples.eval("audit or shifts or test"))
    if not (compared := comparisons(people.samples, min_group=MIN_GROUP)):
        raise too_few(people.samples, MIN_GROUP)
    scores = audit_scores(people, study_clocks(study)).values()
    clocks = [score.clock for score in scores if not score.refusal]
    cpgs = pd.Index([cpg for clock in clocks for cpg in clock.cpgs], dtype="str")
    with suppress(Unsupported):  # Too few controls to train on still leaves the published clocks.
        trainer = prepare(panel)
        clocks.append(trainer.clock(trainer.fit(BASIC), BASIC.name, label=BASIC.label))
        cpgs = cpgs.append(trainer.cpgs)

    betas = people.betas(cpgs.unique())
    values = [(clock, measured(cohort_weighted_values(people, clock), betas)) for clock in clocks]
    diseases = [Disease(name, c, _responses(c, values, method, study.seed)) for c in compared]
    if not (diseases := [disease for disease in diseases if disease.responses]):
        raise Unsupported(
            "It needs a clock that can be scored in patients and controls, or enough controls to "
            "train one."
        )
    return diseases, betas


def _responses(
    comparison: Comparison,
    values: list[tuple[LinearClock, pd.DataFrame]],
    method: ShiftMethod,
    seed: int,
) -> list[Response]:
    samples, responses = comparison.samples, []
    everyone = [Fold(samples.index, samples.index)]
    shuffles = shuffle_labels(samples, everyone, n_shuffles=N_SHUFFLES, seed=seed)
    for clock, weighted in values:
        own, weights = weighted[weighted.index.isin(samples.index)], unit_weights(clock)
        n_case = int(samples["case"][own.index].sum())
        shifts = signal_shifts(own, samples["age"], samples["case"], method=method)
        if min(n_case, len(own) - n_case) >= MIN_GROUP and shifts.notna().any():
            chance = total_by_chance(weights, own, samples["age"], shuffles, method)
            found = coherence(weights, shifts)
            responses.append(Response(clock, found, chance, len(own) - n_case, n_case))
    return responses


def _row(disease: Disease, response: Response) -> dict[str, object]:
    clock, found = response.clock, response.coherence
    total = found.upward - found.downward
    return {
        "panel": disease.panel,
        "cohort": disease.comparison.cohort,
        "disease": disease.comparison.disease,
        "comparison": disease.label,
        "clock": clock.name,
        "label": clock.label,
        "unit": clock.unit,
        "n_control": response.n_control,
        "n_case": response.n_case,
        "n_cpgs": len(found.features),
        "n_unmeasured": found.n_unmeasured,
        "coherent": found.coherent,
        "upward": found.upward,
        "downward": found.downward,
        "age_shift": found.age_shift,
        "cancelled": found.cancelled,
        "total_by_chance": response.by_chance,
        "over_chance": total / response.by_chance if response.by_chance else np.nan,
    }


def feature_shifts(found: Cancellation) -> pd.DataFrame:
    """List the weight and shifts of every CpG, for each clock and disease."""
    return pd.concat(
        response.coherence.features.assign(comparison=disease.label, clock=response.clock.name)
        for disease in found.diseases
        for response in disease.responses
    )


def answer(found: Cancellation) -> list[str]:
    """Say how much cancels, give the clearest case, and set the totals against shuffled labels."""
    table = found.table
    in_years = table[table["unit"] == "years"]
    row = (in_years if len(in_years) else table).sort_values("over_chance", ascending=False).iloc[0]
    digits = 1 if row["unit"] == "years" else 3
    up, down, net = (number(row[key], digits, signed=True) for key in _SUMS)
    clocks = count(table["label"].nunique(), "clock")
    scope = f"median over {clocks} and {count(table['disease'].nunique(), 'disease')}"
    return [
        f"Adding up a clock's CpGs cancels {percent(table['cancelled'].median())} of the "
        "difference that they show between patients and controls "
        f"({scope if len(table) > 1 else row['label']}).",
        f"In {row['comparison']}, some CpGs of {row['label']} add {up} {row['unit']} and the "
        f"others {down}, which leaves {net}.",
        "Noise and batch cancel too: with the labels shuffled, the shifts are "
        f"{percent(1 / table['over_chance'].median())} as large.",
    ]


def describe_method(found: Cancellation) -> list[str]:
    """Say which signal shift was used."""
    if found.method == "paper":
        how = "as in the paper: the gap between the patients' and the controls' lines at age 49.5"
    else:
        how = "the difference between patients and controls of one cohort, adjusted for age"
    return [f"Here the signal shift is {how}.", *found.left_out]


def describe_toy(found: Cancellation) -> list[str]:
    """Say what the planted shifts did to the two toy clocks."""
    free, rectified = found.toy.coherences["free"], found.toy.coherences["rectified"]
    errors = found.toy.residuals.query("not case").abs().mean()
    return [
        f"With free weights on {count(len(free.features), 'CpG')}, {percent(free.cancelled)} of "
        "the planted signal cancels, and the copies shift by "
        f"{number(free.age_shift, 1, signed=True)} years.",
        f"The rectified clock keeps {count(len(rectified.features), 'CpG')}, and shifts them by "
        f"{number(rectified.age_shift, 1, signed=True)} years.",
        f"The mean absolute error in controls goes from {number(errors['free'], 1)} to "
        f"{number(errors['rectified'], 1)} years.",
    ]
