"""Screen a whole array for the CpGs that a clock may be trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from clockbook.arrays.cohort import Cohort
from clockbook.arrays.cpg_measures import age_trends
from clockbook.cache import cached
from clockbook.errors import Unsupported, check_choice, check_number

N_CANDIDATES = 10_000
MAX_CANDIDATES = 50_000
MIN_TRAIN = 20
MIN_COVERAGE = 0.8
"""A candidate must have a value in this share of the samples of every source."""


def rank_cpgs(cohort: Cohort, *, by: str = "age", n_candidates: int = N_CANDIDATES) -> pd.DataFrame:
    """Rank CpGs in a cohort's training controls, and keep the best that the whole cohort covers.

    The array is read in blocks. SNP probes are left out, as in Skinner et al. (2025), and so is a
    CpG that lacks a value in more than a fifth of any source's samples.

    Parameters
    ----------
    by
        ``"age"``, the size of the correlation with age; or ``"noise"``, the growth with age of
        the scatter about that line.

    Returns
    -------
    The `age_trends` of those controls, by CpG, best first.
    """
    check_choice("ranking", by, ["age", "noise"])
    check_number("n_candidates", n_candidates, 1, MAX_CANDIDATES, whole=True)
    train = cohort.with_role("train")
    if len(train) < MIN_TRAIN:
        raise Unsupported(
            f"It needs at least {MIN_TRAIN} controls to train on; the study has {len(train):,}."
        )
    if cohort.cpgs.empty:
        raise Unsupported("It needs CpGs that all the cohorts share, and there are none.")
    return _candidates(_stripped(cohort), _stripped(train), by, n_candidates)


def rank_order(trends: pd.DataFrame, by: str) -> np.ndarray:
    """Order the rows of `age_trends`, best first. Ties keep their order, and NaN comes last."""
    scores = trends["r"].abs() if by == "age" else trends["noise_r"]
    return np.argsort(-scores.to_numpy(), kind="stable")


def _stripped(cohort: Cohort) -> Cohort:
    """Keep what a screen reads, so that cohorts which differ in nothing else share one."""
    return replace(cohort, samples=cohort.samples[["age", "source", "matrix_id"]])


@cached
def _candidates(cohort: Cohort, train: Cohort, by: str, n_candidates: int) -> pd.DataFrame:
    ranked = train.cpgs[_screen(train, by)]
    ranked, chosen = ranked[cohort.cpgs.get_indexer(ranked) >= 0], ranked[:0]
    if ranked.empty:
        raise Unsupported("It needs CpGs and ages that vary among the training controls.")
    for start in range(0, len(ranked), N_CANDIDATES):
        seen = cohort.betas(ranked[start : start + N_CANDIDATES]).notna()
        coverage = seen.groupby(cohort.samples["source"]).mean().min()
        chosen = chosen.append(coverage.index[coverage >= MIN_COVERAGE])
        if len(chosen) >= n_candidates:
            break
    if chosen.empty:
        raise Unsupported(
            f"It needs CpGs with values in at least {MIN_COVERAGE:.0%} of every cohort's samples."
        )
    return age_trends(train.betas(chosen[:n_candidates]), train.age)


@cached
def _screen(train: Cohort, by: str) -> np.ndarray:
    """Rank a whole array, as positions in `train.cpgs`. Ties go by name, not by a file's order."""
    trends = age_trends(train.blocks(), train.age).dropna(subset="r").sort_index()
    trends = trends[~trends.index.str.match(r"rs\d")]
    return train.cpgs.get_indexer(trends.index[rank_order(trends, by)]).astype(np.int32)
