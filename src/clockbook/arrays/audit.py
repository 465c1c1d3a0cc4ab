"""Score a cohort with published clocks, and account for what could not be scored."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from clockbook.arrays.cohort import Cohort
from clockbook.cache import cached
from clockbook.clocks.clock import Clock
from clockbook.clocks.covariates import with_covariates
from clockbook.clocks.scoring import Score, needed_cpgs, sample_moments, score_all, weighted_values
from clockbook.errors import Unsupported
from clockbook.stats.labels import aligned


def predict_cohort(cohort: Cohort, clocks: Sequence[Clock]) -> pd.DataFrame:
    """Do the work of `clockbook.predict` for a cohort."""
    scores = cohort_scores(cohort, clocks)
    if all(each.refusal for each in scores):
        raise Unsupported("It needs the CpGs of at least one clock; Chapter 1 says which it lacks.")
    return pd.concat([each.values for each in scores if not each.refusal], axis="columns")


def residuals(scores: pd.DataFrame, age: pd.Series, clocks: Mapping[str, Clock]) -> pd.DataFrame:
    """Give predicted minus actual age, or the score itself for a clock that predicts no age.

    Parameters
    ----------
    scores
        Samples by clocks, from `clockbook.predict`.
    age
        In years, by sample ID.
    clocks
        By name, for each column of `scores`.
    """
    is_age = [clocks[name].predicts_age for name in scores]
    return scores - np.outer(aligned(age, scores, "age"), is_age)


def coverage(cohort: Cohort, clocks: Mapping[str, Clock]) -> pd.DataFrame:
    """Tabulate, by clock, who has a score, how much was filled in, and why the rest have none.

    ``n_implausible`` counts ages that are impossible, or far outside the clock's training ages.
    """
    case, rows = cohort.samples["case"], []
    for each in cohort_scores(cohort, list(clocks.values())):
        scored, reasons = each.values.notna(), each.refusals.mode()
        rows.append(
            {
                "clock": each.clock.name,
                "label": each.clock.label,
                "n_cpgs": len(each.clock.cpgs),
                "n_absent": int(each.missing.all().sum()),
                "n_control": int((scored & ~case).sum()),
                "n_case": int((scored & case).sum()),
                "n_unscored": int((~scored).sum()),
                "n_implausible": int(each.implausible.sum()),
                "most_filled_percent": 100 * each.missing_weight[scored].max(),
                "reason": reasons.iloc[0] if len(reasons) else "",
                "citation": each.clock.provenance.get("citation", ""),
                "terms": each.clock.provenance.get("terms", ""),
            }
        )
    return pd.DataFrame(rows)


def clock_inputs(cohort: Cohort, clock: Clock) -> pd.DataFrame:
    """Give the filled and normalised betas that a clock weights; NaN for a refused sample."""
    parts = [
        weighted_values(clock, betas, moments=moments)
        for betas, moments in _sources(cohort, [clock])
    ]
    return pd.concat(parts).loc[cohort.samples.index]


@cached
def cohort_scores(cohort: Cohort, clocks: Sequence[Clock]) -> list[Score]:
    """Score each matrix on its own, so that a sample gets what ``predict`` gives its file."""
    parts = [
        score_all(clocks, betas, moments=moments) for betas, moments in _sources(cohort, clocks)
    ]
    parts = [[with_covariates(each, cohort.samples) for each in part] for part in parts]
    order = cohort.samples.index
    return [
        Score(
            clock,
            values=pd.concat([part.values for part in scores]).loc[order],
            missing=pd.concat([part.missing for part in scores]).loc[order],
            refusals=pd.concat([part.refusals for part in scores]),
            modelled=pd.concat([part.modelled for part in scores]).loc[order],
        )
        for clock, *scores in zip(clocks, *parts, strict=True)
        if scores
    ]


def _sources(
    cohort: Cohort, clocks: Sequence[Clock]
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame | None]]:
    """Read each matrix as `predict` would: the probes that it has, and its samples' moments."""
    wanted = needed_cpgs(clocks)
    z_scored = any(clock.normalisation == "z-score" for clock in clocks)
    for name, store in cohort.stores.items():
        source = cohort.subset(cohort.samples["source"] == name)
        betas = source.betas(wanted[store.cpgs.get_indexer(wanted) >= 0])
        betas.attrs["epic_v2"] = store.epic_v2
        yield betas, sample_moments(source.blocks()) if z_scored else None
