import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from clockbook.models._paths import NestedModels


def predict(path, X):
    return X @ path.coef + path.intercept


def simulate(seed, n=90, p=60):
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 80, n + 40)
    shared = rng.normal(size=(n + 40, 3)) @ rng.normal(0, 0.03, (3, p))
    X = 0.5 + np.outer(age, rng.normal(0, 1e-3, p)) + shared + rng.normal(0, 0.04, (n + 40, p))
    return X[:n], age[:n], X[n:], age[n:]


def assert_equals_refitting(path, X, y, X_val, y_val, *, positive, patience, raw_val=None):
    best, lowest, rows = 0, np.inf, []
    for k in range(1, X.shape[1] + 1):
        model = LinearRegression(positive=positive).fit(X[:, :k], y)
        predicted = model.predict(X_val[:, :k])
        error = np.mean((predicted - y_val) ** 2)
        rows.append((error, np.mean((model.predict(X[:, :k]) - y) ** 2)))
        # A refit repeats an unchanged model's error only up to rounding.
        if error < lowest * (1 - 1e-10):
            best, lowest, chosen = k, error, predicted
        if k - best >= patience:
            break
    assert path.k == best
    ours = predict(path, X_val if raw_val is None else raw_val)
    np.testing.assert_allclose(ours, chosen, rtol=0, atol=1e-6)
    np.testing.assert_allclose(path.steps[["validation_mse", "train_mse"]], rows, atol=1e-6)
    assert path.validation_r[best - 1] == pytest.approx(np.corrcoef(chosen, y_val)[0, 1])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("patience", [1, 9, 200])
def test_free_weights_equal_refitting(seed, patience):
    data = simulate(seed, n=150, p=80)
    path = NestedModels(*data).free(patience=patience)
    assert_equals_refitting(path, *data, positive=False, patience=patience)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n", "p", "patience"), [(90, 170, 30), (60, 75, 200), (90, 30, 4)])
def test_signed_weights_equal_refitting_on_reflected_and_reordered_columns(seed, n, p, patience):
    X, y, X_val, y_val = simulate(seed, n, p)
    rng = np.random.default_rng(seed)
    shifts, order = rng.normal(size=p), rng.permutation(p)
    path = NestedModels(X, y, X_val, y_val).signed(shifts, order, patience=patience)
    train, validation = (np.where(shifts < 0, 1 - part, part)[:, order] for part in (X, X_val))
    assert_equals_refitting(
        path, train, y, validation, y_val, positive=True, patience=patience, raw_val=X_val
    )
    assert (path.coef * shifts >= 0).all()


@pytest.mark.parametrize("positive", [False, True])
def test_constant_and_repeated_columns_take_a_step_and_no_weight(positive):
    def pad(X):
        sums = X[:, :1] + X[:, 1:2] if not positive else X[:, :1]
        return np.column_stack([np.full(len(X), 0.1), X[:, :5], X[:, :5], sums, X[:, 5:]])

    def search(X, X_val):
        models = NestedModels(X, y, X_val, y_val)
        return models.signed(np.ones(X.shape[1])) if positive else models.free()

    X, y, X_val, y_val = simulate(0, n=200, p=70)
    plain, padded = search(X, X_val), search(pad(X), pad(X_val))
    assert padded.k == plain.k + 7
    assert padded.coef[0] == 0
    np.testing.assert_allclose(predict(padded, pad(X_val)), predict(plain, X_val), atol=1e-8)


def test_free_search_ends_when_the_fit_is_exact():
    path = NestedModels(*simulate(1, n=70, p=200)).free(patience=500)
    assert len(path.steps) == 69
    assert path.train_mse[-1] == pytest.approx(0, abs=1e-6)


def test_signed_search_goes_past_n_and_keeps_fewer_weights_than_samples():
    path = NestedModels(*simulate(1, n=12, p=300)).signed(np.ones(300), patience=500)
    assert len(path.steps) == 300
    assert path.n_weights.max() == 11
    assert np.isfinite(path.validation_mse).all()


def test_columns_without_a_sign_never_enter():
    X, y, X_val, y_val = simulate(2, p=4)
    path = NestedModels(X, y, X_val, y_val).signed(np.array([0, np.nan, 0, np.nan]))
    np.testing.assert_allclose(predict(path, X_val), y.mean())


def test_nothing_varying_gives_the_mean_age():
    _, y, X_val, y_val = simulate(2, p=3)
    path = NestedModels(np.full((len(y), 3), 0.3), y, X_val, y_val).free()
    np.testing.assert_allclose(predict(path, X_val), y.mean())


def test_searches_give_the_same_bits_alone_shared_threaded_or_pickled():
    data = simulate(3, n=100, p=400)
    patterns = np.random.default_rng(0).normal(size=(8, 400))
    alone = [NestedModels(*data).signed(signs, patience=90).coef for signs in patterns]
    shared = pickle.loads(pickle.dumps(NestedModels(*data)))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda signs: shared.signed(signs, patience=90).coef, patterns))
    np.testing.assert_array_equal(alone, together)


def test_a_wide_panel_gives_the_same_reordered_search_without_sharing(monkeypatch):
    models, rng = NestedModels(*simulate(4)), np.random.default_rng(0)
    signs, order = rng.normal(size=60), rng.permutation(60)[:40]
    shared = models.signed(signs, order)
    monkeypatch.setattr("clockbook.models._paths.SHARED_COLUMNS", 10)
    np.testing.assert_allclose(models.signed(signs, order).coef, shared.coef, atol=1e-9)


def test_wrong_number_of_signs_is_refused():
    with pytest.raises(ValueError, match="Expected 60 signs"):
        NestedModels(*simulate(0)).signed(np.ones(3))


@pytest.mark.parametrize("seed", range(4))
def test_the_rough_screen_misses_no_column_however_alike_or_unequal_in_size(seed):
    X, y, X_val, y_val = simulate(seed, n=120, p=50)
    rng = np.random.default_rng(seed)
    sizes = 10.0 ** rng.integers(-3, 4, 100)
    X, X_val = (np.hstack([m, m + rng.normal(0, 1e-4, m.shape)]) * sizes for m in (X, X_val))
    path = NestedModels(X, y, X_val, y_val).signed(np.ones(100))
    assert_equals_refitting(path, X, y, X_val, y_val, positive=True, patience=800)
