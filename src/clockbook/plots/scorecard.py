"""Published effect sizes beside ours."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from clockbook.plots.style import BLACK, BLUE, MUTED, ORANGE, subplots

MARKS = {
    "published": {"label": "Published", "marker": "s", "color": BLACK},
    "value": {"label": "Ours, computed as in the paper", "marker": "o", "color": ORANGE},
    "held_out": {"label": "Ours, on held-out people", "marker": "D", "color": BLUE},
}


def plot_published_effects(effects: pd.DataFrame) -> Figure:
    """Draw a row per ``quantity``, with a mark for each of the columns in `MARKS`."""
    figure, ax = subplots(height=1 + 0.24 * len(effects))
    rows, values = np.arange(len(effects)), effects[list(MARKS)]
    ax.axvline(0, color=MUTED, linewidth=0.7)
    ax.hlines(rows, values.min(axis="columns"), values.max(axis="columns"), MUTED, linewidth=0.7)
    for column, mark in MARKS.items():
        ax.plot(values[column], rows, linestyle="none", **mark)
    ax.set_yticks(rows, effects["quantity"].str.replace(": d,", ":"))
    ax.set(xlabel="Cohen's d, patients minus controls", ylim=(len(effects) - 0.5, -0.5))
    figure.legend(loc="outside upper right", ncols=len(MARKS))
    return figure
