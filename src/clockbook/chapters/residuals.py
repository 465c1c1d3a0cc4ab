"""Chapter 4: whether published clocks can tell patients from controls."""

from dataclasses import dataclass
from typing import Annotated

import pandas as pd
from pydantic import Field

from clockbook.arrays.audit import PACE, PACE_RAW_SUM, audit_scores, audited
from clockbook.arrays.cells import with_cell_fractions
from clockbook.arrays.cohort import load_cohort
from clockbook.arrays.residuals import (
    POOLED,
    by_cohort,
    by_decade,
    by_disease,
    least_squares,
    residual,
)
from clockbook.cache import cached
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, listing, number, p_value, percent
from clockbook.chapters.ranges import span
from clockbook.datasets.clocks import study_clocks
from clockbook.errors import Unsupported
from clockbook.stats.age_error import accuracy
from clockbook.stats.effect_sizes import size_label
from clockbook.study import Study

MIN_CONTROLS = 3


class Parameters(ChapterParameters):
    """`fdr`: the false discovery rate at which a difference counts as found."""

    fdr: Annotated[float, Field(gt=0, lt=1)] = 0.05


@dataclass(frozen=True)
class Residuals:
    """The audit of each clock that scores some controls.

    Attributes
    ----------
    effects
        `by_cohort`, with each clock's ``label``, ``unit`` and ``predicts_age``. Pooled rows also
        have `least_squares`, and the controls' ``age_r`` (score with age) and ``age_slope``
        (residual per year).
    diseases
        `by_disease`, if there are several diseases; otherwise empty.
    decades
        `by_decade` of the controls, for each clock that predicts age, without the thinnest.
    values
        For the figures: ``clock``, ``label``, ``unit``, ``age``, ``case`` and ``value``.
    unscored
        Labels of the other clocks.
    """

    effects: pd.DataFrame
    diseases: pd.DataFrame
    decades: pd.DataFrame
    values: pd.DataFrame
    unscored: tuple[str, ...]
    fdr: float

    @property
    def pooled(self) -> pd.DataFrame:
        """One row for each clock, over all cohorts."""
        return self.effects[self.effects["cohort"] == POOLED]

    @property
    def compared(self) -> pd.DataFrame:
        """The pooled rows in which patients could be compared with controls."""
        return self.pooled.dropna(subset="cohens_d")

    @property
    def cohorts(self) -> pd.DataFrame:
        """One row for each clock and cohort; none if there is a single cohort."""
        rows = self.effects[self.effects["cohort"] != POOLED]
        return rows if rows["cohort"].nunique() > 1 else rows.head(0)

    @property
    def pace(self) -> pd.DataFrame:
        """The `values` of DunedinPACE and of its raw sum."""
        return self.values[self.values["clock"].isin([PACE, PACE_RAW_SUM])]


@cached
def analyse(study: Study, parameters: Parameters) -> Residuals:
    """Score the audited samples, and compare patients with controls on each clock."""
    cohort = with_cell_fractions(audited(load_cohort(study)))
    samples = cohort.samples
    age, case = samples["age"], samples["case"]
    if (~case).sum() < MIN_CONTROLS:
        raise Unsupported(f"It needs {MIN_CONTROLS} controls; the study has {(~case).sum()}.")
    every = audit_scores(cohort, study_clocks(study))
    scores = {
        name: score
        for name, score in every.items()
        if score.values[~case].nunique() >= MIN_CONTROLS
    }
    if not scores:
        raise Unsupported("It needs the CpGs of at least one clock; Chapter 1 says which it lacks.")

    residuals = {name: residual(score, age) for name, score in scores.items()}
    clocks = pd.DataFrame(
        [(name, s.clock.label, s.clock.unit, s.clock.predicts_age) for name, s in scores.items()],
        columns=["clock", "label", "unit", "predicts_age"],
    )
    pooled = [
        {"clock": name, "cohort": POOLED}
        | least_squares(residuals[name], samples)
        | _age_trend(score.values[~case].dropna(), age, score.clock.predicts_age)
        for name, score in scores.items()
    ]
    values = pd.concat(
        samples[["age", "case"]].join(each.rename("value"), how="inner").assign(clock=name)
        for name, each in residuals.items()
    ).merge(clocks)
    decades = pd.concat(
        by_decade(each[~case], age).assign(clock=name) for name, each in residuals.items()
    ).merge(clocks)
    several = samples["group"][case].nunique() > 1
    return Residuals(
        effects=by_cohort(residuals, samples).merge(pd.DataFrame(pooled), how="left").merge(clocks),
        diseases=by_disease(residuals, samples).merge(clocks) if several else pd.DataFrame(),
        decades=decades[decades["predicts_age"] & (decades["n"] >= MIN_CONTROLS)],
        values=values,
        unscored=tuple(score.clock.label for name, score in every.items() if name not in scores),
        fdr=parameters.fdr,
    )


def _age_trend(scores: pd.Series, age: pd.Series, predicts_age: bool) -> dict[str, float]:
    fit = accuracy(scores, age.loc[scores.index])
    return {"age_r": fit.r, "age_slope": fit.slope - predicts_age}


def answer(found: Residuals) -> list[str]:
    """Say which clocks separate the groups once age and cohort are allowed for, and how well."""
    rows = found.compared
    if rows.empty:
        return [
            "The study has too few scored patients to ask whether a clock detects disease.",
            describe_range(found),
        ]
    tested = rows.dropna(subset="adjusted_p")
    if tested.empty:
        return [
            f"Patients differ from controls by d = {span(rows['cohens_d'])} on "
            f"{count(len(rows), 'clock')}, but the study's design cannot tell disease from cohort, "
            "batch or age.",
            describe_range(found),
        ]
    hits = tested[tested["adjusted_fdr"] < found.fdr]
    top = (hits if len(hits) else tested).sort_values("adjusted_d", key=abs).iloc[-1]
    return [
        f"Once {'age and cohort are' if len(found.cohorts) else 'age is'} allowed for, "
        f"{_verdict(tested, hits, size_label(top['adjusted_d']))}.",
        f"{'That' if len(hits) else 'The largest estimate'} is on {top['label']}: "
        f"d = {_with_interval(top)}."
        if len(tested) > 1
        else f"Its d is {_with_interval(top)}.",
        _directions(hits),
        _strongest_disease(found) or (_further(top) if len(hits) else ""),
        f"The false discovery rate is held at {100 * found.fdr:g}%, and the study has 80% power "
        f"for an unadjusted d of {span(rows['detectable_d'])}.",
    ]


def _verdict(tested: pd.DataFrame, hits: pd.DataFrame, size: str) -> str:
    who = f"{len(hits) or 'none'} of {len(tested)} clocks"
    if len(tested) == 1:
        who = tested["label"].item()
    if hits.empty:
        amount = "no" if len(tested) == 1 else "a"
        return f"{who} shows {amount} clear difference between patients and controls"
    verb, which = ("show", "the largest") if len(hits) > 1 else ("shows", "it")
    return f"{who} {verb} a difference between patients and controls, and {which} is {size}"


def _with_interval(row: pd.Series) -> str:
    d, low, high = (number(row[f"adjusted_{key}"]) for key in ("d", "d_low", "d_high"))
    return f"{d}, 95% interval {low} to {high}"


def _directions(hits: pd.DataFrame) -> str:
    sides = {"higher": hits["adjusted_d"] > 0, "lower": hits["adjusted_d"] < 0}
    parts = [f"{side} on {listing(hits['label'][on])}" for side, on in sides.items() if on.any()]
    return f"Patients score {', and '.join(parts)}." if parts else ""


def _strongest_disease(found: Residuals) -> str:
    if found.diseases.empty or not (clear := found.diseases["adjusted_fdr"] < found.fdr).any():
        return ""
    top = found.diseases[clear].sort_values("adjusted_d", key=abs).iloc[-1]
    return (
        f"Taking one disease at a time, the strongest effect is {size_label(top['adjusted_d'])} "
        f"({top['label']} in {top['group']}, d = {_with_interval(top)}). {_further(top)}"
    ).strip()


def _further(row: pd.Series) -> str:
    """Say what is left of an effect after the further adjustments that the study allows."""
    steps = {"within_batch": "within batches", "cell_adjusted": "once cell mix is allowed for too"}
    left = [
        f"{number(row[f'{step}_d'])} {words} ({number(row[f'{step}_d_low'])} to "
        f"{number(row[f'{step}_d_high'])})"
        for step, words in steps.items()
        if pd.notna(row[f"{step}_d_low"])
    ]
    subject = f"{row['label']} in {row['group']}" if "group" in row else row["label"]
    return f"For {subject}, d is {', and '.join(left)}." if left else ""


def describe_scope(found: Residuals) -> list[str]:
    """Name the clocks that are missing, or that have no patients to compare."""
    alone = found.pooled["label"][found.pooled["cohens_d"].isna()]
    return [
        f"{listing(found.unscored)} cannot be scored in these samples." if found.unscored else "",
        f"Too few patients can be scored with {listing(alone)}." if len(alone) else "",
        "“PACE raw sum” is DunedinPACE's weights without its normalisation."
        if PACE_RAW_SUM in set(found.pooled["clock"])
        else "",
    ]


def describe_range(found: Residuals) -> str:
    """Say how far from the mean a healthy person can lie on the most precise clock."""
    ages = found.pooled[found.pooled["predicts_age"]]
    if ages.empty:
        return ""
    half = (ages["ipr_high"] - ages["ipr_low"]) / 2
    best, worst = (
        f"{number(half[row], 1)} years on {ages['label'][row]}"
        for row in (half.idxmin(), half.idxmax())
    )
    reach = best if len(ages) == 1 else f"{best}, the most precise clock, and {worst}, the least"
    return f"The controls' 95% range reaches either side of their mean by {reach}."


def describe_overlap(found: Residuals) -> str:
    """Say how many patients a clock would single out."""
    rows = found.compared
    if rows.empty:
        return ""
    return (
        f"Outside that range fall {span(100 * rows['patients_outside'], 0)}% of patients and "
        f"{span(100 * rows['controls_outside'], 0)}% of controls"
        f"{', depending on the clock' if len(rows) > 1 else ''}."
    )


def describe_drift(found: Residuals) -> str:
    """Say how the controls' residuals change with age."""
    rows = found.pooled[found.pooled["predicts_age"]].dropna(subset="age_slope")
    if rows.empty:
        return ""
    return (
        f"In controls, the residual changes by {span(10 * rows['age_slope'], 1, signed=True)} "
        "years for each decade of age."
    )


def describe_cohorts(found: Residuals) -> list[str]:
    """Say how much the cohorts differ, and what pooling them hides."""
    if found.cohorts.empty:
        return []
    sentences = []
    means = found.cohorts[found.cohorts["predicts_age"]].dropna(subset="control_mean")
    if means["cohort"].nunique() > 1:
        by_clock = means.groupby("label")["control_mean"]
        label = (by_clock.max() - by_clock.min()).idxmax()
        sentences.append(
            f"The controls' mean residual on {label} is "
            f"{span(by_clock.get_group(label), 1, signed=True)} years, depending on the cohort."
        )
    if len(rows := found.compared.dropna(subset="adjusted_d")):
        moved = rows.loc[(rows["adjusted_d"] - rows["cohens_d"]).abs().idxmax()]
        sentences.append(
            f"The largest change from adjusting is on {moved['label']}, from d = "
            f"{number(moved['cohens_d'])} to "
            f"{number(moved['adjusted_d'])}."
        )
    tested = found.compared.dropna(subset="cohorts_differ_p")
    if len(varied := tested[tested["cohorts_differ_p"] * len(tested) < found.fdr]):
        names = (f"{row.label} ({p_value(row.cohorts_differ_p)})" for row in varied.itertuples())
        sentences.append(f"The effect itself differs between cohorts for {listing(names)}.")
    return sentences


def describe_diseases(found: Residuals) -> list[str]:
    """Say which clocks see each disease."""
    if found.diseases.empty:
        return []
    tested = found.diseases.dropna(subset="adjusted_fdr")
    hits = tested[tested["adjusted_fdr"] < found.fdr]
    sentences = [
        f"In {group}, patients differ from controls on "
        f"{listing(f'{row.label} (d = {number(row.adjusted_d)})' for row in rows.itertuples())}."
        for group, rows in hits.groupby("group")
    ]
    if unseen := sorted({*tested["group"]} - {*hits["group"]}):
        sentences.append(
            f"No clock shows a clear difference in {listing(unseen, last='or', most=8)}."
        )
    return sentences


def describe_pace(found: Residuals) -> list[str]:
    """Say how closely DunedinPACE follows age, which it was not trained on."""
    rows = found.pooled[found.pooled["clock"].isin(found.pace["clock"])].dropna(subset="age_r")
    return [
        f"In controls, {row.label} has a correlation of {number(row.age_r)} with age, which "
        f"accounts for {percent(row.age_r**2)} of its variance."
        for row in rows.itertuples()
    ]
