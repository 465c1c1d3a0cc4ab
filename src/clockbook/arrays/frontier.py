"""Rows of the table that sets every clock's disease signal against its age error."""

from collections.abc import Mapping

import pandas as pd

from clockbook.arrays.held_out import summary
from clockbook.arrays.methods import LABELS
from clockbook.arrays.residuals import residual
from clockbook.clocks.scoring import Score
from clockbook.stats.held_out import evaluate_scores

# A published clock is compared only if it scores this share of patients and of controls.
MIN_SCORED = 0.9


def targeted_rows(effects: pd.DataFrame, control_mae: pd.Series) -> pd.DataFrame:
    """Summarise the models of `methods.Targeted`, with ``kind``, ``label`` and ``allowance``."""
    table = summary(effects, control_mae)
    form, _, allowance = zip(*(model.partition("@") for model in table.index), strict=True)
    return table.assign(
        kind=["frontier" if each else "targeted" for each in allowance],
        label=[LABELS[each] for each in form],
        allowance=[float(each or "nan") for each in allowance],
    )


def published_rows(
    scores: Mapping[str, Score], everyone: pd.DataFrame, people: pd.DataFrame
) -> tuple[pd.DataFrame, bool]:
    """Evaluate ready-made clocks on one panel's people.

    Parameters
    ----------
    scores, everyone
        The scores and samples of all panels. A person whose sample in this panel lacks a clock's
        CpGs takes the score of the sample with the same cohort and ID in another.

    Returns
    -------
    One row per clock, and whether any score came from another panel.
    """
    rows, borrowed = [], False
    for name, score in scores.items():
        own = residual(score, everyone["age"]).reindex(everyone.index)
        same_person = own.groupby([everyone["cohort"], everyone["matrix_id"]]).transform("first")
        values = own.fillna(same_person).loc[people.index]
        if values.notna().groupby(people["case"]).mean().min() < MIN_SCORED:
            continue
        borrowed |= own.loc[people.index].count() < values.count()
        found = evaluate_scores(values.dropna().to_frame(name), people)
        mae = found.control_mae.where([score.clock.predicts_age])
        rows.append(summary(found.effects, mae).assign(kind="published", label=score.clock.label))
    return pd.concat(rows) if rows else pd.DataFrame(), bool(borrowed)
