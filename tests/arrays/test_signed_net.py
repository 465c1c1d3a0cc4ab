import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from clockbook.arrays.signed_net import PENALTIES, ValidatedNet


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
    coef, intercept = ValidatedNet(*data).fit(signs=signs if signed else None, patience=10)

    Z, Z_val = ((each - X.mean(axis=0)) / X.std(axis=0) * signs for each in (X, X_val))
    pull = Z.T @ (y / y.std()) / len(y)
    model, rivals = ElasticNet(positive=signed, warm_start=True, max_iter=100_000), []
    for alpha in PENALTIES[:7] * 2 * (pull if signed else abs(pull)).max():
        rivals.append(model.set_params(alpha=alpha).fit(Z, y / y.std()).predict(Z_val) * y.std())
    best = min(rivals, key=lambda predicted: np.square(predicted - y_val).mean())
    # Both solvers stop early; a tenth of a year is far below the error of either fit.
    assert X_val @ coef + intercept == pytest.approx(best, abs=0.1)
    assert not signed or (coef * signs >= 0).all()


def test_only_allowed_cpgs_get_a_weight_and_none_leaves_the_mean_age(data):
    net, allowed = ValidatedNet(*data), np.arange(400) % 20 == 0
    coef, _ = net.fit(columns=allowed)
    assert coef[allowed].any()
    assert not coef[~allowed].any()
    coef, intercept = net.fit(signs=np.full(400, np.nan))
    assert (coef.any(), intercept) == (False, pytest.approx(data[1].mean()))
