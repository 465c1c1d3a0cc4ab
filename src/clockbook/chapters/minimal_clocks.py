"""How few regions suffice, and does combining help?"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from clockbook.cache import cached
from clockbook.chapters import read_clocks
from clockbook.chapters.heterogeneity_clocks import ForestParameters, forest_model, screen_score
from clockbook.chapters.phrases import count, listing, number
from clockbook.chapters.read_clocks import MIN_SAMPLES, Model
from clockbook.chapters.sequencing import Studied, choose_cohorts
from clockbook.chapters.window_clocks import (
    WindowParameters,
    best_model,
    lasso_model,
    screen_windows,
)
from clockbook.reads.clock import Linear
from clockbook.reads.clock_file import write_panel
from clockbook.reads.design import ALL
from clockbook.reads.elimination import minimal_clock
from clockbook.reads.lasso import LassoPaths, lasso_clock
from clockbook.reads.measures import label
from clockbook.reads.regions import Regions
from clockbook.reads.screen import Screen, screen
from clockbook.reads.shortlist import joined
from clockbook.study import Study


class Parameters(WindowParameters, ForestParameters):
    """The settings of the chapter. The first of `scores` picks the loci to lay windows over."""

    tolerance: Annotated[float, Field(ge=0, le=1)] = 0.05


@dataclass(frozen=True)
class Combinations:
    """Clocks that draw on both kinds of feature, and the two that they have to beat.

    Attributes
    ----------
    windows, score
        The sliding-window clock and the first score's forest, each alone.
    in_windows
        Each score's forest on loci inside age-related windows.
    over_loci, both
        Windows over the first score's strong loci, and one LASSO on windows and all scores.
    n_strong, n_unseen
        The first score's strong loci, and those of them outside every age-related window.
    """

    windows: Model
    score: Model
    in_windows: tuple[Model, ...]
    over_loci: Model
    both: Model
    n_strong: int
    n_unseen: int

    @property
    def models(self) -> list[Model]:
        """The combined clocks."""
        return [*self.in_windows, self.over_loci, self.both]

    @property
    def table(self) -> pd.DataFrame:
        """The two clocks to beat, then the combined ones."""
        return read_clocks.tabulate([self.windows, self.score, *self.models])


@dataclass(frozen=True)
class MinimalClocks:
    """One cohort's panels.

    Attributes
    ----------
    full, minimal
        By measure, the LASSO clock and what elimination leaves of it.
    chosen, chosen_full
        The same, with the window size chosen inside the training folds.
    curves
        Held-out `mae` by `label` of the measure and `n_windows`.
    combinations
        None for a cohort without reads.
    """

    studied: Studied
    full: dict[str, Model]
    minimal: dict[str, Model]
    chosen: Model
    chosen_full: Model
    curves: pd.DataFrame
    combinations: Combinations | None

    @property
    def panels(self) -> list[Model]:
        """The chosen minimal clock, then each size's."""
        return [self.chosen, *self.minimal.values()]

    @property
    def all_models(self) -> list[Model]:
        """The clocks that are new in this chapter."""
        return self.panels + (self.combinations.models if self.combinations else [])

    @property
    def table(self) -> pd.DataFrame:
        """Each full clock, followed by its panel."""
        pairs = [(self.chosen_full, self.chosen)]
        pairs += zip(self.full.values(), self.minimal.values(), strict=True)
        return read_clocks.tabulate(model for pair in pairs for model in pair)

    @property
    def panel(self) -> pd.DataFrame:
        """The chosen clock's windows, most important first, with weights and nearest genes."""
        clock = self.chosen.real.clock
        assert isinstance(clock.model, Linear)
        loci = self.studied.with_genes(clock.loci.assign(weight=clock.model.weights))
        folds = [Regions(t.clock.loci) for outer, t in self.chosen.real.tuned.items() if outer]
        loci["n_folds"] = np.sum([panel.overlap(loci) for panel in folds], axis=0)
        return loci.sort_values("importance", ascending=False, ignore_index=True)


@dataclass(frozen=True)
class Findings:
    """Every cohort that is large enough, and why any other was passed over."""

    cohorts: tuple[MinimalClocks, ...]
    passed_over: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """The chapter's lines of ``read_clocks.csv``."""
        return read_clocks.tabulate(model for each in self.cohorts for model in each.all_models)


@cached
def analyse(study: Study, parameters: Parameters) -> Findings:
    """Shrink each cohort's window clocks and, where it has reads, combine them with the scores."""
    chosen = choose_cohorts(study, parameters, need_reads=False, min_samples=MIN_SAMPLES)
    cohorts = tuple(shrink(studied, parameters) for studied in chosen.used)
    return Findings(cohorts, chosen.passed_over)


def shrink(studied: Studied, parameters: Parameters) -> MinimalClocks:
    """Build one cohort's minimal and combined clocks."""
    screens = screen_windows(studied, parameters.compared, parameters)
    full, minimal, curves = {}, {}, []
    for measure, loci in screens.items():
        real, shuffled = (
            minimal_clock(LassoPaths(p), tolerance=parameters.tolerance) for p in loci
        )
        name, size = measure.replace("window", "minimal"), label(measure)
        full[measure] = Model(measure, f"{size}, full", studied, real.full, shuffled.full)
        minimal[measure] = Model(name, f"{size}, minimal", studied, real.minimal, shuffled.minimal)
        mae = np.abs(real.by_size - studied.design.age).mean(axis=1)
        curves.append(pd.DataFrame({"label": size, "n_windows": range(len(mae)), "mae": mae}))
    sliding = screens[parameters.sliding]
    return MinimalClocks(
        studied,
        full,
        minimal,
        best_model("minimal_best", "Size chosen in training, minimal", list(minimal.values())),
        best_model("full_best", "Size chosen in training, full", list(full.values())),
        pd.concat(curves, ignore_index=True),
        _combine(studied, sliding, parameters) if studied.cohort.has_scores else None,
    )


def _combine(studied: Studied, windows: Screen, parameters: Parameters) -> Combinations:
    def inside(measures: list[str], other: Screen, max_loci: int) -> dict[str, Screen]:
        cohort, design = studied.cohort, studied.design
        return screen(cohort, measures, design, min_rho=0, max_loci=max_loci, within=tuple(other))

    first, sliding = parameters.scores[0], parameters.sliding
    strong = {score: screen_score(studied, score, parameters) for score in parameters.scores}
    in_windows = tuple(
        forest_model(f"{score}_in_windows", f"{label(score)} in windows", studied, loci, parameters)
        for score, loci in inside(list(parameters.scores), windows, parameters.max_loci).items()
    )
    over = inside([sliding], strong[first], parameters.max_windows)[sliding]
    real, shuffled = (lasso_clock(joined(p)) for p in zip(windows, *strong.values(), strict=True))
    on_all = strong[first].real.loci.iloc[strong[first].real.chosen(ALL)]
    seen = Regions(over.real.loci[over.real.strength[0] >= parameters.min_rho]).overlap(on_all)
    return Combinations(
        lasso_model(sliding, "Windows alone", studied, windows),
        forest_model(first, f"{label(first)} alone", studied, strong[first], parameters),
        in_windows,
        lasso_model(f"windows_over_{first}", f"Windows over {label(first)} loci", studied, over),
        Model("combined", "Windows and scores", studied, real, shuffled),
        n_strong=len(on_all),
        n_unseen=int((~seen).sum()),
    )


def answer(found: Findings) -> list[str]:
    """Answer for the first cohort, and on combining for the first that has reads."""
    combined = [clocks.combinations for clocks in found.cohorts if clocks.combinations]
    return [
        *panel_sentences(found.cohorts[0])[:2],
        _combined_sentence(combined[0])
        if combined
        else "Whether heterogeneity adds to it cannot be tested on counts; that needs reads.",
    ]


def panel_sentences(clocks: MinimalClocks) -> list[str]:
    """Say how small one cohort's panel is, and what it gives up."""
    chosen, full, studied = clocks.chosen, clocks.chosen_full, clocks.studied
    control = read_clocks.shuffled_sentence(clocks.all_models)
    if not chosen.has_skill or chosen.real.clock.loci.empty:
        return [
            f"In {studied.about}, no panel of windows clearly predicts age: elimination ends with "
            f"{read_clocks.performance(chosen)}.",
            "",
            read_clocks.empty_sentence(clocks.panels),
            control,
        ]
    loci = chosen.real.clock.loci
    change, low, high = read_clocks.error_change(chosen.errors - full.errors, studied)
    outcome = "costs accuracy" if low > 0 else "gains" if high < 0 else "has no clear cost"
    sizes = sorted(len(tuned.clock.loci) for outer, tuned in chosen.real.tuned.items() if outer)
    return [
        f"In {studied.about}, elimination leaves a panel of {count(len(loci), 'window')} "
        f"({label(loci['measure'].iloc[0])}), with {read_clocks.performance(chosen)}.",
        f"Against the full clock of {count(len(full.real.clock.loci), 'window')}, shrinking "
        f"{outcome}: the error changes by {number(change, signed=True)} {studied.cohort.unit} "
        f"(95% interval {number(low)} to {number(high)}).",
        f"The panels of the {len(sizes)} folds, on which that error is measured, have "
        f"{listing(sizes)} windows.",
        control,
    ]


def _combined_sentence(combined: Combinations) -> str:
    studied = combined.both.studied
    if combined.both.n_empty_folds == studied.design.n_folds:
        return f"In {studied.about}, a clock given windows and scores finds no locus to use."
    _, low, high = read_clocks.error_change(combined.both.errors - combined.windows.errors, studied)
    outcome = "helps" if high < 0 else "does harm" if low > 0 else "brings no clear gain"
    return (
        f"In {studied.about}, giving a window clock the heterogeneity scores as well {outcome}: "
        f"its error goes from {number(combined.windows.errors.mean())} to "
        f"{number(combined.both.errors.mean())} {studied.cohort.unit} "
        f"(95% interval of the change {number(low)} to {number(high)}), where "
        f"{combined.score.label} gives {number(combined.score.errors.mean())}."
    )


def combination_sentences(clocks: MinimalClocks) -> list[str]:
    """Say what each combination gives in one cohort."""
    if not (combined := clocks.combinations):
        return [f"“{clocks.studied.name}” has count files, and combining needs reads."]

    def error(model: Model) -> str:
        return f"{number(model.errors.mean())} {clocks.studied.cohort.unit}"

    best = min(combined.in_windows, key=lambda model: model.errors.mean())
    score = label(combined.score.name)
    unseen = (
        f"Of the {count(combined.n_strong, f'strong {score} locus', f'strong {score} loci')} "
        f"shortlisted on all samples, window means miss {combined.n_unseen:,}: no sliding window "
        "over them passes the age filter."
    )
    return [
        _combined_sentence(combined),
        f"Inside age-related windows, the best score is {label(best.name.split('_')[0])}, with an "
        f"error of {error(best)}.",
        f"Windows laid over the strong {score} loci give {error(combined.over_loci)}.",
        unseen if combined.n_unseen else "",
        read_clocks.empty_sentence([combined.score, *combined.models]),
    ]


def save_panels(clocks: MinimalClocks, path: Callable[[str], Path]) -> str:
    """Save each panel that has any window as BED, and say where."""
    names = []
    for model in clocks.panels:
        if len((clock := model.real.clock).loci):
            mark = "_simulated" if clocks.studied.simulated else ""
            file = path(f"panel_{clocks.studied.name}_{model.name}{mark}.bed")
            write_panel(clock, clocks.studied.with_genes(clock.loci)["gene"], file)
            names.append(file.name)
    return f"The panel is saved as BED, with its weights, in results/{names[0]}." if names else ""


def panel_columns(clocks: MinimalClocks) -> dict[str, str]:
    """Give the headings of the table of the panel."""
    where = {"chrom": "Chromosome", "start": "Start", "end": "End"}
    weight = {"weight": f"Weight ({clocks.studied.cohort.unit})", "n_folds": "Folds"}
    return where | weight | clocks.studied.gene_columns
