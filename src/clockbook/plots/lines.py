"""Quantities along an axis, such as error against the number of CpGs."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from clockbook.plots.style import axes, legend, style

_MOST_DOTS = 30


@style()
def curves(
    values: pd.Series | pd.DataFrame,
    *,
    low: pd.Series | pd.DataFrame | None = None,
    high: pd.Series | pd.DataFrame | None = None,
    marks: Mapping[str, float] | None = None,
    log: str = "",
    xlabel: str = "",
    ylabel: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw a Series, or each column of a table, against its index.

    Parameters
    ----------
    low, high
        Shaped like `values`: the edges of a band around each line.
    marks
        By column, the place on its line that gets a star.
    log
        The axes to put on a log scale: ``"x"``, ``"y"`` or ``"xy"``.
    """
    ax, table = axes(ax), pd.DataFrame(values)
    for place, (name, column) in enumerate(table.items()):
        line, label = column.dropna(), str(name) if isinstance(values, pd.DataFrame) else None
        (drawn,) = ax.plot(line, marker="o" if len(line) <= _MOST_DOTS else "", label=label)
        if low is not None and high is not None:
            edges = (pd.DataFrame(edge).iloc[:, place][line.index] for edge in (low, high))
            ax.fill_between(line.index, *edges, color=drawn.get_color(), alpha=0.18, lw=0)
        if marks and marks.get(name) in line.index:
            at = marks[name]
            ax.plot(at, line.loc[at], "*", ms=11, color=drawn.get_color(), mec="white", mew=0.5)
    for which in log:
        ax.set(**{f"{which}scale": "log"})
        axis = getattr(ax, f"{which}axis")
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return legend(ax)
