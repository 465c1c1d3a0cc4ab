"""One look for every figure: sized for a journal page, safe for colour-blind readers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cycler import cycler
from matplotlib import pyplot, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, YELLOW, BLACK = "#CC79A7", "#56B4E9", "#F0E442", "#222222"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)
CONTROL, CASE, MUTED = BLUE, VERMILION, "#8C8C8C"

WIDTH_INCHES = 7.2
OWN_FIGURE = "clockbook"

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.linewidth": 0.7,
    "figure.facecolor": "white",
    "font.size": 8.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # Journals want text that can be edited.
    "text.parse_math": False,  # A "$" in a group's name is a dollar sign.
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


@contextmanager
def style() -> Iterator[None]:
    """Draw in the book's style, and leave matplotlib's settings as they were."""
    # rc_context would also undo the backend's start-up, and a notebook would show no more plots.
    before = {key: rcParams[key] for key in STYLE}
    rcParams.update(STYLE)
    try:
        yield
    finally:
        rcParams.update(before)


def new_figure(width: float, height: float) -> Figure:
    """Make an empty figure of a size in inches."""
    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    figure.set_gid(OWN_FIGURE)
    return figure


def axes(ax: Axes | None, width: float = 4.8, height: float = 2.9) -> Axes:
    """Give the caller's axes, or else new ones."""
    return new_figure(width, height).subplots() if ax is None else ax


def legend(ax: Axes) -> Axes:
    """Add a legend if anything is labelled."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    return ax
