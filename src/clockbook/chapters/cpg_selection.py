"""Chapter 2: whether a clock's heaviest CpGs track age, noise or disease."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from clockbook.arrays.audit import audited
from clockbook.arrays.clock import MAX_MISSING_WEIGHT
from clockbook.arrays.cohort import load_cohort
from clockbook.arrays.cpg_statistics import cpg_statistics
from clockbook.arrays.importance import MIN_CPGS, importances, rank_correlations, summarise
from clockbook.cache import cached
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, listing, number, percent
from clockbook.chapters.ranges import span
from clockbook.datasets.clocks import study_clocks
from clockbook.errors import Unsupported
from clockbook.study import Study

SUBJECTS = {
    "r2": "how closely it follows age",
    "noise_r2": "how much its noise changes with age",
    "log_p": "how much it differs in patients",
}
BOUNDS = (0.3, 0.5)  # Where Cohen's medium and large correlations begin.
NAMES = {"importance": "weight ÷ standard error", "importance_sd": "weight × SD"}


class Parameters(ChapterParameters):
    """`min_samples`: the fewest controls, or patients, on which a CpG is measured."""

    min_samples: Annotated[int, Field(ge=4)] = 10


@dataclass(frozen=True)
class Selection:
    """The CpGs of each clock. Every table has the columns ``clock`` and ``label``.

    Attributes
    ----------
    cpgs, correlations, clocks
        From `importances`, `rank_correlations` and `summarise`.
    left_out
        Labels of the clocks with too little of their weight measured.
    """

    cpgs: pd.DataFrame
    correlations: pd.DataFrame
    clocks: pd.DataFrame
    left_out: tuple[str, ...]
    n_control: int
    n_case: int


@cached
def analyse(study: Study, parameters: Parameters) -> Selection:
    """Measure each clock's CpGs in the audited samples, and relate that to their importance."""
    cohort, fewest = audited(load_cohort(study)), parameters.min_samples
    age, case = cohort.samples["age"], cohort.samples["case"]
    if (~case).sum() < fewest or age[~case].nunique() < 3:
        raise Unsupported(
            f"It needs at least {fewest} controls of three or more ages; the study has "
            f"{count((~case).sum(), 'control')} of {count(age[~case].nunique(), 'age')}."
        )
    cpgs, correlations, summaries, left_out = [], [], [], []
    for clock in study_clocks(study):
        statistics = cpg_statistics(cohort.betas(clock.cpgs), age, case)
        statistics.loc[statistics["n_case"] < fewest, ["u", "p", "log_p"]] = np.nan
        table = importances(clock, statistics[statistics["n"] >= fewest])
        unmeasured = clock.missing_weight(~clock.cpgs.isin(table.index))
        if unmeasured > MAX_MISSING_WEIGHT or len(table) < MIN_CPGS:
            left_out.append(clock.label)
            continue
        # A few CpGs shared with another clock do not speak for this one.
        if clock.missing_weight(statistics["log_p"].isna().to_numpy()) > MAX_MISSING_WEIGHT:
            table[["u", "p", "log_p"]] = np.nan
        key = {"clock": clock.name, "label": clock.label}
        cpgs.append(table.reset_index().assign(**key))
        correlations += [key | row for row in rank_correlations(table).to_dict("records")]
        summaries.append(key | summarise(table))
    if not correlations:
        raise Unsupported(
            f"It needs CpGs that carry {percent(1 - MAX_MISSING_WEIGHT)} of some clock's weight."
        )
    return Selection(
        cpgs=pd.concat(cpgs, ignore_index=True),
        correlations=pd.DataFrame(correlations),
        clocks=pd.DataFrame(summaries),
        left_out=tuple(left_out),
        n_control=int((~case).sum()),
        n_case=int(case.sum()),
    )


def answer(found: Selection) -> list[str]:
    """Say how importance goes with each measure, and how much weight is misaligned."""
    typical = found.correlations.groupby(["measure", "importance"], sort=False)["rho"].median()
    opening = "In a typical clock" if len(found.clocks) > 1 else f"In {found.clocks['label'][0]}"
    sentences: list[str] = []
    for measure, rho in typical.groupby("measure", sort=False):
        link = f"{_strength(rho)} related to {SUBJECTS[str(measure)]}"
        evidence = listing(f"{number(value)} by {NAMES[key[1]]}" for key, value in rho.items())
        if sentences:
            sentences.append(f"Importance is {link} (ρ = {span(rho)}).")
        else:
            sentences += [
                f"{opening}, a CpG's importance is {link}.",
                f"The {'median ' * (len(found.clocks) > 1)}rank correlation ρ is {evidence}.",
            ]
    share = span(100 * found.clocks["misaligned_weight"], 0)
    sentences.append(
        f"CpGs that pull against their own age trend carry {share}% of a clock's weight."
    )
    return sentences


def _strength(rho: pd.Series) -> str:
    """Put the weakest and the strongest correlation in words."""
    words = np.array(["weakly", "moderately", "strongly"])
    ends = np.searchsorted(BOUNDS, [rho.abs().min(), rho.abs().max()], "right")
    inversely = ", and inversely," if rho.max() <= -BOUNDS[0] else ""
    return " to ".join(words[np.unique(ends)]) + inversely if ends.any() else "only weakly"


def describe_scope(found: Selection) -> list[str]:
    """Name the clocks that cannot be measured, or not in patients."""
    tested = found.cpgs.groupby("label", sort=False)["log_p"].count() > 0
    sentences = []
    if found.left_out:
        sentences.append(f"Too few CpGs of {listing(found.left_out)} are measured to include here.")
    if not tested.any():
        sentences.append("Too few patients are measured to contrast them with controls.")
    elif not tested.all():
        sentences.append(f"Patients lack the CpGs of {listing(tested.index[~tested])}.")
    return sentences


def describe_signs(found: Selection) -> list[str]:
    """Name the clocks whose important CpGs clearly follow age more, or less, than the rest."""
    sentences = []
    with_age = found.correlations[found.correlations["measure"] == "r2"]
    for importance, rows in with_age.groupby("importance"):
        sides = {"positive": rows["low"] > 0, "negative": rows["high"] < 0}
        clear = [
            f"{side} for {listing(rows['label'][on])}" for side, on in sides.items() if on.any()
        ]
        verdict = f"clearly {', and '.join(clear)}" if clear else "not clearly above or below zero"
        sentences.append(f"By {NAMES[str(importance)]}, the correlation with age R² is {verdict}.")
    return sentences
