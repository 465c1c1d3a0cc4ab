"""Apply saved clocks to new reads or counts."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.errors import InputError
from clockbook.io.chromosomes import chromosome_key
from clockbook.io.matrix.loci import names_loci
from clockbook.io.reads.counts import holds_counts
from clockbook.io.reads.kinds import holds_reads
from clockbook.io.sheet.samples import read_samples
from clockbook.io.values import counted, examples, quote
from clockbook.parallel import map_tasks
from clockbook.reads.loading import short_checksum
from clockbook.reads.matrices import values_at
from clockbook.reads.measured import matrix_values
from clockbook.reads.measures import SCORE_LABELS, checked_measure, label, tiling_of
from clockbook.reads.sources import locate_files
from clockbook.reads.tracks import BYTES_PER_SAMPLE, COUNTS, Scoring, Tracks, load_tracks

logger = logging.getLogger(__name__)

_MAX_SHEET_BYTES = 2**22
MAX_OUTSIDE = 0.5
"""A sample gets no age if more of a clock than this lies beyond its range in training.

Holding a stray locus to that range is right. Holding most of them would give the age of the
oldest or youngest training sample to anyone.
"""


def predict_files(
    sheet_or_file: Path,
    clocks: Sequence[Clock],
    *,
    reference: str | Path | None = None,
    cpgs: str | Path | None = None,
) -> pd.DataFrame:
    """Do the work of `clockbook.predict`, for clocks from sequencing that are already loaded."""
    if _holds_loci(sheet_or_file):
        return pd.DataFrame({clock.name: _predict_matrix(clock, sheet_or_file) for clock in clocks})
    files = _list_samples(sheet_or_file)
    genome = {
        key: Path(path) for key, path in {"reference": reference, "cpgs": cpgs}.items() if path
    }
    ages = {clock.name: _predict(clock, files, genome) for clock in clocks}
    return pd.DataFrame(ages, index=files.index.rename("sample"))


def holds_sequencing(path: Path) -> bool:
    """Tell whether a file is reads, counts, or a sheet of such files."""
    try:
        if holds_reads(path) or holds_counts(path):
            return True
        if path.stat().st_size > _MAX_SHEET_BYTES:
            return False
        return any(holds_reads(file) or holds_counts(file) for file in _list_samples(path)[:1])
    except (InputError, OSError):
        return False


def _holds_loci(path: Path) -> bool:
    return not (holds_reads(path) or holds_counts(path)) and names_loci(path)


def _predict_matrix(clock: Clock, path: Path) -> pd.Series:
    measures = set(map(checked_measure, clock.loci["measure"]))
    if len(measures) > 1 or any(map(tiling_of, measures)):
        raise InputError(
            f"The clock {quote(clock.name)} reads windows or several measures, which one matrix "
            "cannot give. Give a sheet of reads or counts, or use a clock on one measure."
        )
    values = matrix_values(path, clock.loci)
    reads = f"the matrix was taken to hold the measure “{label(measures.pop())}”"
    ages = _ages(clock, values.to_numpy(), values.index, [reads, *_caveats(clock)])
    return pd.Series(ages, values.index.rename("sample"))


def _list_samples(path: Path) -> pd.Series:
    if holds_reads(path) or holds_counts(path):
        name = re.sub(r"\.[^.]*$", "", re.sub(r"\.(gz|bz2|xz|zip)$", "", path.name))
        return pd.Series({name: path})
    return locate_files(read_samples(path, need_age=False).table, path)


def _predict(clock: Clock, files: pd.Series, genome: dict[str, Path]) -> np.ndarray:
    name, measures = quote(clock.name), set(map(checked_measure, clock.loci["measure"]))
    if measures & SCORE_LABELS.keys() and not files.map(holds_reads).all():
        raise InputError(
            f"The clock {name} reads heterogeneity, which needs reads, but "
            f"{examples(files.index[~files.map(holds_reads)])} came as counts. "
            "Give BAM files, or use a window clock."
        )
    measure = partial(_measure, clock=clock, genome=genome)
    values = np.array(map_tasks(measure, files, bytes_each=BYTES_PER_SAMPLE), dtype=float)
    return _ages(clock, values, files.index, list(_caveats(clock, files)))


def _ages(clock: Clock, values: np.ndarray, samples: pd.Index, notes: list[str]) -> np.ndarray:
    """Apply a clock to the samples that it can speak for, and log what there is to note."""
    name = quote(clock.name)
    missing = clock.missing_weight(np.isnan(values))
    outside = _share_outside(clock, values)
    is_thin = missing > clock.max_missing
    is_outside = ~is_thin & (outside > MAX_OUTSIDE)
    if is_thin.all():
        raise InputError(
            f"No sample covers enough of the clock {name}: at best {abs(1 - missing.min()):.0%}, "
            f"where {1 - clock.max_missing:.0%} is needed. Check that the genome build and the "
            "assay are those it was trained on."
        )
    filler = "their training mean"
    if (np.isnan(values[~is_thin]) & clock.means.isna().to_numpy()).any():
        clock, filler = _with_means_of(values[~is_thin], clock), "the mean of the other samples"
    trained = f" (ages {clock.ages[0]:g} to {clock.ages[1]:g} {clock.unit})" if clock.ages else ""
    beyond = f"largely outside the range that the clock saw in training{trained}"
    if (refused := is_thin | is_outside).all():
        raise InputError(f"The clock {name} can give no age: the samples lie {beyond}.")

    if is_thin.any():
        notes.append(f"no age for {examples(samples[is_thin])}, which cover too little of it")
    if is_outside.any():
        notes.append(f"no age for {examples(samples[is_outside])}, which lie {beyond}")
    if len(filled := missing[~refused & (missing > 0)]):
        notes.append(
            f"in {counted(len(filled), 'sample')}, uncovered loci (up to "
            f"{np.ceil(100 * filled.max()):.0f}% of the clock) took {filler}"
        )
    for note in notes:
        logger.warning("%s: %s.", name, note)
    return np.where(refused, np.nan, clock.apply(values))


def _with_means_of(values: np.ndarray, clock: Clock) -> Clock:
    """Give a published table, which has no means to fill gaps with, those of the samples."""
    means = clock.means.fillna(pd.DataFrame(values, columns=clock.means.index).mean())
    if len(lacking := clock.loci[means.isna().to_numpy()]):
        places = lacking["chrom"] + ":" + lacking["end"].astype(str)
        raise InputError(
            f"No sample covers {examples(places)} of the clock {quote(clock.name)}, which has no "
            "means to fill gaps with. Give a sheet with more samples, or add a column 'mean' to "
            "the clock's table."
        )
    return replace(clock, means=means)


def _caveats(clock: Clock, files: Iterable[Path] = ()) -> Iterator[str]:
    trained_on = clock.provenance.get("training_files", "").split()
    if trained_on and (n_seen := sum(short_checksum(file) in trained_on for file in files)):
        yield (
            f"it was trained on {n_seen:,} of these samples, whose errors are therefore too small; "
            "their held-out ages are in read_predictions.csv, beside the clock"
        )
    if clock.provenance.get("simulated") == "yes":
        yield "it was trained on simulated data, and says nothing of real samples"
    if clock.unit != "years":
        yield f"its ages are in {clock.unit}"


def _share_outside(clock: Clock, values: np.ndarray) -> np.ndarray:
    low, high = clock.loci[["low", "high"]].to_numpy().T
    return ((values < low - 1e-6) | (values > high + 1e-6)) @ clock.importance


def _measure(path: Path, clock: Clock, genome: dict[str, Path]) -> np.ndarray:
    joined = bool(clock.measuring.get("join_strands"))
    with TemporaryDirectory() as folder:
        files = dict(genome)
        if regions := clock.provenance.get("within_regions"):
            files["regions"] = Path(folder, "regions.bed")
            files["regions"].write_text(re.sub(r"(\S+):(\d+)-(\d+) ?", r"\1\t\2\t\3\n", regions))
        sample = load_tracks(path, Scoring.restore(clock.measuring, **files), join_strands=joined)
    min_coverage = clock.measuring["min_coverage"]
    is_base = (clock.loci["measure"] == "window_1").to_numpy() & joined
    values = np.empty(len(is_base))
    values[~is_base] = values_at(sample, clock.loci[~is_base], min_coverage=min_coverage)
    values[is_base] = _at_cytosines(sample, clock.loci[is_base], min_coverage)
    return values


def _at_cytosines(sample: Tracks, loci: pd.DataFrame, min_coverage: int) -> np.ndarray:
    """Look up single bases, each of which may be the C or the G of its CpG."""
    values = np.full(len(loci), np.nan)
    for chrom, rows in loci.groupby("chrom").indices.items():
        start = loci["start"].to_numpy()[rows]
        stretch = max(start.min() - 1, 0), start.max() + 1
        sites, methylated, total = sample.read(COUNTS, chromosome_key(str(chrom)), *stretch)
        levels = pd.Series(methylated / total.clip(1), sites.astype(int)).where(
            total >= min_coverage
        )
        is_g = sample.by_cpg & ~np.isin(start, sites)
        values[rows] = levels.reindex(start - is_g)
    return values
