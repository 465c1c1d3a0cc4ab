"""Blood cell fractions: from the sample sheet, or else estimated from the betas."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from clockbook.arrays.arguments import checked_betas
from clockbook.arrays.cohort import Cohort
from clockbook.clocks.references import cell_reference
from clockbook.errors import Unsupported
from clockbook.stats.adjustment import is_known

# The MSA array has 67 to 70% of the probes, and a sample may lack a few more.
MIN_COVERAGE = 0.6
# Blood lies within about 0.05 of a mixture of the reference; other tissues lie far outside.
MAX_MISFIT = 0.15
ARRAYS: tuple[Literal["450k", "epic"], ...] = ("epic", "450k")
COLUMNS = {
    "neutrophil": "cell_gran",
    "nk_cell": "cell_nk",
    "b_cell": "cell_b",
    "cd4_t_cell": "cell_cd4t",
    "cd8_t_cell": "cell_cd8t",
    "monocyte": "cell_mono",
}


def cell_fractions(betas: pd.DataFrame) -> pd.DataFrame:
    """Estimate six blood cell fractions by constrained projection (Houseman et al. 2012).

    Parameters
    ----------
    betas
        Samples by CpGs, NaN where missing. The 450K or the EPIC reference is used, whichever
        the CpGs cover better.

    Returns
    -------
    Fractions that are not negative and sum to 1, in ``cell_*`` columns. NaN for a sample that
    lacks 40% of the reference probes, or that no mixture of blood cells resembles.

    Raises
    ------
    Unsupported
        If the betas cover neither reference.
    """
    return _fractions(checked_betas(betas))


def _probes() -> pd.Index:
    return pd.Index(np.concatenate([cell_reference(array).index for array in ARRAYS])).unique()


def _reference(betas: pd.DataFrame) -> pd.DataFrame:
    measured = betas.columns[betas.notna().any()]
    reference = max(map(cell_reference, ARRAYS), key=lambda table: table.index.isin(measured).sum())
    if (share := reference.index.isin(measured).mean()) < MIN_COVERAGE:
        raise Unsupported(
            f"Cell fractions need {MIN_COVERAGE:.0%} of the {len(reference)} reference probes; "
            f"the betas have {share:.0%}."
        )
    return reference


def _fractions(betas: pd.DataFrame) -> pd.DataFrame:
    reference = _reference(betas)
    profiles = reference.to_numpy(dtype=float)
    values = betas.reindex(columns=reference.index).to_numpy(dtype=float)
    fractions = [_mixture(profiles, sample) for sample in values]
    return pd.DataFrame(fractions, betas.index, reference.columns.map(COLUMNS))


def with_cell_fractions(cohort: Cohort) -> Cohort:
    """Estimate cell fractions for each source whose sheet has none and whose array allows it.

    The new ``cells_estimated`` column marks the samples concerned.
    """
    samples = cohort.samples.assign(cells_estimated=False)
    for source in cohort.stores:
        people = cohort.subset(samples["source"] == source)
        if is_known(people.samples, "cells"):
            continue
        try:
            fractions = _fractions(people.betas(_probes())).dropna()
        except Unsupported:
            continue
        samples.loc[people.samples.index, samples.filter(regex="^cell_").columns] = np.nan
        samples = samples.reindex(columns=samples.columns.union(fractions.columns, sort=False))
        samples.loc[fractions.index, fractions.columns] = fractions
        samples.loc[fractions.index, "cells_estimated"] = True
    return replace(cohort, samples=samples)


def unlike_blood(source: Cohort) -> pd.Series:
    """Mark the samples that no mixture of blood cells resembles; NA where probes are too few."""
    betas = source.betas(_probes())
    try:
        covered = betas[_reference(betas).index].notna().mean(axis="columns") >= MIN_COVERAGE
    except Unsupported:
        return pd.Series(pd.NA, betas.index, dtype="boolean")
    return _fractions(betas).isna().any(axis="columns").astype("boolean").where(covered)


def _mixture(profiles: np.ndarray, sample: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls

    seen, unknown = ~np.isnan(sample), np.full(profiles.shape[1], np.nan)
    if seen.mean() < MIN_COVERAGE:
        return unknown
    # With fractions that sum to 1, the misfit is `gaps @ fractions`. That is homogeneous, so
    # rescaling the solution with one extra row gives the constrained optimum exactly.
    gaps = profiles[seen] - sample[seen, None]
    amounts, _ = nnls(np.vstack([gaps, np.ones(gaps.shape[1])]), np.append(0 * gaps[:, 0], 1))
    fractions = amounts / amounts.sum()
    return fractions if np.sqrt(np.square(gaps @ fractions).mean()) <= MAX_MISFIT else unknown
