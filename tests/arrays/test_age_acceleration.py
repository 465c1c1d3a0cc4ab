import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import clockbook as cb


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.dirichlet([9, 4, 2], 60), columns=["cell_a", "cell_b", "cell_c"])
    table = table.assign(
        age=rng.uniform(20, 80, 60), case=np.arange(60) % 3 == 0, cohort=np.repeat(["x", "y"], 30)
    )
    table["score"] = 0.8 * table["age"] + 5 * table["case"] + rng.normal(20 * table["cell_a"])
    table.loc[4, "score"] = np.nan
    return table.rename(index="s{}".format)


@pytest.mark.parametrize(("cells", "terms"), [(False, "age"), (True, "age + cell_a + cell_b")])
def test_acceleration_is_the_residual_from_each_cohorts_controls(people, cells, terms):
    line = smf.ols(f"score ~ cohort * ({terms})", people[~people["case"]]).fit()
    found = cb.arrays.acceleration(people[["score"]], people[::-1], cells=cells)
    np.testing.assert_allclose(found["score"], people["score"] - line.predict(people), atol=1e-8)


def test_a_cohort_with_two_controls_has_no_acceleration(people):
    people.loc["s32":, "case"] = True
    people.loc[["s30", "s31"], "case"] = False
    found = cb.arrays.acceleration(people[["score"]], people)["score"]
    assert found.groupby(people["cohort"]).count().to_dict() == {"x": 29, "y": 0}


def test_controls_of_one_age_judge_only_that_age():
    samples = pd.DataFrame({"age": [45.1] * 4 + [60], "case": [False] * 3 + [True] * 2})
    found = cb.arrays.acceleration(pd.DataFrame({"score": [40, 42, 44, 47, 60]}), samples)
    np.testing.assert_allclose(found["score"], [-2, 0, 2, 5, np.nan], atol=1e-9)


def test_missing_columns_are_named(people):
    with pytest.raises(cb.InputError, match="no column 'age'"):
        cb.arrays.acceleration(people[["score"]], people[["case"]])
    with pytest.raises(cb.InputError, match="with_cell_fractions"):
        cb.arrays.acceleration(people[["score"]], people[["age"]], cells=True)
