from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import clockbook as cb
from clockbook.clocks.blood_model import BloodModel, blood_model
from clockbook.clocks.denoised import DENOISED, denoised_clock, project
from clockbook.clocks.published import PUBLISHED, published_clock
from clockbook.clocks.references import dunedinpace_background, retired_background
from clockbook.clocks.scoring import score
from clockbook.errors import InputError

HANNUM = published_clock("hannum")


def simulate(model, n):
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(n, model.loadings.shape[1])) @ model.loadings.T
    values = model.means + model.scales * (shared + 0.3 * rng.normal(size=shared.shape))
    return pd.DataFrame(values.clip(0.001, 0.999), [f"s{i}" for i in range(n)], model.cpgs)


@pytest.fixture
def blood():
    return simulate(blood_model(), 12)


@pytest.fixture
def toy():
    rng, cpgs = np.random.default_rng(1), pd.Index([f"cg{i}" for i in range(90)])
    return BloodModel(cpgs, np.full(90, 0.5), rng.uniform(0.01, 0.02, 90), rng.normal(size=(90, 6)))


def test_gaps_take_the_conditional_mean_of_the_normal_distribution(toy):
    betas = simulate(toy, 4)
    betas.iloc[:, :5] = betas.iloc[1, 10:13] = betas.iloc[2, 20:40] = np.nan
    covariance = (toy.loadings @ toy.loadings.T + np.eye(90)) * np.outer(toy.scales, toy.scales)
    found, distances = toy.complete(betas.iloc[:, :1:-1]), toy.distances(betas)
    for sample, values in betas.iterrows():
        seen = values.notna().to_numpy()
        offsets = values[seen].to_numpy() - 0.5
        solved = np.linalg.solve(covariance[np.ix_(seen, seen)], offsets)
        np.testing.assert_allclose(found.loc[sample], 0.5 + covariance[:, seen] @ solved)
        assert distances[sample] == pytest.approx(offsets @ solved / seen.sum())


def test_the_errors_of_many_draws_are_those_of_filling_each(toy):
    betas, rng = simulate(toy, 5).iloc[:, 3:], np.random.default_rng(2)
    weights, dropped = pd.Series(rng.normal(size=30), toy.cpgs[:-31:-1]), rng.random((30, 3)) < 0.3
    for gaps, found in zip(dropped.T, toy.errors(betas, weights, dropped).T, strict=True):
        filled = toy.complete(betas.drop(columns=weights.index[gaps]))
        np.testing.assert_allclose(found, (filled - betas)[weights.index] @ weights)


def test_a_fitted_model_predicts_new_samples(toy):
    betas = simulate(toy, 320)
    model, new = BloodModel.fit(betas[:300], betas[:300].median()), betas[300:]
    error = (model.complete(new.iloc[:, 10:]) - new).iloc[:, :10]
    assert error.std().mean() < 0.3 * new.iloc[:, :10].std().mean()


def test_the_published_clocks_that_use_the_model_are_those_it_covers():
    for clock in map(published_clock, PUBLISHED):
        covered = clock.cpgs.isin(blood_model().cpgs).all() and clock.normalisation == "none"
        assert (clock.filling == "blood") == covered


def test_filling_beats_the_medians_and_leaves_whole_samples_alone(blood):
    truth, gappy = blood[HANNUM.cpgs] @ HANNUM.weights, blood.copy()
    gappy.loc["s1":, HANNUM.cpgs[:6]] = np.nan
    modelled, medians = HANNUM.predict(gappy), replace(HANNUM, filling="means").predict(gappy)
    assert modelled["s0"] == medians["s0"] == pytest.approx(truth["s0"])
    assert (modelled - truth).abs().mean() < 0.5 * (medians - truth).abs().mean()
    assert HANNUM.predict(gappy[3:4])["s3"] == pytest.approx(modelled["s3"])
    assert cb.predict(gappy)["hannum"].to_numpy() == pytest.approx(modelled.to_numpy())


def test_a_sample_unlike_blood_takes_the_medians_and_is_named(blood, caplog):
    blood.iloc[0, ::10] = 1 - blood.iloc[0, ::10]
    gappy = blood.drop(columns=HANNUM.cpgs[:3])
    same = HANNUM.predict(gappy) == replace(HANNUM, filling="means").predict(gappy)
    assert same.index[same].tolist() == ["s0"]
    assert "1 sample that the model of adult blood does not fit" in caplog.text


def test_a_saved_clock_keeps_its_own_means(blood, tmp_path):
    mine = cb.LinearClock("mine", HANNUM.weights, means=HANNUM.means * 0 + 0.5)
    cb.save_clock(mine, tmp_path / "mine.csv")
    ages = cb.predict(blood.drop(columns=HANNUM.cpgs[:3]), tmp_path / "mine.csv")
    blood[HANNUM.cpgs[:3]] = 0.5
    np.testing.assert_allclose(ages.iloc[:, 0], blood[HANNUM.cpgs] @ HANNUM.weights, rtol=1e-6)


def test_a_saved_copy_of_a_published_clock_fills_as_it_does(blood, tmp_path):
    cb.save_clock(HANNUM, tmp_path / "copy.csv")
    gappy = blood.drop(columns=HANNUM.cpgs[:3])
    np.testing.assert_allclose(
        cb.load_clock(tmp_path / "copy.csv").predict(gappy), HANNUM.predict(gappy)
    )


def test_the_limit_on_missing_weight_can_be_moved(blood):
    gappy = blood.drop(columns=HANNUM.cpgs[:25])
    assert "hannum" not in cb.predict(gappy)
    assert cb.predict(gappy, max_missing=0.6)["hannum"].notna().all()
    with pytest.raises(InputError, match=r"at most 0\.1% may be filled"):
        cb.predict(blood.drop(columns=HANNUM.cpgs[:3]), "hannum", max_missing=0.001)
    with pytest.raises(InputError, match="from 0 to 1, not 30"):
        cb.predict(gappy, max_missing=30)


def test_filling_error_is_that_of_scoring_without_the_probes(blood):
    found = cb.arrays.filling_error(HANNUM, blood, [0.1], n_draws=11, seed=0).iloc[0]
    rng, changes = np.random.default_rng(0), []
    for order in (rng.permutation(71) for _ in range(11)):
        gaps = order[: np.abs(HANNUM.importance[order].cumsum() - 0.1).argmin() + 1]
        ages = score(replace(HANNUM, missing_limit=1), blood.drop(columns=HANNUM.cpgs[gaps])).values
        changes.append((ages - blood[HANNUM.cpgs] @ HANNUM.weights).abs().mean())
    # Scoring also holds each predicted beta within 0 to 1.
    assert found["median"] == pytest.approx(np.median(changes), rel=0.05)
    assert found["median"] < found["means"] < found["zero"]


def test_dunedinpace_knows_epic_v2_without_its_suffixes():
    clock, reference = published_clock("dunedinpace"), dunedinpace_background()
    kept = reference.drop(retired_background())
    kept = kept.drop(kept.index.difference(clock.cpgs)[:2500])
    bare = kept.to_frame("a").T
    assert 0.7 < len(kept) / len(reference) < 0.8
    assert clock.predict(bare).equals(clock.predict(bare.add_suffix("_TC21")))
    assert "it needs 80%" in score(clock, reference[::-1][: len(kept)].to_frame().T).refusal


def test_projected_weights_score_the_leading_components(blood):
    from sklearn.decomposition import PCA

    pca, weights = PCA(4, svd_solver="full").fit(blood[:9]), project(HANNUM, blood[:9], 4)
    smoothed = pd.DataFrame(pca.inverse_transform(pca.transform(blood)), columns=blood.columns)
    found = weights.pop("intercept") + blood @ weights
    np.testing.assert_allclose(found, smoothed[HANNUM.cpgs] @ HANNUM.weights)


@pytest.mark.parametrize(("name", "original"), DENOISED.items())
def test_a_denoised_clock_is_ours_by_name_and_agrees_on_average_blood(name, original):
    average = pd.DataFrame([blood_model().means], ["a"], blood_model().cpgs)
    ages = cb.predict(average, [name, original]).iloc[0]
    assert ages[name] == pytest.approx(ages[original], abs=1e-3)
    assert name not in cb.predict(average) and "clockbook" in denoised_clock(name).label
