"""The accuracy of clocks from sequencing."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clockbook.plots.predictions import plot_predictions
from clockbook.plots.style import BLACK, BLUE, MUTED, PALETTE, VERMILION, log_axis, subplots

_MEAN_AGE = {
    "color": BLACK,
    "linewidth": 0.8,
    "linestyle": "--",
    "label": "Predicting the mean age",
}


def plot_clocks(predicted: Mapping[str, pd.Series], age: pd.Series, *, unit: str) -> Figure:
    """Draw each clock's predictions against age, under its title."""
    n_columns = len(predicted) if len(predicted) <= 4 else 3
    n_rows = -(-len(predicted) // n_columns)
    side = min(7.2 / n_columns, 2.4)
    figure, axes = subplots(
        n_rows, n_columns, width=side * n_columns, height=(side + 0.1) * n_rows, squeeze=False
    )
    for ax, (title, ages) in zip(axes.flat, predicted.items(), strict=False):
        plot_predictions(ages, age, ax=ax, unit=unit, title=title, agreement="r2")
    for ax in axes[:, 1:].flat:
        ax.set_ylabel("")
    for ax in axes.flat[len(predicted) :]:
        ax.set_axis_off()
    return figure


def plot_accuracy(models: pd.DataFrame) -> Figure:
    """Compare models by R² and error: held out, in tuning, and on shuffled ages."""
    figure, (left, right) = subplots(1, 2, height=1.1 + 0.26 * len(models), sharey=True)
    rows = np.arange(len(models))
    for ax, measure in ((left, "r2"), (right, "mae")):
        ax.plot(models[measure], rows, "o", color=BLUE, markersize=5, label="Held out")
        tuning = models[f"tuning_{measure}"]
        ax.plot(tuning, rows, "o", color=BLACK, markersize=7, mfc="none", mew=0.6, label="Tuning")
        ax.grid(axis="y", linewidth=0.3)
    left.plot(models["shuffled_r2"], rows, "x", color=MUTED, label="Ages shuffled")
    left.axvline(0, **_MEAN_AGE)
    right.axvline(models["mean_age_mae"].iloc[0], **_MEAN_AGE)
    left.set_yticks(rows, models["label"])
    left.set(xlabel="R²", xlim=(None, 1), ylim=(len(models) - 0.5, -0.5))
    right.set(xlabel=_error_label(models), xlim=(0, None))
    _legend_below(figure, left)
    return figure


def plot_window_sizes(sizes: pd.DataFrame) -> Figure:
    """Draw held-out accuracy, and the windows that each clock uses, against window size."""
    figure, axes = subplots(1, 3, height=2.6, sharex=True)
    fixed, sliding = sizes[~sizes["slides"]], sizes[sizes["slides"]]
    axes[0].plot(fixed["size_bp"], fixed["shuffled_r2"], "x", color=MUTED, label="Ages shuffled")
    axes[0].plot(sliding["size_bp"], sliding["shuffled_r2"], "x", color=MUTED)
    labels = {"r2": "Held-out R²", "mae": _error_label(sizes), "n_loci": "Windows in the clock"}
    for ax, (column, label) in zip(axes, labels.items(), strict=True):
        ax.plot(fixed["size_bp"], fixed[column], "o-", color=BLUE, ms=3, label="Side by side")
        name = sliding["label"].iloc[0]
        ax.plot(sliding["size_bp"], sliding[column], "D", color=VERMILION, label=name)
        ax.set(xlabel="Window size (bp)", ylabel=label)
    axes[0].axhline(0, **_MEAN_AGE)
    axes[1].axhline(sizes["mean_age_mae"].iloc[0], **_MEAN_AGE)
    log_axis(axes[0], "x")
    axes[0].set_ylim(top=1)
    axes[1].set_ylim(0, 1.1 * sizes[["mae", "mean_age_mae"]].to_numpy().max())
    axes[2].set_ylim(0, 1.1 * sizes["n_loci"].max() + 1)
    axes[2].yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    _legend_below(figure, axes[0])
    return figure


def plot_leak(leak: pd.DataFrame) -> Figure:
    """Draw R² with loci chosen in the training folds and on all samples."""
    figure, ax = subplots(width=5, height=1.9)
    for (chosen_on, part), offset, colour in zip(
        leak.groupby("loci", sort=False), (-0.19, 0.19), (BLUE, VERMILION), strict=True
    ):
        rows = np.arange(len(part)) + offset
        bars = ax.barh(rows, part["r2"], 0.36, color=colour, label=f"Windows chosen on {chosen_on}")
        ax.bar_label(bars, [f"{r2:z.2f}".replace("-", "−") for r2 in part["r2"]], padding=3)
    ax.axvline(0, color=BLACK, linewidth=0.7)
    ax.set_yticks([0, 1], [f"{ages.capitalize()} ages" for ages in leak["ages"].unique()])
    ax.set(
        xlabel="Cross-validated R²", xlim=(min(leak["r2"].min(), 0) - 0.2, 1.1), ylim=(1.5, -0.5)
    )
    _legend_below(figure, ax)
    return figure


def plot_elimination(curves: pd.DataFrame, panels: pd.DataFrame) -> Figure:
    """Draw held-out error against panel size, with a star for the panel that training chose.

    Parameters
    ----------
    curves
        `mae` by `label` and `n_windows`.
    panels
        The minimal clocks' table, in the order of the curves.
    """
    figure, ax = subplots(width=5.6, height=3.1)
    for place, (label, curve) in enumerate(curves.groupby("label", sort=False)):
        colour, panel = PALETTE[place % len(PALETTE)], panels.iloc[place]
        ax.plot(curve["n_windows"], curve["mae"], color=colour, label=label)
        ax.plot(panel["n_loci"], panel["mae"], "*", color=colour, ms=12, mec="white", mew=0.6)
    ax.axhline(panels["mean_age_mae"].iloc[0], **_MEAN_AGE)
    ax.set(xlabel="Windows in the panel", ylabel=_error_label(panels))
    ax.set_ylim(0, 1.1 * curves["mae"].max())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    _legend_below(figure, ax)
    return figure


def _error_label(models: pd.DataFrame) -> str:
    return f"Mean absolute error ({models['unit'].iloc[0]})"


def _legend_below(figure: Figure, ax: Axes) -> None:
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
