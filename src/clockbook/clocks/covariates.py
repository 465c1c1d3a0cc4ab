"""Age and sex, for the clocks that weight them as well as betas."""

from dataclasses import replace

import pandas as pd

from clockbook.clocks.scoring import Score
from clockbook.io.sample_ids import match_samples
from clockbook.io.sheet.ages import DAYS
from clockbook.io.sheet.samples import SampleSheet

_LACKING = {
    "age": "it needs each sample's age, from a sample sheet (--samples)",
    "female": "it needs each sample's sex as F or M, from a sample sheet (--samples)",
}


def sheet_rows(sheet: SampleSheet, ids: pd.Index) -> pd.DataFrame:
    """Give a sheet's rows under the IDs that a matrix has for them, with ages in years."""
    own_ids = {str(sample): sample for sample in ids}
    matched = match_samples(sheet.table.index, own_ids, aliases=sheet.aliases)
    rows = sheet.table.loc[matched.index].set_axis([own_ids[sample] for sample in matched])
    if "age" in rows:
        rows["age"] *= DAYS[sheet.age_unit or "years"] / DAYS["years"]
    return rows


def with_covariates(score: Score, samples: pd.DataFrame) -> Score:
    """Add a clock's terms for ``age`` in years and ``sex``. A sample without them gets no score."""
    if not score.clock.covariates:
        return score
    age, sex = (c for _, c in samples.reindex(score.values.index, columns=["age", "sex"]).items())
    # Codes such as 0 and 1 stand for either sex, depending on who made the sheet.
    terms = {"age": age, "female": sex.map({"F": 1, "M": 0})}
    values, refusals = score.values, [score.refusals]
    for term, weight in score.clock.covariates.items():
        lacking = values.index[values.notna() & terms[term].isna()]
        refusals.append(pd.Series(_LACKING[term], lacking, dtype="str"))
        values = values + weight * terms[term].to_numpy(dtype=float)
    return replace(score, values=values, refusals=pd.concat(refusals))
