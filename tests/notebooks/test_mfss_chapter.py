import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import clockbook as cb


def test_the_errors_are_those_of_test_controls_and_the_saved_clock_is_refitted(
    run_chapter, people, array_study
):
    ran = run_chapter("mfss", study=array_study(people(control=150)), patience=10)
    samples, betas, k = (ran.variables[name] for name in ("samples", "betas", "k"))
    first, age, train, test = betas.iloc[:, :k], samples["age"], samples["train"], samples["test"]
    predicted = LinearRegression().fit(first[train], age[train]).predict(first[test])
    mae, guess = abs(predicted - age[test]).mean(), abs(age[train].mean() - age[test]).mean()
    assert f"by {mae:.1f} years on average" in ran.takeaway
    assert f"{guess:.1f} for guessing the mean age" in ran.takeaway
    assert "split, by sample" in ran.body

    saved = cb.load_clock(ran.out / "clock_mfss.csv")
    expected = LinearRegression().fit(first, age).predict(first)
    assert saved.predict(betas).to_numpy() == pytest.approx(expected)
    assert saved.ages == pytest.approx((age.min(), age.max()))


def test_children_whose_betas_do_not_follow_age_get_no_clock(run_chapter, people, array_study):
    samples = people(control=48).assign(age=np.linspace(2, 12, 48), donor=range(48))
    ran = run_chapter("mfss", study=array_study(samples, years=50 - samples["age"]))
    age, train, test = (ran.variables["samples"][name] for name in ("age", "train", "test"))
    guess = abs(age[train].mean() - age[test]).mean()
    assert f"{guess:.1f} for guessing the mean age" in ran.takeaway
    assert "has not been shown to predict age" in ran.takeaway
    assert "split, by donor" in ran.body


def test_ranking_by_noise_puts_the_cpg_whose_scatter_grows_first(people, array_study, tmp_path):
    samples = people(control=200)
    study = array_study(samples)
    betas = cb.read_betas(tmp_path / "betas.csv")
    spread = np.random.default_rng(0).normal(0, 2e-3, 200) * (samples["age"] - 20)
    betas.assign(
        cg00000029=0.5 + spread,
        cg00000108=(samples["age"] / 100)[:120],
        rs1234=samples["age"] / 100,
    ).T.to_csv(tmp_path / "betas.csv")
    cohort = cb.load_cohort(study)
    by_age = cb.arrays.rank_cpgs(cohort)
    assert cb.arrays.rank_cpgs(cohort, by="noise").index[0] == by_age.index[-1] == "cg00000029"
    assert by_age["r"].abs().is_monotonic_decreasing
    assert not {"rs1234", "cg00000108"} & set(by_age.index)  # A SNP probe, and one with gaps.


def test_too_few_controls_are_refused(run_chapter, people, array_study):
    with pytest.raises(cb.Unsupported, match="at least 8 controls to validate"):
        run_chapter("mfss", study=array_study(people(control=25, ill=40)))
