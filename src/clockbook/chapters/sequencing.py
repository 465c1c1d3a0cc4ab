"""What the chapters on sequencing cohorts share: their settings, their cohorts and their genes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt

from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, listing, number, percent
from clockbook.errors import Unsupported
from clockbook.genes.enrichment import enrichment
from clockbook.genes.nearest import nearest_genes
from clockbook.readers.annotation import read_gene_sets, read_genes
from clockbook.readers.read_files import holds_reads
from clockbook.reads.cohort import CoverageRule, ReadCohort, load_read_cohort, read_sheet
from clockbook.reads.design import Design
from clockbook.reads.tracks import Scoring
from clockbook.study import SequencingSource, Study

SMALL_COHORT = 40
"""Below this, a cohort only checks the trends of a larger one, if the study has a larger one."""
FDR = 0.05

Share = Annotated[float, Field(gt=0, le=1)]
Score = Annotated[
    Literal["pdr", "mhl", "pm", "me", "fdrp", "qfdrp"],
    BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name),
]
OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
Distinct = AfterValidator(lambda items: tuple(dict.fromkeys(items)))
Scores = Annotated[tuple[Score, ...], Field(min_length=1), OneOrMore, Distinct]
PAPER_SCORES: Scores = ("pdr", "mhl", "pm", "fdrp", "qfdrp")


class SequencingParameters(ChapterParameters):
    """The coverage rule, the scoring of reads, and the folds."""

    min_coverage: PositiveInt = CoverageRule.min_coverage
    min_share: Share = CoverageRule.min_share
    min_sample_coverage: Share = CoverageRule.min_sample_coverage
    ignore_start: NonNegativeInt = 0
    ignore_end: NonNegativeInt = 0
    n_folds: Annotated[int, Field(ge=3, le=10)] = 5


@dataclass(frozen=True)
class Studied:
    """A cohort as a chapter takes it: with its folds and its annotation."""

    cohort: ReadCohort
    design: Design
    source: SequencingSource
    is_second: bool = False

    @property
    def name(self) -> str:
        """The cohort's name."""
        return self.cohort.name

    @property
    def simulated(self) -> bool:
        """Whether its data are simulated."""
        return self.cohort.simulated

    @property
    def about(self) -> str:
        """The cohort, for a sentence or a caption: "the 75 samples of mouse blood"."""
        kind = "simulated sample" if self.simulated and "simulated" not in self.name else "sample"
        return f"the {count(len(self.cohort.samples), kind)} of {self.name}"

    @property
    def gene_columns(self) -> dict[str, str]:
        """The headings of what `with_genes` adds, if there are genes."""
        return {"gene": "Nearest gene", "distance_bp": "Distance (bp)"} if self.source.genes else {}

    def with_genes(self, loci: pd.DataFrame) -> pd.DataFrame:
        """Add each locus's nearest `gene` and its `distance_bp`, missing without an annotation."""
        if self.source.genes is None or loci.empty:
            return loci.assign(gene=pd.Series(dtype=str), distance_bp=pd.Series(dtype="Int64"))
        nearest = nearest_genes(loci, read_genes(self.source.genes))
        return loci.join(nearest.astype({"distance_bp": "Int64"}))

    @cached_property
    def gene_sets(self) -> dict[str, frozenset[str]]:
        """The cohort's gene sets, which are of no use without its genes."""
        source = self.source
        return read_gene_sets(source.gene_sets) if source.genes and source.gene_sets else {}

    def enriched(self, genes: pd.Series, background: pd.Series) -> pd.DataFrame:
        """Test genes against the cohort's gene sets."""
        return enrichment(genes.unique(), self.gene_sets, background.unique())


@dataclass(frozen=True)
class Cohorts:
    """The cohorts that a chapter can use, real ones first, and a sentence on each of the rest."""

    used: tuple[Studied, ...]
    passed_over: tuple[str, ...]


def choose_cohorts(
    study: Study,
    parameters: SequencingParameters,
    *,
    need_reads: bool,
    min_samples: int,
    keep_second: bool = False,
) -> Cohorts:
    """Load the cohorts that a chapter can use.

    Raises
    ------
    Unsupported
        If there is none.
    """
    reasons: list[str] = []
    used: list[Studied] = []
    sheets = [(source, read_sheet(source).table) for source in study.sequencing]
    for source, sheet in sorted(sheets, key=lambda pair: (pair[0].simulated, -len(pair[1]))):
        has_larger = any(len(other.cohort.samples) >= SMALL_COHORT for other in used)
        is_second = has_larger and len(sheet) < SMALL_COHORT
        try:
            if need_reads and not all(map(holds_reads, sheet["file"])):
                raise Unsupported("it has count files, and heterogeneity needs reads.")
            if is_second and not keep_second:
                raise Unsupported(f"{count(len(sheet), 'sample')} are few to train a clock on.")
            cohort = _load(source, sheet, parameters, min_samples)
            design = Design.deal(cohort.samples, n_folds=parameters.n_folds, seed=study.seed)
            used.append(Studied(cohort, design, source, is_second))
        except Unsupported as reason:
            reasons.append(f"“{source.name}” is not used here: {reason}")
    if not used:
        data = "reads (BAM, SAM or mHap)" if need_reads else "reads or methylation counts"
        need = f"It needs {data} from at least {min_samples} samples of different ages."
        raise Unsupported(" ".join([need, *reasons]))
    return Cohorts(tuple(used), tuple(reasons))


def _load(
    source: SequencingSource, sheet: pd.DataFrame, given: SequencingParameters, min_samples: int
) -> ReadCohort:
    if len(sheet) < min_samples:
        raise Unsupported(f"it has {count(len(sheet), 'sample')} with an age.")
    rule = CoverageRule(given.min_coverage, given.min_share, given.min_sample_coverage)
    # It takes two reads to disagree.
    scoring = Scoring(max(given.min_coverage, 2), given.ignore_start, given.ignore_end)
    cohort = load_read_cohort(source, rule=rule, scoring=scoring)
    if cohort.samples.empty:
        raise Unsupported(
            f"no locus reaches a coverage of {rule.min_coverage} in half of its samples. "
            "Lower min_coverage, or check that they share a genome build."
        )
    if len(cohort.samples) < min_samples:
        raise Unsupported(
            f"only {len(cohort.samples)} of its {len(sheet)} samples have enough coverage; "
            f"{listing(cohort.left_out.index, most=10)} do not."
        )
    if cohort.samples["age"].nunique() < 2:
        raise Unsupported("all of its samples have the same age.")
    return cohort


def describe(studied: Studied) -> list[str]:
    """Say who is in a cohort, under what coverage rule, and who was left out."""
    cohort, rule = studied.cohort, studied.cohort.rule
    age, thin = cohort.samples["age"], cohort.left_out.sort_values()
    left_out = listing(f"{sample} ({percent(share)})" for sample, share in thin.items())
    limit = f"{percent(rule.min_sample_coverage)} as many of the cohort's common loci"
    return [
        f"“{cohort.name}” has {count(len(age), 'sample')}, aged {number(age.min(), 1)} to "
        f"{number(age.max(), 1)} {cohort.unit}.",
        f"A locus is used if it has a coverage of {rule.min_coverage} or more in at least "
        f"{percent(rule.min_share)} of them; in the others it is missing, not zero.",
        f"Left out, for covering less than {limit} as the median sample: {left_out}."
        if len(thin)
        else "No sample was left out for low coverage.",
        *cohort.notes,
    ]


def missing_annotation(studied: Studied) -> str:
    """Say which annotation the study would have to name, if any."""
    if studied.source.genes is None:
        return "Name a GTF or BED file under 'genes' in the study file to see the nearest genes."
    if studied.source.gene_sets is None:
        return "Name a GMT file under 'gene_sets' in the study file to test for enrichment."
    return ""


def enrichment_sentence(table: pd.DataFrame, subject: str) -> str:
    """Sum up a table of enrichment tests, sorted by p."""
    terms = table.loc[table["fdr"] < FDR, "term"].drop_duplicates()
    level = f"at a false discovery rate of {percent(FDR)}"
    if terms.empty:
        return f"No gene set is enriched among {subject}, {level}."
    verb = "is" if len(terms) == 1 else "are"
    return (
        f"{count(len(terms), 'gene set')} {verb} enriched among {subject}, {level}: "
        f"{listing(terms, most=4)}."
    )
