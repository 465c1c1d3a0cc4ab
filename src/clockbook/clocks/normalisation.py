"""DunedinPACE's quantile normalisation, as in its authors' R package."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from clockbook.clocks.references import dunedinpace_background, retired_background

_SAMPLES_PER_BLOCK = 32
_MAX_RETIRED_ON_EPIC_V2 = 0.01


def least_share(cpgs: pd.Index, epic_v2: bool) -> float:
    """Give the share of the model's probes, and of the background, that a sample needs.

    EPICv2 is known by its names or, where their suffixes were removed, by the probes that it lacks.
    """
    retired = (cpgs.get_indexer(retired_background()) >= 0).mean()
    return 0.7 if epic_v2 or retired <= _MAX_RETIRED_ON_EPIC_V2 else 0.8


def normalise_dunedinpace(betas: pd.DataFrame, cpgs: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Give each sample the distribution of DunedinPACE's 20,000 reference probes.

    A sample needs a share T of the model's probes and of the background: 0.8, or 0.7 on EPICv2.
    A probe that the matrix lacks takes its reference mean. Gaps in a probe that a share T of the
    samples have take its mean in those samples. A rarer probe is left out of the ranking, unless
    the model needs it, and then the reference fills it.

    Parameters
    ----------
    betas
        Samples by CpGs, NaN for gaps. ``attrs["epic_v2"]`` is true for that array.
    cpgs
        The model's probes, which are among the background.

    Returns
    -------
    For each sample, why it is refused or else ``""``; and its normalised betas at `cpgs`.
    """
    reference = dunedinpace_background()
    threshold = least_share(betas.columns, betas.attrs.get("epic_v2", False))
    in_model = reference.index.get_indexer(cpgs)
    columns = betas.columns.get_indexer(reference.index)
    blocks = partial(_sample_blocks, betas.to_numpy(), columns)

    refusals = np.full(len(betas), "", dtype=object)
    n_observed, sums = np.zeros((2, len(reference)))
    for rows, values in blocks(np.arange(len(betas))):
        observed = ~np.isnan(values)
        refusals[rows] = _refusals(observed, in_model, threshold)
        observed[refusals[rows] != ""] = False
        n_observed += observed.sum(axis=0)
        sums += values.sum(axis=0, where=observed)

    kept = np.flatnonzero(refusals == "")
    common = n_observed >= threshold * len(kept)
    fill = np.where(common, sums / np.maximum(n_observed, 1), reference)
    ranked = common | (columns < 0)
    ranked[in_model] = True

    fractions = np.full((len(betas), len(cpgs)), np.nan)
    for rows, values in blocks(kept):
        np.copyto(values, fill, where=np.isnan(values))
        fractions[rows] = _rank_fractions(values[:, in_model], values.compress(ranked, axis=1))
    return refusals, np.interp(fractions, np.linspace(0, 1, len(reference)), np.sort(reference))


def _sample_blocks(
    matrix: np.ndarray, columns: np.ndarray, samples: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Copy a few samples at a time, at the given columns; a column of -1 is all NaN."""
    present = np.flatnonzero(columns >= 0)
    for rows in pd.Index(samples).groupby(samples // _SAMPLES_PER_BLOCK).values():
        # Each CpG's values lie together, so a run of samples is far quicker to fetch than a list.
        values = np.full((len(columns), rows[-1] + 1 - rows[0]), np.nan)
        values[present] = matrix[rows[0] : rows[-1] + 1].T[columns[present]]
        yield rows, values.T[rows - rows[0]]


def _refusals(observed: np.ndarray, in_model: np.ndarray, threshold: float) -> np.ndarray:
    refusals = np.full(len(observed), "", dtype=object)
    for kind, known in (("background", observed), ("model", observed[:, in_model])):
        n_present, n_probes = known.sum(axis=1), known.shape[1]
        for row in np.flatnonzero(n_present < threshold * n_probes):
            refusals[row] = (
                f"only {n_present[row]:,} of its {n_probes:,} {kind} probes are present "
                f"(it needs {threshold:.0%})"
            )
    return refusals


def _rank_fractions(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Place each wanted value between 0 and 1 by its rank in the same row, averaging ties."""
    among.sort(axis=1)
    twice_rank = [
        row.searchsorted(values, "left") + row.searchsorted(values, "right") - 1
        for values, row in zip(wanted, among, strict=True)
    ]
    return np.array(twice_rank) / (2 * (among.shape[1] - 1))
