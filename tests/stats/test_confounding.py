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
