"""A sequencing cohort: its samples, each scored once, under a stated coverage rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.cache import cached, fingerprint
from clockbook.errors import InputError
from clockbook.parallel import map_tasks
from clockbook.readers.cells import counted, examples, quote
from clockbook.readers.samples import SampleSheet, read_samples
from clockbook.reads.matrices import Block, blocks
from clockbook.reads.tracks import BYTES_PER_SAMPLE, Scoring, Tracks, load_tracks
from clockbook.study import SequencingSource

MAX_SAMPLES = 10_000
_CHECKED_MEASURES = ("window_250", "pdr")


@dataclass(frozen=True)
class CoverageRule:
    """What counts as covered.

    Attributes
    ----------
    min_coverage
        Calls that a sample needs in a window. (`Scoring.min_depth` is the same for a score.)
    min_share
        Share of the samples that must have a value for a locus to be used.
    min_sample_coverage
        A sample is left out if, of the loci that half of the cohort covers, it covers less than
        this share of what the median sample does.
    """

    min_coverage: int = 10
    min_share: float = 0.8
    min_sample_coverage: float = 0.6


@dataclass(frozen=True)
class ReadCohort:
    """Samples with an age and enough coverage.

    Attributes
    ----------
    samples
        Indexed by sample: `age`, `depth`, `coverage` relative to the median sample, `content`
        (equal for copies of one file) and, where the sheet gives it, `donor`.
    tracks
        In the order of `samples`.
    left_out
        The relative coverage of the samples that had too little.
    unit
        Of age.
    """

    name: str
    samples: pd.DataFrame
    tracks: tuple[Tracks, ...]
    left_out: pd.Series
    unit: str
    rule: CoverageRule
    scoring: Scoring
    notes: tuple[str, ...] = ()
    simulated: bool = False

    @property
    def has_scores(self) -> bool:
        """Whether every sample came as reads."""
        return bool(self.tracks) and all(sample.has_scores for sample in self.tracks)

    @property
    def fingerprint(self) -> str:
        """A digest of what `blocks` yields."""
        return fingerprint(([sample.folder.name for sample in self.tracks], self.rule))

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
            for block in self.blocks([measure])
        ]
        none = pd.DataFrame(index=range(len(self.samples)))
        return (pd.concat(parts, axis=1) if parts else none).set_axis(self.samples.index)


def read_sheet(source: SequencingSource) -> SampleSheet:
    """Read a sequencing sheet, with each `file` turned into the path of a file that exists."""
    columns = {"group": "none", **source.columns}
    sheet = read_samples(source.samples, columns=columns, age_unit=source.age_unit)
    return replace(sheet, table=sheet.table.assign(file=locate_files(sheet.table, source.samples)))


def locate_files(samples: pd.DataFrame, sheet: Path) -> pd.Series:
    """Find the files that a sheet names for its samples, relative to the sheet."""
    if "file" not in samples:
        raise InputError(
            f"{sheet} has no 'file' column. Add one that names each sample's reads or counts."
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


def load_read_cohort(
    source: SequencingSource, *, rule: CoverageRule | None = None, scoring: Scoring | None = None
) -> ReadCohort:
    """Score a sheet's samples in parallel, and leave out those with too little coverage.

    Each sample is cached by its content and settings: an interrupted run resumes, and an added
    sample is the only one that is read.
    """
    sheet = read_sheet(source)
    unit = source.age_unit or sheet.age_unit or "years"
    scoring = replace(scoring or Scoring(), reference=source.reference, cpgs=source.cpgs)
    # In order of name, so that the order of a sheet's rows changes no result.
    table = sheet.table.sort_index()
    load = partial(load_tracks, scoring=scoring)
    tracks = tuple(map_tasks(load, table["file"], bytes_each=BYTES_PER_SAMPLE))
    samples = table.filter(["age", "donor"]).assign(
        depth=np.array([sample.depth for sample in tracks], dtype=float),
        content=[sample.folder.name for sample in tracks],
    )
    none = pd.Series(dtype=float)
    everyone = ReadCohort(
        source.name, samples, tracks, none, unit, rule or CoverageRule(), scoring, sheet.notes
    )
    cohort = _without_thin_samples(everyone)
    return replace(cohort, notes=(*sheet.notes, *_notes(cohort)), simulated=source.simulated)


def _without_thin_samples(cohort: ReadCohort) -> ReadCohort:
    coverage = _relative_coverage(replace(cohort, rule=replace(cohort.rule, min_share=0.5)))
    samples = cohort.samples.assign(coverage=coverage)
    kept = coverage >= cohort.rule.min_sample_coverage
    tracks = tuple(sample for sample, keep in zip(cohort.tracks, kept, strict=True) if keep)
    return replace(
        cohort, samples=samples[kept], tracks=tracks, left_out=samples["coverage"][~kept]
    )


@cached
def _relative_coverage(cohort: ReadCohort) -> np.ndarray:
    """Compare samples on the loci they share, which also exposes one from another genome build."""
    measures = _CHECKED_MEASURES if cohort.has_scores else _CHECKED_MEASURES[:1]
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
    if n_uncounted := int(cohort.samples["depth"].isna().sum()):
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
