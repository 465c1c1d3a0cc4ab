"""What two published clocks do to a sample before they apply their weights."""

import numpy as np
import pandas as pd

from clockbook.arrays.references import dunedinpace_background

_SAMPLES_PER_BLOCK = 64


def dunedinpace_threshold(betas: pd.DataFrame) -> float:
    """Return the share of its probes that DunedinPACE requires, which is lower on EPICv2."""
    return 0.7 if betas.attrs.get("epic_v2") else 0.8


def quantile_normalise(background: pd.DataFrame, cpgs: pd.Index, *, threshold: float) -> np.ndarray:
    """Give each sample the distribution of DunedinPACE's reference, as its R package does.

    Parameters
    ----------
    background
        Samples by the 20,000 background probes, in the reference's order; NaN where missing.
    cpgs
        The model's probes, which are among the background.
    threshold
        Gaps in a probe that this share of the samples have take its mean in those samples.
        Rarer probes are left out of the ranking, unless the model needs them.

    Returns
    -------
    Normalised betas, samples by `cpgs`.
    """
    reference = dunedinpace_background()
    values = background.to_numpy()
    observed = ~np.isnan(values)
    n_observed = observed.sum(axis=0)
    common = n_observed >= threshold * len(values)
    batch_means = values.sum(axis=0, where=observed, dtype=float) / np.maximum(n_observed, 1)
    fill = np.where(common, batch_means, reference)

    in_model = reference.index.get_indexer(cpgs)
    ranked = common | (n_observed == 0)
    ranked[in_model] = True

    fractions = np.empty((len(values), len(cpgs)))
    for start in range(0, len(values), _SAMPLES_PER_BLOCK):
        rows = slice(start, start + _SAMPLES_PER_BLOCK)
        filled = np.ascontiguousarray(np.where(observed[rows], values[rows], fill))
        fractions[rows] = _rank_fractions(filled[:, in_model], filled.compress(ranked, axis=1))
    return np.interp(fractions, np.linspace(0, 1, len(reference)), np.sort(reference))


def _rank_fractions(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Place each wanted value between 0 and 1 by its rank in the same row, averaging ties."""
    among.sort(axis=1)
    twice_rank = [
        row.searchsorted(values, "left") + row.searchsorted(values, "right") - 1
        for values, row in zip(wanted, among, strict=True)
    ]
    return np.array(twice_rank) / (2 * (among.shape[1] - 1))
