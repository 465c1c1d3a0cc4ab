"""A sequencing cohort: its samples, each scored once, under a stated coverage rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from clockbook.cache import fingerprint
from clockbook.errors import InputError, Unsupported, check_choice, check_number
from clockbook.genes.nearest import nearest_genes
from clockbook.io.annotation import read_gene_sets, read_genes
from clockbook.reads.matrices import Block, blocks
from clockbook.reads.measures import SCORE_LABELS, checked_measure, label, tiling_of
from clockbook.reads.sources import grouped_sheet, lacks_scores
from clockbook.reads.tracks import Scoring, Tracks
from clockbook.study import SequencingSource, Study


@dataclass(frozen=True)
class CoverageRule:
    """What counts as covered. `clockbook.load_reads` describes each setting."""

    min_coverage: int = 10
    min_share: float = 0.8
    min_sample_coverage: float = 0.6

    def __post_init__(self) -> None:
        check_number("min_coverage", self.min_coverage, 1, whole=True)
        check_number("min_share", self.min_share, 0, 1)
        check_number("min_sample_coverage", self.min_sample_coverage, 0, 1)


@dataclass(frozen=True, eq=False, repr=False)
class ReadCohort:
    """Sequenced samples with an age and enough coverage. Get one from `clockbook.load_reads`.

    Attributes
    ----------
    samples
        By sample: ``age``; mean ``depth``; ``coverage`` relative to the median sample;
        the rate of bisulfite ``conversion``, where its reads show it; ``content``, a short checksum
        of its file; and the sheet's other columns, such as ``batch`` and ``donor``.
        Copies of one file count as one donor.
    tracks
        In the order of `samples`.
    left_out
        The relative coverage of the samples that had too little.
    unit
        Of age.
    notes
        What was decided or left out while reading, as sentences. They name samples.
    """

    study: Study
    source: SequencingSource
    samples: pd.DataFrame
    tracks: tuple[Tracks, ...]
    left_out: pd.Series
    unit: str
    rule: CoverageRule
    scoring: Scoring
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        kind = "loci" if self.source.matrices else "reads" if self.has_scores else "counts"
        return f"{self.name}: {len(self):,} samples of {kind}"

    @property
    def name(self) -> str:
        """The cohort's name in the study."""
        return self.source.name

    @property
    def simulated(self) -> bool:
        """Whether the data are simulated."""
        return self.source.simulated

    @property
    def age(self) -> pd.Series:
        """Each sample's age, in `unit`."""
        return self.samples["age"]

    @property
    def measuring(self) -> dict[str, int]:
        """The settings that a clock needs to measure a new sample as these were."""
        return self.scoring.measuring(self.rule.min_coverage)

    @cached_property
    def gene_sets(self) -> dict[str, frozenset[str]]:
        """The study's gene sets; empty unless it names both ``genes`` and ``gene_sets``."""
        source = self.source
        return read_gene_sets(source.gene_sets) if source.genes and source.gene_sets else {}

    def with_groups(self) -> "ReadCohort":
        """Add ``group``, ``case`` and the study's covariates to `samples`; NaN without a group."""
        sheet = grouped_sheet(self.source, self.study).table
        added = sheet.filter(dict.fromkeys(["group", "case", *self.study.adjust]))
        return replace(self, samples=self.samples.assign(**added.reindex(self.samples.index)))

    @property
    def has_scores(self) -> bool:
        """Whether there is any heterogeneity score that every sample has."""
        return any(map(self.has, SCORE_LABELS))

    def has(self, measure: str) -> bool:
        """Tell whether every sample's file can give a measure: counts give only windows."""
        measure = checked_measure(measure)
        return bool(self.tracks) and all(sample.has(measure) for sample in self.tracks)

    def scores_among(self, wanted: str | Sequence[str]) -> list[str]:
        """List the wanted scores that the cohort has; failing any, all those that it has."""
        if not (names := _listed(wanted)):
            raise InputError("Name at least one score, such as 'pdr'.")
        for name in names:
            check_choice("score", name, SCORE_LABELS)
        return list(filter(self.has, names)) or list(filter(self.has, SCORE_LABELS))

    @property
    def fingerprint(self) -> str:
        """A digest of what `blocks` yields."""
        return fingerprint(([sample.folder.name for sample in self.tracks], self.rule))

    def require(self, *, n_samples: int, scores: bool = False) -> "ReadCohort":
        """Give the cohort back if it has this many samples and, if asked for, scores from reads."""
        if scores and not self.has_scores:
            raise Unsupported(lacks_scores(self.source))
        if len(self) < n_samples:
            raise Unsupported(
                f"It needs {n_samples} samples with an age and enough coverage; this cohort has "
                f"{len(self)}, and {len(self.left_out)} more with too little coverage."
            )
        if self.age.nunique() < 2:
            raise Unsupported("It needs samples of different ages.")
        return self

    def checked(self, measures: str | Sequence[str]) -> list[str]:
        """List measures once each, and refuse one that is unknown or that the cohort lacks."""
        names = _listed(measures)
        if lacking := [name for name in names if not self.has(name)]:
            self.require(n_samples=1, scores=lacking[0] in SCORE_LABELS)
            if self.source.matrices and tiling_of(lacking[0]):
                raise Unsupported("Windows need reads or counts, and this cohort has matrices.")
            raise Unsupported(f"This cohort's files cannot give the measure “{label(lacking[0])}”.")
        return names

    def loci(self, measures: str | Sequence[str]) -> pd.DataFrame:
        """List the covered loci: ``measure``, ``chrom``, ``start`` and ``end``, as in BED."""
        parts = [block.loci() for block in self.blocks(self.checked(measures))]
        none = pd.DataFrame(columns=["measure", "chrom", "start", "end"])
        return pd.concat(parts, ignore_index=True) if parts else none

    def with_genes(self, loci: pd.DataFrame) -> pd.DataFrame:
        """Add each locus's nearest ``gene`` and its ``distance_bp``, if the study names genes."""
        if self.source.genes is None or loci.empty:
            return loci.assign(gene=pd.Series(dtype=str), distance_bp=pd.Series(dtype="Int64"))
        nearest = nearest_genes(loci, read_genes(self.source.genes))
        return loci.join(nearest.astype({"distance_bp": "Int64"}))

    def blocks(self, measures: Sequence[str]) -> Iterator[Block]:
        """Walk the cohort's matrices, a stretch of the genome at a time."""
        rule = self.rule
        return blocks(
            self.tracks, measures, min_coverage=rule.min_coverage, min_share=rule.min_share
        )

    def matrix(self, measure: str) -> pd.DataFrame:
        """Hold one whole matrix in memory: samples by loci (chrom, start, end), NaN for gaps."""
        parts = [
            pd.DataFrame(block.values, columns=pd.MultiIndex.from_frame(block.loci().iloc[:, 1:]))
            for block in self.blocks(self.checked(measure))
        ]
        none = pd.DataFrame(index=range(len(self.samples)))
        return (pd.concat(parts, axis=1) if parts else none).set_axis(self.samples.index)


def _listed(measures: str | Sequence[str]) -> list[str]:
    listed = [measures] if isinstance(measures, str) else measures
    return list(dict.fromkeys(map(checked_measure, listed)))
