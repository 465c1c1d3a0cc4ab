import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

import clockbook as cb


def test_replicates_share_a_donor_and_a_visit_or_else_an_age():
    samples = pd.DataFrame(
        {"donor": ["x", "x", "x", None, None], "age": [50, 50, 51, 60, 60]}, list("abcde")
    )
    pairs = cb.arrays.replicate_pairs(samples)
    assert pairs[["one", "other"]].to_numpy().tolist() == [["a", "b"]]
    pairs = cb.arrays.replicate_pairs(samples.assign(visit=[1, 2, 2, 1, 1]))
    assert pairs[["one", "other"]].to_numpy().tolist() == [["b", "c"]]
    assert cb.arrays.replicate_pairs(samples[["age"]]).empty


def test_the_icc_of_shrout_and_fleiss_table_2():
    ratings = [9, 2, 5, 8, 6, 1, 3, 2, 8, 4, 6, 8, 7, 1, 2, 6, 10, 5, 6, 9, 6, 2, 4, 7]
    samples = pd.DataFrame({"donor": np.repeat(list("abcdef"), 4), "age": 50})
    found = cb.arrays.reliability(pd.DataFrame({"score": ratings}), samples).loc["score"]
    assert found[["icc", "icc_low", "icc_high"]].round(2).tolist() == [0.17, -0.13, 0.72]
    assert found[["n_pairs", "n_people"]].tolist() == [36, 6]


def test_reliability_is_an_analysis_of_variance_of_acceleration():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"age": rng.uniform(20, 80, 30), "own": rng.normal(0, 3, 30)})
    data = people.loc[[*range(30), *range(20)]].reset_index(names="donor")
    data["score"] = data["age"] + data["own"] + rng.normal(0, 2, 50)
    data.loc[49, "score"] = np.nan
    data["residual"] = smf.ols("score ~ age", data).fit().resid
    paired = data[data["donor"] < 19]
    between, within = anova_lm(smf.ols("residual ~ C(donor)", paired).fit())["mean_sq"]
    found = cb.arrays.reliability(data[["score"]], data).loc["score"]
    assert found["icc"] == pytest.approx((between - within) / (between + within))
    assert found["noise_sd"] == pytest.approx(within**0.5)
    assert found["median_gap"] == pytest.approx(
        paired.groupby("donor")["score"].agg(np.ptp).median()
    )
