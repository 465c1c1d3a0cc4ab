"""Elastic-net weights against the disease shift of their CpGs."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clockbook.plots.panels import label_panels, panel_grid, shared_legend
from clockbook.plots.style import CASE, MUTED

_LABELS = ("|Disease shift| (beta)", "|Weight| (years per unit of beta)")


def plot_planted(weights: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw the `TwinNets.weights` of each planted scenario, under its name."""
    figure, axes = panel_grid(len(weights), row_height=2.3, sharey=True)
    for ax, (name, table) in zip(axes, weights.items(), strict=True):
        _draw_twins(ax, table, name)
    label_panels(figure, *_LABELS)
    shared_legend(figure)
    return figure


def plot_weights(weights: pd.DataFrame) -> Figure:
    """Draw `TwinNets.weights` with a row for each L1 ratio and a column for each alpha."""
    settings = weights.groupby(["l1_ratio", "alpha"])
    figure, axes = panel_grid(settings.ngroups, most_columns=weights["alpha"].nunique())
    for ax, ((l1_ratio, alpha), table) in zip(axes, settings, strict=True):
        _draw_twins(ax, table, f"α = {alpha:g}, L1 ratio = {l1_ratio:g}")
    label_panels(figure, *_LABELS)
    shared_legend(figure)
    return figure


def _draw_twins(ax: Axes, table: pd.DataFrame, title: str) -> None:
    shift, weight, twin = (table[column].abs() for column in ("shift", "weight", "twin_weight"))
    ax.vlines(shift, weight, twin, color=MUTED, lw=0.4, alpha=0.6)
    ax.plot(
        shift, twin, "o", ms=2.8, mfc="white", mec=MUTED, mew=0.6, label="Twin, without the shift"
    )
    ax.plot(shift, weight, "o", ms=2.8, color=CASE, mew=0, label="Trained with the shift")
    ax.set_title(title)
    ax.locator_params(nbins=4)
