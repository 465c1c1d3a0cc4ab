"""mFSS against the loop that refits scikit-learn's LinearRegression at every step; then `solvers`.

Both get the same values and patience, and one thread. Our times are of `MFSS.fit` on DataFrames,
with its checks, from nothing but compiled code. The loop gets bare arrays. At 10,000 candidates it
would run for many minutes, so its time there is estimated from a few evenly spaced steps.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

import clockbook as cb
from benchmarks import solvers
from benchmarks.measure import Ratio, timed
from benchmarks.solvers import Data
from clockbook.datasets.papers import AGE_PANEL
from clockbook.models import MFSS

# A step that adds no weight repeats the last error, but a refit repeats it only up to rounding.
ROUNDING = 1e-10
N_SAMPLED_STEPS = 4
BASIC_PATIENCE, RECTIFIED_PATIENCE = 150, 800


def refit_loop(
    X: np.ndarray,
    y: np.ndarray,
    X_val: np.ndarray,
    y_val: np.ndarray,
    *,
    patience: int,
    positive: bool,
) -> tuple[int, np.ndarray]:
    """Run Algorithm 1 as written. Returns the best k and its validation predictions."""
    best, lowest, predictions = 0, np.inf, np.empty(0)
    for k in range(1, X.shape[1] + 1):
        predicted = _refit(X, y, X_val, k, positive)
        error = np.mean((predicted - y_val) ** 2)
        if error < lowest * (1 - ROUNDING):
            best, lowest, predictions = k, error, predicted
        if k - best >= patience:
            break
    return best, predictions


def age_panel(*, rectified: bool = True) -> Data:
    """Give the age panel's training and validation arrays, rectified for arthritis or raw."""
    panel = cb.load_cohort("papers").in_panel(AGE_PANEL)
    means, teachers = cb.arrays.rank_cpgs(panel)["mean"], panel.with_role("shifts")
    shifts = cb.signal_shifts(
        teachers.betas(means.index), teachers.age, teachers.samples["case"], method="paper"
    )

    def arrays(role: str) -> tuple[np.ndarray, np.ndarray]:
        people = panel.with_role(role)
        betas = people.betas(means.index).astype(float).fillna(means).to_numpy()
        return np.where(rectified & (shifts < 0), 1 - betas, betas), people.age.to_numpy()

    return *arrays("train"), *arrays("validation")


def run(scale: float, workdir: Path) -> list[Ratio]:
    """Time both on the age panel, which has one size, then on a simulated one."""
    signed, free = RECTIFIED_PATIENCE, BASIC_PATIENCE
    large = _simulate(max(round(2_000 * scale), 50), max(round(10_000 * scale), 50))
    rectified, raw = age_panel(), age_panel(rectified=False)
    # The people left over from training validate.
    X, y = raw[0][:, :1_000], raw[1]
    small = X[:500], y[:500], X[500:], y[500:]
    with threadpool_limits(1):
        return [
            *_against_loop("non-negative weights, age panel", rectified, signed, True, 300),
            *_against_loop("free weights, age panel", raw, free, False, 50),
            *_against_loop("free weights, 500 of its samples x 1,000 CpGs", small, free, False, 50),
            *_at_size("non-negative", large, signed, True),
            *_at_size("free", large, free, False),
            *solvers.rows(raw, rectified),
        ]


def _labelled(data: Data) -> Iterator[pd.DataFrame | pd.Series]:
    for role, (X, y) in {"train": data[:2], "validation": data[2:]}.items():
        ids = [f"{role}{row}" for row in range(len(y))]
        yield pd.DataFrame(X, ids, [f"cg{column:08}" for column in range(X.shape[1])])
        yield pd.Series(y, ids)


def _refit(X: np.ndarray, y: np.ndarray, X_val: np.ndarray, k: int, positive: bool) -> np.ndarray:
    return LinearRegression(positive=positive).fit(X[:, :k], y).predict(X_val[:, :k])


def _against_loop(
    kind: str, data: Data, patience: int, positive: bool, at_least: float
) -> list[Ratio]:
    model, tables, answers = MFSS(patience, positive), list(_labelled(data)), []
    ours = timed(lambda: model.fit(*tables), repeats=7).cpu
    loop = timed(lambda: answers.append(refit_loop(*data, patience=patience, positive=positive)))
    k, predicted = answers[0]
    if k != model.n_features_:
        raise AssertionError(f"Refitting chose k = {k}, but MFSS chose {model.n_features_}.")
    gap = np.abs(model.predict(tables[2]) - predicted).max()
    detail = f"{ours * 1e3:.1f} ms against {loop.cpu:.2f} s of CPU; k = {k}, patience {patience}"
    return [
        Ratio(f"mFSS, {kind}", loop.cpu / ours, at_least=at_least, detail=detail),
        Ratio(f"mFSS, {kind}, largest gap to the loop", gap, "years", at_most=1e-6),
    ]


def _at_size(kind: str, data: Data, patience: int, positive: bool) -> list[Ratio]:
    X, y, X_val, _ = data
    model, tables = MFSS(patience, positive), list(_labelled(data))
    ours = timed(lambda: model.fit(*tables), repeats=2)
    n_steps = len(model.path_)
    steps = np.ceil((np.arange(N_SAMPLED_STEPS) + 0.5) / N_SAMPLED_STEPS * n_steps).astype(int)
    loop = timed(lambda: [_refit(X, y, X_val, k, positive) for k in steps]).cpu
    loop *= n_steps / N_SAMPLED_STEPS
    name = f"mFSS, {kind} weights, {X.shape[1]:,} candidates x {len(X):,} samples"
    detail = f"{ours.cpu:.2f} s against an estimated {loop:.0f} s of CPU; {n_steps:,} steps"
    return [Ratio(name, loop / ours.cpu, detail=detail)]


def _simulate(n_samples: int, n_cpgs: int) -> Data:
    """Make CpGs whose trend with age fades down the ranking, under shared and private noise."""
    rng = np.random.default_rng(0)
    n = n_samples + n_samples // 4
    age = rng.uniform(20, 90, n)
    slopes = 2e-3 * rng.choice([-1, 1], n_cpgs) / np.sqrt(1 + np.arange(n_cpgs) / 30)
    shared = rng.normal(size=(n, 10)) @ rng.normal(0, 0.01, (10, n_cpgs))
    betas = 0.5 + np.outer(age - 55, slopes) + shared + rng.normal(0, 0.05, (n, n_cpgs))
    betas = betas.clip(0, 1)
    return betas[:n_samples], age[:n_samples], betas[n_samples:], age[n_samples:]
