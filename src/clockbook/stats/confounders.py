"""Whether patients differ from controls in something other than their disease."""

import numpy as np
import pandas as pd

from clockbook.stats.effect_sizes import contrast, q_values
from clockbook.stats.labels import n_people, with_status
from clockbook.stats.splitting import linked_groups, stratum_codes

_COLUMNS = ["factor", "n", "n_people", "explained", "p", "cohens_d", "n_levels", "n_one_sided"]


def confounding(samples: pd.DataFrame) -> pd.DataFrame:
    """Measure how well each recorded factor tells patients from controls.

    A donor counts once, with the mean of their samples; one who is sampled both as a patient and
    as a control counts once as each.

    Parameters
    ----------
    samples
        With ``case`` and any of ``cohort``, ``age``, ``batch``, ``sex``, ``smoking``, ``cell_*``
        and ``donor``. A sample whose status is missing is left out.

    Returns
    -------
    A row for each factor that varies, over the ``n`` samples of ``n_people`` that have it.
    ``explained`` is the share of the variance in patient status that it explains, adjusted for
    degrees of freedom and never below zero; ``p`` is from its score (χ²) test, and ``fdr`` is that
    test's q-value. Every factor but cohort is judged within cohorts.
    Numbers also get ``cohens_d``; categories get ``n_levels``, and ``n_one_sided``: how many
    levels hold only patients or only controls.
    """
    samples = with_status(samples).reset_index(drop=True)
    factors = ["cohort", "age", "batch", "sex", "smoking", *samples.filter(regex="^cell_")]
    rows = []
    for factor in filter(samples.columns.__contains__, factors):
        known = samples[samples[factor].notna()]
        values = known[factor]
        if values.nunique() < 2 or known["case"].nunique() < 2:
            continue
        # Numbered plates and cohorts are names.
        numeric = pd.api.types.is_numeric_dtype(values) and factor not in ("cohort", "batch")
        terms = values.to_frame() if numeric else pd.get_dummies(values)
        terms, case, within = _by_donor(terms, known, [] if factor == "cohort" else ["cohort"])
        row = {"factor": factor, "n": len(known), "n_people": n_people(known)}
        row |= _explained(case, terms, within)
        if numeric:
            row["cohens_d"] = contrast(_centred(terms[factor], within), case).cohens_d
        else:
            kinds = known["case"].groupby(values).nunique()
            row |= {"n_levels": len(kinds), "n_one_sided": (kinds == 1).sum()}
        rows.append(row)
    table = pd.DataFrame(rows, columns=_COLUMNS)
    counts = dict.fromkeys(["n_levels", "n_one_sided"], "Int64")
    table = table.astype(dict.fromkeys(["explained", "p", "cohens_d"], float) | counts)
    return table.assign(explained=table["explained"].round(3), fdr=q_values(table["p"]))


def _by_donor(
    terms: pd.DataFrame, samples: pd.DataFrame, strata: list[str]
) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Give each donor's mean terms, status and stratum."""
    keys = pd.DataFrame(
        {"donor": linked_groups(samples.filter(["donor"])), "case": samples["case"]}
    )
    keys["within"] = stratum_codes(samples, strata)
    units = stratum_codes(keys, list(keys))
    first = keys.groupby(units).first()
    return terms.astype(float).groupby(units).mean(), first["case"], first["within"]


def _explained(case: pd.Series, terms: pd.DataFrame, within: pd.Series) -> dict[str, float]:
    from scipy.special import chdtrc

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
