"""Things laid out in rows and columns: a table of numbers, or reads by CpGs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from clockbook.plots.layout import wrapped
from clockbook.plots.style import BLACK, MUTED, axes, style


@style()
def heatmap(table: pd.DataFrame, *, limit: float = 1.0, ax: Axes | None = None) -> Axes:
    """Write a small table's values on cells that run from blue at -`limit` to red at `limit`."""
    n_rows, n_columns = table.shape
    ax = axes(ax, 1 + 0.55 * n_columns, 0.5 + 0.36 * n_rows)
    values = table.to_numpy(dtype=float)
    ax.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            colour = "white" if abs(value) > 0.6 * limit else BLACK
            text = f"{value:z.2f}".replace("-", "−")
            ax.text(column, row, text, ha="center", va="center", color=colour, size=8)
    ax.set_xticks(range(n_columns), [wrapped(name, 12) for name in table.columns])
    ax.set_yticks(range(n_rows), [wrapped(name) for name in table.index])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


@style()
def read_patterns(reads: Sequence[str], *, ax: Axes | None = None) -> Axes:
    """Draw reads of one length, such as ``"1100"``, as lollipops: filled where methylated."""
    methylated = np.array([list(read) for read in reads]) == "1"
    n_reads, n_cpgs = methylated.shape
    ax = axes(ax, 0.8 + 0.25 * n_cpgs, 0.4 + 0.13 * n_reads)
    read, cpg = np.indices(methylated.shape).reshape(2, -1)
    ax.hlines(range(n_reads), -0.6, n_cpgs - 0.4, color=MUTED, lw=0.7, zorder=1)
    fill = np.where(methylated.ravel(), BLACK, "white")
    ax.scatter(cpg, read, s=34, c=fill, edgecolors=BLACK, linewidths=0.7)
    ax.set(xlim=(-0.7, n_cpgs + 0.7), ylim=(n_reads - 0.3, -0.7))
    ax.set_axis_off()
    return ax
