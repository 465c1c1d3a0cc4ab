"""Heterogeneity scores against age."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from clockbook.plots.style import BLACK, BLUE, MUTED, VERMILION, log_axis, subplots


def plot_correlations(histogram: pd.DataFrame, thresholds: tuple[float, float]) -> Figure:
    """Draw each score's correlations with age, over those with shuffled ages."""
    scores = histogram.groupby("score", sort=False)
    figure, axes = subplots(1, len(scores), height=2.2, sharey=True, squeeze=False)
    for ax, (score, bins) in zip(axes[0], scores, strict=True):
        edges = np.linspace(-1, 1, len(bins) + 1)
        ax.stairs(
            bins["shuffled"], edges, fill=True, color=MUTED, alpha=0.45, label="Ages shuffled"
        )
        ax.stairs(bins["observed"], edges, color=BLUE, linewidth=1.1, label="True ages")
        for threshold in np.outer(thresholds, [1, -1]).flat:
            ax.axvline(threshold, color=BLACK, linewidth=0.5, linestyle=":")
        ax.set(title=score, xlabel="ρ with age", xlim=(-1, 1), xticks=[-0.5, 0, 0.5])
    tallest = max(histogram[["observed", "shuffled"]].to_numpy().max(), 10)
    axes[0, 0].set(ylabel="Loci", ylim=(0.7, 1.3 * tallest))
    log_axis(axes[0, 0], "y")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def plot_trends(means: pd.DataFrame, age: pd.Series, *, unit: str) -> Figure:
    """Draw mean scores against age, with a line and a parabola.

    Parameters
    ----------
    means
        Samples by (score, direction).
    """
    scores, directions = (means.columns.unique(level) for level in range(2))
    figure, axes = subplots(len(directions), len(scores), height=3.7, sharex=True, squeeze=False)
    grid = np.linspace(age.min(), age.max(), 50)
    for row, direction, colour in zip(axes, directions, (VERMILION, BLUE), strict=True):
        row[0].set_ylabel(f"Mean of {direction} loci")
        for ax, score in zip(row, scores, strict=True):
            values = means[score, direction].dropna()
            x = age[values.index]
            ax.scatter(x, values, s=7, color=colour, alpha=0.6, linewidths=0)
            ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            for degree, style in [(1, "--"), (2, "-")][: max(x.nunique() - 1, 0)]:
                curve = np.polynomial.Polynomial.fit(x, values, degree)
                ax.plot(grid, curve(grid), style, color=BLACK, linewidth=0.5 + 0.3 * degree)
            if values.empty:
                ax.text(0.5, 0.5, "No loci", transform=ax.transAxes, ha="center", color=MUTED)
                ax.set_yticks([])
    for top, bottom, score in zip(axes[0], axes[-1], scores, strict=True):
        top.set_title(score)
        bottom.set_xlabel(f"Age ({unit})")
    keys = [Line2D([], [], color=BLACK, linestyle=style, linewidth=1) for style in ("--", "-")]
    names = ["Line", "Parabola"][: age.nunique() - 1]
    figure.legend(keys[: len(names)], names, loc="outside lower center", ncols=2)
    return figure
