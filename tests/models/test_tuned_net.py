import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from clockbook.models import MFSS, TunedElasticNet
from clockbook.models._working_set import Nets

PENALTIES = np.geomspace(0.1, 1e-4, 10)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 200)
    X = 0.5 + np.outer(age - 50, rng.normal(0, 4e-4, 400)) + rng.normal(0, 0.03, (200, 400))
    return X[:140], age[:140], X[140:], age[140:]


@pytest.mark.parametrize("signed", [False, True])
def test_the_fit_is_scikit_learns_at_the_best_penalty(data, signed):
    X, y, X_val, y_val = data
    signs = np.random.default_rng(1).choice([-1.0, 1.0], 400) if signed else np.ones(400)
    net = TunedElasticNet([0.5], penalties=PENALTIES, patience=10, positive=signed)
    net.fit(X * signs, y, X_val * signs, y_val)
    coef, intercept = net.coef_ * signs, net.intercept_

    Z, Z_val = ((each - X.mean(axis=0)) / X.std(axis=0) * signs for each in (X, X_val))
    pull = Z.T @ (y / y.std()) / len(y)
    model, rivals = ElasticNet(positive=signed, warm_start=True, max_iter=100_000), []
    for alpha in PENALTIES[:7] * 2 * (pull if signed else abs(pull)).max():
        rivals.append(model.set_params(alpha=alpha).fit(Z, y / y.std()).predict(Z_val) * y.std())
    best = min(rivals, key=lambda predicted: np.square(predicted - y_val).mean())
    # Both solvers stop early; a tenth of a year is far below the error of either fit.
    assert X_val @ coef + intercept == pytest.approx(best, abs=0.1)
    assert not signed or (coef * signs >= 0).all()


def test_only_another_models_cpgs_get_a_weight(data):
    first = MFSS(5, ranking=list(range(0, 400, 20)))
    net = TunedElasticNet(cpgs_from=first).fit(*data)
    assert net.coef_.any()
    assert not net.coef_[first.fit(*data).coef_ == 0].any()


def test_a_refit_is_scikit_learns_at_the_chosen_settings(data):
    X, y = np.vstack(data[::2]), np.concatenate(data[1::2])
    net, Z = TunedElasticNet().fit(*data), (X - X.mean(axis=0)) / X.std(axis=0)
    rival = ElasticNet(alpha=net.alpha_, l1_ratio=net.l1_ratio_, max_iter=100_000)
    expected = rival.fit(Z, y / y.std()).predict(Z) * y.std()
    assert net.refit(X, y).predict(X) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("share_allowed", [0.1, 1.0])
@pytest.mark.parametrize("signed", [False, True])
def test_shared_products_change_no_net(data, signed, share_allowed):
    rng, n_cpgs = np.random.default_rng(0), data[0].shape[1]
    allowed = rng.choice([-1.0, 1.0], n_cpgs) * (rng.random(n_cpgs) < share_allowed)
    alone, shared = (
        Nets(*data, shared=each).search(allowed, signed, 0.5, np.geomspace(0.5, 0.01, 6), 2)
        for each in (False, True)
    )
    assert alone.coef.any() and not alone.coef[allowed == 0].any()
    np.testing.assert_allclose(shared.coef, alone.coef, atol=1e-8)
