import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestIndPower

import clockbook as cb


def twice(samples, n):
    samples = samples.assign(donor="d" + samples.index)
    return pd.concat([samples, samples.head(n).rename(index="{}b".format)])


def test_the_gap_and_what_it_allows(run_chapter, people, array_study):
    samples = twice(people(control=20, arthritis=10), 12)
    ran = run_chapter("reliability", study=array_study(samples))
    scores = cb.predict(ran.out.parent / "betas.csv", "hannum")["hannum"]
    gaps = scores.groupby(samples["donor"]).diff().abs().dropna()
    assert f"differ by {gaps.median():.2f} years on Hannum." in ran.takeaway
    assert ran.table("reliability")["n_pairs"].tolist() == [12]
    effect = ran.table("reliability_limits")["trial_difference"][0] / np.sqrt((gaps**2).mean())
    assert TTestIndPower().power(effect, 50, 0.05) == pytest.approx(0.8, abs=0.005)
    assert "person0" not in ran.body + ran.takeaway


@pytest.mark.parametrize("kind", ["no donors", "four people", "two visits"])
def test_too_few_replicates_leave_the_chapter_out(kind, run_chapter, people, array_study):
    samples = people(control=20)
    samples = {
        "no donors": samples,
        "four people": twice(samples, 4),
        "two visits": twice(samples, 20).assign(visit=np.repeat([1, 2], 20)),
    }[kind]
    with pytest.raises(cb.Unsupported, match="technical replicates of at least 5"):
        run_chapter("reliability", study=array_study(samples))


def test_horvath_differs_by_two_years_on_the_real_pairs(run_chapter, downloads):
    horvath = run_chapter("reliability", study="papers").table("reliability").iloc[0]
    assert (horvath["clock"], horvath["n_pairs"]) == ("horvath", 36)
    assert horvath["median_gap"] == pytest.approx(2.08, abs=0.005)


def test_denoising_halves_the_gap_on_the_real_pairs(run_chapter, downloads):
    table = run_chapter("reliability", study="papers").table("denoised").set_index("clock")
    pairs = cb.load_replicates("papers")
    scores = cb.predict(pairs, table.index)
    gaps = scores.groupby(pairs.samples["donor"]).diff().abs().median()
    assert table["median_gap"].tolist() == pytest.approx(gaps.tolist(), rel=1e-4)
    for name in ("horvath", "phenoage"):
        assert gaps[f"{name}_denoised"] <= gaps[name] / 2
    assert table.filter(like="denoised", axis="index")["icc"].min() >= 0.9
