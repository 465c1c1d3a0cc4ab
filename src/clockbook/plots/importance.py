"""The importance of a clock's CpGs against what they measure."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clockbook.plots.panels import shared_legend, wrapped
from clockbook.plots.style import BLACK, BLUE, CASE, GREEN, MUTED, subplots

MEASURES = {"r2": "Age trend (R²)", "noise_r2": "Noise (R²)", "log_p": "Disease (−log₁₀ p)"}
IMPORTANCES = {
    "importance": ("|weight| ÷ standard error", BLUE, "o"),
    "importance_sd": ("|weight| × SD", GREEN, "s"),
}


def plot_importance(cpgs: pd.DataFrame, importance: str) -> Figure:
    """Scatter each measure against one importance, with a row of panels for each clock."""
    name, colour, _ = IMPORTANCES[importance]
    measures = [measure for measure in MEASURES if cpgs[measure].notna().any()]
    by_clock = cpgs.groupby("clock", sort=False)
    figure, axes = subplots(
        by_clock.ngroups, len(measures), height=0.9 + 1.05 * by_clock.ngroups, squeeze=False
    )
    for row, (_, table) in zip(axes, by_clock, strict=True):
        for ax, measure in zip(row, measures, strict=True):
            _scatter(ax, table[importance], table[measure], colour)
            ax.set_xticks([0, 0.5, 1] if row[0] is axes[-1, 0] else [])
        row[0].set_ylabel(f"{wrapped(table['label'].iloc[0], 14)}\n{len(table):,} CpGs")
    for ax, measure in zip(axes[0], measures, strict=True):
        ax.set_title(MEASURES[measure])
    figure.align_ylabels()
    figure.supxlabel(f"Importance: {name}, relative to the clock's largest", fontsize="medium")
    return figure


def _scatter(ax: Axes, importance: pd.Series, measure: pd.Series, colour: str) -> None:
    ax.set_xlim(-0.03, 1.03)
    if measure.isna().all():
        ax.text(0.5, 0.5, "not measured", ha="center", va="center", color=MUTED)
        ax.set_yticks([])
        return
    ax.scatter(importance, measure, s=6, lw=0, alpha=0.55, color=colour)
    ax.axhline(measure.mean(), color=BLACK, ls="--", lw=0.7)
    ax.locator_params(axis="y", nbins=2)


def plot_rank_correlations(correlations: pd.DataFrame) -> Figure:
    """Draw Spearman's ρ with its interval for each clock, measure and importance."""
    labels = correlations.groupby("clock", sort=False)["label"].first()
    measures = [measure for measure in MEASURES if measure in set(correlations["measure"])]
    figure, axes = subplots(
        1, len(measures), height=1.3 + 0.3 * len(labels), sharex=True, sharey=True, squeeze=False
    )
    for ax, measure in zip(axes[0], measures, strict=True):
        for offset, (importance, style) in zip((-0.15, 0.15), IMPORTANCES.items(), strict=True):
            name, colour, marker = style
            rows = correlations[
                (correlations["measure"] == measure) & (correlations["importance"] == importance)
            ]
            y = labels.index.get_indexer(rows["clock"]) + offset
            ax.hlines(y, rows["low"], rows["high"], color=colour, lw=1)
            ax.plot(rows["rho"], y, marker, color=colour, label=name)
        ax.axvline(0, color=MUTED, lw=0.7, zorder=0)
        ax.set(title=MEASURES[measure], xlabel="Spearman's ρ with importance")
    axes[0, 0].set_yticks(range(len(labels)), labels.map(wrapped))
    axes[0, 0].set_ylim(len(labels) - 0.5, -0.5)
    shared_legend(figure)
    return figure


def plot_misalignment(clocks: pd.DataFrame) -> Figure:
    """Draw the share of each clock's CpGs, and of its weight, that oppose their age trend."""
    figure, ax = subplots(height=1.2 + 0.32 * len(clocks), width=5.2)
    bars = [("misaligned_cpgs", "of CpGs", MUTED), ("misaligned_weight", "of |weight|", CASE)]
    for offset, (column, name, colour) in zip((-0.19, 0.19), bars, strict=True):
        y = [row + offset for row in range(len(clocks))]
        drawn = ax.barh(y, 100 * clocks[column], 0.36, color=colour, label=f"Share {name}")
        ax.bar_label(drawn, fmt="%.0f", padding=2, fontsize="small")
    ax.set_yticks(range(len(clocks)), clocks["label"].map(wrapped))
    ax.set(xlabel="Misaligned (%)", ylim=(len(clocks) - 0.5, -0.5))
    ax.margins(x=0.1)
    shared_legend(figure)
    return figure
