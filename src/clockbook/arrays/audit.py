"""Score a cohort with published clocks, and account for what could not be scored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from clockbook.arrays.arguments import checked_betas
from clockbook.arrays.cohort import Cohort
from clockbook.cache import cached
from clockbook.clocks.blood_model import MAX_DISTANCE, blood_model
from clockbook.clocks.clock import Clock
from clockbook.clocks.covariates import with_covariates
from clockbook.clocks.scoring import Score, needed_cpgs, sample_moments, score_all, weighted_values
from clockbook.errors import InputError, Unsupported, check_number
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


def filling_error(
    clock: Clock, betas: pd.DataFrame, shares: Sequence[float], *, n_draws: int, seed: int
) -> pd.DataFrame:
    """Measure what missing probes cost, by dropping random ones from samples that have them.

    Parameters
    ----------
    clock
        A clock without normalisation.
    betas
        Samples by CpGs, with the other clocks' too, which help to fill. Betas that are missing
        already are filled before any is dropped.
    shares
        Each draw drops the probes whose share of absolute weight comes nearest to one of these.

    Returns
    -------
    By share, the mean absolute change in score: its ``median`` and 95th percentile (``high``)
    over draws when gaps are filled as `clockbook.predict` fills them, and its median when the
    clock's ``means`` stand in, or zeros (``zero``).
    """
    check_number("n_draws", n_draws, 10, 10_000, whole=True)
    for share in shares:
        check_number("Each share", share, 0, 1)
    if clock.normalisation != "none" or clock.is_for_reads or clock.means.hasnans:
        raise InputError(f"{clock.name} does not weight raw betas that have a mean to fill with.")
    rng = np.random.default_rng(seed)
    betas = checked_betas(betas)
    values = weighted_values(replace(clock, missing_limit=1), betas).to_numpy()
    size = clock.importance
    orders = [rng.permutation(len(size)) for _ in range(n_draws)]
    by_share = np.zeros((len(size), len(shares), n_draws), dtype=bool)
    for (row, share), (draw, order) in product(enumerate(shares), enumerate(orders)):
        by_share[order[: np.abs(size[order].cumsum() - share).argmin() + 1], row, draw] = True
    dropped = by_share.reshape(len(size), -1)

    weights = clock.weights.to_numpy()
    by_means, by_zeros = (
        ((fill - values) * weights) @ dropped for fill in (clock.means.to_numpy(), 0.0)
    )
    as_scored = by_means.copy()
    model = blood_model()
    if clock.filling == "blood" and clock.cpgs.isin(model.cpgs).all():
        is_blood = (model.distances(betas) <= MAX_DISTANCE).to_numpy()
        known = model.cpgs.intersection(betas.dropna(axis="columns", how="all").columns)
        complete = model.complete(betas[is_blood])[known.union(clock.cpgs)]
        as_scored[is_blood] = model.errors(complete, clock.weights, dropped)

    total = (values @ weights + clock.intercept)[:, None]
    filled, means, zero = (
        np.abs(clock.to_unit(total + change) - clock.to_unit(total))
        .mean(axis=0)
        .reshape(-1, n_draws)
        for change in (as_scored, by_means, by_zeros)
    )
    columns = {
        "median": np.median(filled, axis=1),
        "high": np.percentile(filled, 95, axis=1),
        "means": np.median(means, axis=1),
        "zero": np.median(zero, axis=1),
    }
    return pd.DataFrame(columns, pd.Index(shares, name="share"))
