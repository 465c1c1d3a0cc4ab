import numpy as np
import pytest
from scipy import stats

import clockbook as cb


def test_a_small_group_is_scored_but_never_shown(run_chapter, people, array_study):
    samples = people(control=30, arthritis=20, progeria=1).assign(BMI=np.arange(51.0))
    ran = run_chapter("cohorts", study=array_study(samples), n_draws=10)
    scores = ran.table("sample_scores").set_index("sample")
    expected = cb.predict(ran.out.parent / "betas.csv", "hannum")["hannum"]
    assert scores["hannum"].to_dict() == pytest.approx(expected.to_dict(), abs=1e-3)
    assert scores["BMI"].to_dict() == samples["BMI"].to_dict()
    controls = scores[~scores["case"]]
    line = np.polyval(np.polyfit(controls["age"], controls["hannum"], 1), scores["age"])
    np.testing.assert_allclose(scores["hannum_acceleration"], scores["hannum"] - line, atol=1e-3)
    assert set(ran.table("sample_qc")["sample"]) == set(samples.index)
    assert "progeria" not in ran.body + ran.takeaway
    assert "left out of the book: 1 sample" in ran.body
    assert "30 controls and 20 patients, and can score Hannum." in ran.takeaway
    assert "at random by sample" in ran.body


def test_notes_that_name_samples_stay_off_the_page(run_chapter, people, array_study, tmp_path):
    samples = people(control=30).assign(donor=[f"d{number // 2}" for number in range(30)])
    study = array_study(samples)
    samples.drop("person007").to_csv(tmp_path / "samples.csv")
    ran = run_chapter("cohorts", study=study, n_draws=10)
    assert ran.table("notes")["note"].str.contains("person007").any()
    assert "person0" not in ran.body + ran.takeaway
    assert "at random by donor" in ran.body
    assert "too few patients or controls to compare" in ran.takeaway


def test_older_patients_on_their_own_plate_are_confounded(run_chapter, people, array_study):
    samples = people(**{"control": 30, "*odd* {name}": 30})
    case = samples["group"] != "control"
    samples = samples.assign(age=samples["age"] + 20 * case, plate=np.where(case, "P1", "P2"))
    ran = run_chapter("cohorts", study=array_study(samples), n_draws=10)
    r = stats.pearsonr(samples["age"], case).statistic
    found = ran.table("confounding").set_index("factor")
    assert found["p"]["age"] == pytest.approx(stats.chi2.sf(59 * r**2, 1))
    assert "confounded with batch and age" in ran.takeaway
    assert "Not checked: cell mix." in ran.takeaway


@pytest.mark.parametrize("sizes", [{"control": 1}, {"control": 3, "arthritis": 3}])
def test_a_handful_of_people_get_scores_and_no_summary(sizes, run_chapter, people, array_study):
    ran = run_chapter("cohorts", study=array_study(people(**sizes)))
    assert ran.table("sample_scores")["hannum"].count() == sum(sizes.values())
    assert "arthritis" not in ran.body
    assert ran.table("confounding").empty


def test_filling_at_the_limit_costs_about_half_the_spread_of_healthy_people(run_chapter, downloads):
    limit = run_chapter("cohorts", study="papers").table("filling_at_limit")
    assert len(limit) == 4 and (limit["means"] < 0.6 * limit["residual_sd"]).all()
    assert (limit["zero"] > 2 * limit["means"]).all() and (limit["median"] < limit["means"]).all()
