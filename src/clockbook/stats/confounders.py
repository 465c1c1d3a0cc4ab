"""Whether patients differ from controls in something other than their disease."""

import numpy as np
import pandas as pd

from clockbook.stats.effect_sizes import contrast, q_values

_COLUMNS = ["factor", "n", "explained", "p", "cohens_d", "n_levels", "n_one_sided"]


def confounding(samples: pd.DataFrame) -> pd.DataFrame:
    """Measure how well each recorded factor tells patients from controls.

    Parameters
    ----------
    samples
        With ``case``, ``cohort``, ``age`` and any of ``batch``, ``sex``, ``smoking``, ``cell_*``.

    Returns
    -------
    A row for each factor that varies, over the ``n`` samples that have it. ``explained`` is the
    share of the variance in patient status that it explains, adjusted for degrees of freedom and
    never below zero, and ``p`` is from its score (χ²) test and ``fdr`` that test's q-value.
    Every factor but cohort is judged within cohorts.
    Numbers also get ``cohens_d``; categories get ``n_levels``, and ``n_one_sided``: how many
    levels hold only patients or only controls.
    """
    factors = ["cohort", "age", "batch", "sex", "smoking", *samples.filter(regex="^cell_")]
    rows = []
    for factor in filter(samples.columns.__contains__, factors):
        known = samples[samples[factor].notna()]
        values, case = known[factor], known["case"]
        if values.nunique() < 2 or case.nunique() < 2:
            continue
        within = pd.Series("all", known.index) if factor == "cohort" else known["cohort"]
        row = {"factor": factor, "n": len(known), **_explained(case, values, within)}
        if pd.api.types.is_numeric_dtype(values):
            row["cohens_d"] = contrast(_centred(values, within), case).cohens_d
        else:
            kinds = case.groupby(values).nunique()
            row |= {"n_levels": len(kinds), "n_one_sided": (kinds == 1).sum()}
        rows.append(row)
    table = pd.DataFrame(rows, columns=_COLUMNS)
    counts = dict.fromkeys(["n_levels", "n_one_sided"], "Int64")
    table = table.astype(dict.fromkeys(["explained", "p", "cohens_d"], float) | counts)
    return table.assign(explained=table["explained"].round(3), fdr=q_values(table["p"]))


def _explained(case: pd.Series, factor: pd.Series, within: pd.Series) -> dict[str, float]:
    from scipy.special import chdtrc

    numeric = pd.api.types.is_numeric_dtype(factor)
    if not numeric and factor.is_unique:
        return {}
    terms = factor.to_frame() if numeric else pd.get_dummies(factor)
    status = _centred(case, within).to_numpy()
    design = _centred(terms, within).to_numpy()
    coefficients, _, rank, _ = np.linalg.lstsq(design, status)
    before, after = status @ status, np.sum((status - design @ coefficients) ** 2)
    df = len(status) - within.nunique()
    if not before or not 0 < rank < df:
        return {}
    left = (after / (df - rank)) / (before / df)
    # An F-test would take one patient alone on a slide for overwhelming evidence.
    p = chdtrc(rank, max(df * (1 - after / before), 0.0))
    return {"explained": max(1 - left, 0.0), "p": p}


def _centred(values: pd.Series | pd.DataFrame, within: pd.Series) -> pd.Series | pd.DataFrame:
    values = values.astype(float)
    return values - values.groupby(within).transform("mean")
