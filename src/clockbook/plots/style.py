"""One look for every figure: sized for a journal page, safe for colour-blind readers."""

from typing import Any, Literal

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter
from matplotlib.transforms import Bbox

# Okabe and Ito's palette.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, YELLOW, BLACK = "#CC79A7", "#56B4E9", "#F0E442", "#222222"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)
CONTROL, CASE, MUTED = BLUE, VERMILION, "#8C8C8C"

WIDTH_INCHES = 7.2
DPI = 200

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


def subplots(
    rows: int = 1,
    columns: int = 1,
    *,
    height: float | None = None,
    width: float = WIDTH_INCHES,
    **options: Any,
) -> tuple[Figure, Any]:
    """Make a figure in the book's style, like ``pyplot.subplots``. Sizes are in inches."""
    # Ticks are made when a figure is drawn, so the style has to outlive this call.
    mpl.rcParams.update(STYLE)
    figure = Figure(figsize=(width, height or 0.6 + 2.2 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def log_axis(ax: Axes, which: Literal["x", "y"]) -> None:
    """Put an axis on a log scale with plain numbers as labels."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def finish(figure: Figure, *, simulated: bool) -> Bbox:
    """Fix a figure's layout and return the box, in inches, that holds all of it.

    A simulated figure is labelled above that content, so that the label travels with the image.
    """
    figure.set_dpi(DPI)  # Text is measured at the resolution at which it will be drawn.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # With any engine, even "none", each save draws twice.
    for legend in figure.legends:  # Or it would move to the edge of the box when that is saved.
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    box = figure.get_tightbbox().padded(0.05)
    if not simulated:
        return box
    x, y = (box.x1 - 0.05, box.y1) / figure.get_size_inches()
    figure.text(x, y, "Simulated data", ha="right", color=VERMILION, weight="bold")
    return Bbox.from_extents(box.x0, box.y0, box.x1, box.y1 + 0.15)
