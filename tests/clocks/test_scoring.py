from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clockbook.clocks.clock import Clock
from clockbook.clocks.published import published_clock
from clockbook.clocks.references import dunedinpace_background
from clockbook.clocks.scoring import score
from clockbook.errors import InputError
from clockbook.io.matrix.blood import blood_medians

CLOCK = Clock(
    "toy",
    weights=pd.Series({"cg1": 80.0, "cg2": -10.0, "cg3": 10.0}),
    intercept=5,
    means=pd.Series({"cg1": 0.5, "cg2": 0.4, "cg3": 0.2}),
)
BETAS = pd.DataFrame({"cg3": [0.1, 0.3], "cg2": [0.2, 0.6], "cg1": [0.25, 0.5]}, index=["a", "b"])


def test_weights_meet_their_cpgs_by_name():
    assert CLOCK.predict(BETAS).to_dict() == pytest.approx({"a": 24, "b": 42})


def test_a_light_probe_is_filled_from_the_means():
    assert CLOCK.predict(BETAS.drop(columns="cg2")).to_dict() == pytest.approx({"a": 22, "b": 44})


def test_a_sample_that_lacks_a_heavy_probe_alone_goes_without_a_score():
    found = score(CLOCK, BETAS.assign(cg1=[np.nan, 0.5]))
    np.testing.assert_allclose(found.values, [np.nan, 42])
    assert "80.0% of its weight" in found.refusals["a"] and not found.refusal


def test_two_light_probes_together_pass_the_limit():
    with pytest.raises(InputError, match=r"2 of its 3 CpGs .* 20.0% of its weight"):
        CLOCK.predict(BETAS[["cg1"]])


def test_a_probe_without_a_mean_is_never_filled_with_zero():
    clock = replace(CLOCK, means=CLOCK.means.drop("cg2"))
    assert clock.predict(BETAS.assign(cg2=[np.nan, 0.6]))["a"] == pytest.approx(20)
    with pytest.raises(InputError, match=r"cg2.* no reference value"):
        clock.predict(BETAS.drop(columns="cg2"))


def test_horvaths_transform_is_exponential_below_age_20():
    ages = replace(CLOCK, transform="horvath").to_unit(np.array([-np.log(21), -1, 0, 2]))
    np.testing.assert_allclose(ages, [0, 21 / np.e - 1, 20, 62], atol=1e-12)


def test_zhang_standardises_each_sample_over_its_whole_array():
    clock, medians = published_clock("zhang2019"), blood_medians()
    medians = medians[medians.index[:100_000].union(clock.cpgs)]
    betas = pd.DataFrame([medians, medians**2], index=["a", "b"])
    z = pd.DataFrame(stats.zscore(betas.to_numpy(), axis=1, ddof=1), columns=betas.columns)
    np.testing.assert_allclose(clock.predict(betas), z[clock.cpgs] @ clock.weights + 65.79295)
    with pytest.raises(InputError, match="whole array"):
        clock.predict(betas[clock.cpgs])


@pytest.fixture
def pace_betas():
    reference = dunedinpace_background()
    noise = np.random.default_rng(0).normal(0, 0.03, (5, len(reference)))
    return pd.DataFrame((noise + reference.to_numpy()).clip(0, 1).round(3), columns=reference.index)


def test_dunedinpace_depends_only_on_ranks(pace_betas):
    clock = published_clock("dunedinpace")
    np.testing.assert_allclose(clock.predict(pace_betas**2), clock.predict(pace_betas))


def test_dunedinpace_follows_its_published_steps_on_gaps(pace_betas):
    clock, reference = published_clock("dunedinpace"), dunedinpace_background()
    others = reference.index.difference(clock.cpgs)
    absent, empty, rare, gappy = others[:900], others[900:1800], others[1800:2200], others[-500:]
    betas = pace_betas.T.drop(absent)
    betas.loc[empty] = betas.loc[[*rare, clock.cpgs[0]], [0, 1]] = betas.loc[gappy, 2] = np.nan

    filled = betas.reindex(reference.index.drop([*empty, *rare]))
    filled.loc[gappy, 2] = filled.loc[gappy].mean(axis="columns")
    filled = filled.apply(lambda sample: sample.fillna(reference))
    fractions = (filled.rank().loc[clock.cpgs].T - 1) / (len(filled) - 1)
    expected = np.quantile(reference, fractions.to_numpy()) @ clock.weights + clock.intercept
    np.testing.assert_allclose(clock.predict(betas.T), expected, atol=1e-5)


def test_dunedinpace_asks_less_of_epic_v2(pace_betas):
    clock = published_clock("dunedinpace")
    betas = pace_betas.drop(columns=pace_betas.columns.difference(clock.cpgs)[:5000])
    assert "15,000 of its 20,000 background" in score(clock, betas).refusal
    betas.attrs["epic_v2"] = True
    assert clock.predict(betas).between(0.7, 1.4).all()


def test_a_clock_reads_percentages_as_predict_does():
    clock = published_clock("hannum")
    betas = pd.DataFrame([clock.means, clock.means * 0.9], ["a", "b"])
    pd.testing.assert_series_equal(clock.predict(100 * betas), clock.predict(betas))


@pytest.mark.parametrize(("ages", "flagged"), [(None, "'a', 'd'"), ((0, 10), "'a', 'c', 'd'")])
def test_ages_that_cannot_be_right_are_flagged(ages, flagged, caplog):
    clock = Clock("toy", pd.Series({"cg1": 250.0}), -30, ages=ages)
    predicted = clock.predict(pd.DataFrame({"cg1": [0.1, 0.2, 0.4, 0.9]}, list("abcd")))
    assert predicted.tolist() == pytest.approx([-5, 20, 70, 195])
    assert f"implausible ages, from -5 to 195 years, for {flagged}." in caplog.text
