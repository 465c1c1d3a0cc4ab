"""How much of a disease's signal cancels inside a clock: in real clocks, and in a toy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clockbook.arrays.paths import NestedModels
from clockbook.arrays.shifts import Coherence, ShiftMethod, coherence, signal_shifts
from clockbook.clocks.clock import Clock
from clockbook.clocks.scoring import weighted_values

# Above age 20, Horvath's transform is a straight line with this slope.
_HORVATH_YEARS = 21


def clock_coherence(
    clock: Clock,
    betas: pd.DataFrame,
    age: pd.Series,
    case: pd.Series,
    *,
    cohort: pd.Series | None = None,
    method: ShiftMethod = "adjusted",
) -> Coherence:
    """Split any linear clock's response to a disease into the part that each CpG contributes.

    Shifts are measured after the clock's own normalisation, if it has one, and feature shifts
    are in the clock's unit. For a clock on Horvath's scale they hold for adults.

    Parameters
    ----------
    clock
        A published or trained clock.
    betas, age, case, cohort, method
        As for `signal_shifts`. Samples that the clock cannot score are left out.
    """
    values = measured(weighted_values(clock, betas), betas)
    shifts = signal_shifts(values, age, case, cohort=cohort, method=method)
    return coherence(unit_weights(clock), shifts)


def measured(values: pd.DataFrame, betas: pd.DataFrame) -> pd.DataFrame:
    """Reopen the gaps that `weighted_values` filled, and drop the samples that it refused."""
    values = values.dropna(how="all")
    return values.where(betas.reindex(index=values.index, columns=values.columns).notna())


def unit_weights(clock: Clock) -> pd.Series:
    """Give a clock's weights in the unit of its score."""
    return clock.weights * (_HORVATH_YEARS if clock.transform == "horvath" else 1)


def total_by_chance(
    weights: pd.Series,
    values: pd.DataFrame,
    age: pd.Series,
    shuffles: Sequence[pd.Series],
    method: ShiftMethod,
) -> float:
    """Average the total absolute feature shift over shuffled labels. Noise makes it positive."""
    shifts = (signal_shifts(values, age, case, method=method) for case in shuffles)
    return float(np.mean([(weights * each).abs().sum() for each in shifts]))


@dataclass(frozen=True, eq=False)
class Toy:
    """Two clocks on the same few CpGs, facing a disease that was made to cancel in the first.

    Attributes
    ----------
    coherences
        Of the ``free`` and the ``rectified`` clock.
    residuals
        Predicted minus true age under each, beside ``case``.
    """

    coherences: dict[str, Coherence]
    residuals: pd.DataFrame


def toy_cancellation(betas: pd.DataFrame, age: pd.Series, *, shift: float, seed: int) -> Toy:
    """Train on half of some controls, and set the other half against shifted copies of themselves.

    Every CpG moves by `shift`, in whichever direction best cancels under the free clock.
    """
    betas = betas.fillna(betas.mean()).astype(float).sample(frac=1, random_state=seed)
    (X, tested), (y, ages) = (
        np.array_split(each.to_numpy(), 2) for each in (betas, age[betas.index])
    )
    # Judged on its own training samples, a search keeps every CpG that helps.
    models = NestedModels(X, y, X, y)
    free = models.free()
    signs = _cancelling_signs(free.coef)
    patients = np.clip(tested + shift * signs, 0, 1)
    shifts = pd.Series((patients - tested).mean(axis=0), betas.columns)

    paths = {"free": free, "rectified": models.signed(signs)}
    both = np.vstack([tested, patients])
    residuals = {name: path.predict(both) - np.tile(ages, 2) for name, path in paths.items()}
    return Toy(
        {name: coherence(pd.Series(p.coef, betas.columns), shifts) for name, p in paths.items()},
        pd.DataFrame(residuals).assign(case=np.repeat([False, True], len(tested))),
    )


def _cancelling_signs(weights: np.ndarray) -> np.ndarray:
    """From the heaviest CpG down, point each shift against the sum so far."""
    signs, total = np.ones(len(weights)), 0.0
    for column in np.argsort(-np.abs(weights)):
        signs[column] = -1 if (total > 0) == (weights[column] > 0) else 1
        total += signs[column] * weights[column]
    return signs
