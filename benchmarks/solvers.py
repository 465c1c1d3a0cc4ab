"""Each solver of `clockbook.models` against the library call that it replaces, on the age panel.

Both sides start from the same arrays, and our times include setting the solver up. A solver that
exists for shuffles is timed over as many sets of labels as a fold of the chapters gets.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import brentq, nnls
from sklearn.linear_model import ElasticNetCV, Ridge, RidgeCV, enet_path
from sklearn.model_selection import LeaveOneGroupOut, PredefinedSplit, cross_val_predict
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import Ratio, timed
from clockbook.models import TunedElasticNet
from clockbook.models._budget import Judge
from clockbook.models._cross_products import CrossProducts
from clockbook.models._paths import NestedModels
from clockbook.models._ridge import RidgePath, ridge_fitter
from clockbook.models._targeting import GAP_PENALTIES
from clockbook.models._working_set import TOLERANCE, Nets
from clockbook.models.tuned_net import PENALTIES
from clockbook.stats.regression import stratum_means

Data = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Training betas and ages, then those for validation."""

N_LABELS = 40
N_STEPS = 300
SHORT_PATH = np.geomspace(0.1, 1e-4, 10)


def rows(raw: Data, rectified: Data) -> Iterator[Ratio]:
    """Time them all."""
    yield _cross_products(raw)
    yield from _nested_models(rectified)
    yield from _working_set(raw)
    yield _tuned_net(raw)
    yield from _ridges(*raw[:2])
    yield _bisection(raw[1])


def _row(name: str, ours: Callable[[], object], theirs: Callable[[], object], unit: str) -> Ratio:
    mine, library = [], []
    own = timed(lambda: mine.append(ours()), repeats=3).cpu
    other = timed(lambda: library.append(theirs()), repeats=3 if own < 0.02 else 1).cpu
    gap = np.abs(np.subtract(mine[0], library[0])).max()
    detail = f"{own * 1e3:,.1f} against {other * 1e3:,.0f} ms of CPU; largest gap {gap:.1g} {unit}"
    return Ratio(name, other / own, detail=detail.strip())


def _cross_products(data: Data) -> Ratio:
    X = data[0]

    def ours() -> np.ndarray:
        products = CrossProducts(*data)
        products.extend(N_STEPS)
        return products.gram[:N_STEPS, :N_STEPS] / (len(X) - 1)

    name = f"Cross-products as far as a search of {N_STEPS} steps gets, against `numpy.cov` of all"
    return _row(name, ours, lambda: np.cov(X.T)[:N_STEPS, :N_STEPS], "")


def _nested_models(data: Data) -> Iterator[Ratio]:
    X, y, X_val, y_val = data[0][:, :N_STEPS], data[1], data[2][:, :N_STEPS], data[3]

    def refitted(solve: Callable[[np.ndarray, np.ndarray], tuple]) -> np.ndarray:
        centred, held = np.asfortranarray(X - X.mean(axis=0)), X_val - X.mean(axis=0)
        errors = [
            held[:, :k] @ solve(centred[:, :k], y - y.mean())[0] + y.mean() - y_val
            for k in range(1, N_STEPS + 1)
        ]
        return np.square(errors).mean(axis=1)

    yield _row(
        f"Growing Cholesky factor, {N_STEPS} steps, against `lstsq` at each",
        lambda: NestedModels(X, y, X_val, y_val).free(patience=N_STEPS).validation_mse,
        lambda: refitted(np.linalg.lstsq),
        "years²",
    )
    yield _row(
        f"Carried active set, {N_STEPS} steps, against `nnls` at each",
        lambda: NestedModels(X, y, X_val, y_val).signed(np.ones(N_STEPS)).validation_mse,
        lambda: refitted(nnls),
        "years²",
    )


def _standardised(data: Data) -> Data:
    X, y, X_val, y_val = data
    scale = StandardScaler().fit(X).transform
    return scale(X), (y - y.mean()) / y.std(), scale(X_val), (y_val - y.mean()) / y.std()


def _working_set(data: Data) -> Iterator[Ratio]:
    """Stop each at the first penalty whose validation error is higher, as chapter 8 does.

    Both solve to a loose tolerance, so they can stop at neighbouring penalties.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (N_LABELS, data[0].shape[1]))

    def ours(signed: bool) -> np.ndarray:
        nets = Nets(*data, shared=signed)
        found = (nets.search(each, signed, 0.5, SHORT_PATH, 1) for each in signs[: n_fits[signed]])
        return np.array([data[2] @ net.coef + net.intercept for net in found])

    def theirs(signed: bool) -> np.ndarray:
        X, y, X_val, y_val = _standardised(data)
        options = {"l1_ratio": 0.5, "positive": signed, "tol": TOLERANCE, "max_iter": 100_000}
        options |= {"precompute": False, "check_input": False}
        found = []
        for sign in signs[: n_fits[signed]]:
            own, coef, best = np.asfortranarray(X * sign), None, (np.inf, y_val)
            slopes = y @ own / len(y)
            for alpha in SHORT_PATH * (slopes if signed else np.abs(slopes)).max() / 0.5:
                coef = enet_path(own, y, alphas=[alpha], coef_init=coef, **options)[1][:, 0]
                predicted = X_val @ (coef * sign)
                if (error := np.square(predicted - y_val).mean()) >= best[0]:
                    break
                best = error, predicted
            found.append(best[1])
        return np.array(found) * data[1].std() + data[1].mean()

    n_fits = {True: N_LABELS, False: 1}
    name = f"Nets on a working set, {N_LABELS} sets of signs, against `enet_path(positive=True)`"
    yield _row(name, lambda: ours(True), lambda: theirs(True), "years")
    name = "One elastic net with free signs on a working set, against `enet_path`"
    yield _row(name, lambda: ours(False), lambda: theirs(False), "years")


def _tuned_net(data: Data) -> Ratio:
    """Compare the lowest validation errors, since `ElasticNetCV` then refits on both sets."""
    model = TunedElasticNet()

    def ours() -> float:
        return np.sqrt(np.square(model.fit(*data).predict(data[2]) - data[3]).mean())

    def theirs() -> float:
        X, y, X_val, y_val = _standardised(data)
        split = PredefinedSplit(np.repeat([-1, 0], [len(y), len(y_val)]))
        grid = {"l1_ratio": model.l1_ratios, "alphas": len(PENALTIES), "eps": PENALTIES[-1]}
        tuned = ElasticNetCV(**grid, cv=split, tol=TOLERANCE, max_iter=100_000)
        tuned.fit(np.vstack([X, X_val]), np.concatenate([y, y_val]))
        return np.sqrt(tuned.mse_path_.min()) * data[1].std()

    return _row("`TunedElasticNet`, against `ElasticNetCV`", ours, theirs, "years of RMSE")


def _ridges(X: np.ndarray, y: np.ndarray) -> Iterator[Ratio]:
    """`RidgeCV` holds out single samples alone, so whole batches need a refit for each."""
    rng, X = np.random.default_rng(0), X - X.mean(axis=0)
    targets = np.array([rng.permutation(y - y.mean()) for _ in range(N_LABELS)])
    everyone, alphas = np.zeros(len(y), dtype=int), GAP_PENALTIES * X.var(axis=0).sum()
    singles, batches = np.arange(len(y)), np.arange(len(y)) // 12

    def as_predictions(scores: np.ndarray, groups: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Add the intercept of each group's fit, which our scores leave out."""
        sizes = np.bincount(groups)[groups, None]
        return scores + stratum_means(scores - target[:, None], groups) * sizes / (len(y) - sizes)

    def on_path() -> list[np.ndarray]:
        path = RidgePath(X, everyone, singles, GAP_PENALTIES)
        return [as_predictions(path.held_out(target), singles, target) for target in targets]

    def by_ridge_cv() -> list[np.ndarray]:
        # With a scorer, it stores the held-out predictions.
        model = RidgeCV(alphas, store_cv_results=True, scoring="neg_mean_absolute_error")
        return [model.fit(X, target).cv_results_ for target in targets]

    def by_one_factor() -> np.ndarray:
        fit = ridge_fitter(X, everyone, batches, GAP_PENALTIES, targets[0], everyone == 0)
        return as_predictions(fit(0)[1][:, None], batches, targets[0]).ravel()

    def by_refitting() -> np.ndarray:
        cv = LeaveOneGroupOut()
        return cross_val_predict(Ridge(alphas[0]), X, targets[0], groups=batches, cv=cv)

    name = f"Ridge path, {N_LABELS} targets with each sample held out, against `RidgeCV` for each"
    yield _row(name, on_path, by_ridge_cv, "years")
    name = "One ridge fit with each batch of 12 held out, against `cross_val_predict`"
    yield _row(name, by_one_factor, by_refitting, "years")


def _bisection(age: np.ndarray) -> Ratio:
    rng, n = np.random.default_rng(0), len(age)
    errors = rng.normal(0, 3, (n, 1 + len(GAP_PENALTIES)))
    errors -= errors.mean(axis=0)
    scores, nobody = errors + np.outer(age, np.eye(errors.shape[1])[0]), np.zeros(n, dtype=bool)
    judge = Judge(scores, age, nobody, nobody.astype(int), ~nobody, np.zeros(n))
    limits = np.linspace(1.05, 2.5, N_LABELS) * judge.floor

    def excess(amount: float, gap: np.ndarray, limit: float) -> float:
        sizes = np.abs(errors[:, 0] + amount * gap)
        return sizes.mean() + sizes.std() / np.sqrt(n) - limit

    def theirs() -> list[list[float]]:
        gaps = errors[:, 1:].T
        return [[brentq(excess, 0, 5, (gap, limit), xtol=1e-3) for gap in gaps] for limit in limits]

    name = f"Spending {N_LABELS} budgets of error by bisection, against `brentq`"
    return _row(name, lambda: list(map(judge.most_affordable, limits)), theirs, "")
