"""Apply saved clocks to new reads or counts."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.parallel import map_tasks
from clockbook.readers.cells import counted, examples, quote
from clockbook.readers.counts import holds_counts
from clockbook.readers.read_files import holds_reads
from clockbook.readers.samples import read_samples
from clockbook.reads.clock_file import SavedClock, load_clock
from clockbook.reads.cohort import locate_files
from clockbook.reads.matrices import values_at
from clockbook.reads.measures import SCORE_LABELS
from clockbook.reads.tracks import BYTES_PER_SAMPLE, load_tracks

logger = logging.getLogger(__name__)

MIN_CLOCK_COVERAGE = 0.7
"""The share of a clock, by importance, that a sample must cover to be given an age."""


def predict_reads(
    sheet_or_file: str | Path,
    clock_files: str | Path | Sequence[str | Path],
    *,
    reference: str | Path | None = None,
    cpgs: str | Path | None = None,
) -> pd.DataFrame:
    """Predict ages from sequencing data, with clocks that a report saved.

    Parameters
    ----------
    sheet_or_file
        One file of reads or counts, or a sheet with the columns sample and file.
    clock_files
        The saved clocks. Each measures the samples with the settings it was trained with.
    reference, cpgs
        The genome for reads without methylation tags, and the CpG list for mHap files.

    Returns
    -------
    Samples by clocks, each in its clock's unit. A locus without coverage counts as its training
    mean; a sample that covers less than `MIN_CLOCK_COVERAGE` of a clock gets NaN. Both are logged.

    Raises
    ------
    InputError
        If a clock can score none of the samples.
    """
    paths = [clock_files] if isinstance(clock_files, str | Path) else clock_files
    clocks = [load_clock(path) for path in paths]
    names = [saved.name for saved in clocks]
    if len(set(names)) < len(names):
        names = [str(path) for path in paths]
    files = _list_samples(Path(sheet_or_file))
    ages = {}
    for name, saved in zip(names, clocks, strict=True):
        scoring = replace(
            saved.scoring,
            reference=Path(reference) if reference else None,
            cpgs=Path(cpgs) if cpgs else None,
        )
        ages[name] = _predict(replace(saved, name=name, scoring=scoring), files)
    return pd.DataFrame(ages, index=files.index.rename("sample"))


def _list_samples(path: Path) -> pd.Series:
    if holds_reads(path) or holds_counts(path):
        name = re.sub(r"\.[^.]*$", "", re.sub(r"\.(gz|bz2|xz|zip)$", "", path.name))
        return pd.Series({name: path})
    return locate_files(read_samples(path, need_age=False).table, path)


def _predict(saved: SavedClock, files: pd.Series) -> np.ndarray:
    clock, name = saved.clock, quote(saved.name)
    if clock.loci["measure"].isin(SCORE_LABELS).any() and not files.map(holds_reads).all():
        raise InputError(
            f"The clock {name} reads heterogeneity, which needs reads, but "
            f"{examples(files.index[~files.map(holds_reads)])} came as counts. "
            "Give BAM files, or use a window clock."
        )
    values = np.array(map_tasks(partial(_measure, saved=saved), files, bytes_each=BYTES_PER_SAMPLE))
    coverage = clock.coverage(values)
    enough = coverage >= MIN_CLOCK_COVERAGE
    if not enough.any():
        raise InputError(
            f"No sample covers enough of the clock {name}: at best {abs(coverage.max()):.0%}, "
            f"where {MIN_CLOCK_COVERAGE:.0%} is needed. Check that the genome build and the assay "
            "are those it was trained on."
        )
    if not enough.all():
        thin = examples(files.index[~enough])
        logger.warning("%s: no age for %s, which cover too little of the clock.", name, thin)
    if n_filled := int(np.isnan(values[enough]).any(axis=1).sum()):
        logger.warning(
            "%s: in %s, uncovered loci (up to %.0f%% of the clock) took their training mean.",
            name,
            counted(n_filled, "sample"),
            np.ceil(100 * (1 - coverage[enough].min())),
        )
    if saved.provenance.get("simulated") == "yes":
        logger.warning("%s was trained on simulated data and says nothing of real samples.", name)
    if saved.unit != "years":
        logger.warning("%s gives ages in %s.", name, saved.unit)
    return np.where(enough, clock.predict(values), np.nan)


def _measure(path: Path, saved: SavedClock) -> np.ndarray:
    tracks = load_tracks(path, saved.scoring)
    return values_at(tracks, saved.clock.loci, min_coverage=saved.min_coverage)
