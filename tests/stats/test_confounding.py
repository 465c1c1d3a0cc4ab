import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols

from clockbook.stats.confounders import confounding


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    cohort = np.repeat(["a", "b"], 100)
    case = rng.random(200) < np.where(cohort == "a", 0.2, 0.8)
    age = rng.normal(np.where(cohort == "a", 40, 70), 5)
    batch = [
        f"{name}{number}" for name, number in zip(cohort, rng.integers(4, size=200), strict=True)
    ]
    return pd.DataFrame({"cohort": cohort, "case": case, "age": age, "batch": batch})


@pytest.mark.parametrize(("factor", "terms"), [("age", "cohort + age"), ("batch", "batch")])
def test_the_share_explained_is_the_partial_adjusted_r2(samples, factor, terms):
    data = samples.astype({"case": float})
    data["case"] += data["age"] > 70
    data["case"] = data["case"].clip(upper=1) * (data["batch"] != "a0")
    left = ols(f"case ~ {terms}", data).fit().mse_resid / ols("case ~ cohort", data).fit().mse_resid
    found = confounding(data.astype({"case": bool})).set_index("factor")["explained"][factor]
    assert 0 < found == pytest.approx(1 - left, abs=5e-4)


def test_p_is_the_n_minus_1_chi_squared_test(samples):
    pearson = stats.chi2_contingency(pd.crosstab(samples["batch"], samples["case"]))
    found = confounding(samples.assign(cohort="one")).set_index("factor")["p"]["batch"]
    assert np.log(found) == pytest.approx(stats.chi2.logsf(pearson.statistic * 199 / 200, 7))


def test_age_is_not_blamed_for_what_cohort_explains(samples):
    explained = confounding(samples).set_index("factor")["explained"]
    assert explained["cohort"] > 0.25 and explained["age"] < 0.02


def test_patients_on_slides_of_their_own_are_fully_confounded(samples):
    samples["batch"] += samples["case"].astype(str)
    row = confounding(samples).set_index("factor").loc["batch"]
    assert row["explained"] == 1 and row["n_one_sided"] == row["n_levels"] and row["fdr"] < 1e-9


def test_one_group_has_nothing_to_confound(samples):
    assert confounding(samples.assign(case=False)).empty


def test_repeating_every_donor_adds_no_evidence(samples):
    thrice = pd.concat([samples.assign(donor=samples.index)] * 3)
    columns = ["factor", "n_people", "explained", "p", "cohens_d", "fdr"]
    pd.testing.assert_frame_equal(confounding(thrice)[columns], confounding(samples)[columns])


def test_the_level_holds_when_donors_are_repeated_across_batches():
    rng, donor, p = np.random.default_rng(0), np.repeat(range(40), 4), []
    for _ in range(60):
        age = rng.uniform(20, 80, 40)[donor] + rng.uniform(0, 3, 160)
        batch = (rng.integers(4, size=40)[donor] + (rng.random(160) < 0.2)) % 4
        people = {"donor": donor, "case": donor < 20, "age": age, "batch": batch}
        p += confounding(pd.DataFrame(people))["p"].tolist()
    assert len(p) == 120 and np.mean(np.array(p) < 0.05) < 0.1


def test_cohort_is_optional_and_a_missing_status_is_left_out(samples):
    careless = samples.drop(columns="cohort").assign(case=samples["case"].mask(samples.index < 9))
    expected = confounding(samples[9:].assign(cohort="one"))
    pd.testing.assert_frame_equal(confounding(careless), expected)
