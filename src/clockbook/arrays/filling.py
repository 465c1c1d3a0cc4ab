"""What it costs to fill missing probes, measured on samples that have them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from clockbook.arrays.arguments import checked_betas
from clockbook.clocks.blood_model import MAX_DISTANCE, blood_model
from clockbook.clocks.clock import Clock
from clockbook.clocks.scoring import weighted_values
from clockbook.errors import InputError, check_number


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
