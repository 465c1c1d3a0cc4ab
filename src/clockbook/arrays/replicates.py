"""How well a clock agrees with itself on technical replicates."""

from itertools import combinations

import numpy as np
import pandas as pd

from clockbook.arrays.age_acceleration import acceleration
from clockbook.stats.labels import aligned, column_names, n_people
from clockbook.stats.splitting import stratum_codes


def replicate_pairs(samples: pd.DataFrame) -> pd.DataFrame:
    """List every two samples of one donor at one visit or, without a ``visit``, at one age.

    They must also share their ``panel`` and ``group``, where those are known.

    Returns
    -------
    The sample IDs ``one`` and ``other``, and the number of their ``specimen``.
    """
    column_names("age", samples.columns)
    keys = samples.reindex(columns=["panel", "group", "donor", "visit", "age"])
    keys = keys.assign(age=keys["age"].where(keys["visit"].isna())).dropna(subset="donor")
    specimens = keys.index.groupby(stratum_codes(keys, list(keys.columns)))
    rows = [(*pair, key) for key, ids in specimens.items() for pair in combinations(ids, 2)]
    return pd.DataFrame(rows, columns=["one", "other", "specimen"])


def reliability(scores: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """Measure each clock's technical noise, from the samples' `replicate_pairs`.

    Parameters
    ----------
    scores, samples
        As for `acceleration`, with ``donor`` among the columns. Give the whole cohort, so that all
        of its controls set the line on age.

    Returns
    -------
    By ``clock``, for those that score a pair: ``n_pairs`` and ``n_people``; the ``median_gap`` and
    ``max_gap`` within pairs; ``noise_sd``, the SD of one measurement; and the one-way ``icc`` of
    acceleration (Shrout and Fleiss 1979), with its 95% interval from ``icc_low`` to ``icc_high``.
    """
    scores = pd.DataFrame(scores)
    samples = aligned(samples, scores, "row of the sample sheet")
    pairs, accelerated = replicate_pairs(samples), acceleration(scores, samples)
    rows = []
    for clock, score in scores.items():
        gap = (pairs["one"].map(score) - pairs["other"].map(score)).abs().dropna()
        if gap.empty:
            continue
        ends = pairs.loc[gap.index].melt("specimen", value_name="sample")
        specimen = ends.groupby("sample")["specimen"].first()
        score = score[specimen.index]
        squares = np.square(score - score.groupby(specimen).transform("mean")).sum()
        noise_sd = np.sqrt(squares / (len(specimen) - specimen.nunique()))
        people = n_people(samples.loc[specimen.index])
        icc = _icc(accelerated[clock][specimen.index].dropna(), specimen)
        rows.append((clock, len(gap), people, gap.median(), gap.max(), noise_sd, *icc))
    columns = ["clock", "n_pairs", "n_people", "median_gap", "max_gap", "noise_sd"]
    return pd.DataFrame(rows, columns=[*columns, "icc", "icc_low", "icc_high"]).set_index("clock")


def _icc(values: pd.Series, specimen: pd.Series) -> np.ndarray:
    """Give the ICC of a one-way analysis of variance, and the ends of its interval."""
    from scipy.special import fdtri

    groups = values.groupby(specimen)
    sizes, means = groups.size(), groups.transform("mean")
    df_between, df_within = len(sizes) - 1, len(values) - len(sizes)
    if min(df_between, df_within) < 1 or values.nunique() < 2:
        return np.full(3, np.nan)
    between = np.square(means - values.mean()).sum() / df_between
    within = np.square(values - means).sum() / df_within
    size = (len(values) - np.square(sizes).sum() / len(values)) / df_between
    noise = within * np.array([1, *fdtri(df_between, df_within, [0.975, 0.025])])
    return (between - noise) / (between + (size - 1) * noise)
