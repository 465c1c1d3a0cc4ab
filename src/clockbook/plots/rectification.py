"""Basic and rectified clocks on the same patients and controls."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clockbook.plots.predictions import plot_predictions
from clockbook.plots.residual_densities import plot_densities
from clockbook.plots.style import BLACK, GREEN, MUTED, ORANGE, PURPLE, subplots

_COLOURS = (MUTED, GREEN, ORANGE, PURPLE)


def plot_trial(
    predicted: pd.DataFrame, residuals: pd.DataFrame, samples: pd.DataFrame, effects: pd.DataFrame
) -> Figure:
    """Draw one column per model: predicted against true age, above the residuals.

    `effects` is indexed by the models, and has ``model_label``, ``in_sample`` and ``cohens_d``.
    """
    n_models, case = len(effects), samples["case"]
    layout: dict[str, Any] = {
        "height": 2.3 + 6.4 / n_models,
        "height_ratios": [6.4 / n_models, 1.15],
    }
    figure, grid = subplots(2, n_models, sharex="row", sharey="row", **layout)
    limits = []
    for (top, bottom), row in zip(grid.T, effects.itertuples(), strict=True):
        title = f"{row.model_label}\n{'(in-sample)' if row.in_sample else ''}"
        plot_predictions(predicted[row.Index], samples["age"], ax=top, case=case)
        plot_densities(residuals[row.Index], case, bottom).set_xlabel("Residual (years)")
        top.set_title(title, fontsize=8)
        limits.append([top.get_xlim(), bottom.get_xlim()])
        if np.isfinite(row.cohens_d):
            note = f"d = {row.cohens_d:z.2f}".replace("-", "−")
            bottom.text(0.02, 0.98, note, transform=bottom.transAxes, va="top", weight="bold")
    # One scale holds them all, so that a wider spread looks wider.
    ages, errors = np.transpose([np.min(limits, axis=(0, 2)), np.max(limits, axis=(0, 2))])
    grid[0, 0].set(xlim=ages, ylim=ages)
    grid[1, 0].set(xlim=errors)
    for ax in grid[0, 1:]:
        ax.set_ylabel("")
    return figure


def plot_effect_sizes(tables: list[pd.DataFrame]) -> Figure:
    """Draw each model's d with its interval, one band per table. In-sample points are hollow."""
    n_models = len(tables[0])
    figure, ax = subplots(height=1.2 + 0.13 * (n_models + 1) * len(tables))
    offsets = (np.arange(n_models) - (n_models - 1) / 2) / (n_models + 1)
    for band, table in enumerate(tables):
        if band % 2:
            ax.axhspan(band - 0.5, band + 0.5, color="#F4F4F4", zorder=0)
        for y, colour, row in zip(band + offsets, _COLOURS, table.itertuples(), strict=False):
            ax.plot([row.d_low, row.d_high], [y, y], color=colour)
            face = "white" if row.in_sample else colour
            ax.plot(row.cohens_d, y, "o", color=colour, markerfacecolor=face, markersize=5)
    ax.axvline(0, color=BLACK, linewidth=0.7, linestyle="--")
    labels = [f"{t['comparison'].iloc[0]}\n{t['n_case'].max():,} patients" for t in tables]
    ax.set_yticks(range(len(tables)), labels)
    ax.set(xlabel="Cohen's d, patients minus controls", ylim=(len(tables) - 0.5, -0.5))
    keys = [
        Line2D([], [], color=colour, marker="o", label=label)
        for colour, label in zip(_COLOURS, tables[0]["model_label"], strict=False)
    ]
    hollow = Line2D([], [], color=BLACK, marker="o", markerfacecolor="white", label="In-sample")
    figure.legend(handles=[*keys, hollow], loc="outside upper left", ncols=3)
    return figure
