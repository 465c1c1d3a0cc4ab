"""Does a signal learned from some diseases show in another?"""

from collections.abc import Sequence

import pandas as pd

from clockbook.stats.cross_fit import Method, Split, cross_fit
from clockbook.stats.group_effects import comparisons
from clockbook.stats.held_out import (
    MIN_GROUP,
    WORST_INFLATION,
    covariates,
    disease_effects,
    with_defaults,
)
from clockbook.stats.labels import column_names
from clockbook.stats.splitting import MIN_TRAINING_GROUP, Folds, folds


def transfer(
    method: Method, samples: pd.DataFrame, *, n_folds: int, seed: int, adjust: Sequence[str] = ()
) -> pd.DataFrame:
    """Do the work of `clockbook.leave_one_disease_out`, for a method in its most general form."""
    samples = with_defaults(samples)
    adjust = covariates(adjust, samples)
    column_names("group", samples.columns)
    dealt = folds(samples, n_folds=n_folds, seed=seed, nested=False)
    diseases = comparisons(samples[dealt.number >= 0], min_people=MIN_GROUP)
    plans = {name: _splits(people, samples, dealt) for name, people in diseases.items()}
    plans = {name: plan for name, plan in plans.items() if plan}
    results = cross_fit(method, samples, [(plan, [samples["case"]]) for plan in plans.values()])
    return disease_effects(
        {
            name: (diseases[name], residuals, WORST_INFLATION if len(plan) > 1 else 1.0)
            for (name, plan), residuals in zip(plans.items(), results, strict=True)
        },
        adjust,
    )


def _splits(people: pd.DataFrame, samples: pd.DataFrame, dealt: Folds) -> list[Split]:
    """Plan one disease's test; there is none when nothing would be left to learn from."""
    ids, tested = samples.index, samples.index.isin(people.index)
    own = samples["case"] & samples["group"].isin(people.loc[people["case"], "group"])
    others = samples["case"] & ~own & samples["shifts"]
    shares_cohort = samples.loc[others, "cohort"].isin(people["cohort"]).any()
    # Controls that teach age cannot all be spared at once.
    teaches_age = people.filter(["train", "validation"]).any(axis=None)
    parts = [tested]
    if shares_cohort or teaches_age:
        parts = [tested & dealt.held_out(fold) for fold in range(len(dealt))]
    unseen = Folds(dealt.number, dealt.ties.filter(["donor"])).untied(own.to_numpy())
    planned = [(ids[dealt.untied(part) & unseen], ids[part]) for part in parts if part.any()]
    enough = all(others.loc[training].sum() >= MIN_TRAINING_GROUP for training, _ in planned)
    return planned if enough else []
