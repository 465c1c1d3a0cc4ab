"""Predicted against true age."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from clockbook.plots.style import BLACK, CASE, CONTROL, subplots
from clockbook.stats.age_error import Accuracy, accuracy


def plot_predictions(
    predicted: pd.Series,
    age: pd.Series,
    *,
    ax: Axes | None = None,
    unit: str = "years",
    case: pd.Series | None = None,
    title: str | None = None,
    agreement: str = "r",
) -> Axes:
    """Draw each sample beside the line of perfect agreement, and note the accuracy.

    Parameters
    ----------
    predicted, age
        In `unit`, by sample ID.
    case
        True for patients. They get their own colour, and the noted accuracy is the controls'.
    agreement
        The measure to note above the mean absolute error: ``"r"`` or ``"r2"``.
    """
    if ax is None:
        _, ax = subplots(width=3.2, height=3.1)
    points = pd.DataFrame({"predicted": predicted, "age": age, "case": False})
    if case is not None:
        points["case"] = case
    points = points.dropna().astype({"case": bool})
    mixed = points["case"].nunique() == 2
    crowd = float(np.clip(len(points) / 100, 1, 6))
    # Shuffled, so that neither group hides the other.
    drawn = points.sample(frac=1, random_state=0)
    ax.scatter(
        drawn["age"],
        drawn["predicted"],
        c=drawn["case"].map({False: CONTROL, True: CASE}).tolist(),
        s=16 / crowd**0.75,
        alpha=0.85 / crowd**0.25,
        linewidths=0,
        rasterized=len(points) > 500,
    )
    if len(points):
        _square_limits(ax, points[["age", "predicted"]].to_numpy())
    ax.axline((0, 0), slope=1, color=BLACK, linewidth=0.7, linestyle="--")
    ax.set(xlabel=f"Age ({unit})", ylabel=f"Predicted age ({unit})", title=title or "")

    scored = points[~points["case"]] if mixed else points
    note = _note(accuracy(scored["predicted"], scored["age"]), agreement, with_n=not mixed)
    ax.text(0.04, 0.98, note, transform=ax.transAxes, va="top", fontsize=7.5)
    if mixed:
        for height, flag, name, colour in (
            (0.11, False, "Controls", CONTROL),
            (0.03, True, "Patients", CASE),
        ):
            label = f"{name}, {(points['case'] == flag).sum():,}"
            ax.text(1, height, label, transform=ax.transAxes, ha="right", color=colour, size=7.5)
    return ax


def _square_limits(ax: Axes, values: np.ndarray) -> None:
    margin = 0.06 * np.ptp(values) or 1.0
    limits = (values.min() - margin, values.max() + margin)
    ax.set(xlim=limits, ylim=limits, box_aspect=1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _note(found: Accuracy, agreement: str, *, with_n: bool) -> str:
    name, value = {"r": ("r", found.r), "r2": ("R²", found.r2)}[agreement]
    lines = [
        f"{name} = {value:z.2f}".replace("-", "−") if np.isfinite(value) else "",
        f"MAE = {found.mae:.1f}" if found.n else "",
        f"n = {found.n:,}" if with_n else "",
    ]
    return "\n".join(filter(None, lines))
