import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from clockbook.evaluation.confounding import confounding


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


@pytest.mark.parametrize("factor", ["age", "batch"])
def test_each_test_is_the_f_test_of_adding_the_factor_to_cohort(samples, factor):
    data = samples.astype({"case": float})
    # Batches lie within cohorts, so they already span them.
    larger = ols("case ~ cohort + age" if factor == "age" else "case ~ batch", data).fit()
    expected = larger.compare_f_test(ols("case ~ cohort", data).fit())[1]
    assert confounding(samples).set_index("factor")["p"][factor] == pytest.approx(expected)


def test_age_is_not_blamed_for_what_cohort_explains(samples):
    explained = confounding(samples).set_index("factor")["explained"]
    assert explained["cohort"] > 0.25 and explained["age"] < 0.02


def test_patients_on_slides_of_their_own_are_fully_confounded(samples):
    samples["batch"] += samples["case"].astype(str)
    row = confounding(samples).set_index("factor").loc["batch"]
    assert row["explained"] == 1 and row["n_one_sided"] == row["n_levels"] and row["fdr"] < 1e-9


def test_one_group_has_nothing_to_confound(samples):
    assert confounding(samples.assign(case=False)).empty
