"""The one way in which the effect of a disease on a score is estimated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clockbook.errors import check_number
from clockbook.stats.adjustment import Adjustment, BatchDesign, as_d, batch_design
from clockbook.stats.effect_sizes import critical_value, pooled_sds, q_values
from clockbook.stats.labels import MIN_PEOPLE, aligned, column_names, n_people, with_status

USUAL = ("age", "cohort")


@dataclass(frozen=True)
class Effect:
    """Patients minus controls after adjustment. What cannot be estimated is NaN.

    Attributes
    ----------
    shift, shift_low, shift_high
        In the unit of the score, with its 95% interval.
    d, d_low, d_high
        The shift over the unadjusted pooled SD, and its 95% interval.
    p
        Two-sided.
    n_case, n_control
        The samples that took part.
    adjusted_for
        The variables in the regression, separated by commas.
    batches
        How the groups lie across batches: see `batch_design`.
    reason
        Why there is no estimate; empty if there is one.
    """

    shift: float = np.nan
    d: float = np.nan
    d_low: float = np.nan
    d_high: float = np.nan
    p: float = np.nan
    shift_low: float = np.nan
    shift_high: float = np.nan
    n_case: int = 0
    n_control: int = 0
    adjusted_for: str = ""
    batches: BatchDesign = "unknown"
    reason: str = ""


def adjusted_effect(
    score: pd.Series, samples: pd.DataFrame, *, adjust: str | Sequence[str] = USUAL
) -> Effect:
    """Compare patients with controls on a score that was not trained on them.

    Where batches hold both groups, the comparison is within them. Where groups are nested in
    batches, each batch is one unit. Where the two cannot be told apart, there is no estimate.
    A donor's samples never count as independent.

    Parameters
    ----------
    score
        By sample ID. NaN is left out.
    samples
        With ``case``, True for patients, and ``batch`` and ``donor`` if they are known. A sample
        whose status is missing is left out.
    adjust
        Columns to adjust for; ``"cells"`` means all of ``cell_*``. A sample that lacks a number is
        left out, and a missing category counts as one more.
    """
    variables = _variables(adjust, samples, optional=USUAL if adjust is USUAL else ("cohort",))
    if not (isinstance(score, pd.Series) and score.index.equals(samples.index)):
        score = score.dropna() if isinstance(score, pd.Series) else pd.Series(score, samples.index)
        samples = aligned(samples, score, "row in `samples`")
    people = with_status(samples.reset_index(drop=True)[score.notna().to_numpy()])
    return _effects(score.iloc[people.index].to_frame(), people, variables, min_people=2)[0]


def effects(
    scores: pd.DataFrame,
    samples: pd.DataFrame,
    *,
    adjust: str | Sequence[str] = (),
    fdr: float = 0.05,
    exploratory: Sequence[str] = (),
) -> pd.DataFrame:
    """Give the `adjusted_effect` of each disease on each clock, against its own controls.

    Parameters
    ----------
    scores
        Samples by clocks, such as residuals. NaN is left out.
    samples
        With ``age`` and ``case`` and, where known, ``group``, ``cohort``, ``batch`` and ``donor``.
    adjust
        Columns to adjust for besides age, cohort and batch.
    fdr
        The false discovery rate at which an effect is ``clear``.
    exploratory
        Clocks to estimate, but keep out of the family of tests. They get no ``q``.

    Returns
    -------
    A row for each ``clock`` and ``term``, which is the disease: the fields of `Effect`, ``n``,
    and ``q``, Benjamini and Hochberg's value over all rows. A group of fewer than five people
    gets no estimate.
    """
    check_number("fdr", fdr, 0, 1)
    scores = pd.DataFrame(scores).dropna(how="all")
    variables = _variables(USUAL, samples, optional=["cohort"]) + _variables(adjust, samples)
    rows: dict[tuple[str, str], dict[str, object]] = {}
    for term, people in comparisons(aligned(samples, scores, "row in `samples`")).items():
        own = scores.loc[people.index]
        # Clocks that score the same samples share the work of one regression.
        for _, alike in own.T.groupby([gaps.tobytes() for gaps in own.isna().to_numpy().T]):
            known = alike.T.dropna()
            found = _effects(known, people.loc[known.index], variables, min_people=MIN_PEOPLE)
            rows |= {(term, clock): vars(each) for clock, each in zip(known, found, strict=True)}
    order = [(term, clock) for term in dict.fromkeys(t for t, _ in rows) for clock in scores]
    table = pd.DataFrame(
        [{"clock": clock, "term": term, **rows[term, clock]} for term, clock in order],
        columns=["clock", "term", *vars(Effect())],
    ).astype({"clock": str, "term": str} | {k: type(v) for k, v in vars(Effect()).items()})
    q = q_values(table["p"].mask(table["clock"].isin(exploratory)))
    table = table.assign(q=q, n=table["n_case"] + table["n_control"], clear=q < fdr)
    first = ["clock", "term", "shift", "shift_low", "shift_high", "p", "q", "n", "adjusted_for"]
    return table[[*first, *table.columns.difference(first, sort=False)]]


def comparisons(samples: pd.DataFrame, *, min_people: int = 0) -> dict[str, pd.DataFrame]:
    """Pair each disease's patients with the controls of the cohorts that they come from.

    Parameters
    ----------
    samples
        With ``case`` and, where known, ``group`` and ``cohort``.
    min_people
        Leave out a disease with fewer patients, or fewer controls, than this.

    Returns
    -------
    Those rows of `samples`, by disease, in alphabetical order.
    """
    samples = with_status(samples)
    case = samples["case"]
    group, cohort = (
        samples.get(column, pd.Series(np.nan, samples.index)).astype(object).fillna(default)
        for column, default in (("group", "patients"), ("cohort", ""))
    )
    found = {}
    for disease in sorted(group[case].unique(), key=str):
        patients = case & (group == disease)
        controls = ~case & cohort.isin(cohort[patients])
        if min(n_people(samples[patients]), n_people(samples[controls])) >= min_people:
            found[str(disease)] = samples[patients | controls]
    return found


def _variables(
    names: str | Sequence[str], samples: pd.DataFrame, optional: Sequence[str] = ()
) -> list[str]:
    """Check the names. An optional one may be absent, but not there in another letter case."""
    folded = {str(column).lower() for column in samples}
    known = [*samples, *(name for name in (*optional, "batch", "cells") if name not in folded)]
    return column_names(names, known)


def _effects(
    scores: pd.DataFrame, people: pd.DataFrame, variables: Sequence[str], *, min_people: int
) -> list[Effect]:
    """Estimate the effect on each column of scores without gaps."""
    from scipy.special import stdtr

    design = batch_design(people)
    variables = [name for name in dict.fromkeys(variables) if name != "batch"]
    adjustment = Adjustment(people, variables + ["batch"] * (design == "shared"))
    values, case = scores.to_numpy(dtype=float), people["case"].to_numpy()
    used = people[adjustment.rows]
    patients, controls = used[used["case"]], used[~used["case"]]
    adjusted_for = ", ".join(adjustment.variables)
    about = Effect(
        n_case=len(patients), n_control=len(controls), adjusted_for=adjusted_for, batches=design
    )
    if min(n_people(patients), n_people(controls)) < min_people:
        reason = f"there are fewer than {min_people} patients, or controls from their cohorts"
        return [replace(about, reason=reason)] * values.shape[1]

    shift, se, df = estimates = adjustment.shifts(values, case)
    if design == "confounded" or np.isnan(se).any():
        culprit = "batch" if design == "confounded" else adjusted_for or "donor"
        return [replace(about, reason=f"group cannot be told apart from {culprit}")] * len(se)

    d, d_se, _ = as_d(estimates, pooled_sds(values, case), len(case))
    reach = critical_value(df)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {"shift": shift, "d": d, "p": 2 * stdtr(df, -np.abs(shift / se))}
    columns |= {"shift_low": shift - reach * se, "shift_high": shift + reach * se}
    columns |= {"d_low": d - reach * d_se, "d_high": d + reach * d_se}
    return [
        replace(about, **row) if np.isfinite(row["d"]) else replace(about, reason="it is constant")
        for row in pd.DataFrame(columns).to_dict("records")
    ]
