"""Does a signal learned from some diseases show in another?"""

from collections.abc import Sequence

import pandas as pd

from clockbook.stats.adjustment import STEPS, is_known, known_steps
from clockbook.stats.cross_fit import (
    Fold,
    Method,
    cross_fit,
    fold_without,
    plan_folds,
)
from clockbook.stats.held_out import MIN_GROUP, WORST_INFLATION, summarise, with_defaults
from clockbook.stats.splitting import MIN_TRAINING_GROUP


def disease_groups(samples: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Pair each disease's scored patients with the controls of their cohorts, if enough of both."""
    scored = samples[samples["shifts"] | samples["test"]]
    found = {}
    for disease, patients in scored[scored["case"]].groupby("group"):
        controls = scored[~scored["case"] & scored["cohort"].isin(patients["cohort"])]
        if min(len(patients), len(controls)) >= MIN_GROUP:
            found[str(disease)] = pd.concat([controls, patients]).sort_index()
    return found


def by_disease(samples: pd.DataFrame, residuals: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Break cross-fitted residuals down into effects by ``disease``, ``model`` and ``step``."""
    samples, tables = with_defaults(samples), {}
    for disease, people in disease_groups(samples).items():
        observed = [(frame, people["case"]) for frame in residuals]
        tables[disease] = summarise(people, observed, steps=_steps(people, samples))
    return _stack(tables)


def leave_one_disease_out(
    method: Method, samples: pd.DataFrame, *, n_folds: int = 5, seed: int = 0
) -> pd.DataFrame:
    """Score each disease with models that never saw one of its patients.

    Cohorts that hold only that disease are left out whole. Controls that it shares with other
    diseases are cross-fitted.

    Parameters
    ----------
    samples
        As for `held_out.evaluate`, with each patient's disease in ``group``.

    Returns
    -------
    Effects by ``disease``, ``model`` and ``step``. Empty when there is no second disease.
    """
    samples = with_defaults(samples)
    folds, apart = plan_folds(samples, n_folds=n_folds, seed=seed)
    plans = {
        disease: (people, own)
        for disease, people in disease_groups(samples).items()
        if (own := _folds_without(disease, people, samples, folds, apart))
    }
    results = cross_fit(method, samples, [(own, [samples["case"]]) for _, own in plans.values()])
    tables = {}
    for (disease, (people, own)), (residuals,) in zip(plans.items(), results, strict=True):
        inflation = WORST_INFLATION if len(own) > 1 else 1.0
        tables[disease] = summarise(
            people,
            [(residuals, people["case"])],
            steps=_steps(people, samples),
            inflation=inflation,
        )
    return _stack(tables)


def _folds_without(
    disease: str,
    people: pd.DataFrame,
    samples: pd.DataFrame,
    folds: Sequence[Fold],
    apart: Sequence[str],
) -> list[Fold]:
    """Plan one disease's test; there are no folds when nothing would be left to learn from."""
    own = samples["case"] & (samples["group"] == disease)
    others = samples["case"] & ~own & samples["shifts"]
    shares_cohort = samples.loc[others, "cohort"].isin(people["cohort"]).any()
    # Controls that teach age cannot all be spared at once.
    teaches_age = people.filter(["train", "validation"]).any(axis=None)
    parts = [people.index]
    if shares_cohort or teaches_age:
        parts = [fold.scored.intersection(people.index) for fold in folds]
    unseen = fold_without(samples, samples.index[own], [c for c in apart if c == "donor"]).training
    planned = [
        Fold(fold_without(samples, part, apart).training.intersection(unseen, sort=False), part)
        for part in parts
        if len(part)
    ]
    enough = all(others.loc[fold.training].sum() >= MIN_TRAINING_GROUP for fold in planned)
    return planned if enough else []


def _steps(people: pd.DataFrame, samples: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """List a disease's steps. If others have batches and it has none, its cohorts stand in."""
    steps = known_steps(people)
    if is_known(samples.query("shifts or test"), "batch"):
        steps.setdefault("within_batch", STEPS["age_adjusted"])
    return {step: steps[step] for step in STEPS if step in steps}


def _stack(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    columns = ["d", "d_low", "d_high"]
    if not tables:
        index = pd.MultiIndex.from_arrays([[], [], []], names=["disease", "model", "step"])
        return pd.DataFrame(index=index, columns=columns, dtype=float)
    return pd.concat(tables, names=["disease"])[columns]
