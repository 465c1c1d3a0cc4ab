import numpy as np
import pandas as pd
import pytest

from clockbook.arrays.shifts import coherence, shift_values, signal_shifts
from clockbook.datasets.papers import read_composite
from clockbook.errors import InputError


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"age": rng.uniform(20, 80, 90), "cohort": rng.choice(list("abc"), 90)})
    samples["case"] = (rng.random(90) < samples["age"] / 100) & (samples["cohort"] != "c")
    betas = pd.DataFrame(rng.random((90, 4)))
    return betas.mask(rng.random(betas.shape) < [0, 0.1, 0.2, 0.3]), samples


def test_adjusted_shift_is_the_coefficient_of_a_regression(people):
    from statsmodels.formula.api import ols

    betas, samples = people
    shifts = signal_shifts(betas, samples["age"][::-1], samples["case"], cohort=samples["cohort"])
    for cpg in betas:
        fit = ols("beta ~ cohort * age + case", samples.assign(beta=betas[cpg])).fit()
        assert shifts[cpg] == pytest.approx(fit.params["case[T.True]"])


def test_paper_shift_is_the_mean_gap_between_two_lines(people):
    betas, samples = people
    shifts = signal_shifts(betas, samples["age"], samples["case"], method="paper")
    for cpg in betas:
        groups = samples.assign(beta=betas[cpg]).dropna().groupby("case")
        low, high = (np.polyval(np.polyfit(g["age"], g["beta"], 1), range(100)) for _, g in groups)
        assert shifts[cpg] == pytest.approx((high - low).mean())


@pytest.mark.parametrize(
    ("name", "cohorts"),
    [("ra", ["GSE42861"]), ("inflammaging", ["GSE42861", "GSE72774", "GSE106648"])],
)
def test_shifts_match_the_authors(shared, downloads, name, cohorts):
    betas, samples = read_composite()
    samples = samples[samples["cohort"].isin(cohorts)]
    expected = pd.read_csv(shared / "expected" / f"shifts_{name}.csv", index_col="CpG")["Shift"]
    case = samples["group"] != "control"
    shifts = signal_shifts(betas.loc[samples.index], samples["age"], case, method="paper").dropna()
    both = shifts.index.intersection(expected.index)
    assert len(both) > 50
    np.testing.assert_allclose(shifts[both], expected[both], rtol=0, atol=1e-6)


@pytest.mark.parametrize("method", ["adjusted", "paper"])
def test_one_age_gives_the_difference_of_means_and_one_group_gives_nothing(method):
    betas, age = pd.DataFrame({"cg": [0.1, 0.3, 0.5, 0.7]}), pd.Series([40.1] * 4)
    case = pd.Series([False, False, True, True])
    assert signal_shifts(betas, age, case, method=method)["cg"] == pytest.approx(0.4)
    assert signal_shifts(betas, age, case & False, method=method).isna().all()


def test_patients_and_controls_in_separate_cohorts_have_no_adjusted_shift(people):
    betas, samples = people
    shifts = signal_shifts(betas, samples["age"], samples["case"], cohort=samples["case"])
    assert shifts.isna().all()


def test_a_sample_without_a_status_is_left_out(people):
    betas, samples = people
    case = samples["case"].astype("boolean").mask(samples.index < 20)
    expected = signal_shifts(betas[20:], samples["age"], samples["case"], cohort=samples["cohort"])
    found = signal_shifts(betas, samples["age"], case, cohort=samples["cohort"])
    pd.testing.assert_series_equal(found, expected)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("case", lambda case: case.map({True: "RA", False: "control"}), "True for patients"),
        ("case", lambda case: case + 1, "True for patients"),
        ("case", lambda case: case[1:], "no status for 1 of 90"),
        ("age", lambda age: age.astype(str) + " y", "Ages must be numbers"),
        ("betas", lambda betas: 100 * betas, "must lie in"),
        ("betas", lambda betas: betas.to_numpy(), "as a DataFrame"),
        ("method", lambda _: "papers", "Did you mean 'paper'"),
    ],
)
def test_careless_arguments_are_refused(people, name, change, message):
    betas, samples = people
    given = {"betas": betas, "age": samples["age"], "case": samples["case"], "method": "paper"}
    with pytest.raises(InputError, match=message):
        signal_shifts(**given | {name: change(given[name])})


def test_cancellation_by_hand():
    weights = pd.Series({"a": 10, "b": -20, "c": -10, "unused": 0, "unmeasured": 5})
    found = coherence(weights, pd.Series({"c": -0.1, "b": 0.1, "a": 0.2, "unused": 1}))
    assert found.features["feature_shift"].to_dict() == {"a": 2, "c": 1, "b": -2}
    assert (found.upward, found.downward, found.age_shift, found.n_unmeasured) == (3, -2, 1, 1)
    assert (found.cancelled, found.coherent) == pytest.approx((0.8, 2 / 3))


def test_age_shift_is_the_shift_of_the_predictions(people):
    betas, samples = people
    betas, weights = betas.fillna(0.5), pd.Series([3.0, -2, 5, 1])
    of_cpgs = signal_shifts(betas, samples["age"], samples["case"])
    of_sum = shift_values((betas @ weights).to_numpy()[:, None], samples["age"], samples["case"])
    assert coherence(weights, of_cpgs).age_shift == pytest.approx(of_sum[0])
