"""The LASSO, elimination and forests against scikit-learn, and the design that holds them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from clockbook.reads.homotopy import lasso_path
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import Lasso, LassoCV, Ridge, lars_path
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from clockbook.errors import Unsupported
from clockbook.reads._spearman import spearman
from clockbook.reads.learn._grow import grow
from clockbook.reads.learn.elimination import eliminate, minimal_clock
from clockbook.reads.learn.forest import forest_clock
from clockbook.reads.learn.lasso import PENALTY_RANGE, LassoPaths, lasso_clock
from clockbook.reads.learn.nesting import ALL, Design, best_of
from clockbook.reads.learn.shortlist import Shortlist, strongest


def simulate(n_samples=60, n_loci=80, n_planted=6, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 60, n_samples)
    values = rng.normal(0.5, 0.05, (n_samples, n_loci))
    values[:, :n_planted] += 0.006 * (age[:, None] - 40)
    return values, Design.deal(pd.DataFrame({"age": age}))


def shortlist(values, design, min_rho=0.25):
    subsets = np.array([design.training(name) for name in design.training_sets])
    strength = np.abs(spearman(values, design.age, subsets))
    loci = pd.DataFrame({"start": range(values.shape[1])})
    return Shortlist(design, loci, values, np.where(strength >= min_rho, strength, 0))


def r2(nested):
    return 1 - np.mean((nested.predicted - nested.design.age) ** 2) / nested.design.age.var()


LEARNERS = {
    "lasso": lasso_clock,
    "forest": lambda loci: forest_clock(loci, n_trees=20),
    "minimal": lambda loci: minimal_clock(LassoPaths(loci), tolerance=0.05).minimal,
    "best of two": lambda loci: best_of([lasso_clock(loci.capped(2)), lasso_clock(loci)]),
}


@pytest.mark.parametrize("learn", LEARNERS.values(), ids=LEARNERS)
def test_a_folds_own_ages_and_values_do_not_shape_its_clock(learn):
    values, design = simulate()
    values[np.random.default_rng(1).random(values.shape) < 0.1] = np.nan
    held = design.fold == 2
    probe, *others = np.flatnonzero(held)
    spoiled = values.copy()
    spoiled[others] = 1 - spoiled[others]
    before = learn(shortlist(values, design))
    after = learn(shortlist(spoiled, replace(design, age=np.where(held, 500, design.age))))
    assert after.predicted[probe] == pytest.approx(before.predicted[probe])
    assert r2(before) > 0.6


@pytest.mark.parametrize("learn", LEARNERS.values(), ids=LEARNERS)
def test_without_loci_the_mean_age_is_predicted(learn):
    values, design = simulate()
    nested = learn(shortlist(values, design, min_rho=1).capped(10))
    np.testing.assert_allclose(nested.predicted, design.mean_age())
    assert nested.clock.loci.empty


def test_noise_shows_skill_only_when_loci_are_chosen_on_all_samples():
    loci = shortlist(*simulate(n_loci=3000, n_planted=0)).capped(100)
    assert r2(lasso_clock(loci)) < 0.1
    assert r2(lasso_clock(loci.leaked())) > 0.4


def test_folds_keep_donors_together():
    samples = pd.DataFrame({"age": np.repeat(np.arange(12.0), 3), "donor": np.arange(36) // 3})
    design = Design.deal(samples)
    assert (np.ptp(design.fold.reshape(12, 3), axis=1) == 0).all()
    assert len(design.training_sets) == 16
    with pytest.raises(Unsupported, match="three donors"):
        Design.deal(samples.assign(donor=np.arange(36) % 2))


def test_strongest_keeps_the_first_of_equals():
    kept = strongest(np.array([[1, 3, 2, 2, 2], [0, 0, 4, 0, 0]]), 3)
    assert kept.tolist() == [[0, 3, 2, 2, 0], [0, 0, 4, 0, 0]]


@pytest.mark.parametrize("shape", [(30, 200), (80, 10), (25, 25)])
def test_the_path_is_that_of_lars(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape) + rng.normal(size=(shape[0], 1)), rng.normal(size=shape[0])
    knots, weights = lasso_path(X, y, 1e-3)
    expected_knots, _, expected = lars_path(X, y, method="lasso", alpha_min=1e-3)
    np.testing.assert_allclose(knots[1:], expected_knots, atol=1e-9)
    np.testing.assert_allclose(weights[1:], expected.T, atol=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_the_path_is_optimal_with_repeated_dependent_and_tied_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (14, 30)).astype(float)
    X = np.hstack([X, X[:, :10], -X[:, 10:15], (X[:, :10] + X[:, 10:20]) / 2])
    X, y = X - X.mean(axis=0), rng.integers(0, 4, 14).astype(float)
    knots, weights = lasso_path(X, y, 1e-3)
    assert knots[-1] == pytest.approx(1e-3)
    correlation = (y - weights @ X.T) @ X / len(y)
    assert (np.abs(correlation) <= knots[:, None] + 1e-8).all()
    used = np.abs(weights) > 1e-9
    expected = knots[:, None] * np.sign(weights)
    np.testing.assert_allclose(correlation[used], expected[used], atol=1e-8)


def test_the_plain_sweep_predicts_as_lasso_cv_does():
    values, design = simulate(n_loci=40)
    nested = LassoPaths(shortlist(values, design, min_rho=0).leaked(), plain=True).nested()
    for fold in range(design.n_folds):
        training = design.fold != fold
        model = LassoCV(cv=PredefinedSplit(design.fold[training]), eps=PENALTY_RANGE, tol=1e-10)
        model.set_params(max_iter=100_000).fit(values[training], design.age[training])
        expected = model.predict(values[~training])
        np.testing.assert_allclose(nested.predicted[~training], expected, atol=1e-5)


def test_the_default_clock_is_a_lasso_on_standardised_loci_held_within_their_range():
    values, design = simulate(n_loci=30)
    clock = lasso_clock(shortlist(values, design, min_rho=0)).clock
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    model = Lasso(clock.setting["penalty"], tol=1e-12, max_iter=100_000).fit(standard, design.age)
    used = values[:, clock.loci["start"]]
    np.testing.assert_allclose(clock.predict(used), model.predict(standard), atol=1e-6)
    assert clock.predict(used[:1] + 9) == clock.predict(used.max(axis=0, keepdims=True))


def test_elimination_is_rfe_on_a_ridge():
    values, design = simulate(n_loci=15)
    panels = eliminate(values, design.age, 0.1)
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    for size in (1, 4, 15):
        rfe = RFE(Ridge(0.1 * len(values)), n_features_to_select=size).fit(standard, design.age)
        assert list(panels[size] != 0) == list(rfe.support_)
        np.testing.assert_allclose(
            (panels[size] * values.std(axis=0))[rfe.support_], rfe.estimator_.coef_
        )


def test_the_minimal_panel_is_the_planted_loci():
    loci = shortlist(*simulate(n_samples=150, n_planted=3))
    found = minimal_clock(LassoPaths(loci), tolerance=0.05)
    assert set(found.minimal.clock.loci["start"]) == {0, 1, 2}
    assert len(found.full.tuned[ALL].clock.loci) >= 3
    np.testing.assert_allclose(found.by_size[0], loci.design.mean_age())


@pytest.mark.parametrize("min_split", [2, 12])
def test_a_tree_is_that_of_scikit_learn(min_split):
    values, design = simulate(n_loci=5, n_planted=2)
    values = values.round(2).astype(np.float32)
    draws = np.random.default_rng(0).poisson(1, (1, len(values)))
    tree = DecisionTreeRegressor(min_samples_split=min_split, random_state=0)
    tree.fit(values, design.age, sample_weight=draws[0])
    forest = grow(values, design.age, draws, n_tried=5, min_split=2, seed=0).pruned(min_split)
    # Two loci can part a small node in the same way, so only the drawn samples have to agree.
    drawn = values[draws[0] > 0]
    np.testing.assert_allclose(forest.predict(drawn), tree.predict(drawn))
    assert len(forest.child) == tree.tree_.node_count


def test_a_forest_is_as_accurate_as_that_of_scikit_learn():
    values, design = simulate(n_samples=100, n_loci=20)
    peer = RandomForestRegressor(50, max_features=0.33, min_samples_split=5, random_state=0)
    expected = cross_val_predict(peer, values, design.age, cv=PredefinedSplit(design.fold))
    found = forest_clock(shortlist(values, design, min_rho=0), n_trees=50).predicted
    errors = [np.abs(predicted - design.age).mean() for predicted in (found, expected)]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)
