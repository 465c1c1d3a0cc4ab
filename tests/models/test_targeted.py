import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from clockbook.clocks.files import load_clock, save_clock
from clockbook.errors import InputError
from clockbook.models._targeting import _downhill
from clockbook.models.targeted import TargetedClock
from clockbook.stats.group_effects import adjusted_effect

N_TRAIN, N = 360, 2400


def simulate(*, direct=0.0, cells=0.0, batch=0.0):
    """Patients differ directly, in cell mix, or only by lying on slides of another run."""
    rng = np.random.default_rng(0)
    slide = np.arange(N) // 12
    run = slide % 2
    case = rng.random(N) < np.where(run, 0.8, 0.2)
    people = pd.DataFrame({"age": rng.uniform(20, 80, N), "case": case, "batch": slide})
    people["cell_gran"] = rng.normal(0.6, 0.05, N) + 0.05 * cells * case
    causes = [(people["age"] - 50) / 15, direct * case, people["cell_gran"] * 40 - 24, batch * run]
    betas = 0.5 + 0.01 * np.transpose(causes) @ rng.normal(size=(4, 150))
    betas += rng.normal(0, 0.02, betas.shape)
    return pd.DataFrame(betas, columns=[f"cg{k:08}" for k in range(150)]), people


def trial(betas, people, **settings):
    """Train on the first people; give the error and the effects in all the others."""
    model = TargetedClock(**settings).fit(betas[:N_TRAIN], people["age"], people)
    new = people[N_TRAIN:]
    residual = model.predict(betas[N_TRAIN:]) - new["age"]
    steps = {"plain": [], "batch": ["age", "batch"], "cells": ["age", "batch", "cells"]}
    found = {name: adjusted_effect(residual, new, adjust=each).d for name, each in steps.items()}
    return found | {"mae": residual[~new["case"]].abs().mean()}


def test_it_passes_scikit_learns_checks():
    results = check_estimator(TargetedClock(), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}


def test_a_larger_budget_buys_more_signal_and_is_kept():
    data = simulate(direct=0.3)
    tight, loose = trial(*data, budget=2.6), trial(*data, budget=4)
    assert tight["mae"] < 2.6 < 3.3 < loose["mae"] < 4
    assert 0.1 < tight["batch"] < loose["batch"]


def test_it_does_not_learn_batch_although_batch_foretells_status():
    betas, people = simulate(batch=1.0)
    assert abs(trial(betas, people)["plain"]) < 0.2
    assert trial(betas, people.drop(columns="batch"))["plain"] > 0.7


def test_the_cell_free_form_ignores_cell_mix_and_keeps_a_direct_effect():
    through_cells = simulate(cells=1.0)
    assert trial(*through_cells)["batch"] > 0.5
    assert abs(trial(*through_cells, cell_free=True)["batch"]) < 0.12
    assert trial(*simulate(cells=1.0, direct=0.3), cell_free=True)["cells"] > 0.6


def test_a_budget_that_cannot_be_met_leaves_the_age_clock():
    found = trial(*simulate(direct=0.3), budget=0.5)
    assert found["mae"] < 2.6
    assert abs(found["batch"]) < 0.2


def test_rows_are_matched_by_id_and_a_saved_clock_gives_the_same_ages(tmp_path):
    betas, people = simulate(direct=0.3)
    betas, people = betas[:120].copy(), people[:120].astype({"case": "boolean"})
    betas.iloc[::7, 3], people.loc[:11, "case"] = np.nan, pd.NA
    model = TargetedClock().fit(betas, people["age"][::-1], people[::-1])
    pipeline = make_pipeline(TargetedClock()).fit(
        betas, people["age"], targetedclock__samples=people
    )
    save_clock(model.to_clock(), tmp_path / "clock.csv")
    ages = load_clock(tmp_path / "clock.csv").predict(betas)
    assert ages.to_numpy() == pytest.approx(pipeline.predict(betas))


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"budget": -1}, lambda p: p, "positive number of years"),
        ({}, lambda p: p.assign(case="patient"), "True for patients"),
        ({}, lambda p: p.assign(batch=p["case"]), "cannot be estimated"),
        ({}, lambda p: p[1:], "no row in `samples`"),
        ({"cell_free": True}, lambda p: p.drop(columns="cell_gran"), "needs cell fractions"),
    ],
)
def test_bad_input_is_refused_with_the_cause(settings, change, message):
    betas, people = simulate()
    with pytest.raises(InputError, match=message):
        TargetedClock(**settings).fit(betas[:60], people["age"], change(people[:60]))


@pytest.mark.parametrize("bottom", range(7))
def test_the_walk_over_penalties_ends_at_the_bottom_of_the_valley(bottom):
    assert _downhill(lambda position: abs(position - bottom), 7) == bottom
