"""The held-out evaluation of methods on array panels, cached and laid out as tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from clockbook.arrays.blood_cells import with_cell_fractions
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.methods import Rectification
from clockbook.arrays.recipes import N_CANDIDATES, Recipe
from clockbook.arrays.shifts import ShiftMethod
from clockbook.cache import cached
from clockbook.stats.adjustment import STEPS
from clockbook.stats.cross_fit import Method
from clockbook.stats.held_out import N_FOLDS, N_REPEATS, SAME, Evaluation, evaluate
from clockbook.stats.transfer import leave_one_disease_out

COLUMNS = {step: f"{step}_d" for step in ("in_sample", SAME, *STEPS)} | {"plain": "cohens_d"}


@dataclass(frozen=True)
class Schedule:
    """How many folds, deals of the folds and shuffles of the labels, and their seed."""

    n_folds: int = N_FOLDS
    n_repeats: int = N_REPEATS
    n_shuffles: int = 0
    seed: int = 0


@cached
def evaluate_panel(method: Method, panel: Cohort, schedule: Schedule) -> Evaluation:
    """Cross-fit one of the methods of `arrays.methods` on its panel."""
    return evaluate(method, panel.samples, **vars(schedule))


@cached
def transfer_panel(method: Method, panel: Cohort, n_folds: int, seed: int) -> pd.DataFrame:
    """Leave each of a panel's diseases out of a method's training in turn."""
    return leave_one_disease_out(method, panel.samples, n_folds=n_folds, seed=seed)


def held_out_effects(
    panel: Cohort,
    recipes: Sequence[Recipe],
    *,
    shift_method: ShiftMethod = "adjusted",
    n_candidates: int = N_CANDIDATES,
    n_repeats: int = N_REPEATS,
    seed: int = 0,
) -> pd.DataFrame:
    """Cross-fit some of the paper's recipes, without the shuffles. See `summary` for the columns.

    Raises
    ------
    Unsupported
        If too few people would be left in a training fold.
    """
    panel = with_cell_fractions(panel)
    method = Rectification(panel, tuple(recipes), shift_method, n_candidates)
    found = evaluate_panel(method, panel, Schedule(n_repeats=n_repeats, seed=seed))
    return summary(found.effects, found.control_mae)


def summary(effects: pd.DataFrame, control_mae: pd.Series) -> pd.DataFrame:
    """Lay effects out with one row per model.

    Columns: ``control_mae``; ``in_sample_d`` and, for the same people, ``shifts_held_out_d``;
    for everyone held out ``cohens_d``, ``age_adjusted_d``, ``within_batch_d``, ``cell_adjusted_d``
    and ``fully_adjusted_d``, NaN where the study does not allow the step; and then the interval
    and the null of each, such as ``cohens_d_low``.
    """
    models = effects.index.unique("model")
    columns = {"control_mae": control_mae.loc[models]}
    for step, name in COLUMNS.items():
        rows = effects.reindex(pd.MultiIndex.from_product([models, [step]])).set_axis(models)
        if step == "in_sample":
            rows = rows.drop(columns=["d_low", "d_high", "d_seed_sd"])
        for column, values in rows.items():
            suffix = str(column).removeprefix("d").lstrip("_")
            columns[f"{name}_{suffix}".rstrip("_")] = values
    first = ["control_mae", *COLUMNS.values()]
    table = pd.DataFrame(columns).rename_axis("model")
    return table[[*first, *table.columns.difference(first, sort=False)]]
