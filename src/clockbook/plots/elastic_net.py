"""Elastic-net weights against the disease shift of their CpGs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clockbook.plots.panels import label_panels, panel_grid, shared_legend
from clockbook.plots.style import BLACK, CASE, MUTED

_SHIFT = "|Disease shift| (beta)"
_WEIGHTS = ["weight", "twin_weight"]


def plot_planted(weights: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw the `TwinNets.weights` of each planted scenario, under its name."""
    figure, axes = panel_grid(len(weights), row_height=2.3, sharey=True)
    for ax, (name, table) in zip(axes, weights.items(), strict=True):
        # Signed, because a net that has to cancel the shifts turns some weights around.
        weights_by_twin = table[_WEIGHTS].mul(np.sign(table["twin_weight"]), axis="index")
        _draw_twins(ax, table["shift"], weights_by_twin, name)
        ax.axhline(0, color=BLACK, lw=0.6)
    label_panels(figure, _SHIFT, "Weight (years per unit of beta)")
    shared_legend(figure)
    return figure


def plot_weights(weights: pd.DataFrame) -> Figure:
    """Draw `TwinNets.weights` with a row for each L1 ratio and a column for each alpha."""
    settings = weights.groupby(["l1_ratio", "alpha"])
    figure, axes = panel_grid(settings.ngroups, most_columns=weights["alpha"].nunique())
    for ax, ((l1_ratio, alpha), table) in zip(axes, settings, strict=True):
        _draw_twins(
            ax, table["shift"], table[_WEIGHTS].abs(), f"α = {alpha:g}, L1 ratio = {l1_ratio:g}"
        )
    label_panels(figure, _SHIFT, "|Weight| (years per unit of beta)")
    shared_legend(figure)
    return figure


def _draw_twins(ax: Axes, shift: pd.Series, weights: pd.DataFrame, title: str) -> None:
    shift, weight, twin = shift.abs(), weights["weight"], weights["twin_weight"]
    ax.vlines(shift, weight, twin, color=MUTED, lw=0.4, alpha=0.6)
    ax.plot(
        shift, twin, "o", ms=2.8, mfc="white", mec=MUTED, mew=0.6, label="Twin, without the shift"
    )
    ax.plot(shift, weight, "o", ms=2.8, color=CASE, mew=0, label="Trained with the shift")
    ax.set_title(title)
    ax.locator_params(nbins=4)
