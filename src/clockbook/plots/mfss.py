"""The search of mFSS, its predictions, and its calibration beside other clocks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clockbook.plots.panels import panel_grid, shared_legend
from clockbook.plots.predictions import plot_predictions
from clockbook.plots.style import BLACK, BLUE, MUTED, PALETTE, log_axis, subplots

MAX_TEST_COHORTS = 10
_PARTS = {"train": ("Training", MUTED), "validation": ("Validation", BLUE)}


def plot_search(steps: pd.DataFrame, k: int) -> Figure:
    """Draw correlation and error against the number of CpGs, marking the best `k`."""
    figure, (left, right) = subplots(1, 2, height=2.7)
    _draw_path(left, steps, k, "r")
    _draw_path(right, steps, k, "mse")
    left.set_ylabel("Correlation with age, r")
    right.set_ylabel("Mean squared error (years²)")
    shared_legend(figure)
    return figure


def plot_searches(searches: Mapping[str, tuple[pd.DataFrame, int]]) -> Figure:
    """Draw the error paths of several models, each given as its steps and best k, by label."""
    figure, axes = panel_grid(len(searches), row_height=2.0, sharey=True)
    for ax, (label, (steps, k)) in zip(axes, searches.items(), strict=True):
        _draw_path(ax, steps, k, "mse")
        ax.set_title(label)
    axes[0].set_ylabel("Mean squared error (years²)")
    shared_legend(figure)
    return figure


def _draw_path(ax: Axes, steps: pd.DataFrame, k: int, measure: str) -> None:
    for part, (label, colour) in _PARTS.items():
        ax.plot(steps.index, steps[f"{part}_{measure}"], color=colour, label=label)
    ax.axvline(k, color=BLACK, linewidth=0.7, linestyle="--")
    on_left = np.log(k) > np.log(len(steps)) / 2
    ax.annotate(
        f"k = {k:,}",
        (k, 0.04 if measure == "r" else 0.93),
        xycoords=("data", "axes fraction"),
        xytext=(-3 if on_left else 3, 0),
        textcoords="offset points",
        ha="right" if on_left else "left",
    )
    log_axis(ax, "x")
    ax.set_xlabel("CpGs offered, k")
    if measure == "mse":
        # A fit that nears exactness can have any validation error; the start is what matters.
        top = min(steps["validation_mse"].max(), 3 * steps["validation_mse"].iloc[:k].max())
        ax.set_ylim(0, max(1.12 * max(top, steps["train_mse"].max()), _top_so_far(ax)))


def _top_so_far(ax: Axes) -> float:
    """Give the limit that an earlier panel set on a shared axis."""
    return 0.0 if ax.get_autoscaley_on() else ax.get_ylim()[1]


def plot_parts(predictions: pd.DataFrame) -> Figure:
    """Draw predicted against true age in training, validation and the largest test cohorts.

    `predictions` has ``age``, ``case``, ``cohort``, ``part`` and ``predicted``.
    """
    test = predictions[predictions["part"] == "test"]
    parts = {
        "Training (in-sample)": predictions[predictions["part"] == "train"],
        "Validation (chose k)": predictions[predictions["part"] == "validation"],
    }
    for cohort in sorted(test["cohort"].value_counts().index[:MAX_TEST_COHORTS]):
        parts[f"Test: {cohort}"] = test[test["cohort"] == cohort]
    figure, axes = panel_grid(len(parts), most_columns=3, row_height=2.2)
    for ax, (title, own) in zip(axes, parts.items(), strict=True):
        plot_predictions(own["predicted"], own["age"], ax=ax, case=own["case"], title=title)
    return figure


def plot_calibration(calibration: pd.DataFrame) -> Figure:
    """Draw each clock's error, offset and slope, pooled and in each cohort."""
    pooled, apart = (calibration[calibration["pooled"] == flag] for flag in (True, False))
    rows = pd.Series(range(len(pooled)), pooled["clock"])
    cohorts = list(apart.groupby("cohort")) if apart["cohort"].nunique() > 1 else []
    measures = {
        "mae": ("Mean absolute error (years)", 0),
        "bias": ("Mean error (years)", 0),
        "slope": ("Slope of predicted on true age", 1),
    }
    figure, axes = subplots(1, 3, height=1.1 + 0.28 * len(pooled), sharey=True)
    for ax, (measure, (label, ideal)) in zip(axes, measures.items(), strict=True):
        ax.axvline(ideal, color=MUTED, linewidth=0.7, linestyle="--")
        for index, (cohort, own) in enumerate(cohorts):
            style = (
                {"color": PALETTE[index], "label": cohort}
                if len(cohorts) <= 6
                else {"color": MUTED}
            )
            ax.plot(own[measure], rows[own["clock"]], "o", alpha=0.75, markeredgewidth=0, **style)
        marker = {"markersize": 11, "markeredgewidth": 1.6, "color": BLACK}
        ax.plot(pooled[measure], rows, "|", label="All test controls", **marker)
        ax.grid(axis="y", color="#EEEEEE")
        ax.set_xlabel(label)
    axes[0].set_yticks(rows, pooled["label"])
    axes[0].set_ylim(len(rows) - 0.5, -0.5)
    shared_legend(figure)
    return figure
