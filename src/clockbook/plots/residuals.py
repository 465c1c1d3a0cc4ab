"""Clock residuals: their distributions, their drift with age, and the patients' effect."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clockbook.arrays.residuals import POOLED
from clockbook.plots.panels import label_panels, panel_grid, shared_legend, wrapped
from clockbook.plots.style import BLACK, CASE, CONTROL, MUTED, subplots

GROUPS = {False: ("Controls", CONTROL), True: ("Patients", CASE)}
MOST_PANELS = 16


def plot_distributions(values: pd.DataFrame, pooled: pd.DataFrame) -> Figure:
    """Draw each clock's histograms and normal fits, over the controls' 95% range."""
    figure, axes = panel_grid(len(pooled), row_height=1.9)
    for ax, row in zip(axes, pooled.itertuples(), strict=True):
        own = values[values["clock"] == row.clock]
        bins = np.histogram_bin_edges(own["value"], int(np.clip(len(own) ** 0.5, 6, 36)))
        ax.axvspan(row.ipr_low, row.ipr_high, color="0.93", lw=0, label="Controls' 95% range")
        for name, colour, members in _groups(own):
            density = np.histogram(members["value"], bins, density=True)[0]
            ax.stairs(density, bins, fill=True, color=colour, alpha=0.3, label=name)
            _normal_fit(ax, members["value"], bins, colour)
        d = f"d = {row.cohens_d:z.2f}".replace("-", "−") if row.size else "no comparison"
        ax.set(title=f"{wrapped(row.label)}\n{d}", xlabel=_quantity(row), yticks=[])
        ax.locator_params(axis="x", nbins=4)
    figure.supylabel("Density", fontsize="medium")
    shared_legend(figure)
    return figure


def plot_quantiles(values: pd.DataFrame) -> Figure:
    """Draw a normal Q-Q plot of each clock's standardised residuals in the controls."""
    by_clock = values[~values["case"]].groupby("clock", sort=False)
    figure, axes = panel_grid(by_clock.ngroups, row_height=1.6)
    for ax, (_, own) in zip(axes, by_clock, strict=True):
        observed = np.sort(own["value"] - own["value"].mean()) / own["value"].std(ddof=0)
        expected = [NormalDist().inv_cdf((rank + 0.5) / len(own)) for rank in range(len(own))]
        ax.axline((0, 0), slope=1, color=MUTED, lw=0.8, zorder=0)
        ax.scatter(expected, observed, s=9, lw=0, color=CONTROL)
        ax.set_title(f"{wrapped(own['label'].iloc[0])}\nn = {len(own):,}")
        ax.locator_params(nbins=4, integer=True)
    label_panels(figure, "Normal quantile", "Observed quantile (SD)")
    return figure


def plot_decades(decades: pd.DataFrame) -> Figure:
    """Draw the mean and 95% range of the residuals in each decade."""
    by_clock = decades.groupby("clock", sort=False)
    figure, axes = panel_grid(by_clock.ngroups, row_height=1.7, sharey=True)
    for ax, (_, rows) in zip(axes, by_clock, strict=True):
        ax.axhline(0, color=MUTED, lw=0.7)
        ax.errorbar(rows["decade"] + 5, rows["mean"], 1.96 * rows["sd"], fmt="o", color=CONTROL)
        ax.set_title(f"{wrapped(rows['label'].iloc[0])}\nn = {rows['n'].sum():,}")
        ax.locator_params(axis="x", nbins=5, steps=[1, 2, 10])
    label_panels(figure, "Age (years, by decade)", "Residual (years)")
    return figure


def plot_effects(effects: pd.DataFrame, *, fdr: float) -> Figure:
    """Draw each clock's plain and adjusted d, with a panel for each of the first cohorts."""
    effects = effects.dropna(subset="cohens_d")
    labels = effects.groupby("clock", sort=False)["label"].first()
    by_cohort = effects.groupby("cohort", sort=False)
    parts = list(by_cohort)[:MOST_PANELS]
    row_height = 0.7 + 0.28 * len(labels)
    figure, axes = panel_grid(len(parts), most_columns=4, row_height=row_height, sharey=True)
    limit = 1.1 * effects.filter(regex="d_low|d_high").abs().max(axis=None)
    for ax, (name, rows) in zip(axes, parts, strict=True):
        y = labels.index.get_indexer(rows["clock"])
        ax.axvline(0, color=BLACK, lw=0.6)
        ax.hlines(y - 0.17, rows["d_low"], rows["d_high"], color=MUTED, lw=1)
        ax.plot(rows["cohens_d"], y - 0.17, "s", ms=3, color=MUTED, label="Unadjusted")
        ax.hlines(y + 0.17, rows["adjusted_d_low"], rows["adjusted_d_high"], color=CASE, lw=1.2)
        ax.plot(rows["adjusted_d"], y + 0.17, "o", color=CASE, mfc="white", label="Adjusted")
        found = rows["adjusted_d"].where(rows["adjusted_fdr"] < fdr)
        ax.plot(found, y + 0.17, "o", color=CASE, label=f"Adjusted, q < {fdr:g}")
        sizes = f"{rows['n_control'].max():,} controls, {rows['n_case'].max():,} patients"
        ax.set_title(
            f"{'All samples' if name == POOLED else wrapped(name, 22)}\n{sizes}", fontsize="small"
        )
        ax.set_xlim(-limit, limit)
    axes[0].set_yticks(range(len(labels)), labels.map(wrapped))
    axes[0].set_ylim(len(labels) - 0.5, -0.5)
    more = f" (the first {MOST_PANELS - 1} cohorts)" if by_cohort.ngroups > MOST_PANELS else ""
    figure.supxlabel(f"Cohen's d, patients minus controls{more}", fontsize="medium")
    shared_legend(figure)
    return figure


def plot_against_age(values: pd.DataFrame) -> Figure:
    """Scatter each clock's values against age, with a line for each group."""
    by_clock = values.groupby("clock", sort=False)
    figure, axes = subplots(
        1, by_clock.ngroups, height=3.1, width=2.6 + 2.3 * by_clock.ngroups, squeeze=False
    )
    for ax, (_, own) in zip(axes[0], by_clock, strict=True):
        for name, colour, members in _groups(own):
            age, value = members["age"], members["value"]
            label = f"{name} (n = {len(age):,})"
            ax.scatter(age, value, s=7, lw=0, alpha=0.45, color=colour, label=label)
            if age.nunique() > 2:
                ends = [age.min(), age.max()]
                ax.plot(ends, np.polyval(np.polyfit(age, value, 1), ends), color=colour, lw=1.8)
        ax.set(xlabel="Age (years)", ylabel=f"{own['label'].iloc[0]} ({own['unit'].iloc[0]})")
    shared_legend(figure)
    return figure


def _groups(values: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for case, members in values.groupby("case"):
        yield *GROUPS[bool(case)], members


def _normal_fit(ax: Axes, values: pd.Series, bins: np.ndarray, colour: str) -> None:
    if len(values) > 2 and (sd := values.std(ddof=0)) > 0:
        x = np.linspace(bins[0], bins[-1], 120)
        ax.plot(x, list(map(NormalDist(values.mean(), sd).pdf, x)), color=colour)


def _quantity(row: pd.Series) -> str:
    return "Residual (years)" if row.predicts_age else f"Score ({row.unit})"
