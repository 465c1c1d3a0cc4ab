"""Score the samples of a study with several clocks."""

from collections.abc import Sequence

import pandas as pd

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.scoring import Score, needed_cpgs, sample_moments, score


def score_cohort(cohort: Cohort, clocks: Sequence[LinearClock]) -> dict[str, Score]:
    """Score every sample with every clock, by clock name.

    Each beta matrix is scored on its own, so a sample gets the score that ``predict`` gives it.
    A clock that cannot be scored is no error: its `Score` holds NaN and the reason.
    """
    source = cohort.samples["source"]
    parts = [_score_source(cohort.subset(source == name), clocks) for name in source.unique()]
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


def _score_source(source: Cohort, clocks: Sequence[LinearClock]) -> list[Score]:
    betas = source.betas(needed_cpgs(clocks))
    betas.attrs["epic_v2"] = any(store.epic_v2 for store in source.stores.values())
    z_scored = any(clock.normalisation == "z-score" for clock in clocks)
    moments = sample_moments(source.blocks()) if z_scored else None
    return [score(clock, betas, moments=moments) for clock in clocks]
