"""Clock residuals in healthy people, and how far patients lie from them."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from clockbook.arrays.scoring import Score
from clockbook.stats.adjustment import known_steps
from clockbook.stats.effect_sizes import contrast, detectable_d, q_values
from clockbook.stats.group_effects import adjusted_effect
from clockbook.stats.regression import orthonormal

POOLED = "all"
FURTHER_STEPS = ("within_batch", "cell_adjusted")
Z_95 = 1.96


def residual(score: Score, age: pd.Series) -> pd.Series:
    """Give predicted minus actual age, or the score itself for a clock that predicts no age."""
    return (score.values - age if score.clock.predicts_age else score.values).dropna()


def compare(values: pd.Series, samples: pd.DataFrame) -> dict[str, object]:
    """Make one row of Table 1 in Skinner et al. (2025), with intervals and adjustment.

    Parameters
    ----------
    values
        Residuals by sample ID, without gaps.
    samples
        With ``age``, ``case``, ``cohort`` and, where known, ``batch``, ``donor`` and ``cell_*``.

    Returns
    -------
    The normal fit to the controls (``ipr_low`` to ``ipr_high`` is their mean ± 1.96 SD, with
    divisor n), the `contrast`, and the smallest d that these group sizes detect with 80% power.
    Then the effect ``adjusted`` for age and cohort, for batch too (``within_batch``), and for cell
    mix as well (``cell_adjusted``). What cannot be estimated is NaN.
    """
    case = samples["case"].loc[values.index]
    plain, controls = contrast(values, case), values[~case]
    sd = controls.std(ddof=0) if len(controls) > 1 else np.nan
    low, high = plain.control_mean - Z_95 * sd, plain.control_mean + Z_95 * sd
    row: dict[str, object] = {
        "n_control": plain.n_control,
        "n_case": plain.n_case,
        "ipr_low": low,
        "ipr_high": high,
        "control_mean": plain.control_mean,
        "shift": plain.shift,
        "cohens_d": plain.cohens_d,
        "p": plain.p,
        "d_low": plain.d_low,
        "d_high": plain.d_high,
        "size": plain.label,
        "control_sd": sd,
        "controls_outside": (~controls.between(low, high)).mean() if sd > 0 else np.nan,
        "patients_outside": (~values[case].between(low, high)).mean() if sd > 0 else np.nan,
        "detectable_d": detectable_d(plain.n_control, plain.n_case),
    }
    return row | _adjusted(values, samples.loc[values.index], comparable=bool(plain.label))


def _adjusted(values: pd.Series, samples: pd.DataFrame, *, comparable: bool) -> dict[str, float]:
    known = {"adjusted": ("age", "cohort"), **known_steps(samples)} if comparable else {}
    row = {}
    for step in ("adjusted", *FURTHER_STEPS):
        effect = vars(adjusted_effect(values, samples, adjust=known[step])) if step in known else {}
        for field in ("shift", "d", "d_low", "d_high", "p"):
            row[f"{step}_{field}"] = effect.get(field, np.nan)
    return row


def by_cohort(residuals: Mapping[str, pd.Series], samples: pd.DataFrame) -> pd.DataFrame:
    """`compare` each clock's residuals over all cohorts (`POOLED`), then within each.

    ``fdr`` and ``adjusted_fdr`` are Benjamini-Hochberg q-values. The pooled rows are one family
    of tests and the cohorts' rows another.
    """
    cohort = samples["cohort"].replace({POOLED: f"{POOLED} (cohort)"})
    pooled = [
        {"clock": clock, "cohort": POOLED, **compare(values, samples)}
        for clock, values in residuals.items()
    ]
    within = [
        {"clock": clock, "cohort": name, **compare(part, samples)}
        for clock, values in residuals.items()
        for name, part in values.groupby(cohort)
    ]
    return pd.concat([_with_fdr(pooled), _with_fdr(within)], ignore_index=True)


def by_disease(residuals: Mapping[str, pd.Series], samples: pd.DataFrame) -> pd.DataFrame:
    """`compare` each group of patients with the controls of the cohorts that it comes from."""
    return _with_fdr(
        [
            {"clock": clock, "group": group, **compare(values[members.loc[values.index]], samples)}
            for group, members in _diseases(samples)
            for clock, values in residuals.items()
        ]
    ).query("n_case > 0")


def _diseases(samples: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    case, cohort = samples["case"], samples["cohort"]
    for group, patients in samples[case].groupby("group"):
        controls = ~case & cohort.isin(patients["cohort"])
        yield str(group), controls | samples.index.isin(patients.index)


def _with_fdr(rows: list[dict[str, object]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    return table.assign(fdr=q_values(table["p"]), adjusted_fdr=q_values(table["adjusted_p"]))


def least_squares(values: pd.Series, samples: pd.DataFrame) -> dict[str, float]:
    """Regress residuals on patient status, age and cohort, taking the samples as independent.

    Returns
    -------
    ``ols_p`` for the patients' coefficient, and ``cohorts_differ_p``, the F-test of giving each
    cohort a coefficient of its own. Either is NaN where the design cannot tell.
    """
    from statsmodels.regression.linear_model import OLS

    samples = samples.loc[values.index]
    cohorts = pd.get_dummies(samples["cohort"]).to_numpy(dtype=float)
    case = samples[["case"]].to_numpy(dtype=float)
    design = np.column_stack([cohorts, samples["age"]])
    smaller, result = OLS(values.to_numpy(), orthonormal(design)).fit(), {}
    for name, terms in (("ols_p", case), ("cohorts_differ_p", case * cohorts)):
        design = np.column_stack([design, terms])
        larger = OLS(values.to_numpy(), orthonormal(design)).fit()
        testable = 0 < larger.df_resid < smaller.df_resid and values.nunique() > 1
        result[name] = float(larger.compare_f_test(smaller)[1]) if testable else np.nan
        smaller = larger
    return result


def by_decade(values: pd.Series, age: pd.Series) -> pd.DataFrame:
    """Give the ``n``, ``mean`` and ``sd`` of residuals in each ``decade`` of age, such as 40."""
    decade = (age.loc[values.index] // 10 * 10).astype(int).rename("decade")
    return values.groupby(decade).agg(n="size", mean="mean", sd="std").reset_index()
