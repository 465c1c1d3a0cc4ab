import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import clockbook as cb


@pytest.fixture
def trial(people):
    """Make three visits, of which the drug's arm has its later ones later, and some are missed."""

    def make(**sizes):
        rng, donors = np.random.default_rng(0), people(**sizes).reset_index(names="donor")
        sheet = donors.merge(pd.DataFrame({"visit": [0, 6, 12]}), "cross")
        gap = rng.uniform(0.5, 2, len(sheet)) + (sheet["group"] == "drug")
        sheet["age"] += (sheet["visit"] / 6 * gap).round(2)
        sheet = sheet.sample(frac=0.9, random_state=0)
        return sheet.set_axis(pd.Index([f"array{n}" for n in range(len(sheet))], name="sample"))

    return make


def test_the_difference_between_arms_equals_statsmodels(run_chapter, array_study, trial):
    sheet = trial(control=30, drug=30)
    sheet["treated"] = 1 * ((sheet["group"] == "drug") & (sheet["visit"] > 0))
    sheet["batch"] = np.arange(len(sheet)) % 4
    study = array_study(sheet, -6 * sheet["treated"] + 3 * sheet["batch"])
    ran = run_chapter("changes", study=study)

    data = sheet.join(cb.predict(cb.load_cohort(study), ["hannum"]))
    data = data[data.groupby("donor")["visit"].transform("min") == 0]
    fit = smf.ols("hannum ~ treated + donor + C(visit) + age + C(batch)", data).fit()
    row = ran.table("changes").set_index(["clock", "term"]).loc["hannum", "drug"]
    assert row["shift"] == pytest.approx(fit.params["treated"], rel=1e-4)
    assert row["shift_low"] < -6 < row["shift_high"]
    assert row["detectable"] == pytest.approx(2.8 * row["se"], rel=0.05)
    assert f"against the controls, a fall in Hannum ({-row['shift']:.2f} years)" in ran.takeaway


def test_ageing_alone_is_no_change(run_chapter, array_study, trial):
    ran = run_chapter("changes", study=array_study(trial(control=40)))
    assert "no clock changed clearly since the baseline. The study could detect" in ran.takeaway
    assert "cannot be put down to a treatment" in ran.takeaway


def test_visits_that_are_batches_get_no_verdict(run_chapter, array_study, trial):
    sheet = trial(control=20, drug=3).query("visit < 12").assign(batch=lambda rows: rows["visit"])
    ran = run_chapter("changes", study=array_study(sheet, sheet["visit"]))
    assert "no verdict, as it cannot be told apart from batch" in ran.takeaway
    assert "drug" not in ran.body + ran.takeaway


def test_one_visit_is_not_enough(run_chapter, array_study, trial):
    with pytest.raises(cb.Unsupported, match="a later one"):
        run_chapter("changes", study=array_study(trial(control=20).query("visit == 0")))
