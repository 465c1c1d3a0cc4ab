"""How much older each sample looks than controls of its age."""

import logging

import numpy as np
import pandas as pd

from clockbook.clocks.covariates import sheet_rows
from clockbook.errors import InputError
from clockbook.io.sheet.samples import SampleSheet
from clockbook.io.values import examples
from clockbook.stats.adjustment import cell_columns
from clockbook.stats.labels import aligned, column_names, status
from clockbook.stats.splitting import stratum_codes

logger = logging.getLogger(__name__)


def acceleration(
    scores: pd.DataFrame, samples: pd.DataFrame, *, cells: bool = False
) -> pd.DataFrame:
    """Give each score's residual from the line of its cohort's controls on age.

    Parameters
    ----------
    scores
        Samples by clocks, from `clockbook.predict`.
    samples
        By sample ID: ``age`` and, if there are any, ``case`` and ``cohort``. Without ``case``,
        everyone is a control. A cohort in two panels has a line in each.
    cells
        Also regress on the ``cell_*`` fractions, as `with_cell_fractions` gives them.

    Returns
    -------
    Samples by clocks, in each clock's unit; positive means older than expected. NaN where a
    sample lacks a score, age or fraction, or its cohort has too few controls to leave a residual.
    """
    scores = pd.DataFrame(scores)
    samples = aligned(samples, scores, "row of the sample sheet")
    covariates = samples[column_names("age", samples.columns)]
    if cells:
        if (fractions := cell_columns(samples)).columns.empty:
            raise InputError(
                "The samples have no cell_* fractions. Add them with cb.arrays.with_cell_fractions."
            )
        covariates = pd.concat([covariates, fractions], axis="columns")
    x, y = (table.to_numpy(dtype=float, na_value=np.nan) for table in (covariates, scores))
    control = status(samples["case"]) == 0 if "case" in samples else np.ones(len(y), dtype=bool)
    cohorts = stratum_codes(samples, ["panel", "cohort"])
    result = np.full(y.shape, np.nan)
    for cohort in np.unique(cohorts):
        rows = (cohorts == cohort) & np.isfinite(x).all(axis=1)
        for clock in range(y.shape[1]):
            result[rows, clock] = _from_controls(y[rows, clock], x[rows], control[rows])
    return pd.DataFrame(result, index=scores.index, columns=scores.columns)


def with_acceleration(scores: pd.DataFrame, sheet: SampleSheet) -> pd.DataFrame:
    """Add ``<clock>_acceleration`` to scores, and log how their sheet was read and who has none."""
    if (samples := sheet_rows(sheet, scores.index)).empty:
        raise InputError(
            f"No sample of the sheet was scored: it has IDs like {sheet.table.index[0]!r} and the "
            f"data {scores.index[0]!r}. Use the same IDs."
        )
    found = acceleration(scores.loc[samples.index], samples)
    unjudged = found.isna().all(axis="columns") & scores.notna().any(axis="columns")[found.index]
    for note in (sheet.describe(), *sheet.notes):
        logger.warning("%s", note)
    for ids, reason in (
        (scores.index.difference(found.index), "no usable row in the sheet"),
        (found.index[unjudged], "too few controls in their cohort to fit a line on age"),
    ):
        if len(ids):
            logger.warning("No acceleration for %s: %s.", examples(ids), reason)
    return scores.join(found.add_suffix("_acceleration"))


def _from_controls(y: np.ndarray, x: np.ndarray, control: np.ndarray) -> np.ndarray:
    """Subtract the controls' regression on `x`, whose first column is age."""
    fitted = control & np.isfinite(y)
    if not fitted.any():
        return np.full(len(y), np.nan)
    x, y = x - x[fitted].mean(axis=0), y - y[fitted].mean()
    # Fractions that sum to one, but for float32's rounding, have one dimension less.
    slopes, _, rank, _ = np.linalg.lstsq(x[fitted], y[fitted], rcond=1e-7)
    age = x[:, 0]
    # Controls of one age, as in a birth cohort, say nothing of other ages.
    known = (np.ptp(age[fitted]) > 0) | (age == age[fitted][0])
    return np.where(known & (fitted.sum() > rank + 1), y - x @ slopes, np.nan)
