"""Check the betas and ages that a caller hands to a per-CpG analysis."""

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.io.matrix.betas import tidy_betas
from clockbook.io.matrix.probes import are_probes
from clockbook.stats.labels import aligned

_N_LABELS = 1000
_MARGIN = 0.05  # Normalisation leaves betas a little outside [0, 1].


def checked_betas(betas: pd.DataFrame) -> pd.DataFrame:
    """Give samples by CpGs on the beta scale.

    A frame of array probes is read as its file would be. Under any other names nothing can be
    inferred, so it must be samples by betas already.
    """
    if not isinstance(betas, pd.DataFrame):
        raise InputError(f"Give the betas as a DataFrame, not as {type(betas).__name__}.")
    named = any(are_probes(list(map(str, labels[:_N_LABELS]))).any() for labels in betas.axes)
    if named or not all(map(pd.api.types.is_numeric_dtype, set(betas.dtypes))):
        return tidy_betas(betas)
    if n_outside := (np.abs(betas.to_numpy(dtype=float) - 0.5) > 0.5 + _MARGIN).sum():
        raise InputError(
            f"Beta values must lie in [0, 1], but {n_outside:,} do not. "
            "Convert M-values or percentages first."
        )
    return betas


def checked_ages(age: pd.Series, betas: pd.DataFrame) -> np.ndarray:
    """Give the age of each row of `betas`, with NaN for a missing one."""
    given = pd.Series(np.asarray(aligned(age, betas, "age")))
    years = pd.to_numeric(given, errors="coerce").astype(float)
    if len(wrong := given[given.notna() & ~np.isfinite(years)]):
        raise InputError(f"Ages must be numbers, but one is {wrong.tolist()[0]!r}.")
    return years.to_numpy(copy=True)
