"""Figures of what the heterogeneity scores measure."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clockbook.plots.style import BLACK, BLUE, MUTED, VERMILION, log_axis, subplots
from clockbook.reads.measures import SCORE_LABELS
from clockbook.reads.score_behaviour import UNBIASED_PM

MOST_POINTS = 4_000


def plot_examples(examples: Mapping[str, Sequence[str]], scores: pd.DataFrame) -> Figure:
    """Draw each set of reads as lollipops, above its scores."""
    figure, axes = subplots(2, len(examples), height=4.4, height_ratios=[1.7, 1], squeeze=False)
    for (above, below), (name, patterns) in zip(axes.T, examples.items(), strict=True):
        _draw_lollipops(above, patterns)
        above.set_title(f"{name}\n{scores.at[name, 'mean']:.0%} methylated", loc="center")
        bars = below.barh(
            list(SCORE_LABELS.values()), scores.loc[name, list(SCORE_LABELS)], color=BLUE
        )
        below.bar_label(bars, fmt="%.2f", padding=2, fontsize=7.5)
        below.set(xlim=(0, 1.3), xticks=[0, 0.5, 1], xlabel="Score")
        below.invert_yaxis()
        below.spines["bottom"].set_bounds(0, 1)
        below.tick_params(labelleft=below is axes[1, 0], left=False)
    return figure


def _draw_lollipops(ax: Axes, patterns: Sequence[str]) -> None:
    methylated = np.array([list(pattern) for pattern in patterns]) == "1"
    n_reads, n_cpgs = methylated.shape
    read, cpg = np.indices(methylated.shape).reshape(2, -1)
    ax.hlines(range(n_reads), -0.6, n_cpgs - 0.4, color=MUTED, linewidth=0.7, zorder=1)
    fill = np.where(methylated.ravel(), BLACK, "white")
    ax.scatter(cpg, read, s=34, c=fill, edgecolors=BLACK, linewidths=0.7)
    ax.set(xlim=(-1.2, n_cpgs + 0.2), ylim=(n_reads - 0.3, -0.7))
    ax.set_axis_off()


def plot_against_mean(sites: pd.DataFrame) -> Figure:
    """Draw each score against the mean methylation of its CpG."""
    figure, axes = subplots(2, 3, height=4.3, sharex=True, sharey=True)
    for ax, (name, label) in zip(axes.flat, SCORE_LABELS.items(), strict=True):
        scored = sites.dropna(subset=name)
        shown = scored.iloc[:: len(scored) // MOST_POINTS + 1]
        crowded = len(shown) > 500
        style = {"s": 4, "alpha": 0.25} if crowded else {"s": 11, "alpha": 0.6}
        ax.scatter(shown["mean"], shown[name], linewidths=0, rasterized=True, **style)
        ax.set(title=f"{label} (n = {len(scored):,})", xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    figure.supxlabel("Mean methylation of the CpG", fontsize="medium")
    figure.supylabel("Score", fontsize="medium")
    return figure


def plot_correlations(rho: pd.DataFrame) -> Figure:
    """Draw the lower triangle of a matrix of Spearman correlations."""
    figure, ax = subplots(height=3.4, width=4.8)
    names = SCORE_LABELS | {"mean": "Mean", "depth": "Depth"}
    lower = rho.where(np.tri(len(rho), k=-1, dtype=bool)).iloc[1:, :-1]
    image = ax.imshow(lower.to_numpy(), cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(lower.to_numpy()):
        if np.isfinite(value):
            colour = "white" if abs(value) > 0.6 else BLACK
            text = f"{value:z.2f}".replace("-", "−")
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    ax.set_xticks(range(lower.shape[1]), [names[name] for name in lower.columns])
    ax.set_yticks(range(lower.shape[0]), [names[name] for name in lower.index])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    figure.colorbar(image, label="Spearman's ρ", ticks=[-1, -0.5, 0, 0.5, 1], shrink=0.8)
    return figure


def plot_depth_bias(bias: pd.DataFrame) -> Figure:
    """Draw how far each score moves when the same sites are read less deeply."""
    figure, axes = subplots(2, 3, height=4.1, sharex=True, sharey=True)
    for ax, (name, label) in zip(axes.flat, SCORE_LABELS.items(), strict=True):
        ax.axhline(0, color=MUTED, linewidth=0.7)
        ax.plot("depth", "bias", "o-", data=bias[bias["score"] == name], label="As defined")
        ax.set_title(label)
        if name == "pm":
            corrected = bias[bias["score"] == UNBIASED_PM]
            ax.plot("depth", "bias", "s-", data=corrected, color=VERMILION, label="Unbiased")
            ax.legend(loc="lower right")
        log_axis(ax, "x")
        ax.set_xticks([tick for tick in (2, 5, 10, 20, 50, 100) if tick <= bias["depth"].max() + 1])
    figure.supxlabel("Reads left at the site", fontsize="medium")
    figure.supylabel("Thinned score minus full-depth score", fontsize="medium")
    return figure
