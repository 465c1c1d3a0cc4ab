"""How well each sample was sequenced, and whether that could pass for ageing."""

import numpy as np
import pandas as pd

from clockbook.reads.cohort import ReadCohort
from clockbook.reads.measures import MIN_CONVERSION
from clockbook.stats.labels import MIN_PEOPLE

MEASURES = ["conversion", "depth", "coverage"]
MIN_DEPTH_SHARE = 1 / 3
"""Of the median sample's depth."""
MAX_P = 0.01
"""Stricter than usual, since three measures are tested and each can withhold a verdict."""


def sample_quality(cohort: ReadCohort) -> pd.DataFrame:
    """Give each sample's ``conversion``, ``depth`` and ``coverage``, with ``flags``.

    The flags, empty if there are none, are conversion below 95%, a depth below a third of the
    median, and having been left out for too little coverage. Only the last removes a sample.
    """
    left_out = cohort.left_out.to_frame("coverage")
    table = pd.concat([cohort.samples[MEASURES], left_out]).rename_axis("sample")
    flagged = pd.DataFrame(
        {
            "low conversion": table["conversion"] < MIN_CONVERSION,
            "low depth": table["depth"] < MIN_DEPTH_SHARE * table["depth"].dropna().median(),
            "left out for low coverage": table.index.isin(left_out.index),
        }
    )
    flags = ["; ".join(flagged.columns[row]) for row in flagged.to_numpy()]
    return table.assign(cohort=cohort.name, flags=flags)[["cohort", *MEASURES, "flags"]]


def quality_against_age(cohort: ReadCohort) -> pd.DataFrame:
    """Test conversion, depth and coverage against age.

    Returns
    -------
    By ``measure``, over the ``n`` samples that have it: its ``median``, Pearson's ``r`` with age,
    ``p``, and ``goes_with_age`` where that is below 0.01. Ranks would hide a few failed samples at
    one end of the ages. A measure that does not vary has no test.
    """
    from scipy.stats import pearsonr

    rows = []
    for measure in MEASURES:
        known = cohort.samples[[measure, "age"]].dropna()
        varies = len(known) >= MIN_PEOPLE and (known.std() > 1e-9).all()
        r, p = pearsonr(known[measure], known["age"]) if varies else (np.nan, np.nan)
        rows.append({"n": len(known), "median": known[measure].median(), "r": r, "p": p})
    table = pd.DataFrame(rows, pd.Index(MEASURES, name="measure"))
    return table.assign(goes_with_age=table["p"] < MAX_P)
