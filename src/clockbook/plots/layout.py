"""Figures of small panels."""

import math
import textwrap
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes

from clockbook.plots.style import WIDTH_INCHES, new_figure, style


@style()
def panels(
    titles: Iterable[Hashable] | Mapping[Any, str],
    *,
    columns: int = 4,
    height: float = 1.9,
    sharex: bool = False,
    sharey: bool = False,
) -> dict[Any, Axes]:
    """Make a figure with a titled panel for each of some things, in rows as even as possible.

    A page shows the legends of such a figure as one, and an axis label that all panels share once.

    Parameters
    ----------
    titles
        The things, or their titles by key.
    columns, height
        The most panels in a row, and a row's height in inches.

    Returns
    -------
    The panels, by thing.
    """
    titles = dict(titles) if isinstance(titles, Mapping) else {key: str(key) for key in titles}
    n_rows = math.ceil(len(titles) / columns)
    n_columns = math.ceil(len(titles) / n_rows)
    width = WIDTH_INCHES if columns <= 2 else min(WIDTH_INCHES, 1.4 + 2.8 * n_columns)
    figure = new_figure(width, 0.7 + height * n_rows)
    axes = list(
        figure.subplots(n_rows, n_columns, sharex=sharex, sharey=sharey, squeeze=False).flat
    )
    for place in range(len(titles), len(axes)):
        axes[place].remove()
        axes[place - n_columns].tick_params(labelbottom=True)
    for ax, title in zip(axes, titles.values(), strict=False):
        ax.set_title(wrapped(title, 88 // max(n_columns, 2)))
    return dict(zip(titles, axes, strict=False))


def wrapped(name: object, width: int = 30) -> str:
    """Fit a user's name for something over a small panel, or beside an axis, in two lines."""
    lines = str(name).split("\n")
    return "\n".join(textwrap.fill(line, width, max_lines=2, placeholder="…") for line in lines)
