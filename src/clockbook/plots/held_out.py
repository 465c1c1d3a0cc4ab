"""What becomes of an effect under each safeguard, and in diseases that were not trained on."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clockbook.plots.style import BLACK, BLUE, MUTED, VERMILION, subplots

STEP_LABELS = {
    "in_sample": "In sample",
    "plain": "Held out",
    "age_adjusted": "+ age, cohort",
    "within_batch": "+ batch",
    "cell_adjusted": "+ cell mix",
}
TWO_SETS = {"shifts_held_out": "Same people, held out", "plain": "Everyone, held out"}
MAX_DISEASES = 20
# An in-sample d beyond this is written at the edge, or it would squash everything else.
MAX_IN_SAMPLE = 2.5


def plot_ladder(
    effects: pd.DataFrame,
    labels: Mapping[str, str],
    control_mae: pd.Series,
    others: Sequence[str] = ("sex", "smoking"),
) -> Figure:
    """Take each model from in-sample to fully adjusted, against its null.

    Parameters
    ----------
    effects
        By ``model`` and ``step``: ``d``, ``d_low``, ``d_high`` and, if there were shuffles,
        ``null_low`` and ``null_high``.
    labels
        The models to draw, with their names.
    others
        What the last step adjusts for.
    """
    steps = effects.index.unique("step")
    names = (
        STEP_LABELS
        | (TWO_SETS if "shifts_held_out" in steps else {})
        | {"fully_adjusted": f"+ {', '.join(others)}"}
    )
    figure, axes = _grid(len(labels), [names[step] for step in steps])
    y, fitted = np.arange(len(steps)), np.asarray(steps == "in_sample")
    shown = effects.loc[list(labels)]
    edge = max(MAX_IN_SAMPLE, 1.3 * shown["d_high"].max())
    for ax, (model, label) in zip(axes, labels.items(), strict=True):
        rows = shown.loc[model].reindex(steps)
        for position in y[fitted & (rows["d"] > edge)]:
            _note(ax, f"{rows['d'].iloc[position]:.1f}, off the scale", edge, position, -7)
        rows = rows.clip(upper=edge)
        if "null_low" in rows and rows["null_low"].notna().any():
            width = rows["null_high"] - rows["null_low"]
            ax.barh(y, width, 0.62, rows["null_low"], color="#D4D4D4", label="Shuffled labels")
        ax.plot(rows["d"][fitted], y[fitted], "D", color=VERMILION, label="In sample")
        _points(ax, rows[~fitted], y[~fitted], BLUE, label="Held out, with 95% interval")
        for position in y[rows["d"].isna()]:
            _note(ax, "not estimable", 0, position, 3)
        ax.use_sticky_edges = False
        ax.set_title(f"{label}\nerror {control_mae[model]:.1f} years")
    return _finish(figure, axes)


def plot_transfer(table: pd.DataFrame, step: str) -> Figure:
    """Compare each disease's effect when it was trained on and when it was left out.

    Parameters
    ----------
    table
        With ``label``, ``disease``, ``step``, and ``d``, ``d_low`` and ``d_high`` under the
        prefixes ``seen_`` and ``unseen_``.
    """
    table = table[table["step"] == step]
    diseases = sorted(table["disease"].unique())[:MAX_DISEASES]
    models = table.groupby("label", sort=False)
    figure, axes = _grid(len(models), [textwrap.fill(d, 24, max_lines=2) for d in diseases])
    y = np.arange(len(diseases))
    for ax, (label, rows) in zip(axes, models, strict=True):
        rows = rows.set_index("disease").reindex(diseases)
        seen, unseen = (
            rows.filter(regex=f"^{side}_").rename(columns=lambda name: name.split("_", 1)[1])
            for side in ("seen", "unseen")
        )
        _points(ax, seen, y - 0.16, MUTED, label="Trained with this disease", mfc="white")
        _points(ax, unseen, y + 0.16, BLUE, label="Trained without it")
        ax.set_title(str(label))
    return _finish(figure, axes)


def _grid(n_panels: int, rows: list[str]) -> tuple[Figure, list[Axes]]:
    n_columns = min(n_panels, 3 if n_panels != 4 else 2)
    n_rows = math.ceil(n_panels / n_columns)
    height = 0.7 + n_rows * (0.55 + 0.24 * len(rows))
    figure, grid = subplots(
        n_rows, n_columns, height=height, sharex=True, sharey=True, squeeze=False
    )
    for ax in grid.flat[n_panels:]:
        ax.remove()
    axes = list(grid.flat[:n_panels])
    for ax in axes:
        ax.axvline(0, color=BLACK, linewidth=0.6, zorder=1.5)
        ax.tick_params(labelbottom=True)
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
    for ax in axes[-n_columns:]:
        ax.set_xlabel("Patients minus controls (d)")
    axes[0].set_yticks(range(len(rows)), rows)
    axes[0].set_ylim(len(rows) - 0.5, -0.5)
    return figure, axes


def _points(ax: Axes, rows: pd.DataFrame, y: np.ndarray, colour: str, **style: str) -> None:
    ax.hlines(y, rows["d_low"], rows["d_high"], color=colour, zorder=2)
    ax.plot(rows["d"], y, "o", color=colour, **style)  # type: ignore[arg-type]


def _note(ax: Axes, words: str, x: float, y: float, points: float) -> None:
    side = "left" if points > 0 else "right"
    ax.annotate(words, (x, y), (points, 0), textcoords="offset points", ha=side, va="center")


def _finish(figure: Figure, axes: list[Axes]) -> Figure:
    figure.legend(*axes[-1].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
