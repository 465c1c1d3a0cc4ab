"""A study's sequencing cohorts as their sheets describe them, before any sample is scored."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError, Unsupported, check_choice
from clockbook.io.reads.kinds import holds_reads
from clockbook.io.sheet.samples import SampleSheet, read_samples
from clockbook.io.sheet.variables import check_variables, with_variables
from clockbook.io.values import counted, examples, fold, quote
from clockbook.reads.measures import METHYLATION, SCORE_LABELS
from clockbook.reads.tracks import Scoring
from clockbook.study import SequencingSource, Study

MAX_SAMPLES = 10_000
SMALL_COHORT = 40
"""Below this, a cohort only checks the trends of a larger one, if the study has a larger one."""
_ABILITIES = ["has_scores", "has_counts"]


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


def grouped_sheet(source: SequencingSource, study: Study) -> SampleSheet:
    """Read a sequencing sheet with its groups, and with those of the study's covariates it has.

    Raises
    ------
    Unsupported
        If it has no controls and other group. Unless the study names the groups' column or the
        controls, doubt about them costs only the comparison, and so is no `InputError`.
    """
    try:
        sheet = read_samples(
            source.samples, columns=source.columns, control=source.control, age_unit=source.age_unit
        )
    except InputError as doubt:
        if source.control or "group" in map(fold, source.columns):
            raise
        raise Unsupported(str(doubt).replace(str(source.samples), source.samples.name)) from None
    if sheet.table["case"].nunique() < 2:
        raise Unsupported(
            "It needs a column 'group' in the sheet, with controls and another group."
        )
    sheet = with_variables(sheet, study.adjust)
    check_variables(sheet.table, sheet.table.columns.intersection(study.adjust), "adjust")
    return sheet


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
    source, has_scores = find_source(study, cohort), list_cohorts(study)["has_scores"]
    if not has_scores[source.name]:
        others = examples(has_scores.index[has_scores]) if has_scores.any() else ""
        hint = f" The study has scores in {others}." * bool(others)
        raise Unsupported(lacks_scores(source) + hint)


def lacks_scores(source: SequencingSource) -> str:
    """Say why a cohort has no heterogeneity scores."""
    if source.matrices:
        return "It needs heterogeneity scores, and this cohort has only mean methylation."
    return "It needs reads (BAM, SAM or mHap), and this cohort has count files."


def find_source(study: Study, name: str) -> SequencingSource:
    """Find a cohort by its name, or without one the first to be analysed."""
    if not (sources := {source.name: source for source in study.sequencing}):
        raise Unsupported("It needs sequencing data: a sheet of sample, age and file.")
    check_choice("cohort", name := name or cohort_names(study)[0], sources)
    return sources[name]
