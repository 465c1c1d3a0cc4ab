"""Tell from the sample sheets alone that a study cannot have a chapter, so no kernel starts."""

import functools
from collections.abc import Callable

import pandas as pd

from clockbook.errors import InputError, Unsupported
from clockbook.io.sheet.variables import check_variables, with_variables
from clockbook.report.contents import Chapter
from clockbook.stats.adjustment import is_known
from clockbook.study import Study


def lacking(chapter: Chapter, study: Study, part: str, samples: Callable[[], pd.DataFrame]) -> str:
    """Say what a chapter's run lacks, of the ``columns`` in its notebook's metadata; or nothing.

    Parameters
    ----------
    part
        The sequencing cohort; empty for the first.
    samples
        Gives the study's array samples.
    """
    if chapter.columns == "groups":
        from clockbook.reads.sources import cohort_names, grouped_sheet

        name = part or cohort_names(study)[0]
        try:
            grouped_sheet(next(each for each in study.sequencing if each.name == name), study)
        except Unsupported as reason:
            return str(reason)
    elif study.builtin:  # The demo has every column, and stands in where the papers have none.
        return ""
    elif chapter.columns == "outcomes" and not (study.exposures or "event" in samples()):
        return "It needs columns to test: name them with --exposure, or a time and an event."
    elif chapter.columns == "visits" and not {"donor", "visit"} <= set(samples()):
        return "It needs the columns 'donor' and 'visit' in the sample sheet."
    return ""


def array_samples(opened: Callable[[], Study]) -> Callable[[], pd.DataFrame]:
    """Make a function that reads a study's array samples once, when they are first needed."""
    from clockbook.arrays.cohort import read_cohort

    return functools.cache(lambda: read_cohort(opened()).samples)


def check_without_arrays(study: Study) -> None:
    """Refuse covariates and exposures that a study of sequencing alone would never use."""
    if study.has("arrays") or not (study.adjust or study.exposures):
        return
    if study.exposures:
        raise InputError(
            "Exposures are tested on arrays, and the study has none. Take out 'exposures'; to "
            "compare sequenced groups, name their column with --column group=NAME."
        )
    from clockbook.reads.sources import read_sheet

    for source in study.sequencing:
        sheet = with_variables(read_sheet(source), study.adjust)
        known = {"cells"} if is_known(sheet.table, "cells") else set()
        check_variables(sheet.table, [name for name in study.adjust if name not in known], "adjust")
