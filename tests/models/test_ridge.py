import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from clockbook.models._ridge import RidgePath, ridge_fitter


@pytest.mark.parametrize("n_cpgs", [8, 90])
@pytest.mark.parametrize("batch_share", [0.0, 0.6])
def test_held_out_scores_equal_those_of_refitting_without_each_group(n_cpgs, batch_share):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(9), [1, 1, 5, 5, 5, 3, 7, 6, 7])
    cohorts = np.digitize(groups, [4, 8])  # The last cohort is a single group.
    X, y = rng.normal(size=(len(groups), n_cpgs)), rng.normal(size=len(groups)) + cohorts
    shares = np.array([0.03, 2.0])
    path = RidgePath(X, cohorts, groups, shares, batches=groups, batch_share=batch_share)

    def centre(values, by, share=1.0):
        return values - share * pd.DataFrame(values).groupby(by).transform("mean").to_numpy()

    def refit(rows, penalty):
        own, target = (centre(v[rows], cohorts[rows]) for v in (fitted, y[:, None]))
        return Ridge(penalty, fit_intercept=False).fit(own, target.ravel()).coef_

    fitted = centre(centre(X, cohorts), groups, batch_share)
    for position, penalty in enumerate(shares * fitted.var(axis=0).sum()):
        expected = [centre(X, cohorts)[groups == g] @ refit(groups != g, penalty) for g in range(9)]
        assert path.held_out(y)[:, position] == pytest.approx(np.concatenate(expected))
        assert path.weights(y, position) == pytest.approx(refit(groups >= 0, penalty))


@pytest.mark.parametrize("seed", range(5))
def test_one_target_on_wide_data_gets_what_the_path_gives(seed):
    rng = np.random.default_rng(seed)
    X, target, penalties = rng.normal(size=(40, 60)), rng.normal(size=40), np.array([0.01, 3.0])
    groups, wanted = rng.integers(0, 12, 40), rng.random(40) < 0.3
    cohorts = np.where(groups == groups[0], 0, rng.integers(1, 3, 40))
    path = RidgePath(X, cohorts, groups, penalties)
    fit = ridge_fitter(X, cohorts, groups, penalties, target, wanted)
    weights, scores = map(np.column_stack, zip(fit(0), fit(1), strict=True))
    np.testing.assert_allclose(weights, path.weights(target, np.arange(2)), atol=1e-10)
    np.testing.assert_allclose(scores, path.held_out(target)[wanted], atol=1e-9)
