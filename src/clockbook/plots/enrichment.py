"""The gene sets that a list of genes favours most."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from clockbook.plots.style import BLUE, MUTED, subplots


def plot_enrichment(
    table: pd.DataFrame, *, ax: Axes | None = None, n_terms: int = 10, fdr: float = 0.05
) -> Axes:
    """Draw the first `n_terms` rows of an `enrichment` table, colouring those that pass `fdr`."""
    top = table.head(n_terms)
    if ax is None:
        _, ax = subplots(height=1.1 + 0.27 * max(len(top), 2))
    if top.empty:
        ax.text(0.5, 0.5, "No tested gene set holds any of these genes.", ha="center", va="center")
        ax.set_axis_off()
        return ax
    bars = ax.barh(
        np.arange(len(top)),
        -np.log10(top["p"].clip(lower=1e-300)),
        color=np.where(top["fdr"] < fdr, BLUE, MUTED).tolist(),
        height=0.65,
    )
    counts = [f"{row.n_hits:,} of {row.n_term:,} genes" for row in top.itertuples()]
    ax.bar_label(bars, counts, padding=3, fontsize=7.5)
    terms = [textwrap.fill(term, 55, max_lines=2, placeholder="…") for term in top["term"]]
    ax.set_yticks(np.arange(len(top)), terms, fontsize=7.5, linespacing=0.95)
    ax.tick_params(axis="y", length=0)
    ax.margins(x=0.3)
    ax.set(xlabel="−log₁₀ p, before correction", ylim=(len(top) - 0.4, -0.6), xlim=(0, None))
    keys = [
        Patch(color=BLUE, label=f"FDR below {fdr:g}"),
        Patch(color=MUTED, label="Not significant"),
    ]
    ax.legend(handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return ax
