"""Signal shifts, and how they add up or cancel inside a clock."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clockbook.arrays.cancellation import Toy
from clockbook.arrays.coherence import Coherence
from clockbook.plots.panels import label_panels, panel_grid, shared_legend
from clockbook.plots.residual_densities import plot_densities
from clockbook.plots.style import BLACK, CASE, CONTROL, GREEN, MUTED, PURPLE, subplots

UP, DOWN = GREEN, PURPLE
MAX_BARS = 30
_ARROW: dict[str, Any] = {"arrowstyle": "-|>", "color": BLACK, "shrinkA": 0, "shrinkB": 0}


def plot_definitions() -> Figure:
    """Sketch a signal shift, the four kinds of feature shift, and rectification."""
    figure, (signal, feature, cure) = subplots(1, 3, height=2.5)
    age = np.array([0.05, 0.95])
    _sketch(signal, 0.5 + 0.35 * age, -0.3, "a  Signal shift", "Beta")
    _sketch(cure, 0.5 - 0.35 * age, 0.3, "c  Rectification", "1 − beta")
    for column, weight in enumerate([1, -1]):
        for row, shift in enumerate([-1, 1]):
            older = weight * shift > 0
            feature.bar(column, 0.94, 0.94, row - 0.47, color=UP if older else DOWN, alpha=0.3)
            text = "Coherent:\nlooks older" if older else "De-coherent:\nlooks younger"
            feature.text(column, row, text, ha="center", va="center", size=7.5)
    feature.set_xticks([0, 1], ["Positive", "Negative"])
    feature.set_yticks([0, 1], ["Negative", "Positive"], rotation=90, va="center")
    feature.set(title="b  Feature shift", xlabel="Weight", ylabel="Signal shift")
    feature.set(xlim=(-0.5, 1.5), ylim=(-0.5, 1.5))
    feature.tick_params(length=0)
    feature.spines[:].set_visible(False)
    shared_legend(figure)
    return figure


def _sketch(ax: Axes, controls: np.ndarray, shift: float, title: str, ylabel: str) -> None:
    ax.plot([0.05, 0.95], controls, color=CONTROL, label="Controls")
    ax.plot([0.05, 0.95], controls + shift, color=CASE, label="Patients")
    middle = controls.mean()
    ax.annotate("", (0.5, middle + shift), (0.5, middle), arrowprops=_ARROW)
    ax.text(0.54, middle + shift * 0.3, "Negative" if shift < 0 else "Positive", va="center")
    ax.set(title=title, xlabel="Age", ylabel=ylabel, xticks=[], yticks=[0, 1], xlim=(0, 1))


def plot_shifted_cpgs(examples: pd.DataFrame, shifts: pd.Series) -> Figure:
    """Draw beta against age for the CpGs of `shifts`; `examples` also has ``age`` and ``case``."""
    figure, axes = subplots(1, len(shifts), height=2.9)
    for ax, (cpg, shift) in zip(axes, shifts.items(), strict=True):
        for flag, name, colour in [(False, "Controls", CONTROL), (True, "Patients", CASE)]:
            age, beta = examples.loc[examples["case"] == flag, ["age", cpg]].dropna().to_numpy().T
            ax.scatter(age, beta, s=7, color=colour, alpha=0.45, linewidths=0, rasterized=True)
            if len(set(age)) > 1:
                ends = np.array([age.min(), age.max()])
                ax.plot(ends, np.polyval(np.polyfit(age, beta, 1), ends), color=colour, label=name)
        title = f"{cpg}: signal shift {_signed(shift, '.3f')}"
        ax.set(title=title, xlabel="Age (years)", ylabel="Beta")
    shared_legend(figure)
    return figure


def plot_waterfall(found: Coherence, ax: Axes) -> Axes:
    """Add up a clock's feature shifts from the largest to the smallest."""
    shifts = found.features["feature_shift"].to_numpy()
    totals = np.concatenate([[0], shifts.cumsum()])
    turn = int((shifts >= 0).sum())
    for start, stop, colour, name in [
        (0, turn, UP, "Raises the score"),
        (turn, len(shifts), DOWN, "Lowers the score"),
    ]:
        x = np.arange(start, stop + 1)
        if len(shifts) > MAX_BARS:
            ax.fill_between(x, totals[x], alpha=0.6, linewidth=0, color=colour, label=name)
        elif stop > start:
            ax.bar(x[1:], shifts[start:stop], 0.9, totals[start:stop], color=colour, label=name)
    ax.axhline(0, color=MUTED, linewidth=0.7)
    ax.plot(len(shifts) + 0.5, totals[-1], "D", color=BLACK, label="Net shift", clip_on=False)
    note = f"Net {_signed(found.age_shift, '#.2g' if abs(found.age_shift) < 1 else '.1f')}"
    note += f"\n{found.cancelled:.0%} cancels"
    ax.text(0.03, 0.99, note, transform=ax.transAxes, va="top", size=7.5)
    reach = np.ptp(totals) or 1.0
    ax.set_ylim(totals.min() - 0.05 * reach, totals.max() + 0.3 * reach)
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    return ax


def plot_waterfalls(clocks: Sequence[tuple[str, str, Coherence]]) -> Figure:
    """Draw a waterfall for each clock, given as its label, its unit and its coherence."""
    figure, axes = panel_grid(len(clocks))
    for ax, (label, unit, found) in zip(axes, clocks, strict=True):
        plot_waterfall(found, ax).set(title=label, ylabel=unit[:1].upper() + unit[1:])
    label_panels(figure, "CpGs, from the largest feature shift to the smallest", "Running sum")
    shared_legend(figure)
    return figure


def plot_toy(toy: Toy) -> Figure:
    """Draw the feature shifts and the residuals of the free and the rectified toy clock."""
    figure, grid = subplots(2, 2, height=4.6, sharey="row", sharex="row")
    for (top, bottom), (name, found) in zip(grid.T, toy.coherences.items(), strict=True):
        plot_waterfall(found, top).set(title=f"{name.capitalize()} weights", xlabel="CpGs")
        plot_densities(toy.residuals[name], toy.residuals["case"], bottom)
    ends = [end for found in toy.coherences.values() for end in (found.upward, found.age_shift)]
    grid[0, 0].set(ylabel="Running sum (years)", ylim=(min(0, *ends) - 0.5, 1.25 * max(ends) + 0.5))
    grid[1, 0].legend(loc="upper right")
    return figure


def _signed(value: float, form: str) -> str:
    return format(value, f"+z{form}").replace("-", "−")
