import pandas as pd

import clockbook as cb
from clockbook.arrays.roles import assign_roles
from clockbook.datasets.outcome_simulator import N_REPLICATES, TREATMENT_YEARS


def test_the_demos_planted_effects_can_be_measured():
    cohort = cb.load_cohort("demo")
    clinic, trial = cohort.with_role("audit"), cohort.subset(cohort.samples["visit"].notna())
    people, scores = clinic.samples, cb.predict(clinic, ["hannum"])
    for column in ("pack_years", "event"):
        found = cb.stats.associations(scores, people[column], people, adjust="age")
        assert found["shift_low"].item() > 0

    visits, scores = trial.samples, cb.predict(trial, ["hannum"])
    treated = visits["case"] & (visits["visit"] != "baseline")
    found = cb.stats.associations(scores, treated, visits, adjust=["donor", "visit", "age"])
    assert found["shift_low"].item() < TREATMENT_YEARS < found["shift_high"].item() < 0
    assert visits.duplicated(["donor", "visit"]).sum() == N_REPLICATES
    assert visits.groupby("donor")["visit"].nunique().min() < 3


def test_an_entry_for_visits_changes_no_other_samples_roles():
    sources = ["old"] * 40 + ["new"] * 9
    samples = pd.DataFrame(
        {"source": sources, "cohort": sources, "group": "control", "case": False}
    )
    roles = {"old": {"train", "validation", "test"}, "new": {"visits"}}
    both = assign_roles(samples, roles, seed=0)
    assert both.head(40).equals(assign_roles(samples.head(40), roles, seed=0))
    assert not both.tail(9).any(axis=None)
