"""Score the samples of a study with several clocks."""

from collections.abc import Iterator, Sequence

import pandas as pd

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.scoring import Score, needed_cpgs, sample_moments, score, weighted_values


def score_cohort(cohort: Cohort, clocks: Sequence[LinearClock]) -> dict[str, Score]:
    """Score every sample with every clock, by clock name.

    Each beta matrix is scored on its own, so a sample gets the score that ``predict`` gives it.
    A clock that cannot be scored is no error: its `Score` holds NaN and the reason.
    """
    parts = [
        [score(clock, betas, moments=moments) for clock in clocks]
        for betas, moments in _sources(cohort, clocks)
    ]
    order = cohort.samples.index
    return {
        clock.name: Score(
            clock,
            values=pd.concat([part.values for part in scores]).loc[order],
            missing=pd.concat([part.missing for part in scores]).loc[order],
            refusals=pd.concat([part.refusals for part in scores]),
        )
        for clock, *scores in zip(clocks, *parts, strict=True)
        if scores
    }


def cohort_weighted_values(cohort: Cohort, clock: LinearClock) -> pd.DataFrame:
    """Give the `weighted_values` behind a clock's scores in `score_cohort`."""
    parts = [
        weighted_values(clock, betas, moments=moments)
        for betas, moments in _sources(cohort, [clock])
    ]
    return pd.concat(parts).loc[cohort.samples.index]


def _sources(
    cohort: Cohort, clocks: Sequence[LinearClock]
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame | None]]:
    """Read each matrix as `predict` would: the probes that it has, and its samples' moments."""
    wanted = needed_cpgs(clocks)
    z_scored = any(clock.normalisation == "z-score" for clock in clocks)
    for name, store in cohort.stores.items():
        source = cohort.subset(cohort.samples["source"] == name)
        betas = source.betas(wanted[store.cpgs.get_indexer(wanted) >= 0])
        betas.attrs["epic_v2"] = store.epic_v2
        yield betas, sample_moments(source.blocks()) if z_scored else None
