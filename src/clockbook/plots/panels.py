"""Figures with one small panel for each clock."""

import math
import textwrap
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clockbook.plots.style import WIDTH_INCHES, subplots


def panel_grid(
    n_panels: int, *, most_columns: int = 4, row_height: float = 1.8, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Lay out panels in rows that are as even as possible. Few panels make a narrow figure."""
    rows = math.ceil(n_panels / most_columns)
    columns = math.ceil(n_panels / rows)
    figure, grid = subplots(
        rows,
        columns,
        height=0.7 + row_height * rows,
        width=min(WIDTH_INCHES, 0.8 + 2.8 * columns),
        squeeze=False,
        **options,
    )
    axes = list(grid.flat)
    for spare in axes[n_panels:]:
        spare.remove()
    return figure, axes[:n_panels]


def wrapped(name: object, width: int = 18) -> str:
    """Fit a user's name for something over a small panel, or beside an axis, in two lines."""
    return textwrap.fill(str(name), width, max_lines=2, placeholder="…")


def label_panels(figure: Figure, x: str, y: str) -> None:
    """Name the axes that all panels share."""
    figure.supxlabel(x, fontsize="medium")
    figure.supylabel(y, fontsize="medium")


def shared_legend(figure: Figure) -> None:
    """Gather the panels' labelled artists, each label once, into a legend above them."""
    entries: dict[str, Artist] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    place: dict[str, Any] = {"loc": "outside upper center", "ncols": min(len(entries), 4)}
    figure.legend(entries.values(), entries, **place)
