import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import clockbook as cb


def hannum_residuals(study):
    cohort = cb.load_cohort(study)
    return cohort.samples.assign(r=cb.predict(cohort)["hannum"] - cohort.age)


def test_an_effect_is_found_when_both_groups_lie_on_two_plates(run_chapter, people, array_study):
    samples = people(control=40, arthritis=20).assign(plate=["P1", "P2"] * 30)
    study = array_study(
        samples, 8 * (samples["group"] != "control") + 4 * (samples["plate"] == "P1")
    )
    ran = run_chapter("residuals", study=study)
    ols = smf.ols("r ~ case + age + batch", hannum_residuals(study)).fit()
    (row,) = ran.table("effects").query("clock == 'hannum'").itertuples()
    assert (row.term, row.n, row.adjusted_for) == ("arthritis", 60, "age, batch")
    assert row.shift == pytest.approx(ols.params["case[T.True]"])
    assert row.p < 1e-8
    assert f"higher on Hannum ({row.shift:.2f} years)" in ran.takeaway
    assert "Not ruled out: cell mix." in ran.takeaway


def test_each_disease_gets_its_own_verdict(run_chapter, people, array_study):
    samples = people(control=90, common=95, rare=15)
    ran = run_chapter("residuals", study=array_study(samples, 6 * (samples["group"] == "rare")))
    assert "**common:** no clock differs clearly" in ran.takeaway
    assert "**rare:** higher on Hannum" in ran.takeaway


def test_older_patients_do_not_differ_on_a_clock_that_drifts(run_chapter, people, array_study):
    samples = people(control=60, arthritis=60)
    samples["age"] += 20 * (samples["group"] != "control")
    study = array_study(samples, -0.3 * (samples["age"] - 50))
    ran, data = run_chapter("residuals", study=study), hannum_residuals(study)
    assert smf.ols("r ~ case", data).fit().pvalues["case[T.True]"] < 0.001
    adjusted = smf.ols("r ~ case + age", data).fit().params["case[T.True]"]
    assert ran.table("effects")["shift"].item() == pytest.approx(adjusted)
    assert "**arthritis:** no clock differs clearly" in ran.takeaway


def test_there_is_no_verdict_where_batch_is_group(run_chapter, people, array_study):
    samples = people(control=30, arthritis=30)
    samples["plate"] = samples["group"].map({"control": "P1", "arthritis": "P2"})
    ran = run_chapter("residuals", study=array_study(samples, 8 * (samples["plate"] == "P2")))
    assert "no verdict, as group cannot be told apart from batch" in ran.takeaway
    assert ran.table("effects")["p"].isna().all()


@pytest.mark.parametrize("factor", ["smoking", "cell mix"])
def test_a_confounder_is_named_with_what_is_left(factor, run_chapter, people, array_study):
    samples, rng = people(control=100, arthritis=100), np.random.default_rng(1)
    exposed = rng.random(200) < np.where(samples["group"] == "control", 0.15, 0.85)
    if factor == "smoking":
        samples["smoking"] = np.where(exposed, "current", "never")
    else:
        gran, nk = 0.5 + 0.2 * exposed + rng.normal(0, 0.005, 200), rng.uniform(0.05, 0.1, 200)
        samples = samples.assign(Gran=gran, NK=nk, CD4T=1 - gran - nk)
    study = array_study(samples, 6 * exposed)
    ran, data = run_chapter("residuals", study=study), hannum_residuals(study)
    terms = "smoking" if factor == "smoking" else "cell_gran + cell_nk"
    before, after = (smf.ols(f"r ~ case + age{more}", data).fit() for more in ("", f" + {terms}"))
    assert f"Hannum ({before.params['case[T.True]']:.2f} years)" in ran.takeaway
    left = ran.variables["further"][factor]["shift"].item()
    assert left == pytest.approx(after.params["case[T.True]"])
    assert after.pvalues["case[T.True]"] > 0.05
    assert f"also differ in {factor}; still clear after allowing for it: none." in ran.takeaway


def test_a_column_of_the_users_own_can_be_adjusted_for(run_chapter, people, array_study):
    samples = people(control=60, arthritis=60)
    samples["BMI"] = np.random.default_rng(1).normal(25, 2, 120) + 4 * (
        samples["group"] != "control"
    )
    study = array_study(samples, 2 * (samples["BMI"] - 25))
    ran = run_chapter("residuals", study=study, adjust=["BMI"])
    ols = smf.ols("r ~ case + age + BMI", hannum_residuals(study)).fit()
    assert ran.table("effects")["shift"].item() == pytest.approx(ols.params["case[T.True]"])
    assert "no clock differs" in ran.takeaway


def test_a_lone_patient_is_never_shown(run_chapter, people, array_study):
    ran = run_chapter("residuals", study=array_study(people(control=30, progeria=1)))
    assert "progeria" not in ran.body + ran.takeaway
    assert "no patients to compare" in ran.takeaway
    assert pd.read_csv(ran.out / "effects.csv").empty
