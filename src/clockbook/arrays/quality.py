"""Which arrays look failed, mislabelled or repeated."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from clockbook.arrays.age_acceleration import acceleration
from clockbook.arrays.audit import cohort_scores
from clockbook.arrays.blood_cells import unlike_blood
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.repeats import can_search, scanned_blocks
from clockbook.cache import cached
from clockbook.clocks.clock import Clock
from clockbook.stats.labels import MIN_PEOPLE

MAX_MISSING = 0.05
MAX_DISTANCE = 2.0
MAX_AGE_GAP_YEARS = 15.0
MAX_ROBUST_SDS = 5.0
_MAD_TO_SD = 1.4826


def sample_checks(cohort: Cohort, clocks: Mapping[str, Clock]) -> pd.DataFrame:
    """Tabulate samples by checks: True where one fails, and NA where it could not be made.

    The checks are those of `sample_quality`, which also gives the measures behind them.
    """
    return _examine(cohort, clocks)[1]


def sample_quality(cohort: Cohort, clocks: Mapping[str, Clock]) -> pd.DataFrame:
    """Measure each array's quality, and give its ``flags``: empty if there are none.

    No sample is removed. Large matrices are judged on an even spread of up to 20,000 CpGs.

    Returns
    -------
    By sample, its ``cohort``, ``source`` and ``flags``, and:

    ``missing``
        The share that it lacks of the CpGs that most of its group have. Flagged above 5%.
    ``distance``
        Root mean square distance from its source's median betas, as a multiple of the usual one.
        An outlier is above 2, and five robust SDs out.
    ``age_gap``
        Its median acceleration over the age clocks, from a line through its whole cohort. The age
        is implausible beyond 15 years and five robust SDs, or if most clocks leave their range.
    ``matches``
        The arrays that look like the same person, where the sheet does not link them.
    """
    measures, checks = _examine(cohort, clocks)
    flags = ["; ".join(checks.columns[row]) for row in checks.fillna(False).to_numpy(dtype=bool)]
    return cohort.samples[["cohort", "source"]].assign(flags=flags).join(measures)


@cached
def _examine(cohort: Cohort, clocks: Mapping[str, Clock]) -> tuple[pd.DataFrame, pd.DataFrame]:
    samples = cohort.samples
    sources = [cohort.subset(samples["source"] == source) for source in cohort.stores]
    table = pd.concat(map(_gaps_and_distance, sources)).loc[samples.index]
    table["age_gap"], out_of_range = _age_gaps(cohort, clocks)
    table["matches"] = samples.get("matches", pd.Series(dtype="str"))
    searched = pd.concat(pd.Series(can_search(each), each.samples.index) for each in sources)
    matched = table["matches"].notna()
    checks = {
        "many missing values": table["missing"] > MAX_MISSING,
        "outlier": _is_far(table["distance"] - 1, samples["source"], MAX_DISTANCE - 1),
        "unlike blood": pd.concat(map(unlike_blood, sources)),
        "implausible age": out_of_range
        | _is_far(table["age_gap"].abs(), samples["cohort"], MAX_AGE_GAP_YEARS).fillna(False),
        "unlinked repeat": matched.astype("boolean").where(matched | searched),
    }
    return table, pd.DataFrame(checks, samples.index, dtype="boolean")


def _gaps_and_distance(source: Cohort) -> pd.DataFrame:
    group = source.samples["group"]
    is_small = (group.map(group.value_counts()) < MIN_PEOPLE).to_numpy()
    sums = np.zeros((4, len(source)))
    for block in scanned_blocks(source):
        known = block.notna()
        # Groups that were published apart can have different CpGs, which is no array's fault.
        usual = known.groupby(group).mean().loc[group].to_numpy() >= 0.5
        usual[is_small] = known.mean().to_numpy() >= 0.5
        squares = np.square(block - block.median())
        sums += [part.sum(axis=1) for part in (usual & ~known, usual, squares, known)]
    lacking, expected, squares, measured = (pd.Series(row, group.index) for row in sums)
    distance = (squares / measured) ** 0.5
    usual_distance = distance.median() if len(source) >= MIN_PEOPLE else np.nan
    missing = (lacking / expected).fillna(1.0)
    return pd.DataFrame({"missing": missing, "distance": distance / usual_distance})


def _age_gaps(cohort: Cohort, clocks: Mapping[str, Clock]) -> tuple[pd.Series, pd.Series]:
    """Give each sample's median acceleration, and whether most of its ages are out of range."""
    index = cohort.samples.index
    found = [s for s in cohort_scores(cohort, list(clocks.values())) if s.clock.predicts_age]
    ages = pd.DataFrame({each.clock.name: each.values for each in found}, index)
    n_odd = pd.DataFrame({each.clock.name: each.implausible for each in found}, index).sum(axis=1)
    n_scored = ages.count(axis="columns")
    gaps = acceleration(ages, cohort.samples.drop(columns="case"))[n_scored > 0].dropna(how="all")
    return gaps.median(axis="columns"), (n_odd > n_scored / 2).astype("boolean").mask(n_scored == 0)


def _is_far(excess: pd.Series, within: pd.Series, least: float) -> pd.Series:
    """Mark what exceeds both `least` and five robust SDs about zero."""
    sd = _MAD_TO_SD * excess.abs().groupby(within).transform("median")
    return (excess > np.maximum(least, MAX_ROBUST_SDS * sd)).astype("boolean").mask(excess.isna())
