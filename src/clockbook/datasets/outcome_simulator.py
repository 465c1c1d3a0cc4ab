"""Simulate what a lab asks of clocks: exposures, survival, and a trial with repeated visits."""

import numpy as np
import pandas as pd

from clockbook.datasets.array_simulator import (
    ARRAYS_PER_SLIDE,
    MIDDLE_AGE,
    N_BATCH_PATTERNS,
    Methylome,
    simulate_betas,
    simulate_people,
)

TREATMENT_YEARS = -3.0
"""What the trial's treatment does to the methylome's age, at every visit after the baseline."""
LOG_HAZARD_PER_SD = 0.7
VISIT_YEARS = {"baseline": 0.0, "month 12": 1.0, "month 24": 2.0}
N_REPLICATES = 10
_MISSED = 0.15
_FOLLOW_UP_YEARS = 15.0


def simulate_outcomes(
    methylome: Methylome, people: pd.DataFrame, betas: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw columns for a sheet. ``pack_years`` and death go with an older methylome; diet not."""
    cpgs, years, n = methylome.cpgs, people["age"] - MIDDLE_AGE, len(people)
    weights = cpgs["slope"] / cpgs["noise"] ** 2
    ahead = (betas - cpgs["mean"]) @ weights / (cpgs["slope"] @ weights) - years
    ahead = (ahead - ahead.mean()) / ahead.std()
    death = rng.exponential(40 * np.exp(-0.05 * years - LOG_HAZARD_PER_SD * ahead))
    last_seen = rng.uniform(_FOLLOW_UP_YEARS / 2, _FOLLOW_UP_YEARS, n)
    return pd.DataFrame(
        {
            "pack_years": (10 + 8 * ahead + rng.normal(0, 12, n)).clip(lower=0).round(),
            "diet": rng.choice(["mixed", "vegetarian"], n, p=[0.7, 0.3]),
            "years_followed": np.minimum(death, last_seen).round(2),
            "died": (death < last_seen).astype(int),
        }
    )


def simulate_trial(
    methylome: Methylome, n: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw the sheet and betas of a two-arm trial, with missed visits and technical replicates."""
    people = simulate_people("trial", n, disease=None, rng=rng)
    people["group"] = rng.permutation(np.resize(["control", "treatment"], n))
    own = simulate_betas(methylome, people, direct=pd.Series(0.0, people.index), rng=rng)

    visits = people.reset_index(names="donor").merge(
        pd.Series([*VISIT_YEARS], name="visit"), "cross"
    )
    later = visits["visit"] != "baseline"
    years = visits["visit"].map(VISIT_YEARS) + later * rng.uniform(-0.2, 0.2, len(visits))
    visits["age"] = (visits["age"] + years).round(2)
    visits["aged"] = years + TREATMENT_YEARS * (later & (visits["group"] == "treatment"))
    visits["aged"] += rng.normal(0, 0.5, len(visits))
    kept = visits[~later | (rng.random(len(visits)) > _MISSED)]
    sheet = pd.concat([kept, visits[~later].sample(N_REPLICATES, random_state=rng)])
    slide = np.arange(len(sheet)) // ARRAYS_PER_SLIDE
    sheet["batch"] = [f"trial-slide{number + 1:02}" for number in slide]
    sheet.index = pd.Index([f"trial-array{number + 1:03}" for number in range(len(sheet))])

    cpgs = methylome.cpgs
    betas = own.loc[sheet["donor"]].set_axis(sheet.index) + np.outer(
        sheet.pop("aged"), cpgs["slope"]
    )
    betas += rng.normal(size=(slide.max() + 1, N_BATCH_PATTERNS))[slide] @ methylome.batches.T
    betas += rng.standard_normal(betas.shape) * cpgs["noise"].to_numpy() / 3
    return sheet, betas.clip(0.001, 0.999).round(3)
