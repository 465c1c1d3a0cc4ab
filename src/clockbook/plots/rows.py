"""One estimate to a row: as a point with its interval, or as a bar."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from clockbook.plots.layout import wrapped
from clockbook.plots.style import BLACK, PALETTE, axes, legend, style

_MARKERS = "osD^vP"


@style()
def intervals(
    table: pd.DataFrame,
    value: str,
    *,
    rows: str,
    ends: tuple[str, str] | None = None,
    hue: str | None = None,
    filled: str | None = None,
    band: tuple[str, str] | None = None,
    reference: float | None = 0.0,
    xlabel: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw estimates with their intervals.

    Parameters
    ----------
    table
        One estimate to a row. The other arguments name its columns.
    value, ends
        The estimate, and the ends of its interval: by default `value` with ``_low`` and ``_high``.
    rows, hue
        What labels the axis, and what sets several estimates of one label apart. Both keep their
        order; make them categorical to fix that across panels.
    filled
        Where this is false, the point is hollow.
    band
        The ends of a grey bar behind the estimate, such as the range of a null.
    reference
        Where to draw a vertical line.
    """
    ax = _with_rows(ax, table, rows, hue)
    low, high = ends or (f"{value}_low", f"{value}_high")
    for place, name, y, own in _series(table, rows, hue):
        colour, marker = PALETTE[place % len(PALETTE)], _MARKERS[place % len(_MARKERS)]
        if band:
            ax.hlines(y, own[band[0]], own[band[1]], color="0.85", lw=5, zorder=0)
        if ends or low in own:
            ax.hlines(y, own[low], own[high], color=colour, lw=1.2)
        ax.plot(own[value], y, marker, color=colour, mfc="white")
        ax.plot(
            own[value].where(own.get(filled, own[value].notna())),
            y,
            marker,
            color=colour,
            label=name,
        )
    if reference is not None:
        ax.axvline(reference, color=BLACK, lw=0.6, zorder=1)
    ax.set_xlabel(xlabel)
    return legend(ax)


@style()
def bars(
    table: pd.DataFrame,
    value: str,
    *,
    rows: str,
    hue: str | None = None,
    ends: tuple[str, str] | None = None,
    xlabel: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw amounts as bars, with whiskers between `ends`. The arguments are as for `intervals`."""
    ax = _with_rows(ax, table, rows, hue)
    height = 0.75 / _n_series(table, rows, hue)
    for place, name, y, own in _series(table, rows, hue):
        ax.barh(y, own[value], height, color=PALETTE[place % len(PALETTE)], label=name)
        if ends:
            ax.hlines(y, own[ends[0]], own[ends[1]], color=BLACK, lw=0.8)
    ax.axvline(0, color=BLACK, lw=0.6)
    ax.set_xlabel(xlabel)
    return legend(ax)


def _levels(column: pd.Series) -> pd.Index:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return column.cat.categories if is_categorical else pd.Index(column.unique())


def _n_series(table: pd.DataFrame, rows: str, hue: str | None) -> int:
    """Count the places in a row. Where each row has one estimate, `hue` only colours it."""
    return len(_levels(table[hue])) if hue and table[rows].duplicated().any() else 1


def _with_rows(ax: Axes | None, table: pd.DataFrame, rows: str, hue: str | None) -> Axes:
    labels = _levels(table[rows])
    ax = axes(ax, 5.6, 0.9 + len(labels) * (0.17 + 0.09 * _n_series(table, rows, hue)))
    ax.set_yticks(range(len(labels)), [wrapped(label, 40) for label in labels], linespacing=0.95)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    return ax


def _series(
    table: pd.DataFrame, rows: str, hue: str | None
) -> Iterator[tuple[int, str | None, np.ndarray, pd.DataFrame]]:
    """Yield each series' number, name, heights and rows."""
    labels, n = _levels(table[rows]), _n_series(table, rows, hue)
    for place, name in enumerate(_levels(table[hue]) if hue else [None]):
        own = table[table[hue] == name] if hue else table
        offset = (place % n - (n - 1) / 2) * 0.75 / n
        if len(own):
            yield place, hue and str(name), labels.get_indexer(own[rows]) + offset, own
