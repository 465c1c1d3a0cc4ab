"""Chapter 1: who is in the study, and which clocks can be scored."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from clockbook.arrays.audit import PACE_RAW_SUM, audit_scores, coverage, filling_error
from clockbook.arrays.cells import with_cell_fractions
from clockbook.arrays.clock import MAX_MISSING_WEIGHT
from clockbook.arrays.cohort import Cohort, load_cohort
from clockbook.arrays.roles import ROLES
from clockbook.arrays.scoring import Score
from clockbook.cache import cached
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, listing, number, p_value, percent
from clockbook.chapters.ranges import span
from clockbook.datasets.clocks import study_clocks
from clockbook.stats.confounders import confounding
from clockbook.study import Study

SHARES = (0.01, 0.02, 0.05, 0.1, MAX_MISSING_WEIGHT, 0.2, 0.3, 0.5)
NEARLY_ALL = 0.05  # The most weight that a control may lack before any is dropped.
MIN_SAMPLES_FOR_FILLING = 10
MIN_CPGS_FOR_FILLING = 50  # Fewer cannot be divided into the shares above.
CELL_NAMES = {
    "gran": "granulocyte",
    "cd4t": "CD4 T-cell",
    "cd8t": "CD8 T-cell",
    "b": "B-cell",
    "nk": "NK-cell",
    "mono": "monocyte",
}


class Parameters(ChapterParameters):
    """`confounded`: the share of patient status that a factor must explain to be called out."""

    confounded: Annotated[float, Field(ge=0, le=1)] = 0.01
    n_draws: Annotated[int, Field(ge=10, le=10_000)] = 200


@dataclass(frozen=True)
class Cohorts:
    """The study's array samples.

    Attributes
    ----------
    samples
        Source, cohort, group, case and age of every sample.
    audited
        The same for those on which clocks are audited: all of them, if none has that role.
    scores
        Every sample with its roles and, if it is audited, its score on each clock.
    groups, roles
        Ages by source, cohort and group; CpGs and roles by source.
    coverage, confounding
        From the functions of those names, on the audited samples.
    filling
        `filling_error` of each age clock on the controls that have nearly all its probes, with
        their number ``n`` and the SD of their residuals, ``residual_sd``.
    """

    samples: pd.DataFrame
    audited: pd.DataFrame
    scores: pd.DataFrame
    groups: pd.DataFrame
    roles: pd.DataFrame
    coverage: pd.DataFrame
    confounding: pd.DataFrame
    filling: pd.DataFrame
    notes: tuple[str, ...]
    split: bool


@cached
def analyse(study: Study, parameters: Parameters) -> Cohorts:
    """Describe the samples, the clocks' coverage of them, and what goes with their groups."""
    everyone = load_cohort(study)
    audit = everyone.with_role("audit") if everyone.samples["audit"].any() else everyone
    scores = audit_scores(audit, study_clocks(study))
    factors = confounding(with_cell_fractions(audit).samples)
    factors["factor"] = factors["factor"].map(_factor_name)
    factors["confounded"] = (factors["explained"] >= parameters.confounded) & (
        factors["fdr"] < 0.05
    )
    values = pd.DataFrame(
        {name: each.values for name, each in scores.items() if not each.refusal},
        audit.samples.index,
    )
    shown = ["source", "cohort", "group", "case", "age"]
    return Cohorts(
        samples=everyone.samples[shown],
        audited=audit.samples[shown],
        scores=pd.concat([everyone.samples[[*shown, *ROLES]], values], axis="columns"),
        groups=_groups(everyone.samples),
        roles=_roles(everyone),
        coverage=coverage(scores, audit.samples["case"]),
        confounding=factors,
        filling=_filling(audit, scores, n_draws=parameters.n_draws, seed=study.seed),
        notes=everyone.notes,
        split=everyone.split,
    )


def _factor_name(column: str) -> str:
    cell = column.removeprefix("cell_")
    return column if cell == column else f"{CELL_NAMES.get(cell, cell)} fraction"


def _groups(samples: pd.DataFrame) -> pd.DataFrame:
    sex = samples.get("sex", pd.Series(index=samples.index, dtype="str"))
    samples = samples.assign(female=sex.map({"F": 100.0, "M": 0.0}))
    table = samples.groupby(["source", "cohort", "case", "group"], sort=False).agg(
        n=("age", "size"),
        age_mean=("age", "mean"),
        age_sd=("age", "std"),
        age_min=("age", "min"),
        age_max=("age", "max"),
        female_percent=("female", "mean"),
    )
    order = {source: rank for rank, source in enumerate(samples["source"].unique())}
    table = table.sort_index(
        key=lambda level: level.map(order) if level.name == "source" else level
    )
    return table.reset_index()


def _roles(cohort: Cohort) -> pd.DataFrame:
    by_source = cohort.samples.groupby("source", sort=False)
    sizes = {
        "n": by_source.size(),
        "n_cpgs": pd.Series({source: len(store.cpgs) for source, store in cohort.stores.items()}),
    }
    return by_source[list(ROLES)].sum().assign(**sizes).reset_index()


def _filling(audit: Cohort, scores: dict[str, Score], *, n_draws: int, seed: int) -> pd.DataFrame:
    tables = []
    for name, score in scores.items():
        clock = score.clock
        complete = (score.missing_weight <= NEARLY_ALL) & ~audit.samples["case"]
        plain = clock.predicts_age and clock.normalisation == "none" and clock.means.notna().all()
        if (
            plain
            and np.count_nonzero(clock.weights) >= MIN_CPGS_FOR_FILLING
            and complete.sum() >= MIN_SAMPLES_FOR_FILLING
        ):
            controls = audit.subset(complete)
            betas = controls.betas(clock.cpgs)
            errors = filling_error(clock, betas, SHARES, n_draws=n_draws, seed=seed)
            sd = (score.values[complete] - controls.samples["age"]).std()
            tables.append(
                errors.assign(clock=name, label=clock.label, n=len(betas), residual_sd=sd)
            )
    return pd.concat(tables).reset_index() if tables else pd.DataFrame()


def answer(found: Cohorts) -> list[str]:
    """Say who is audited, with which clocks, and what their groups are confounded with."""
    audited, table = found.audited, found.coverage
    n_case = int(audited["case"].sum())
    clocks = table[table["clock"] != PACE_RAW_SUM]
    nobody = clocks["n_unscored"] == len(audited)
    partly = (clocks["n_unscored"] > 0) & ~nobody
    sentences = [
        f"The audit covers {count(len(audited) - n_case, 'control')} and "
        f"{count(n_case, 'patient') if n_case else 'no patients'}, and "
        f"{(~nobody).sum() or 'none'} of the {len(clocks)} clocks "
        f"can be scored{' in at least some of them' if partly.any() else ''}.",
        f"They are aged {span(audited['age'], 0)} and come from "
        f"{count(audited['cohort'].nunique(), 'cohort')}.",
    ]
    if partly.any():
        sentences.append(f"Some samples lack the probes for {listing(clocks['label'][partly])}.")
    if nobody.any():
        sentences.append(
            f"Every sample lacks too many probes for {listing(clocks['label'][nobody])}."
        )
    return [*sentences, _confounders(found)]


def _confounders(found: Cohorts) -> str:
    factors = found.confounding.dropna(subset="explained")
    if found.audited["case"].nunique() < 2:
        return "With one group only, patients cannot be compared with controls."
    if factors.empty:
        return ""
    if not factors["confounded"].any():
        return f"Patient status is not clearly tied to {listing(_merge_cells(factors), last='or')}."
    tied = factors[factors["confounded"]].sort_values("explained", ascending=False)
    return (
        f"Patient status is confounded with {listing(_merge_cells(tied))}, so a clock could "
        "separate the groups without seeing the disease."
    )


def _merge_cells(factors: pd.DataFrame) -> list[str]:
    return list(factors["factor"].str.replace(".* fraction", "cell mix", regex=True).unique())


def describe_roles(found: Cohorts) -> list[str]:
    """Say where the training samples come from."""
    n_other = len(found.samples) - len(found.audited)
    return [
        f"The {count(n_other, 'sample')} outside the audit serve only the chapters that build new "
        "clocks."
        if n_other
        else "",
        "The study names no separate training cohort, so training, validation and test samples "
        "come from a seeded split by donor."
        if found.split
        else "",
    ]


def describe_confounding(found: Cohorts) -> list[str]:
    """Give the evidence for each factor that is confounded with patient status."""
    factors = found.confounding
    sentences = []
    tied = factors[factors["confounded"]].sort_values("explained", ascending=False)
    # One cell type speaks for the rest, which move against it because fractions sum to one.
    is_cell = tied["factor"].str.endswith(" fraction")
    for row in tied[~(is_cell & is_cell.duplicated())].itertuples():
        if pd.isna(row.n_levels):
            side = "higher" if row.cohens_d > 0 else "lower"
            detail = f": it is {side} in patients (d = {number(row.cohens_d)})"
        else:
            detail = f": {row.n_one_sided} of its {row.n_levels} levels hold only one of the groups"
            detail = detail if row.n_one_sided else ""
        sentences.append(
            f"{row.factor[0].upper()}{row.factor[1:]} explains {percent(row.explained)} of patient "
            f"status in {count(row.n, 'sample')} ({p_value(row.p)}){detail}."
        )
    if found.audited["case"].nunique() < 2:
        return ["There is only one group, so nothing can be confounded with it."]
    if "batch" not in set(factors["factor"]):
        sentences.append("The sample sheet does not tell batches apart, so they are not checked.")
    return sentences


def describe_coverage(found: Cohorts) -> str:
    """Explain the stand-in for DunedinPACE, if it is used."""
    if PACE_RAW_SUM not in set(found.coverage["clock"]):
        return ""
    return (
        "DunedinPACE first normalises each sample against 20,000 background probes. "
        "Because these are lacking, the book also shows its weights applied to raw betas, as "
        "“PACE raw sum”. That sum is not DunedinPACE, and its values are not a pace of ageing."
    )


def describe_filling(found: Cohorts) -> list[str]:
    """Say what filling costs at the limit, beside the spread of healthy people and zero-filling."""
    if found.filling.empty:
        return [
            f"Measuring this needs {MIN_SAMPLES_FOR_FILLING} controls with nearly all the probes "
            "of an age clock, which the study does not have."
        ]
    limit = found.filling[found.filling["share"] == MAX_MISSING_WEIGHT]
    return [
        f"At the limit of {percent(MAX_MISSING_WEIGHT)}, filling moves a control's age by "
        f"{span(limit['median'], 1)} years on average, which is "
        f"{span(limit['median'] / limit['residual_sd'], 2)} times the SD of the same clock's "
        "residuals.",
        f"Filling with zero would move it by {span(limit['zero'], 1)} years.",
    ]
