"""How values are distributed."""

from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from clockbook.plots.groups import by_group
from clockbook.plots.layout import wrapped
from clockbook.plots.style import BLACK, CONTROL, MUTED, axes, legend, style
from clockbook.stats.labels import MIN_PEOPLE, aligned


@style()
def distributions(
    values: pd.Series,
    case: pd.Series | None = None,
    *,
    band: tuple[float, float] | None = None,
    xlabel: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram and a normal fit for each group, scaled to the group's size.

    Parameters
    ----------
    values, case
        By sample ID. `case` is True for patients.
    band
        The ends of the controls' 95% range, to shade.
    """
    ax = axes(ax)
    bins = np.histogram_bin_edges(values.dropna(), int(np.clip(values.count() ** 0.5, 6, 36)))
    if band is not None and np.isfinite(band).all():
        ax.axvspan(*band, color="0.93", lw=0, label="Controls' 95% range")
    for name, colour, rows in by_group(values.to_frame("value"), case):
        own = rows["value"]
        density = np.histogram(own, bins, density=True)[0]
        ax.stairs(density, bins, fill=True, color=colour, alpha=0.3, label=name)
        if (sd := own.std(ddof=0)) > 0:
            x = np.linspace(bins[0], bins[-1], 120)
            ax.plot(x, list(map(NormalDist(own.mean(), sd).pdf, x)), color=colour)
    ax.set(xlabel=xlabel, ylabel="Density", yticks=[])
    ax.locator_params(axis="x", nbins=4)
    return legend(ax)


@style()
def strips(
    values: pd.Series,
    category: pd.Series,
    case: pd.Series | None = None,
    *,
    xlabel: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw a row of dots for each category, with a bar over the quartiles and a ring at the median.

    Parameters
    ----------
    values, category, case
        By sample ID. `case` is True for patients, who get their own colour. Categories keep their
        order, and one of fewer than five samples is not drawn.
    """
    table = pd.DataFrame({"value": values, "row": aligned(category, values, "category")}).dropna()
    rows = [(row, list(by_group(own, case))) for row, own in table.groupby("row", sort=False)]
    rows = [(row, groups) for row, groups in rows if sum(len(g[2]) for g in groups) >= MIN_PEOPLE]
    ax, rng, named = axes(ax, 5.6, 1.0 + 0.32 * len(rows)), np.random.default_rng(0), set()
    for place, (_, groups) in enumerate(rows):
        for name, colour, own in groups:
            y = place + rng.uniform(-0.3, 0.3, len(own))
            ax.scatter(own["value"], y, 7, colour, alpha=0.45, lw=0, rasterized=len(table) > 500)
            low, median, high = own["value"].quantile([0.25, 0.5, 0.75])
            ax.plot([low, high], [place, place], color=BLACK, lw=1.5)
            ax.plot(median, place, "o", color=BLACK, mfc="white")
            ax.scatter([], [], 16, colour, lw=0, label=None if name in named else name)
            named.add(name)
    ax.set_yticks(range(len(rows)), [wrapped(row, 40) for row, _ in rows], linespacing=0.95)
    ax.set(xlabel=xlabel, ylim=(max(len(rows), 1) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    return legend(ax)


@style()
def quantiles(values: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw a normal Q-Q plot of standardised values."""
    ax, values = axes(ax, 3.2, 3.1), values.dropna()
    observed = np.sort((values - values.mean()) / values.std(ddof=0))
    expected = [NormalDist().inv_cdf((rank + 0.5) / len(values)) for rank in range(len(values))]
    ax.axline((0, 0), slope=1, color=MUTED, lw=0.8, zorder=0)
    ax.scatter(expected, observed, s=9, lw=0, color=CONTROL, rasterized=len(values) > 500)
    ax.set(xlabel="Normal quantile", ylabel="Observed quantile (SD)")
    ax.locator_params(nbins=4, integer=True)
    return ax
