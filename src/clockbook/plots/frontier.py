"""Disease signal against age error, for every clock."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from clockbook.plots.style import BLACK, BLUE, GREEN, MUTED, VERMILION, log_axis, subplots

TITLES = {
    "age_adjusted": "At equal age, within cohorts",
    "within_batch": "Within batches",
    "cell_adjusted": "Also at equal cell mix",
}
MARKERS = "osD^vPX<>ph*"


def plot_frontier(table: pd.DataFrame, step: str, budget: float) -> Figure:
    """Draw every model at one step, and beside it after cell adjustment if that is known.

    Parameters
    ----------
    table
        With ``label``, ``kind`` (targeted, frontier, rival or published), ``control_mae`` and the
        effect of each step, such as ``within_batch_d``. A clock without an error is a line.
    """
    steps = [step, *(["cell_adjusted"] if table["cell_adjusted_d"].notna().any() else [])]
    figure, axes = subplots(1, len(steps), height=4.5, sharex=True, sharey=True, squeeze=False)
    for ax, name in zip(axes[0], steps, strict=True):
        ax.axhline(0, color=BLACK, linewidth=0.6)
        ax.axvline(budget, color=MUTED, linewidth=0.8, linestyle=":")
        _draw_curves(ax, table, f"{name}_d")
        _draw_others(ax, table, f"{name}_d")
        log_axis(ax, "x")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)))
        ax.set(title=TITLES[name], xlabel="Mean absolute error in controls (years)")
    axes[0, 0].set_ylabel("Patients minus controls, held out (d)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _draw_curves(ax: Axes, table: pd.DataFrame, column: str) -> None:
    own = table[table["kind"].isin(["targeted", "frontier"])].sort_values("control_mae")
    labels = table.loc[table["kind"] == "targeted", "label"]
    for label, colour in zip(labels, (VERMILION, GREEN), strict=False):
        curve = own[own["label"] == label]
        error, chosen = curve["control_mae"], curve[curve["kind"] == "targeted"]
        band = curve[f"{column}_low"], curve[f"{column}_high"]
        ax.fill_between(error, *band, color=colour, alpha=0.12, linewidth=0)
        ax.plot(error, curve[column], ".-", color=colour, label=label)
        ax.plot(chosen["control_mae"], chosen[column], "o", color=colour, markersize=8, zorder=4)


def _draw_others(ax: Axes, table: pd.DataFrame, column: str) -> None:
    dashes = cycle(["--", "-."])
    for kind, edge, face in (("rival", BLUE, BLUE), ("published", BLACK, "white")):
        for (_, row), marker in zip(table[table["kind"] == kind].iterrows(), cycle(MARKERS)):
            if pd.isna(row["control_mae"]):
                ax.axhline(row[column], color=MUTED, linestyle=next(dashes), label=row["label"])
            else:
                point = row["control_mae"], row[column]
                ax.plot(*point, marker, color=edge, mfc=face, markersize=5, label=row["label"])
