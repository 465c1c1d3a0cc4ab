"""What the chapters that train mFSS clocks share: panels, provenance and the clocks' genes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

import pandas as pd
from pydantic import Field

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.cohort import Cohort, load_cohort
from clockbook.arrays.paths import Path
from clockbook.arrays.recipes import MAX_CANDIDATES, Recipe, Trainer
from clockbook.chapters.phrases import count, listing, p_value
from clockbook.errors import Unsupported
from clockbook.genes.enrichment import enrichment
from clockbook.readers.annotation import read_gene_sets, read_probe_genes
from clockbook.study import Study

T = TypeVar("T")
Candidates = Annotated[int, Field(ge=1, le=MAX_CANDIDATES)]
Patience = Annotated[int, Field(ge=1)]

FDR = 0.05


@dataclass(frozen=True)
class NamedPanel:
    """A panel as text and files refer to it. The `name` is empty in a study of one panel."""

    name: str

    @property
    def where(self) -> str:
        """Words that place a result, with a leading space; none in a study of one panel."""
        return f" ({self.name})" if self.name else ""

    def file(self, stem: str) -> str:
        """Name a result so that it differs between panels."""
        return f"{stem}_{self.name}".rstrip("_").replace(" ", "_")


@dataclass(frozen=True)
class Panel(NamedPanel):
    """Who and what a panel's clocks were trained on.

    Attributes
    ----------
    n_shared, n_candidates
        The CpGs that all its sources have, and those that were offered to mFSS.
    """

    n_shared: int
    n_candidates: int
    n_train: int
    n_validation: int
    train_cohorts: tuple[str, ...]
    validation_cohorts: tuple[str, ...]
    split: bool
    simulated: bool

    @classmethod
    def of(cls, name: str, people: Cohort, trainer: Trainer) -> "Panel":
        """Describe a panel that `prepare` accepted."""
        cohort = people.samples["cohort"]
        train, validation = (cohort[people.samples[role]] for role in ("train", "validation"))
        return cls(
            name=name,
            n_shared=len(people.cpgs),
            n_candidates=len(trainer.cpgs),
            n_train=len(train),
            n_validation=len(validation),
            train_cohorts=tuple(sorted(train.unique())),
            validation_cohorts=tuple(sorted(validation.unique())),
            split=people.split,
            simulated=people.simulated,
        )

    def describe(self) -> list[str]:
        """Say which people and CpGs were used."""
        offered = (
            "All of them"
            if self.n_candidates == self.n_shared
            else (f"The {self.n_candidates:,} usable ones that correlate best with age")
        )
        return [
            f"Training{self.where} used {count(self.n_train, 'control')} from "
            f"{listing(self.train_cohorts, most=4)}, and k was chosen on "
            f"{self.n_validation:,} others from {listing(self.validation_cohorts, most=4)}.",
            "Test samples were set aside by a seeded split of the donors." if self.split else "",
            f"Training, validation and test samples share {count(self.n_shared, 'CpG')}.",
            f"{offered} were candidates.",
        ]


def each_panel(study: Study, analyse: Callable[[str, Cohort], T]) -> tuple[list[T], list[str]]:
    """Analyse the panels that allow it, and give a sentence for each of the others."""
    panels, results, refusals = load_cohort(study).panels(), [], {}
    for name, people in panels.items():
        try:
            results.append(analyse(name if len(panels) > 1 else "", people))
        except Unsupported as refusal:
            refusals[name] = refusal
    if not results:
        raise next(iter(refusals.values()))
    return results, [f"The panel {name!r} is left out. {why}" for name, why in refusals.items()]


@dataclass(frozen=True)
class Model:
    """A trained clock with the search that found it: the best `k`, and the errors by k."""

    recipe: Recipe
    clock: LinearClock
    k: int
    steps: pd.DataFrame

    @classmethod
    def of(cls, recipe: Recipe, path: Path, trainer: Trainer, panel: Panel, **more: str) -> "Model":
        """Keep a search's result, with provenance to which `more` adds."""
        provenance = {
            "method": f"{recipe.label} (Skinner et al. 2025), k = {path.k} of "
            f"{panel.n_candidates} candidates, patience {recipe.patience}",
            "training": f"{panel.n_train} controls from {listing(panel.train_cohorts)}",
            "validation": f"{panel.n_validation} controls from {listing(panel.validation_cohorts)}",
            **more,
            **({"data": "simulated"} if panel.simulated else {}),
        }
        name, label = panel.file(recipe.name), recipe.label
        clock = trainer.clock(path, name, label=label, provenance=provenance)
        return cls(recipe, clock, path.k, path.steps)


@dataclass(frozen=True)
class ClockGenes:
    """A clock's CpGs, and the gene sets that they favour.

    Attributes
    ----------
    cpgs
        ``weight`` and ``age_r`` by CpG, and ``gene`` if the study has `probe_genes`.
    terms
        From `enrichment`; None without `probe_genes` and `gene_sets`.
    """

    cpgs: pd.DataFrame
    terms: pd.DataFrame | None

    @classmethod
    def of(cls, clock: LinearClock, trainer: Trainer, study: Study) -> "ClockGenes":
        """Annotate a clock. The candidates are the background, as only they could be chosen."""
        cpgs = pd.DataFrame({"weight": clock.weights, "age_r": trainer.age_r[clock.cpgs]})
        cpgs, terms = cpgs.rename_axis("cpg"), None
        if study.probe_genes:
            pairs = read_probe_genes(study.probe_genes)
            offered = pairs[pairs["cpg"].isin(trainer.cpgs)]
            chosen = offered[offered["cpg"].isin(clock.cpgs)]
            cpgs["gene"] = chosen.groupby("cpg")["gene"].agg(", ".join)
            if study.gene_sets:
                gene_sets = read_gene_sets(study.gene_sets)
                terms = enrichment(chosen["gene"], gene_sets, offered["gene"], by_site=True)
        return cls(cpgs, terms)

    def describe(self, subject: str) -> list[str]:
        """Say how many CpGs have a gene and what is enriched, or what the study would need."""
        if "gene" not in self.cpgs:
            return [
                "Naming the genes needs a table of probes and their genes (probe_genes in the "
                "study file), and testing their functions also needs a GMT file (gene_sets)."
            ]
        named = (
            f"The annotation gives a gene for {self.cpgs['gene'].count():,} of the "
            f"{count(len(self.cpgs), 'CpG')} of {subject}."
        )
        if self.terms is None:
            return [
                named,
                "Testing their functions needs a GMT file (gene_sets in the study file).",
            ]
        n_tested, n_passed = self.terms.attrs["n_tested"], (self.terms["fdr"] < FDR).sum()
        if self.terms.empty:
            return [named, f"They are in none of the {count(n_tested, 'gene set')} tested."]
        best = self.terms.iloc[0]
        members = listing(best["genes"].split(", "), most=5)
        return [
            named,
            f"Against the genes of all candidates, {n_passed or 'none'} of "
            f"{count(n_tested, 'gene set')} {'are' if n_passed > 1 else 'is'} enriched at a false "
            f"discovery rate of {FDR}.",
            f"The {'strongest' if n_passed else 'closest'} is {best['term']}, with "
            f"{members} ({p_value(best['p'])} before correction).",
        ]
