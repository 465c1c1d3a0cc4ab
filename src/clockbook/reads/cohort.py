"""A sequencing cohort: its samples, each scored once, under a stated coverage rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.cache import cached, file_digest, fingerprint
from clockbook.errors import InputError, Unsupported, check_choice, check_number
from clockbook.genes.nearest import nearest_genes
from clockbook.io.annotation import read_gene_sets, read_genes
from clockbook.io.reads.kinds import holds_reads
from clockbook.io.sheet.samples import SampleSheet, read_samples
from clockbook.io.values import counted, examples, quote
from clockbook.parallel import map_tasks
from clockbook.reads.groups import grouped_sheet
from clockbook.reads.matrices import Block, blocks
from clockbook.reads.measured import matrix_tracks
from clockbook.reads.measures import METHYLATION, SCORE_LABELS, checked_measure, label, tiling_of
from clockbook.reads.tracks import BYTES_PER_SAMPLE, Scoring, Tracks, load_tracks
from clockbook.stats.splitting import linked_groups
from clockbook.study import SequencingSource, Study

MAX_SAMPLES = 10_000
SMALL_COHORT = 40
"""Below this, a cohort only checks the trends of a larger one, if the study has a larger one."""
_NEEDS_READS = "It needs reads (BAM, SAM or mHap), and this cohort has count files."
_NEEDS_SCORES = "It needs heterogeneity scores, and this cohort has only mean methylation."
_ABILITIES = ["has_scores", "has_counts"]
_CHECKED_MEASURES = ("window_250", "pdr")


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
            raise Unsupported(_NEEDS_SCORES if self.source.matrices else _NEEDS_READS)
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


def read_sheet(source: SequencingSource) -> SampleSheet:
    """Read a sequencing sheet, with each `file` turned into the path of a file that exists."""
    columns = {**source.columns, "group": "none"}
    sheet = read_samples(source.samples, columns=columns, age_unit=source.age_unit)
    if source.matrices:
        if given := [key for key in vars(Scoring()) if getattr(source, key, None) is not None]:
            raise InputError(
                f"{quote(source.name)} has matrices, which are already scored, so "
                f"{examples(given)} cannot apply. Remove that from its entry."
            )
        for measure in source.matrices:
            check_choice("kind of matrix", measure, [METHYLATION, *SCORE_LABELS])
        return replace(sheet, table=sheet.table.drop(columns="file", errors="ignore"))
    return replace(sheet, table=sheet.table.assign(file=locate_files(sheet.table, source.samples)))


def locate_files(samples: pd.DataFrame, sheet: Path) -> pd.Series:
    """Find the files that a sheet names for its samples, relative to the sheet."""
    if "file" not in samples:
        raise InputError(
            f"{sheet} has no 'file' column. Add one that names each sample's reads or counts, "
            "or give 'matrices' in a study file."
        )
    names = samples["file"]
    if len(names) > MAX_SAMPLES:
        raise InputError(f"{sheet} lists {len(names):,} samples; the limit is {MAX_SAMPLES:,}.")
    if (unnamed := names.fillna("") == "").any():
        raise InputError(
            f"{sheet} names no file for {examples(names.index[unnamed])}. "
            "Name one, or remove the row."
        )
    files = names.map(lambda name: sheet.parent / Path(name.replace("\\", "/")).expanduser())
    if (absent := ~files.map(Path.is_file)).any():
        raise InputError(
            f"{sheet} names {counted(absent.sum(), 'file')} that cannot be found: "
            f"{examples(names[absent])}. Paths are relative to the sheet's folder."
        )
    if (repeated := files.map(Path.resolve).duplicated()).any():
        raise InputError(
            f"{sheet} names {quote(names[repeated].iloc[0])} for more than one sample. "
            "Give each sample its own file."
        )
    return files


def list_cohorts(study: Study) -> pd.DataFrame:
    """List a study's sequencing cohorts without scoring them: real ones first, then by size.

    Returns
    -------
    By ``cohort``: ``n_samples`` in its sheet, whether it ``has_scores``, whether it ``has_counts``
    to make windows of, and ``simulated``.
    """
    rows = []
    for source in study.sequencing:
        sheet, given = read_sheet(source).table, source.matrices.keys()
        scored = (
            bool(given & SCORE_LABELS.keys()) if given else all(map(holds_reads, sheet["file"]))
        )
        rows.append((source.name, len(sheet), scored, not given, source.simulated))
    table = pd.DataFrame(rows, columns=["cohort", "n_samples", *_ABILITIES, "simulated"])
    return table.set_index("cohort").sort_values(
        ["simulated", "n_samples"], ascending=[True, False]
    )


def cohort_names(study: Study) -> list[str]:
    """Name the sequencing cohorts to analyse in their own right: real ones first, then by size.

    A small cohort is left out beside a larger one that can do all that it can.
    """
    cohorts = list_cohorts(study)
    names: list[str] = []
    for name, own in cohorts.iterrows():
        larger = cohorts.loc[names].query(f"n_samples >= {SMALL_COHORT}")
        is_outdone = (larger[_ABILITIES] >= own[_ABILITIES]).all(axis="columns").any()
        if own["n_samples"] >= SMALL_COHORT or not is_outdone:
            names.append(str(name))
    return names


def require_scores(study: Study, cohort: str = "") -> None:
    """Refuse a cohort that cannot give heterogeneity scores, before any of its files is loaded."""
    source, has_scores = _find_source(study, cohort), list_cohorts(study)["has_scores"]
    if not has_scores[source.name]:
        others = examples(has_scores.index[has_scores]) if has_scores.any() else ""
        needs = _NEEDS_SCORES if source.matrices else _NEEDS_READS
        raise Unsupported(needs + f" The study has scores in {others}." * bool(others))


def _find_source(study: Study, name: str) -> SequencingSource:
    if not (sources := {source.name: source for source in study.sequencing}):
        raise Unsupported("It needs sequencing data: a sheet of sample, age and file.")
    check_choice("cohort", name := name or cohort_names(study)[0], sources)
    return sources[name]


def read_cohort(study: Study, name: str, rule: CoverageRule, scoring: Scoring) -> ReadCohort:
    """Do the work of `clockbook.load_reads`, for a study whose files are on this machine."""
    source = _find_source(study, name)
    sheet = read_sheet(source)
    unit = source.age_unit or sheet.age_unit or "years"
    scoring = scoring.under(dict(source))
    # In order of name, so that the order of a sheet's rows changes no result.
    table = sheet.table.sort_index()
    if source.matrices:
        found, notes = matrix_tracks(source.matrices, sheet)
        table, tracks = table.loc[list(found)].assign(file=None), tuple(found.values())
        content = [sample.folder.name[:12] for sample in tracks]
    else:
        load = partial(load_tracks, scoring=scoring)
        tracks = tuple(map_tasks(load, table["file"], bytes_each=BYTES_PER_SAMPLE))
        content, notes = list(map(short_checksum, table["file"])), []
    samples = table.drop(columns=["file", "group", "case"]).assign(
        depth=np.array([sample.depth for sample in tracks], dtype=float),
        conversion=np.array([sample.conversion for sample in tracks], dtype=float),
        content=content,
    )
    if samples["content"].duplicated().any():
        samples["donor"] = linked_groups(samples.filter(["donor", "content"])).astype(str)
    everyone = ReadCohort(
        study, source, samples, tracks, pd.Series(dtype=float), unit, rule, scoring
    )
    cohort = _without_thin_samples(everyone)
    if cohort.samples.empty:
        raise Unsupported(
            f"No locus reaches a coverage of {rule.min_coverage} in half of the samples. "
            "Lower min_coverage, or check that they share a genome build."
        )
    return replace(cohort, notes=(*sheet.notes, *notes, *_notes(cohort)))


def short_checksum(path: Path) -> str:
    """Give enough of a file's SHA-256 to know it again."""
    return file_digest(path)[:12]


def _without_thin_samples(cohort: ReadCohort) -> ReadCohort:
    coverage = _relative_coverage(replace(cohort, rule=replace(cohort.rule, min_share=0.5)))
    samples = cohort.samples.assign(coverage=coverage)
    kept = (coverage >= cohort.rule.min_sample_coverage) & (coverage > 0)
    tracks = tuple(sample for sample, keep in zip(cohort.tracks, kept, strict=True) if keep)
    return replace(
        cohort, samples=samples[kept], tracks=tracks, left_out=samples["coverage"][~kept]
    )


@cached
def _relative_coverage(cohort: ReadCohort) -> np.ndarray:
    """Compare samples on the loci they share, which also exposes one from another genome build."""
    given = sorted(cohort.source.matrices, key=lambda measure: (measure != METHYLATION, measure))
    measures = given or list(filter(cohort.has, _CHECKED_MEASURES)) or _CHECKED_MEASURES[:1]
    covered = {measure: np.zeros(len(cohort.tracks)) for measure in measures}
    for block in cohort.blocks(measures):
        covered[block.measure] += np.isfinite(block.values).sum(axis=1)
    if not (n_windows := np.median(covered[measures[0]])):
        return np.zeros(len(cohort.tracks))
    # Shallow reads fill windows but leave few loci scored, and those few say little of a sample.
    telling = [counts for counts in covered.values() if np.median(counts) >= n_windows / 2]
    return np.min([counts / np.median(counts) for counts in telling], axis=0)


def _notes(cohort: ReadCohort) -> Iterator[str]:
    names = cohort.samples.index
    prefixed = np.array([_has_chr_prefix(sample) for sample in cohort.tracks], dtype=bool)
    if 0 < prefixed.sum() < len(names):
        fewer = names[prefixed == (prefixed.mean() < 0.5)]
        yield (
            "Some files name chromosomes as chr1 and some as 1; the odd ones out are "
            f"{examples(fewer)}. They were matched, but check that all share a genome build."
        )
    as_counts = [not sample.has_scores for sample in cohort.tracks]
    if 0 < sum(as_counts) < len(names):
        yield (
            f"Heterogeneity needs reads for every sample, and {examples(names[as_counts])} came as "
            "counts, so only window means are used."
        )
    if cohort.source.matrices:
        yield "Matrices hold no depths, so every value in them is taken as covered."
    elif n_uncounted := int(cohort.samples["depth"].isna().sum()):
        yield (
            f"The coverage rule cannot be applied to {counted(n_uncounted, 'bedGraph file')} "
            "without counts: every site in them is taken as covered, and weighs the same."
        )
    if (copies := cohort.samples["content"].duplicated(keep=False)).any():
        yield (
            f"The files of {examples(names[copies])} include identical copies. Copies share a "
            "fold, but check the sheet."
        )


def _has_chr_prefix(sample: Tracks) -> bool:
    return any(name.lower().startswith("chr") for name in sample.names.values())
