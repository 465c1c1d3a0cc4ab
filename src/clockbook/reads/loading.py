"""Load a sequencing cohort: score each sample once, and leave out those with too few loci."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.cache import cached, file_digest
from clockbook.errors import Unsupported
from clockbook.io.values import counted, examples
from clockbook.parallel import map_tasks
from clockbook.reads.cohort import CoverageRule, ReadCohort
from clockbook.reads.measured import matrix_tracks
from clockbook.reads.measures import METHYLATION
from clockbook.reads.sources import find_source, read_sheet
from clockbook.reads.tracks import BYTES_PER_SAMPLE, Scoring, Tracks, load_tracks
from clockbook.stats.splitting import linked_groups
from clockbook.study import Study

_CHECKED_MEASURES = ("window_250", "pdr")


def read_cohort(study: Study, name: str, rule: CoverageRule, scoring: Scoring) -> ReadCohort:
    """Do the work of `clockbook.load_reads`, for a study whose files are on this machine."""
    source = find_source(study, name)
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
