"""How many small terms add up."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from clockbook.plots.style import BLACK, GREEN, PURPLE, axes, legend, style


@style()
def waterfall(
    terms: pd.Series, *, xlabel: str = "", ylabel: str = "", ax: Axes | None = None
) -> Axes:
    """Draw the running sum of some terms, from the most positive to the most negative.

    It climbs to the sum of the positive terms, and ends in a dot at the sum of all.
    """
    ax, ordered = axes(ax), np.sort(terms.dropna().to_numpy(dtype=float))[::-1]
    sums, n_up = ordered.cumsum(), int((ordered >= 0).sum())
    for start, end, colour, name in (
        (0, n_up, GREEN, "Upward"),
        (n_up, len(sums), PURPLE, "Downward"),
    ):
        if end > start:
            edges = np.arange(start, end + 1)
            ax.stairs(sums[start:end], edges, fill=True, color=colour, alpha=0.7, label=name)
    ax.axhline(0, color=BLACK, lw=0.6)
    ax.plot(len(sums), ordered.sum(), "o", color=BLACK, label="Net", clip_on=False)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.locator_params(axis="x", nbins=4, integer=True)
    ax.locator_params(axis="y", nbins=4)
    return legend(ax)
