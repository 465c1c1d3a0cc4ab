"""clockbook's own versions of three published clocks, with less technical noise."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.clocks.published import published_clock
from clockbook.clocks.references import DATA

DENOISED = {f"{name}_denoised": name for name in ("horvath", "hannum", "phenoage")}
"""The published clock that each is made from."""
WEIGHTS_FILE = DATA / "denoised.csv"
N_COMPONENTS = 30


def project(clock: Clock, betas: pd.DataFrame, n_components: int = N_COMPONENTS) -> pd.Series:
    """Find the weights, and ``intercept``, that apply a clock to leading principal components.

    `betas` is complete samples by CpGs, among which are the clock's.
    """
    means = betas.mean()
    axes = np.linalg.svd(betas - means, full_matrices=False).Vh[:n_components]
    original = clock.weights.reindex(betas.columns, fill_value=0.0)
    weights = pd.Series(axes.T @ (axes @ original.to_numpy()), betas.columns)
    weights["intercept"] = clock.intercept + means @ (original - weights)
    return weights


@cache
def denoised_clock(name: str) -> Clock:
    """Return the clock that has one of the names in `DENOISED`."""
    original = published_clock(DENOISED[name])
    table = pd.read_csv(WEIGHTS_FILE, index_col="cpg")
    citation = f"clockbook's own, unpublished, from {original.provenance['citation']}"
    return replace(
        original,
        name=name,
        label=f"{original.label}, denoised by clockbook",
        weights=table[name].drop("intercept"),
        intercept=float(table[name]["intercept"]),
        means=table["mean"],
        provenance={**original.provenance, "citation": citation},
    )
