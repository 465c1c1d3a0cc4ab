"""One point for each sample, or for each CpG."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from clockbook.plots.groups import by_group
from clockbook.plots.style import BLACK, axes, legend, style
from clockbook.stats.age_error import accuracy
from clockbook.stats.labels import aligned


@style()
def scatter(
    x: pd.Series,
    y: pd.Series,
    case: pd.Series | None = None,
    *,
    degree: int = 0,
    xlabel: str = "",
    ylabel: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw `y` against `x`, matched by label.

    Parameters
    ----------
    case
        True for patients, who get their own colour.
    degree
        1 adds each group's least-squares line, and 2 its parabola.
    """
    ax = axes(ax, 4.2, 3.1)
    groups = list(by_group(pd.DataFrame({"x": aligned(x, y, "x"), "y": y}), case))
    for name, colour, own in groups:
        ax.scatter([], [], color=colour, s=16, lw=0, label=name if len(groups) > 1 else None)
        if degree and own["x"].nunique() > degree:
            curve = np.polynomial.Polynomial.fit(own["x"], own["y"], degree)
            ax.plot(*curve.linspace(), color=colour if len(groups) > 1 else BLACK, lw=1.5)
    if groups:
        # Shuffled, so that neither group hides the other.
        points = pd.concat(own.assign(c=c) for _, c, own in groups).sample(frac=1, random_state=0)
        crowd = float(np.clip(len(points) / 100, 1, 8))
        dots = ax.scatter(points["x"], points["y"], 16 / crowd**0.75, points["c"].tolist(), lw=0)
        dots.set(alpha=0.85 / crowd**0.25, rasterized=crowd > 5)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return legend(ax)


@style()
def predictions(
    predicted: pd.Series,
    age: pd.Series,
    case: pd.Series | None = None,
    *,
    unit: str = "years",
    ax: Axes | None = None,
) -> Axes:
    """Draw predicted against true age beside the line of perfect agreement, and note the accuracy.

    With `case`, which is True for patients, the accuracy is the controls'.
    """
    predicted = predicted.dropna()
    age = aligned(age, predicted, "age")
    labels = {"xlabel": f"Age ({unit})", "ylabel": f"Predicted age ({unit})"}
    ax = scatter(age, predicted, case, ax=axes(ax, 3.3, 3.2), degree=0, **labels)
    if len(predicted):
        _square_limits(ax, np.array([age, predicted]))
    ax.axline((0, 0), slope=1, color=BLACK, linewidth=0.7, linestyle="--")
    for name, _, own in by_group(predicted.to_frame("predicted"), case):
        if name != "Patients":
            found = accuracy(own["predicted"], age)
            note = f"r = {found.r:z.2f}\n" * bool(np.isfinite(found.r))
            note += f"MAE = {found.mae:.1f}\nn = {found.n:,}"
            ax.text(0.04, 0.98, note.replace("-", "−"), transform=ax.transAxes, va="top", size=7.5)
    return ax


def _square_limits(ax: Axes, values: np.ndarray) -> None:
    margin = 0.06 * np.ptp(values) or 1.0
    limits = (values.min() - margin, values.max() + margin)
    ax.set(xlim=limits, ylim=limits, box_aspect=1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
