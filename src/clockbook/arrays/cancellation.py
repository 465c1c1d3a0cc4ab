"""How much of a disease's signal cancels inside a clock."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from clockbook.arrays.arguments import checked_betas
from clockbook.arrays.audit import clock_inputs
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.shifts import Coherence, ShiftMethod, coherence, labelled_shifts
from clockbook.clocks.clock import Clock
from clockbook.clocks.scoring import weighted_values
from clockbook.errors import InputError

# Above age 20, Horvath's transform is a straight line with this slope.
_YEARS_PER_UNIT = {"identity": 1, "horvath": 21, "wu": 49 / 12}


def clock_coherence(
    clock: Clock,
    betas: pd.DataFrame | Cohort,
    age: pd.Series,
    case: pd.Series,
    *,
    cohort: pd.Series | None = None,
    method: ShiftMethod = "adjusted",
    shuffles: Iterable[pd.Series] = (),
) -> Coherence:
    """Split any linear clock's response to a disease into the part that each CpG contributes.

    Shifts are measured after the clock's own normalisation, if it has one, and feature shifts
    are in the clock's unit. For a clock on Horvath's scale they hold for adults.

    Parameters
    ----------
    clock
        A published or trained clock for arrays.
    betas, age, case, cohort, method
        As for `signal_shifts`, or a cohort in place of the betas. Samples that the clock cannot
        score are left out.
    shuffles
        Stand-ins for `case`, such as shuffled labels. Each adds a total to ``totals_by_chance``.
    """
    if not isinstance(clock, Clock) or clock.is_for_reads or clock.model is not None:
        raise InputError("Coherence needs a linear clock for arrays, such as find_clock('hannum').")
    if isinstance(betas, Cohort):
        values, betas = clock_inputs(betas, clock), betas.betas(clock.cpgs)
    else:
        betas = checked_betas(betas)
        values = weighted_values(clock, betas)
    if not (scored := values.notna().any(axis="columns").to_numpy()).any():
        raise InputError(f"No sample has enough of the CpGs of {clock.name} to be scored.")
    # A filled beta says nothing about the disease, so its gap is opened again.
    values = values.where(betas.reindex(columns=values.columns).notna())[scored]
    weights = clock.weights * _YEARS_PER_UNIT[clock.transform]

    def shifts(labels: pd.Series) -> pd.Series:
        return labelled_shifts(values, age, labels, cohort=cohort, method=method)

    totals = tuple(float(np.nansum(np.abs(weights * shifts(labels)))) for labels in shuffles)
    return replace(coherence(weights, shifts(case)), totals_by_chance=totals)
