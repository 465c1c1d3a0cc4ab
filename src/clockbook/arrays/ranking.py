"""The orders in which mFSS can take up CpGs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clockbook.errors import InputError


def by_size(scores: ArrayLike) -> np.ndarray:
    """Order positions by falling absolute score. Ties keep their order, and NaN comes last."""
    return np.argsort(-np.abs(np.asarray(scores, dtype=float)), kind="stable")


def by_age(betas: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Order columns by the size of their correlation with age."""
    return by_size(_trends(betas, age)["r"])


def by_noise(betas: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Order columns by how steadily their scatter about the age line grows with age."""
    return np.argsort(-_trends(betas, age)["noise_r"].to_numpy(), kind="stable")


def by_list(wanted: Sequence[str] | Sequence[int], columns: pd.Index) -> np.ndarray:
    """Find the positions of listed columns, given by name or by position."""
    listed = pd.Index(wanted).unique()
    if listed.empty:
        raise InputError("The ranking is empty. List at least one CpG.")
    known = pd.RangeIndex(len(columns)) if listed.dtype.kind in "iu" else columns
    positions = known.get_indexer(listed)
    if len(absent := listed[positions < 0]):
        raise InputError(
            f"{len(absent):,} ranked CpGs, such as {absent.tolist()[0]!r}, are not columns of the "
            "betas. Remove them from the ranking, or give betas as a DataFrame of samples by CpGs."
        )
    return positions


def align_shifts(shifts: ArrayLike, columns: pd.Index) -> np.ndarray:
    """Give one shift per column: by label where both have labels, and else by position."""
    if isinstance(shifts, pd.Series) and not isinstance(columns, pd.RangeIndex):
        if len(absent := columns.difference(shifts.index)):
            raise InputError(
                f"{len(absent):,} CpGs, such as {absent[0]!r}, have no signal shift. Keep only "
                "the columns that have one."
            )
        shifts = shifts.loc[columns]
    values = np.asarray(shifts, dtype=float)
    if values.shape != columns.shape:
        raise InputError(f"Expected {len(columns):,} signal shifts, but found {values.size:,}.")
    return values


def _trends(betas: np.ndarray, age: np.ndarray) -> pd.DataFrame:
    from clockbook.arrays.cpg_measures import age_trends

    return age_trends(pd.DataFrame(betas, copy=False), pd.Series(age))
