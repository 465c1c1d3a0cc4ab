"""How scores move with any number, under the rules for batches and donors that diseases get."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.stats.adjustment import Adjustment, design_of
from clockbook.stats.effect_sizes import critical_value
from clockbook.stats.labels import MIN_PEOPLE, aligned, column_names, n_people

_NUMBERS = ["shift", "shift_low", "shift_high", "p", "se", "df"]


def associations(
    scores: pd.DataFrame,
    values: pd.Series,
    samples: pd.DataFrame,
    *,
    adjust: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Regress each clock on a number, such as a dose or a 0 or 1 for being treated.

    Batches and donors are handled as by `adjusted_effect`.

    Parameters
    ----------
    scores
        Samples by clocks. NaN is left out.
    values
        By sample ID. NaN is left out.
    samples
        With ``cohort``, ``batch`` and ``donor``, if they are known.
    adjust
        Columns to adjust for besides cohort and batch. Age is not among them unless it is named.
        With ``"donor"``, people are compared with themselves.

    Returns
    -------
    By ``clock``: the ``shift`` for one unit of `values`, its 95% interval ``shift_low`` to
    ``shift_high``, ``p``, the standard error ``se`` and its ``df``, the ``n`` samples of
    ``n_people`` that took part, ``adjusted_for``, and the ``reason`` if there is no estimate.
    """
    scores = pd.DataFrame(scores)
    samples, values = aligned(samples, scores, "row in `samples`"), aligned(values, scores, "value")
    if not pd.api.types.is_numeric_dtype(values):
        raise InputError(
            "`values` must be numbers. Compare labels with one, as in diet == 'vegan'."
        )
    variables = column_names(adjust, [*samples, "cohort", "batch", "cells"])
    values, scores = values.astype(float), scores.where(values.notna(), axis="index")
    tables = []
    # Clocks that score the same samples share the work of one regression.
    for _, alike in scores.T.groupby([gaps.tobytes() for gaps in scores.isna().to_numpy().T]):
        known = alike.T.dropna()
        tables.append(
            _fit(known, values[known.index].to_numpy(), samples.loc[known.index], variables)
        )
    return pd.concat(tables).loc[scores.columns].rename_axis("clock")


def _fit(
    scores: pd.DataFrame, values: np.ndarray, people: pd.DataFrame, variables: Sequence[str]
) -> pd.DataFrame:
    from scipy.special import stdtr

    table = pd.DataFrame(np.nan, scores.columns, _NUMBERS)
    table = table.assign(n=len(people), n_people=n_people(people), adjusted_for="")
    too_few = f"fewer than {MIN_PEOPLE} people have what it needs"
    if n_people(people) < MIN_PEOPLE:
        return table.assign(reason=too_few)
    if not (spread := values.std()):
        return table.assign(reason="it does not vary")
    values = values / spread  # The regression's tolerances are absolute.
    design = design_of(values, people)
    variables = [name for name in dict.fromkeys([*variables, "cohort"]) if name != "batch"]
    adjustment = Adjustment(people, variables + ["batch"] * (design == "shared"))
    used, adjusted_for = people[adjustment.rows], ", ".join(adjustment.variables)
    table = table.assign(n=len(used), n_people=n_people(used), adjusted_for=adjusted_for)
    if n_people(used) < MIN_PEOPLE:
        return table.assign(reason=too_few)
    shift, se, df = adjustment.shifts(scores.to_numpy(dtype=float), values)
    if design == "confounded" or np.isnan(se).any():
        culprit = "batch" if design == "confounded" else adjusted_for or "batch or donor"
        return table.assign(reason=f"it cannot be told apart from {culprit}")
    shift, se = shift / spread, np.where(np.ptp(scores, axis=0) > 0, se / spread, np.nan)
    reach, p = critical_value(df) * se, 2 * stdtr(df, -np.abs(shift / se))
    table[_NUMBERS] = np.column_stack([shift, shift - reach, shift + reach, p, se, df])
    return table.assign(reason=np.where(np.isnan(se), "the score is constant", ""))
