"""Score samples with any clock, from whatever holds them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from clockbook.clocks.matrices import predict_matrix, with_limit
from clockbook.datasets.clocks import TIMESEQ, ClockLike, find_clocks, shipped_clocks, study_clocks
from clockbook.errors import InputError
from clockbook.io.sheet.samples import SampleSheet, read_samples

if TYPE_CHECKING:
    from clockbook.arrays.cohort import Cohort

Clocks = ClockLike | Iterable[ClockLike] | Mapping[str, ClockLike]


def predict(
    betas: "pd.DataFrame | str | Path | Cohort",
    clocks: Clocks | None = None,
    *,
    samples: SampleSheet | str | Path | None = None,
    scale: str = "auto",
    reference: str | Path | None = None,
    cpgs: str | Path | None = None,
    max_missing: float | None = None,
) -> pd.DataFrame:
    """Score each sample with each clock.

    A few missing values are filled, from the sample's other probes or the clock's means. What was
    filled, each clock or sample that was left out, and each age that cannot be right is logged as
    a warning. For a cohort, `clockbook.arrays.coverage` gives that account instead.

    Parameters
    ----------
    betas
        A matrix in either orientation, its file, or a cohort. It is not changed, and only the
        probes that the clocks need are kept in memory. For clocks from sequencing: one file of
        reads or counts, or a sheet with the columns sample and file.
    clocks
        Names, clock files or clocks. By default, each of twelve common clocks that the matrix
        covers; for a cohort, its `study_clocks`. ``"all"`` stands for every clock that it covers,
        of those in `list_clocks` that need no download.
    samples
        A sample sheet or its file, for clocks that need age and sex. A cohort has its own.
    scale
        ``"beta"``, ``"percent"`` or ``"m"``, for when the values leave it in doubt.
    reference, cpgs
        The genome for reads without methylation tags, and the CpG list for mHap files.
    max_missing
        The largest share of a clock that may be filled in one sample: by default 0.15, or 0.3 for
        a clock from sequencing. DunedinPACE keeps its authors' rule.

    Returns
    -------
    Samples by clocks, each in its own unit; NaN where a sample lacks too much of a clock.

    Raises
    ------
    InputError
        If no clock can be scored or, except in a cohort, one that was asked for.
    """
    listed, optional = _expanded(_listed(clocks))
    found = with_limit(find_clocks(listed), max_missing)
    if any(clock.is_for_reads for clock in found):
        if not isinstance(betas, str | Path):
            raise InputError("A clock from sequencing takes a file of reads or counts, or a sheet.")
        return predict_reads(betas, found, reference=reference, cpgs=cpgs)
    if isinstance(betas, pd.DataFrame | str | Path):
        sheet = read_samples(samples) if isinstance(samples, str | Path) else samples
        try:
            return predict_matrix(
                betas, found, optional=optional, sheet=sheet, scale=scale, max_missing=max_missing
            )
        except InputError:
            if not isinstance(betas, pd.DataFrame):
                _refuse_sequencing(Path(betas), [c.name for c in found if c.name not in optional])
            raise

    from clockbook.arrays.audit import predict_cohort

    return predict_cohort(betas, found or with_limit([*study_clocks(betas).values()], max_missing))


def predict_reads(
    sheet_or_file: str | Path,
    clock_files: Clocks,
    *,
    reference: str | Path | None = None,
    cpgs: str | Path | None = None,
) -> pd.DataFrame:
    """Predict ages with clocks that were trained on sequencing, as `predict` does for them.

    Each clock measures the samples with the settings that it was trained with.
    """
    from clockbook.reads.new_samples import predict_files

    clocks = find_clocks(_listed(clock_files))
    if array_clocks := [clock.name for clock in clocks if not clock.is_for_reads]:
        raise InputError(
            f"{array_clocks[0]} is a clock for arrays: it needs a beta matrix, and cannot score "
            "sequencing data. Run clocks for arrays and for reads apart."
        )
    return predict_files(Path(sheet_or_file), clocks, reference=reference, cpgs=cpgs)


def _refuse_sequencing(path: Path, names: list[str]) -> None:
    from clockbook.reads.new_samples import holds_sequencing

    if holds_sequencing(path):
        clocks = f"{names[0]} is a clock" if names else "the default clocks are"
        raise InputError(
            f"{path} is sequencing data, but {clocks} for arrays, with weights by probe and not "
            f"by genome position. Give --clock a table of positions and weights, {TIMESEQ}, or a "
            "clock that clockbook trained on sequencing."
        ) from None


def _expanded(clocks: Iterable[ClockLike]) -> tuple[list[ClockLike], set[str]]:
    """Replace ``all`` by its clocks, and name those of them that were not also asked for."""
    given = list(clocks)
    named = [c for c in given if not (isinstance(c, str) and c.strip().lower() == "all")]
    if len(named) == len(given):
        return named, set()
    shipped = shipped_clocks()
    asked = {clock.fingerprint for clock in find_clocks(named)}
    return [*shipped, *named], {c.name for c in shipped if c.fingerprint not in asked}


def _listed(clocks: Clocks | None) -> Iterable[ClockLike]:
    if isinstance(clocks, Mapping):
        return clocks.values()
    if clocks is None:
        return ()
    return [clocks] if isinstance(clocks, ClockLike) else clocks
