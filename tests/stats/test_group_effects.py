import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.multitest import multipletests

import clockbook as cb
from benchmarks import effects as simulation


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    samples = simulation.shared_batches(rng, 2).set_axis([f"s{n}" for n in range(96)])
    return samples.assign(score=rng.normal(size=96) + samples["case"] + 3 * samples["batch"])


@pytest.mark.parametrize("design", simulation.DESIGNS)
def test_the_level_holds(design):
    assert simulation.level(design, 400) <= 0.08  # 5%, and three standard errors.


@pytest.mark.parametrize("design", simulation.DESIGNS)
def test_power_is_near_that_of_the_correct_model(design):
    ours, correct = simulation.powers(design, 40)
    assert ours >= correct - 0.15


def test_shared_batches_give_the_robust_regression_within_them(samples):
    ols = smf.ols("score ~ case + age + C(batch)", samples).fit(cov_type="HC2")
    effect = cb.adjusted_effect(samples["score"][::-1], samples)
    assert (effect.batches, effect.adjusted_for) == ("shared", "age, batch")
    assert effect.shift == pytest.approx(ols.params["case[T.True]"])
    margin = effect.shift_high - effect.shift
    assert margin / ols.bse["case[T.True]"] == pytest.approx(1.99, abs=0.01)  # Student's t


def test_nested_batches_give_the_t_test_of_their_means():
    rng = np.random.default_rng(0)
    samples = simulation.nested_batches(rng)
    samples["score"] = simulation.draw_scores(samples, 1, rng)
    means = samples.groupby("batch")[["score", "case"]].mean()
    effect = cb.adjusted_effect(samples["score"], samples, adjust=[])
    assert effect.batches == "nested"
    assert effect.p == pytest.approx(smf.ols("score ~ case", means).fit().pvalues["case"])


def test_one_stray_sample_does_not_decide_a_nested_study():
    samples = simulation.nested_batches(np.random.default_rng(0))
    samples.loc[0, "case"] = False
    assert cb.stats.batch_design(samples) == "nested"


def test_donors_who_cross_nested_batches_are_not_independent():
    rng = np.random.default_rng(0)
    samples = simulation.repeated_donors(rng, across=True)
    samples["batch"] = samples["batch"] % 10 + 10 * samples["case"]
    scores = pd.DataFrame(rng.normal(size=(60, 1000))[samples["donor"]])
    assert (cb.stats.effects(scores, samples)["p"] < 0.05).mean() < 0.075


@pytest.mark.parametrize("n_control_batches", [1, 5])
def test_a_group_in_one_batch_gets_no_estimate(samples, n_control_batches):
    samples["batch"] = np.where(samples["case"], -1, np.arange(96) % n_control_batches)
    effect = cb.adjusted_effect(samples["score"], samples)
    assert np.isnan([effect.shift, effect.p]).all()
    assert effect.reason == "group cannot be told apart from batch"


def test_a_batch_column_with_one_value_is_no_batch(samples):
    effect = cb.adjusted_effect(samples["score"], samples.assign(batch="A"))
    assert (effect.batches, effect.adjusted_for) == ("unknown", "age")


def test_each_disease_meets_only_the_controls_of_its_cohorts(samples):
    samples["cohort"] = np.where(samples.pop("batch"), "north", "south")
    samples["group"] = samples["cohort"].map({"north": "a", "south": "b"}).where(samples["case"])
    scores = samples[["score"]].assign(gappy=samples["score"].mask(samples["age"] < 45) ** 2)
    table = cb.stats.effects(scores, samples).set_index(["term", "clock"])
    for (term, clock), row in table.iterrows():
        own = samples.assign(y=scores[clock])[
            samples["cohort"] == {"a": "north", "b": "south"}[term]
        ]
        ols = smf.ols("y ~ case + age", own).fit()
        assert (row["shift"], row["n"]) == pytest.approx((ols.params["case[T.True]"], ols.nobs))
    assert table["q"].tolist() == pytest.approx(multipletests(table["p"], method="fdr_bh")[1])


def test_four_people_are_too_few_however_often_they_are_measured(samples):
    samples["donor"] = np.where(samples["case"], np.arange(96) % 4, np.arange(96) + 4)
    assert cb.stats.effects(samples[["score"]], samples)["d"].isna().all()


@pytest.mark.parametrize("dtype", [object, float, "boolean"])
def test_a_missing_status_is_left_out(samples, dtype):
    gappy = samples.assign(case=samples["case"].astype(dtype).mask(samples["age"] < 40))
    known = samples[samples["age"] >= 40]
    assert cb.adjusted_effect(gappy["score"], gappy) == cb.adjusted_effect(known["score"], known)
    assert cb.contrast(gappy["score"], gappy["case"]) == cb.contrast(known["score"], known["case"])


@pytest.mark.parametrize("labels", [("control", "case"), (1, 2), (0.0, 3.5)])
def test_a_status_that_is_no_flag_is_refused(samples, labels):
    samples["case"] = np.take(labels, samples["case"])
    with pytest.raises(cb.InputError, match="True for patients"):
        cb.adjusted_effect(samples["score"], samples)
    with pytest.raises(cb.InputError, match="True for patients"):
        cb.contrast(samples["score"], samples["case"])


def test_names_are_checked_and_a_string_is_one_name(samples):
    score = samples["score"]
    assert cb.adjusted_effect(score, samples, adjust="age") == cb.adjusted_effect(score, samples)
    with pytest.raises(cb.InputError, match="Did you mean 'age'"):
        cb.adjusted_effect(score, samples, adjust=["Age"])
    with pytest.raises(cb.InputError, match="Did you mean 'Age'"):
        cb.adjusted_effect(score, samples.rename(columns={"age": "Age"}))
    with pytest.raises(cb.InputError, match="such as 's0'"):
        cb.adjusted_effect(score, samples.drop("s0"))
