"""What callers pass beside their data: sample IDs, patient status and names of columns."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clockbook.errors import InputError, suggest

MIN_PEOPLE = 5
"""A summary of fewer people says little, and could identify them."""


def aligned(values: Any, like: Any, what: str) -> Any:
    """Put a Series or table in the order of the samples of `like`, where both carry IDs.

    Anything without IDs is taken in its order, and must have the right length.
    """
    ids = like.index if isinstance(like, pd.Series | pd.DataFrame) else like
    if not (isinstance(values, pd.Series | pd.DataFrame) and isinstance(ids, pd.Index)):
        if np.shape(values)[:1] != np.shape(like)[:1]:
            raise InputError(f"Expected one {what} for each sample, in the same order.")
        return values
    if values.index.equals(ids):
        return values
    if len(repeated := values.index[values.index.duplicated()]):
        raise InputError(f"Sample {repeated[0]!r} has more than one {what}. Keep one.")
    if len(absent := ids[~ids.isin(values.index)]):
        raise InputError(
            f"There is no {what} for {len(absent):,} of {len(ids):,} samples, such as "
            f"{absent.tolist()[0]!r}. Index both by the same sample IDs, with samples as rows."
        )
    return values.loc[ids]


def status(case: ArrayLike) -> np.ndarray:
    """Read patient status as 1.0 for patients, 0.0 for controls and NaN where it is missing."""
    given = pd.Series(np.asarray(case))
    if len(wrong := given[given.notna() & ~given.isin([True, False, 0, 1])]):
        raise InputError(
            f"`case` must be True for patients and False for controls, but it holds "
            f"{wrong.tolist()[0]!r}. Compare it with the controls' label, as in group != 'control'."
        )
    return given.mask(given.isna(), np.nan).to_numpy(dtype=float)


def with_status(samples: pd.DataFrame) -> pd.DataFrame:
    """Keep the samples whose ``case`` is known, with that column as booleans."""
    (column,) = column_names("case", samples.columns)
    case = status(samples[column])
    return samples.assign(case=case == 1)[~np.isnan(case)]


def column_names(names: str | Iterable[str], known: Collection[str]) -> list[str]:
    """List one name or several, and refuse any that is not known."""
    listed = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in listed:
        if name not in known:
            hint = suggest(str(name), map(str, known))
            raise InputError(f"The samples have no column {name!r}.{hint}")
    return listed


def n_people(samples: pd.DataFrame) -> int:
    """Count donors; a sample without one is its own."""
    if "donor" not in samples:
        return len(samples)
    return int(samples["donor"].nunique() + samples["donor"].isna().sum())
