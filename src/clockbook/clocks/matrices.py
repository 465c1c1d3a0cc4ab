"""Score a beta matrix with several clocks, and say what was filled in or left out."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.clocks.covariates import sheet_rows, with_covariates
from clockbook.clocks.published import PUBLISHED, published_clock
from clockbook.clocks.scoring import Score, column_blocks, needed_cpgs, sample_moments, score_all
from clockbook.errors import InputError, check_number
from clockbook.io.matrix.betas import read_betas, tidy_betas
from clockbook.io.sheet.samples import SampleSheet
from clockbook.io.values import counted, examples

logger = logging.getLogger(__name__)


def predict_matrix(
    betas: pd.DataFrame | str | Path,
    clocks: Sequence[Clock] | None = None,
    *,
    optional: Collection[str] = (),
    sheet: SampleSheet | None = None,
    scale: str = "auto",
    max_missing: float | None = None,
) -> pd.DataFrame:
    """Do the work of `clockbook.predict`, for array clocks that are already loaded.

    Of those that cannot be scored, the ones named in `optional` are left out with a note.
    """
    if any(clock.is_for_reads for clock in clocks or ()):
        raise InputError("A clock from sequencing needs files of reads: use clockbook.predict.")
    source = "The matrix" if isinstance(betas, pd.DataFrame) else str(betas)
    wanted = with_limit(clocks or _default_clocks(), max_missing)
    matrix = _read(betas, needed_cpgs(wanted), scale)
    z_scored = any(clock.normalisation == "z-score" for clock in wanted)
    moments = sample_moments(column_blocks(_read(betas, None, scale))) if z_scored else None
    scores = score_all(wanted, matrix, moments=moments)
    samples = sheet_rows(sheet, matrix.index) if sheet else pd.DataFrame()
    scores = [with_covariates(result, samples) for result in scores]

    refused = [result for result in scores if result.refusal]
    for result in refused:
        if clocks and result.clock.name not in optional:
            raise InputError(
                f"{source} cannot be scored with {result.clock.name}: {result.refusal}."
            )
    if len(refused) == len(scores):
        nearest = min(refused, key=lambda result: result.missing_weight.min())
        raise InputError(
            f"{source} covers no clock. The nearest is {nearest.clock.name}, but "
            f"{nearest.refusal}. Give the matrix as it was before probes were filtered out."
        )
    for note in [*matrix.attrs.get("notes", ()), *(n for each in scores for n in _account(each))]:
        logger.warning("%s", note)
    columns = [result.values for result in scores if not result.refusal]
    return pd.concat(columns, axis="columns").rename_axis("sample")


def with_limit(clocks: Sequence[Clock], max_missing: float | None) -> list[Clock]:
    """Give clocks another limit on the share of their weight that a sample may lack."""
    if max_missing is None:
        return list(clocks)
    check_number("The limit on missing weight, a share,", max_missing, 0, 1)
    return [replace(clock, missing_limit=max_missing) for clock in clocks]


def _default_clocks() -> list[Clock]:
    """Leave out what needs the whole array, so that only a few rows have to be kept."""
    clocks = map(published_clock, PUBLISHED)
    return [clock for clock in clocks if clock.normalisation != "z-score"]


def _read(betas: pd.DataFrame | str | Path, cpgs: pd.Index | None, scale: str) -> pd.DataFrame:
    if isinstance(betas, pd.DataFrame):
        return tidy_betas(betas, cpgs=cpgs, scale=scale)
    return read_betas(betas, cpgs=cpgs, scale=scale)


def _account(result: Score) -> list[str]:
    """Say why a clock or its samples have no score, and how many betas were filled."""
    name = result.clock.name
    if result.refusal:
        return [f"Left out {name}: {result.refusal}."]
    notes = []
    scored = result.values.notna()
    missing = result.missing[scored].to_numpy()
    absent = missing.all(axis=0)
    counts = {
        f"{absent.sum():,} of its {len(absent):,} CpGs in every sample": absent.any(),
        counted(missing[:, ~absent].sum(), "scattered beta"): missing[:, ~absent].any(),
    }
    if filled := " and ".join(text for text, applies in counts.items() if applies):
        most = result.missing_weight[scored].max()
        notes.append(f"{name}: filled {filled}, at most {most:.1%} of the weight in one sample.")
    unlike_blood = scored & result.missing.any(axis="columns") & ~result.modelled
    if result.clock.filling == "blood" and unlike_blood.any():
        named = examples(map(str, scored.index[unlike_blood]))
        notes.append(
            f"{name}: medians filled the gaps of {counted(unlike_blood.sum(), 'sample')} that "
            f"the model of adult blood does not fit ({named})."
        )
    if len(refusals := result.refusals):
        named = examples(map(str, refusals.index))
        notes.append(
            f"{name}: no score for {len(refusals):,} of {len(scored):,} samples ({named}). "
            f"In the first, {refusals.iloc[0]}."
        )
    if len(odd := result.values[result.implausible]):
        notes.append(
            f"{name}: implausible ages, from {odd.min():.0f} to {odd.max():.0f} years, for "
            f"{examples(map(str, odd.index))}. Check that the tissue and ages suit this clock."
        )
    return notes
