"""The LASSO, elimination and forests against scikit-learn, and the design that holds them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, Ridge, lars_path
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import clockbook as cb
from clockbook.reads._spearman import spearman
from clockbook.reads.learn._grow import grow
from clockbook.reads.learn._homotopy import lasso_path
from clockbook.reads.learn.elimination import eliminate
from clockbook.reads.learn.lasso import PENALTY_RANGE, Paths
from clockbook.reads.learn.nesting import ALL, Design, best_inside
from clockbook.reads.learn.regressors import nest_regressor
from clockbook.reads.learn.ridge import PENALTIES, POWERS
from clockbook.reads.learn.shortlist import Shortlist, strongest

lasso_clock = cb.reads.Lasso().nest


def simulate(n_samples=60, n_loci=80, n_planted=6, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 60, n_samples)
    values = rng.normal(0.5, 0.05, (n_samples, n_loci))
    values[:, :n_planted] += 0.006 * (age[:, None] - 40)
    return values, Design(age, cb.stats.folds(pd.DataFrame({"age": age})))


def shortlist(values, design, min_rho=0.25):
    subsets = np.array([*design.training_sets.values()])
    strength = np.abs(spearman(values, design.age, subsets))
    loci = pd.DataFrame({"measure": "pdr", "start": range(values.shape[1])})
    return Shortlist(design, loci, values, np.where(strength >= min_rho, strength, 0))


def r2(nested):
    return 1 - np.mean((nested.predicted - nested.design.age) ** 2) / nested.design.age.var()


LEARNERS = {
    "lasso": lasso_clock,
    "elastic net": cb.reads.ElasticNet().nest,
    "weighted ridge": cb.reads.WeightedRidge().nest,
    "forest": cb.reads.Forest(n_trees=20).nest,
    "minimal": cb.reads.MinimalLasso().nest,
    "best of two": lambda loci: best_inside([lasso_clock(loci.capped(2)), lasso_clock(loci)]),
    "ridge": lambda loci: nest_regressor(Ridge(10), loci),
    "neighbours": lambda loci: nest_regressor(KNeighborsRegressor(), loci),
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
    assert nested.tuned[ALL].clock.loci.empty


def test_noise_shows_skill_only_when_loci_are_chosen_on_all_samples():
    loci = shortlist(*simulate(n_loci=3000, n_planted=0)).capped(100)
    assert r2(lasso_clock(loci)) < 0.1
    assert r2(lasso_clock(loci.leaked())) > 0.4


def test_folds_keep_donors_together():
    samples = pd.DataFrame({"age": np.repeat(np.arange(12.0), 3), "donor": np.arange(36) // 3})
    design = Design(samples["age"].to_numpy(), cb.stats.folds(samples))
    assert len(design.training_sets) == 16
    for training in design.training_sets.values():
        assert (np.ptp(training.reshape(12, 3).astype(int), axis=1) == 0).all()


def test_strongest_keeps_the_first_of_equals():
    kept = strongest(np.array([[1, 3, 2, 2, 2], [0, 0, 4, 0, 0]]), 3)
    assert kept.tolist() == [[0, 3, 2, 2, 0], [0, 0, 4, 0, 0]]


@pytest.mark.parametrize("n_loci", [15, 200])
def test_the_path_is_that_of_scikit_learn(n_loci):
    values, design = simulate(n_loci=n_loci)
    X, y = StandardScaler().fit_transform(values), design.age - design.age.mean()
    knots, weights = lasso_path(X, y, 0.01)
    expected_knots, _, expected = lars_path(X, y, method="lasso", alpha_min=0.01)
    np.testing.assert_allclose(knots[1:], expected_knots, atol=1e-9)
    np.testing.assert_allclose(weights[1:], expected.T, atol=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_the_lasso_is_optimal_with_repeated_dependent_and_tied_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (20, 30)).astype(float)
    X = np.hstack([X, X[:, :10], -X[:, 10:15], (X[:, :10] + X[:, 10:20]) / 2])
    age = X[:, :12].sum(axis=1) + rng.integers(0, 3, 20)
    paths = Paths(shortlist(X, Design(age, cb.stats.folds(pd.DataFrame({"age": age}))), min_rho=0))
    standard = StandardScaler().fit_transform(X)
    for penalty in (1, 0.3, 0.1):
        inputs, weights = paths.solution(ALL, penalty)
        model = Lasso(penalty, tol=1e-12, max_iter=100_000).fit(standard, age)
        fitted = age.mean() + (inputs.values - inputs.means) @ weights
        np.testing.assert_allclose(fitted, model.predict(standard), atol=1e-5)


def test_the_penalty_is_near_that_of_lasso_cv():
    values, design = simulate(n_loci=40)
    found = lasso_clock(shortlist(values, design, min_rho=0)).tuned[ALL].setting["penalty"]
    peer = LassoCV(cv=PredefinedSplit(design.fold), eps=PENALTY_RANGE)
    peer.fit(StandardScaler().fit_transform(values), design.age)
    # Ours scales and clips anew in each training set; LassoCV gets the values scaled once.
    assert found == pytest.approx(peer.alpha_, rel=0.5)


@pytest.mark.parametrize(("l1_ratio", "gap"), [(1, 1e-6), (0.5, 0.1)], ids=["exact", "on a grid"])
def test_a_clock_is_a_net_on_standardised_loci_held_within_their_range(l1_ratio, gap):
    values, design = simulate(n_loci=30)
    tuned = cb.reads.ElasticNet(l1_ratio).nest(shortlist(values, design, min_rho=0)).tuned[ALL]
    standard, clock = StandardScaler().fit_transform(values), tuned.clock
    model = ElasticNet(tuned.setting["penalty"], l1_ratio=l1_ratio, tol=1e-12, max_iter=100_000)
    expected, used = (
        model.fit(standard, design.age).predict(standard),
        values[:, clock.loci["start"]],
    )
    np.testing.assert_allclose(clock.apply(used), expected, atol=gap)
    assert clock.apply(used[:1] + 9) == clock.apply(used.max(axis=0, keepdims=True))


@pytest.mark.parametrize(("regressor", "linear"), [(Ridge(), True), (KNeighborsRegressor(), False)])
def test_a_regressor_predicts_as_its_pipeline_does(regressor, linear):
    values, design = simulate(n_loci=10)
    clock = nest_regressor(regressor, shortlist(values, design, min_rho=0)).tuned[ALL].clock
    expected = make_pipeline(StandardScaler(), regressor).fit(values, design.age).predict(values)
    np.testing.assert_allclose(clock.apply(values[:, clock.loci["start"]]), expected)
    assert (clock.model is None) == linear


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
    found = cb.reads.MinimalLasso().nest(loci)
    assert set(found.tuned[ALL].clock.loci["start"]) == {0, 1, 2}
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
    found = cb.reads.Forest(n_trees=50).nest(shortlist(values, design, min_rho=0)).predicted
    errors = [np.abs(predicted - design.age).mean() for predicted in (found, expected)]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


def test_the_weighted_ridge_is_the_stretched_mean_of_four_tuned_ridges():
    values, design = simulate(n_samples=30, n_loci=40)
    age, fold = design.age, design.fold

    def ages(training, power):
        X = values.clip(values[training].min(axis=0), values[training].max(axis=0))
        X = StandardScaler().fit(X[training]).transform(X)
        scale = np.abs(np.corrcoef(age[training], X[training].T)[0, 1:]) ** power
        X = X * scale / np.linalg.norm(scale)
        targets = np.tile(age[training, None], len(PENALTIES))
        return Ridge(PENALTIES * training.sum()).fit(X[training], targets).predict(X)

    inner, final = [], []
    for power in POWERS:
        tried = sum(ages(fold != k, power) * (fold == k)[:, None] for k in range(5))
        best = pd.DataFrame((tried - age[:, None]) ** 2).groupby(fold).mean().mean().argmin()
        inner.append(tried[:, best] - age.mean())
        final.append(ages(fold >= 0, power)[:, best] - age.mean())
    (stretch,), *_ = np.linalg.lstsq(np.mean(inner, axis=0)[:, None], age - age.mean())

    clock = cb.reads.WeightedRidge().nest(shortlist(values, design, min_rho=0)).tuned[ALL].clock
    expected = age.mean() + stretch * np.mean(final, axis=0)
    assert clock.apply(values[:, clock.loci["start"]]) == pytest.approx(expected)
