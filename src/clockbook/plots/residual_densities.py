"""The age residuals of patients beside those of controls."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from clockbook.plots.style import BLACK, CASE, CONTROL


def plot_densities(residuals: pd.Series, case: pd.Series, ax: Axes) -> Axes:
    """Draw each group's density with a line at its mean, above its box plot.

    Densities have equal area. Boxes span the quartiles, and whiskers reach 1.5 times as far.
    The axis spans the middle 99.6% of the residuals, with a margin.
    """
    from scipy.stats import gaussian_kde

    groups = [residuals[case == flag].dropna().to_numpy() for flag in (False, True)]
    low, high = residuals.quantile([0.002, 0.998])
    margin = 0.12 * (high - low) or 1.0
    grid = np.linspace(low - margin, high + margin, 200)
    curves = [gaussian_kde(v)(grid) if len(set(v)) > 1 else np.zeros(len(grid)) for v in groups]
    tallest = np.max(curves) or 1.0
    for row, (name, colour) in enumerate([("Controls", CONTROL), ("Patients", CASE)]):
        values, curve = groups[row], curves[row] / tallest
        if not len(values):
            continue
        ax.fill_between(grid, curve, color=colour, alpha=0.2, linewidth=0)
        ax.plot(grid, curve, color=colour, label=name)
        ax.vlines(values.mean(), 0, np.interp(values.mean(), grid, curve), colour, linewidth=0.9)
        ax.boxplot(
            values,
            positions=[-0.12 - 0.16 * row],
            widths=0.11,
            orientation="horizontal",
            manage_ticks=False,
            patch_artist=True,
            showcaps=False,
            boxprops={"facecolor": colour, "linewidth": 0},
            whiskerprops={"color": colour},
            medianprops={"color": BLACK},
            flierprops={"marker": ".", "markersize": 2, "markeredgecolor": colour},
        )
    ax.set(xlabel="Predicted − true age (years)", xlim=grid[[0, -1]], ylim=(-0.4, 1.3), yticks=[])
    ax.spines["left"].set_visible(False)
    return ax
