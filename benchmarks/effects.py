"""The level and power of `effects` in simulated designs, beside the correct statsmodels model.

A score is an age trend, a shift for each batch (SD 1), a level for each donor and noise (SD 1
between them), and for power a planted effect. Each design is drawn anew every few runs.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.measure import Ratio
from clockbook.stats.group_effects import effects

RUNS_PER_DRAW = 20
DONOR_SHARE = 0.6

Design = Callable[[np.random.Generator], pd.DataFrame]


def people(rng: np.random.Generator, n: int = 96, *, older_by: float = 0) -> pd.DataFrame:
    case = rng.permutation(n) < 0.4 * n
    return pd.DataFrame({"age": rng.normal(50, 10, n) + older_by * case, "case": case})


def shared_batches(rng: np.random.Generator, n_batches: int) -> pd.DataFrame:
    return people(rng).assign(batch=np.arange(96) % n_batches)


def nested_batches(rng: np.random.Generator) -> pd.DataFrame:
    batch = np.arange(96) % 12
    return people(rng).assign(batch=batch, case=batch < 6)


def partly_confounded(rng: np.random.Generator) -> pd.DataFrame:
    batch = np.arange(192) % 16
    case = rng.random(192) < np.linspace(0.02, 0.98, 16)[batch]
    return people(rng, 192).assign(batch=batch, case=case)


def repeated_donors(rng: np.random.Generator, *, across: bool) -> pd.DataFrame:
    samples = people(rng, 60).rename_axis("donor").reset_index().loc[np.repeat(range(60), 4)]
    place = rng.permutation(240) if across else np.arange(240)
    return samples.assign(batch=place // 12).reset_index(drop=True)


# Each design with an effect that the correct model finds about four times in five.
DESIGNS: dict[str, tuple[Design, float]] = {
    "No batches": (people, 0.6),
    **{
        f"{n} batches with both groups": (partial(shared_batches, n_batches=n), 0.62)
        for n in (2, 3, 4, 12)
    },
    "12 batches with one group each": (nested_batches, 1.95),
    "Partly confounded slides": (partly_confounded, 0.52),
    "Repeated donors, each within a batch": (partial(repeated_donors, across=False), 0.78),
    "Repeated donors across batches": (partial(repeated_donors, across=True), 0.63),
    "Older patients": (partial(people, older_by=12), 0.7),
}


def draw_scores(samples: pd.DataFrame, n_runs: int, rng: np.random.Generator) -> np.ndarray:
    def shared_by(column: str) -> np.ndarray:
        return rng.normal(size=(samples[column].max() + 1, n_runs))[samples[column]]

    scores = rng.normal(size=(len(samples), n_runs))
    if "donor" in samples:
        scores = np.sqrt(1 - DONOR_SHARE) * scores + np.sqrt(DONOR_SHARE) * shared_by("donor")
    if "batch" in samples:
        scores += shared_by("batch")
    return scores - 0.05 * samples[["age"]].to_numpy()


def correct_p(score: np.ndarray, samples: pd.DataFrame) -> float:
    """Fit the model that the data came from: least squares, or a mixed model where needed."""
    X = samples[["case", "age"]].astype(float).assign(constant=1.0)
    if "batch" in samples and samples.groupby("batch")["case"].nunique().max() == 1:
        # Equal batches, so their means say all that a mixed model would about the groups.
        adjusted = pd.Series(score + 0.05 * samples["age"]).groupby(samples["batch"]).mean()
        means = X[["case", "constant"]].groupby(samples["batch"]).mean()
        return sm.OLS(adjusted, means).fit().pvalues["case"]
    if "batch" in samples:
        X = X.join(pd.get_dummies(samples["batch"], prefix="batch", drop_first=True, dtype=float))
    if "donor" not in samples:
        return sm.OLS(score, X).fit().pvalues["case"]
    if samples.groupby("donor")["batch"].nunique().max() == 1:
        means = X.assign(score=score).groupby(samples["donor"]).mean()
        return sm.OLS(means.pop("score"), means).fit().pvalues["case"]
    with warnings.catch_warnings(action="ignore"):
        return sm.MixedLM(score, X, samples["donor"]).fit().pvalues["case"]


def level(name: str, n_runs: int) -> float:
    """Give the share of runs without an effect in which p < 0.05."""
    rng, p = np.random.default_rng(0), []
    for _ in range(n_runs // RUNS_PER_DRAW):
        samples = DESIGNS[name][0](rng)
        p += [*effects(pd.DataFrame(draw_scores(samples, RUNS_PER_DRAW, rng)), samples)["p"]]
    assert np.isfinite(p).all()
    return float(np.mean(np.less(p, 0.05)))


def powers(name: str, n_runs: int) -> tuple[float, float]:
    """Give the shares of runs with an effect in which we, and the correct model, find it."""
    (design, effect), rng, ours, correct = DESIGNS[name], np.random.default_rng(1), [], []
    for _ in range(n_runs // RUNS_PER_DRAW):
        samples = design(rng)
        scores = draw_scores(samples, RUNS_PER_DRAW, rng) + effect * samples[["case"]].to_numpy()
        ours += [*effects(pd.DataFrame(scores), samples)["p"]]
        correct += [correct_p(score, samples) for score in scores.T]
    return float(np.mean(np.less(ours, 0.05))), float(np.mean(np.less(correct, 0.05)))


def run(scale: float, workdir: Path) -> list[Ratio]:
    n_runs, rows = max(round(1000 * scale), RUNS_PER_DRAW), []
    for name in DESIGNS:
        ours, correct = powers(name, n_runs)
        rows += [
            Ratio(f"{name}: false alarms", 100 * level(name, n_runs), "%", at_most=7.5),
            Ratio(
                f"{name}: power",
                ours / correct,
                at_least=0.9,
                detail=f"{ours:.0%} against {correct:.0%}",
            ),
        ]
    return rows
