"""Which window size predicts age best?"""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import pandas as pd
from pydantic import model_validator

from clockbook.cache import cached
from clockbook.chapters import read_clocks
from clockbook.chapters.phrases import count, listing, number
from clockbook.chapters.read_clocks import MIN_SAMPLES, MaxLoci, Model, Width, Widths
from clockbook.chapters.sequencing import (
    SequencingParameters,
    Share,
    Studied,
    choose_cohorts,
    enrichment_sentence,
    missing_annotation,
)
from clockbook.reads.design import Nested, best_of
from clockbook.reads.lasso import lasso_clock
from clockbook.reads.measures import label
from clockbook.reads.screen import Screen, screen
from clockbook.stats.age_error import accuracy
from clockbook.study import Study

SMALL_BP = 1000
N_FUNCTIONS = 3


class WindowParameters(SequencingParameters):
    """The sliding windows, the other sizes that are looked at closely, and the age filter."""

    sliding_bp: Width = 100
    step_bp: Width = 20
    compared_bp: Widths = (150, 250)
    min_rho: Share = 0.25
    max_windows: MaxLoci = 1000

    @model_validator(mode="after")
    def _windows_overlap(self) -> Self:
        if self.step_bp >= self.sliding_bp:
            raise ValueError("step_bp must be smaller than sliding_bp.")
        return self

    @property
    def sliding(self) -> str:
        """The sliding windows' measure."""
        return f"window_{self.sliding_bp}_{self.step_bp}"

    @property
    def compared(self) -> list[str]:
        """The measures that are looked at closely: the sliding one first."""
        return [self.sliding, *(f"window_{size}" for size in self.compared_bp)]


class Parameters(WindowParameters):
    """The settings of the chapter."""

    window_bp: Widths = (100, 150, 250, 500, *range(1000, 10_000, 1000))


@dataclass(frozen=True)
class WindowClocks:
    """One cohort's sweep over window sizes.

    Attributes
    ----------
    models
        By measure.
    chosen
        The clock whose size is chosen inside the training folds.
    sizes
        The models' accuracy, with `size_bp`, `slides`, `n_covered` and `n_passing`.
    leak
        R² and MAE of the sliding windows by `ages` (true, shuffled) and where `loci` were chosen.
    genes
        One row per nearest gene of the compared clocks, with its windows in each of them.
    enrichment
        Of those genes, against the genes of all covered windows.
    """

    studied: Studied
    models: dict[str, Model]
    chosen: Model
    compared: list[str]
    sizes: pd.DataFrame
    leak: pd.DataFrame
    genes: pd.DataFrame
    enrichment: pd.DataFrame

    @property
    def all_models(self) -> list[Model]:
        """The chosen clock, then each size's."""
        return [self.chosen, *self.models.values()]

    @property
    def table(self) -> pd.DataFrame:
        """Their lines of ``read_clocks.csv``."""
        return read_clocks.tabulate(self.all_models)

    @property
    def shown(self) -> list[Model]:
        """The clocks whose predictions are drawn."""
        return [self.chosen, *(self.models[measure] for measure in self.compared)]


@dataclass(frozen=True)
class Findings:
    """Every cohort that is large enough, and why any other was passed over."""

    cohorts: tuple[WindowClocks, ...]
    passed_over: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """The chapter's lines of ``read_clocks.csv``."""
        return pd.concat([cohort.table for cohort in self.cohorts], ignore_index=True)


def describe_limits(study: Study) -> list[str]:
    """Give the limit that belongs to the mice of the papers' studies."""
    if not study.is_about_papers:
        return []
    return [
        "The scaling of windows, the rule for leaving out samples, and holding new values within "
        "the training range were adopted after first results on these mice were seen, so the "
        "figures for the mice are somewhat optimistic."
    ]


@cached
def analyse(study: Study, parameters: Parameters) -> Findings:
    """Build a LASSO clock for each window size in each cohort."""
    chosen = choose_cohorts(study, parameters, need_reads=False, min_samples=MIN_SAMPLES)
    return Findings(
        tuple(sweep(studied, parameters) for studied in chosen.used), chosen.passed_over
    )


def screen_windows(
    studied: Studied, measures: list[str], parameters: WindowParameters
) -> dict[str, Screen]:
    """Shortlist the windows whose methylation follows age."""
    rho, most = parameters.min_rho, parameters.max_windows
    return screen(studied.cohort, measures, studied.design, min_rho=rho, max_loci=most)


def lasso_model(name: str, label: str, studied: Studied, loci: Screen) -> Model:
    """Build a LASSO on a screen's true and shuffled ages."""
    return Model(name, label, studied, lasso_clock(loci.real), lasso_clock(loci.shuffled))


def best_model(name: str, label: str, models: list[Model]) -> Model:
    """Choose among models inside the training folds."""
    real, shuffled = best_of(m.real for m in models), best_of(m.shuffled for m in models)
    return Model(name, label, models[0].studied, real, shuffled)


def sweep(studied: Studied, parameters: Parameters) -> WindowClocks:
    """Build one cohort's clocks, and look into the compared ones."""
    fixed = sorted({*parameters.window_bp, *parameters.compared_bp})
    measures = [parameters.sliding, *(f"window_{size}" for size in fixed)]
    screens = screen_windows(studied, measures, parameters)
    models = {name: lasso_model(name, label(name), studied, screens[name]) for name in measures}
    sizes = read_clocks.tabulate(models.values()).assign(
        size_bp=[parameters.sliding_bp, *fixed],
        slides=[name == parameters.sliding for name in measures],
        n_covered=[loci.n_loci for loci in screens.values()],
        n_passing=[loci.n_passing for loci in screens.values()],
    )
    genes = _genes(studied, [models[name] for name in parameters.compared])
    return WindowClocks(
        studied,
        models,
        best_model("window_best", "Size chosen in training", list(models.values())),
        parameters.compared,
        sizes,
        _leak(models[parameters.sliding], screens[parameters.sliding]),
        genes,
        studied.enriched(genes["gene"], _covered_genes(studied, parameters.compared)),
    )


def _leak(model: Model, loci: Screen) -> pd.DataFrame:
    def row(ages: str, chosen_on: str, nested: Nested) -> dict[str, object]:
        found = accuracy(nested.predicted, nested.design.age)
        return {"ages": ages, "loci": chosen_on, "r2": found.r2, "mae": found.mae}

    return pd.DataFrame(
        [
            row("true", "training folds", model.real),
            row("true", "all samples", lasso_clock(loci.real.leaked())),
            row("shuffled", "training folds", model.shuffled),
            row("shuffled", "all samples", lasso_clock(loci.shuffled.leaked())),
        ]
    )


def _genes(studied: Studied, models: list[Model]) -> pd.DataFrame:
    counts = {m.name: studied.with_genes(m.real.clock.loci)["gene"].value_counts() for m in models}
    genes = pd.DataFrame(counts).fillna(0).astype(int).rename_axis("gene")
    genes = genes.assign(n_sizes=(genes > 0).sum(axis=1)).reset_index()
    wanted = {gene.upper() for gene in genes["gene"]}
    functions: dict[str, list[str]] = {key: [] for key in wanted}
    # The smallest sets say most about a gene.
    for term, members in sorted(studied.gene_sets.items(), key=lambda s: (len(s[1]), s[0])):
        for key in wanted.intersection(map(str.upper, members)):
            functions[key].append(term)
    genes["functions"] = ["; ".join(functions[g.upper()][:N_FUNCTIONS]) for g in genes["gene"]]
    return genes.sort_values(["n_sizes", "gene"], ascending=[False, True], ignore_index=True)


def _covered_genes(studied: Studied, measures: list[str]) -> pd.Series:
    parts = [block.loci() for block in studied.cohort.blocks(measures)] if studied.gene_sets else []
    if not parts:
        return pd.Series(dtype=str)
    return studied.with_genes(pd.concat(parts, ignore_index=True))["gene"]


def answer(found: Findings) -> list[str]:
    """Answer for the first cohort."""
    return verdict(found.cohorts[0])


def verdict(clocks: WindowClocks) -> list[str]:
    """Say how well windows predict age in one cohort, and whether their size matters."""
    chosen, about = clocks.chosen, clocks.studied.about
    if not clocks.sizes["n_passing"].any():
        return [f"In {about}, no window of any size passes the age filter, so there is no clock."]
    control = read_clocks.shuffled_sentence(clocks.all_models)
    if not chosen.has_skill:
        return [
            f"In {about}, window means do not clearly predict age: with the size chosen in "
            f"training, a clock has {read_clocks.performance(chosen)}.",
            control,
        ]
    picks = Counter(
        label(tuned.clock.loci["measure"].iloc[0])
        for outer, tuned in chosen.real.tuned.items()
        if outer and len(tuned.clock.loci)
    )
    votes = [f"{size} in {count(n, 'fold')}" for size, n in picks.most_common()]
    outcome, evidence = _compare_sizes(clocks)
    return [
        f"In {about}, {outcome}a clock whose window size is chosen in training has "
        f"{read_clocks.performance(chosen)}.",
        evidence,
        f"Training chose {listing(votes)}.",
        control,
    ]


def _compare_sizes(clocks: WindowClocks) -> tuple[str, str]:
    """Compare small windows with large ones, as groups fixed beforehand: a clause and why."""
    errors: dict[bool, list[pd.Series]] = {True: [], False: []}
    for model, size_bp in zip(clocks.models.values(), clocks.sizes["size_bp"], strict=True):
        errors[size_bp <= SMALL_BP].append(model.errors)
    if not all(errors.values()):
        return "", ""
    small, large = (pd.concat(group, axis=1).mean(axis=1) for group in errors.values())
    _, low, high = read_clocks.error_change(small - large, clocks.studied)
    winner = "small" if high < 0 else "large" if low > 0 else "neither small nor large"
    return f"{winner} windows are clearly better, and ", (
        f"Windows of up to {SMALL_BP:,} bp have a mean error of {number(small.mean())} "
        f"{clocks.studied.cohort.unit}, and larger ones {number(large.mean())} "
        f"(95% interval of the difference {number(low)} to {number(high)})."
    )


def leak_sentences(clocks: WindowClocks) -> list[str]:
    """Say how much choosing on all samples flatters."""
    r2 = clocks.leak.set_index(["ages", "loci"])["r2"].map(number)
    best = clocks.sizes.loc[clocks.sizes["r2"].idxmax()]
    return [
        f"In {clocks.studied.name}, choosing the sliding windows on all samples, and only then "
        f"cross-validating, moves R² from {r2['true', 'training folds']} to "
        f"{r2['true', 'all samples']}.",
        f"On shuffled ages, where there is nothing to find, it moves R² from "
        f"{r2['shuffled', 'training folds']} to {r2['shuffled', 'all samples']}.",
        f"Picking the size by its held-out score would report {number(best['r2'])} "
        f"({best['label']}); picking it in training gives {number(clocks.table['r2'].iloc[0])}.",
    ]


def gene_sentences(clocks: WindowClocks) -> list[str]:
    """Say which genes the compared clocks share, and what they do."""
    genes, studied = clocks.genes, clocks.studied
    if genes.empty:
        return [missing_annotation(studied) or f"In {studied.name}, no clock has a gene nearby."]
    shared = genes.loc[genes["n_sizes"] == len(clocks.compared), "gene"]
    return [
        f"In {studied.name}, the clocks on {listing(map(label, clocks.compared))} lie nearest to "
        f"{count(len(genes), 'gene')}.",
        f"Common to all of them: {listing(shared, most=12)}.",
        missing_annotation(studied) or enrichment_sentence(clocks.enrichment, "these genes"),
    ]


def gene_columns(clocks: WindowClocks) -> dict[str, str]:
    """Give the headings of the table of genes."""
    sizes = {measure: label(measure) for measure in clocks.compared}
    functions = {"functions": "Most specific gene sets"} if clocks.studied.source.gene_sets else {}
    return {"gene": "Gene", **sizes, **functions}


def size_columns(clocks: WindowClocks) -> dict[str, str]:
    """Give the headings of the table of sizes."""
    counts = {"label": "Window", "n_covered": "Covered", "n_passing": "Pass"}
    return counts | read_clocks.columns(clocks.studied, "Window", loci="Used")
