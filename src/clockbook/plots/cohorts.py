"""Who is in a study, and what missing probes cost."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from clockbook.plots.panels import label_panels, panel_grid, shared_legend, wrapped
from clockbook.plots.style import BLACK, BLUE, CASE, CONTROL, MUTED, log_axis, subplots

MOST_GROUPS = 40


def plot_ages(samples: pd.DataFrame) -> Figure:
    """Draw each sample's ``age`` by ``cohort`` and ``group``, with the median and quartiles."""
    groups = list(samples.groupby(["cohort", "case", "group"]))
    shown = sorted(sorted(groups, key=lambda item: -len(item[1]))[:MOST_GROUPS], key=lambda i: i[0])
    figure, ax = subplots(height=1.0 + 0.32 * len(shown))
    jitter = np.random.default_rng(0)
    for row, ((_, case, _), members) in enumerate(shown):
        age = members["age"]
        y = row + jitter.uniform(-0.28, 0.28, len(age))
        ax.scatter(age, y, s=7, lw=0, alpha=0.6, color=CASE if case else CONTROL)
        ax.plot(age.quantile([0.25, 0.75]), [row, row], color=BLACK, lw=1.6)
        ax.plot(age.median(), row, "o", color="white", mec=BLACK)
    labels = [
        f"{wrapped(f'{cohort}, {group}', 40)} (n = {len(m):,})" for (cohort, _, group), m in shown
    ]
    ax.set_yticks(range(len(shown)), labels)
    ax.set(xlabel="Age (years)", ylim=(len(shown) - 0.4, -0.6))
    if len(shown) < len(groups):
        ax.set_title(f"The {len(shown)} largest of {len(groups):,} groups")
    return figure


def plot_filling_error(errors: pd.DataFrame, *, limit: float) -> Figure:
    """Draw each clock's error against the share of its weight that was dropped and filled."""
    by_clock = errors.groupby("clock", sort=False)
    figure, axes = panel_grid(by_clock.ngroups, sharey=True)
    for ax, (_, rows) in zip(axes, by_clock, strict=True):
        share, first = 100 * rows["share"], rows.iloc[0]
        ax.plot(share, rows["median"], "o-", color=BLUE, ms=2.5, label="Filled from the reference")
        ax.fill_between(share, rows["median"], rows["high"], color=BLUE, alpha=0.2, lw=0)
        ax.plot(share, rows["zero"], "s-", color=CASE, ms=2.5, label="Filled with zero")
        ax.axhline(first["residual_sd"], color=BLACK, ls="--", lw=0.8, label="SD of residuals")
        ax.axvline(100 * limit, color=MUTED, ls=":", label="Limit")
        log_axis(ax, "x")
        log_axis(ax, "y")
        ax.set(title=f"{wrapped(first['label'])}\nn = {first['n']:,}", xticks=[1, 5, 15, 50])
        ax.minorticks_off()
    label_panels(figure, "Weight dropped (%)", "Mean change in age (years)")
    shared_legend(figure)
    return figure
