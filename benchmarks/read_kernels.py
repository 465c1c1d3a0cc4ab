"""The kernels behind the clocks from sequencing, each against the library that it replaces."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import ElasticNetCV, Lasso, LassoCV, Ridge, lars_path
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clockbook as cb
from benchmarks.measure import Ratio, timed
from clockbook.reads._spearman import spearman
from clockbook.reads.cohort import ReadCohort
from clockbook.reads.learn._grow import grow
from clockbook.reads.learn._homotopy import lasso_path
from clockbook.reads.learn.elimination import eliminate
from clockbook.reads.learn.lasso import N_PENALTIES, PENALTY_RANGE
from clockbook.reads.learn.nesting import ALL, Design, Nested
from clockbook.reads.learn.ridge import PENALTIES, POWERS, _Ridges
from clockbook.reads.learn.shortlist import Shortlist
from clockbook.reads.matrices import RunningCounts, _join_scores
from clockbook.reads.tracks import COUNTS

N_LOOPED = 1_000
N_JOINED = 20_000
SWEPT = ("window_100_20", "window_250", "window_9000")


def ratios(cohort: ReadCohort) -> Iterator[Ratio]:
    """Time every kernel on one cohort."""
    design = Design(cohort.age.to_numpy(dtype=float), cb.stats.folds(cohort.samples))
    screens = cb.reads.screen(cohort, SWEPT, design.folds, min_rho=0)
    shortlists = [found.leaked().real[0] for found in screens.values()]
    yield from _joining(cohort)
    yield from _screening(cohort, design)
    yield from _sweeping(shortlists)
    yield from _learning(shortlists[1])


def _against(
    name: str, ours: Callable[[], Any], peer: Callable[[], Any], detail: str, *, same: bool = True
) -> Ratio:
    """Time two ways to one result, after a first run that compiles, and checks that they agree."""
    found, expected = ours(), peer()
    if same:
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
    cost = timed(ours, repeats=3).cpu
    return Ratio(name, timed(peer).cpu / cost, detail=f"{detail} in {1000 * cost:.3g} ms of CPU")


def _joining(cohort: ReadCohort) -> Iterator[Ratio]:
    chrom = next(iter(cohort.tracks[0].spans[COUNTS]))
    stop = int(cohort.tracks[0].read(COUNTS, chrom)[0, :N_JOINED][-1])
    scores, counts = (
        [sample.read(track, chrom, 0, stop) for sample in cohort.tracks]
        for track in ("fdrp", COUNTS)
    )

    def joined(parts: list[np.ndarray], row: int, dtype: type) -> pd.DataFrame:
        columns = [pd.Series(part[row].view(dtype), part[0]) for part in parts]
        return pd.concat(columns, axis=1, sort=True)

    def grouped() -> pd.DataFrame:
        methylated, total = (
            joined(counts, row, np.uint32).groupby(sites // 250).sum() for row in (1, 2)
        )
        return (methylated / total).where(total >= 10).T

    sites = RunningCounts.join(counts).sites
    starts = np.unique(sites // 250) * 250
    yield _against(
        "Joining scores against pandas.concat",
        lambda: _join_scores(scores, 1)[2],
        lambda: joined(scores, 2, np.float32).T,
        f"{len(scores)} samples by {len(sites):,} loci",
    )
    yield _against(
        "Window means against pandas.concat and groupby",
        lambda: RunningCounts.join(counts).means(starts, starts + 250, 10),
        grouped,
        f"{len(starts):,} windows",
    )


def _screening(cohort: ReadCohort, design: Design) -> Iterator[Ratio]:
    age, subsets = design.age, np.array([*design.training_sets.values()])
    some = next(cohort.blocks(["fdrp"])).values[:, :N_LOOPED]
    expected = []

    def loop() -> None:
        for values in some.T:
            present = np.isfinite(values)
            expected.append(spearmanr(values[present], age[present]).statistic)

    per_locus = timed(loop).cpu / some.shape[1]
    np.testing.assert_allclose(spearman(some, age)[0], expected, atol=1e-12)
    n_loci, once, nested = 0, 0.0, 0.0
    for block in cohort.blocks(["fdrp"]):
        n_loci += len(block.start)
        once += timed(lambda block=block: spearman(block.values, age)).cpu
        nested += timed(lambda block=block: spearman(block.values, age, subsets)).cpu
    yield Ratio(
        "Spearman screen against a loop over scipy",
        per_locus * n_loci / once,
        at_least=50,
        detail=f"{n_loci:,} loci in {once:.1f} s of CPU; the loop timed on {some.shape[1]:,}",
    )
    yield Ratio(f"The same in {len(subsets)} training sets, against one", nested / once)


def _sweeping(shortlists: list[Shortlist]) -> Iterator[Ratio]:
    """Compare on one fixed choice of windows, since LassoCV cannot choose its own."""
    sweep = cb.reads.Lasso().nest
    ours: list[Nested] = []
    sweep(shortlists[-1])
    cost = timed(lambda: ours.extend(map(sweep, shortlists)))
    peer = timed(lambda: [_search(LassoCV, shortlist) for shortlist in shortlists])
    widest = max(len(shortlist.chosen(ALL)) for shortlist in shortlists)
    detail = f"{len(SWEPT)} sizes of up to {widest:,} windows in {cost.cpu:.1f} s of CPU"
    yield Ratio("LASSO sweep against LassoCV", peer.cpu / cost.cpu, at_least=2, detail=detail)
    yield Ratio(
        "Largest gap to Lasso run to convergence",
        _largest_gap(shortlists[1], ours[1]),
        unit="years",
        at_most=0.001,
        detail=f"held-out ages at the chosen penalties; tolerance 1e-9, on {SWEPT[1]}",
    )
    cost = timed(lambda: cb.reads.ElasticNet().nest(shortlists[1]))
    peer = timed(lambda: _search(ElasticNetCV, shortlists[1]))
    detail = f"{SWEPT[1]} in {cost.cpu:.1f} s of CPU; ours has a coarser grid and tolerance"
    yield Ratio("Elastic-net sweep against ElasticNetCV", peer.cpu / cost.cpu, detail=detail)


def _search(searcher: type, shortlist: Shortlist) -> None:
    design = shortlist.design
    for inputs in map(shortlist.inputs, design.outer_sets):
        folds = PredefinedSplit(design.fold[inputs.training])
        model = searcher(cv=folds, eps=PENALTY_RANGE, alphas=N_PENALTIES, max_iter=1_000_000)
        X = StandardScaler().fit_transform(inputs.values[inputs.training])
        model.fit(X, design.age[inputs.training])


def _largest_gap(shortlist: Shortlist, ours: Nested) -> float:
    gaps = []
    for outer in shortlist.design.outer_sets[1:]:
        inputs, tuned = shortlist.inputs(outer), ours.tuned[outer]
        lasso = Lasso(tuned.setting["penalty"], tol=1e-9, max_iter=1_000_000)
        model = make_pipeline(StandardScaler(), lasso)
        model.fit(inputs.values[inputs.training], shortlist.design.age[inputs.training])
        gaps.append(np.abs(model.predict(inputs.values[inputs.held_out]) - tuned.held_out).max())
    return max(gaps)


def _learning(shortlist: Shortlist) -> Iterator[Ratio]:
    inputs, age = shortlist.inputs(ALL), shortlist.design.age
    X, n = StandardScaler().fit_transform(inputs.values), len(age)
    panel, strong = X[:, :100], X[:, :200]
    draws = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), size=100)
    n_tried = strong.shape[1] // 3
    forest = RandomForestRegressor(len(draws), max_features=n_tried, min_samples_split=5)

    y = age - age.mean()
    smallest = PENALTY_RANGE * np.abs(y @ X).max() / n

    def ridges() -> list[np.ndarray]:
        weights = []
        for power in POWERS:
            scale = np.abs(age @ X) ** power
            scale /= np.linalg.norm(scale)
            ridge = Ridge(n * PENALTIES, solver="svd")
            ridge.fit(X * scale, np.tile(age[:, None], len(PENALTIES)))
            weights.append(ridge.coef_ * scale / inputs.values.std(axis=0))
        return weights

    yield _against(
        "LASSO path against lars_path",
        lambda: X @ lasso_path(X, y, smallest)[1][-1],
        lambda: X @ lars_path(X, y, method="lasso", alpha_min=smallest, max_iter=10 * n)[2][:, -1],
        f"{X.shape[1]:,} windows",
    )
    yield _against(
        "Forest against RandomForestRegressor",
        lambda: grow(strong, age, draws, n_tried=n_tried, min_split=5, seed=0),
        lambda: forest.fit(strong, age),
        f"{len(draws)} trees on {strong.shape[1]} windows",
        same=False,
    )
    yield _against(
        "Weighted ridges against Ridge, with one SVD for all penalties",
        lambda: _Ridges.fit(inputs, age).weights,
        ridges,
        f"{len(POWERS) * len(PENALTIES)} ridges on {X.shape[1]:,} windows",
    )
    yield _against(
        "Elimination against RFE",
        lambda: np.count_nonzero(eliminate(panel, age, 0.1), axis=0),
        lambda: (
            panel.shape[1]
            + 1
            - RFE(Ridge(0.1 * n), n_features_to_select=1).fit(panel, age).ranking_
        ),
        f"{panel.shape[1]} windows",
    )
