"""Can heterogeneity alone predict age?"""

from dataclasses import dataclass

import pandas as pd

from clockbook.cache import cached
from clockbook.chapters import read_clocks
from clockbook.chapters.phrases import listing, number
from clockbook.chapters.read_clocks import MIN_SAMPLES, MaxLoci, Model, Trees
from clockbook.chapters.sequencing import (
    PAPER_SCORES,
    Scores,
    SequencingParameters,
    Share,
    Studied,
    choose_cohorts,
)
from clockbook.reads.forest import forest_clock
from clockbook.reads.measures import label
from clockbook.reads.screen import Screen, screen
from clockbook.study import Study


class ForestParameters(SequencingParameters):
    """Which loci a forest gets, and its size."""

    scores: Scores = PAPER_SCORES
    strong_rho: Share = 0.5
    max_loci: MaxLoci = 200
    n_trees: Trees = 100


class Parameters(ForestParameters):
    """The settings of the chapter."""


@dataclass(frozen=True)
class ScoreClocks:
    """One cohort's forests, by score, and how many loci pass the threshold on all samples."""

    studied: Studied
    models: dict[str, Model]
    n_passing: dict[str, int]

    @property
    def table(self) -> pd.DataFrame:
        """The forests' lines of ``read_clocks.csv``."""
        return read_clocks.tabulate(self.models.values())


@dataclass(frozen=True)
class Findings:
    """Every cohort with reads, and why any other was passed over."""

    cohorts: tuple[ScoreClocks, ...]
    passed_over: tuple[str, ...]
    threshold: float

    @property
    def table(self) -> pd.DataFrame:
        """The chapter's lines of ``read_clocks.csv``."""
        return pd.concat([cohort.table for cohort in self.cohorts], ignore_index=True)


@cached
def analyse(study: Study, parameters: Parameters) -> Findings:
    """Build a forest for each score in each cohort with reads."""
    chosen = choose_cohorts(study, parameters, need_reads=True, min_samples=MIN_SAMPLES)
    cohorts = []
    for studied in chosen.used:
        scores: tuple[str, ...] = parameters.scores
        screens = {score: screen_score(studied, score, parameters) for score in scores}
        models = {
            score: forest_model(score, label(score), studied, loci, parameters)
            for score, loci in screens.items()
        }
        n_passing = {score: loci.n_passing for score, loci in screens.items()}
        cohorts.append(ScoreClocks(studied, models, n_passing))
    return Findings(tuple(cohorts), chosen.passed_over, parameters.strong_rho)


def screen_score(studied: Studied, score: str, parameters: ForestParameters) -> Screen:
    """Shortlist the loci at which a score is strongly correlated with age."""
    rho, most = parameters.strong_rho, parameters.max_loci
    return screen(studied.cohort, [score], studied.design, min_rho=rho, max_loci=most)[score]


def forest_model(
    name: str, label: str, studied: Studied, loci: Screen, parameters: ForestParameters
) -> Model:
    """Build a forest on a screen's true and shuffled ages."""
    real, shuffled = (forest_clock(part, n_trees=parameters.n_trees) for part in loci)
    return Model(name, label, studied, real, shuffled)


def answer(found: Findings) -> list[str]:
    """Answer for the first cohort."""
    return verdict(found.cohorts[0], found.threshold)


def verdict(clocks: ScoreClocks, threshold: float) -> list[str]:
    """Say which scores predict age in one cohort."""
    models, about = list(clocks.models.values()), clocks.studied.about
    if all(model.n_empty_folds == clocks.studied.design.n_folds for model in models):
        return [
            f"In {about}, no locus of any score reaches |ρ| ≥ {threshold:g} with age in training, "
            "so heterogeneity gives no clock.",
            "A lower strong_rho would let weaker loci in.",
        ]
    best = min(models, key=lambda model: model.errors.mean())
    worst = max(models, key=lambda model: model.errors.mean())
    unit = clocks.studied.cohort.unit
    weakest = f"The weakest score is {worst.label}, at {number(worst.errors.mean(), 1)} {unit}."
    skilled = [model.label for model in models if model.has_skill]
    opening = "heterogeneity alone predicts age" if skilled else "no score clearly predicts age"
    return [
        f"In {about}, {opening}: the best forest, on {best.label}, has "
        f"{read_clocks.performance(best)}.",
        f"The forests on {listing(skilled)} clearly beat the mean age." if len(skilled) > 1 else "",
        weakest if worst is not best else "",
        read_clocks.shuffled_sentence(models),
    ]


def loci_sentences(clocks: ScoreClocks, threshold: float) -> list[str]:
    """Say how many loci each score had to choose from."""
    counts = listing(f"{n:,} for {label(score)}" for score, n in clocks.n_passing.items())
    return [
        f"On all samples, the loci that reach |ρ| ≥ {threshold:g} number {counts}.",
        read_clocks.empty_sentence(list(clocks.models.values())),
    ]
