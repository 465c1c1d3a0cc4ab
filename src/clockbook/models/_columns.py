"""What the columns of an estimator's input are: their names, their scale and their order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_X_y, validate_data

from clockbook.errors import InputError
from clockbook.io.matrix.probes import are_probes, is_probe
from clockbook.io.matrix.scale import OVERSHOOT

REFLECTED = "1-"
"""Put before the name of a reflected column, so that it is never taken for the raw one."""

_OPTIONS = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


def validated(estimator: BaseEstimator, X: Any, *, reset: bool, **options: Any) -> Any:
    """Check betas as scikit-learn's ``validate_data`` does, and as `_checked` does."""
    X, options = _checked(X, None if reset else estimator), _OPTIONS | options
    is_named = isinstance(X, pd.DataFrame) and X.columns.inferred_type == "string"
    was_named = reset or hasattr(estimator, "feature_names_in_")
    if not (is_named and was_named and X.to_numpy().dtype.kind == "f"):
        return validate_data(estimator, X, reset=reset, **options)
    # Given the table, scikit-learn would inspect each column, which takes longer than a fit.
    if reset:
        estimator.feature_names_in_, estimator.n_features_in_ = X.columns.to_numpy(), X.shape[1]
    check = check_X_y if "y" in options else check_array
    return check(X.to_numpy(), estimator=estimator, **options)


def _checked(X: ArrayLike, estimator: BaseEstimator | None = None) -> ArrayLike:
    """Refuse probes that are not betas, or not columns; put them in a fitted estimator's order."""
    names = getattr(estimator, "feature_names_in_", None)
    if isinstance(X, pd.DataFrame):
        if not X.columns.is_unique:
            raise InputError(
                f"The betas' columns must be unique, but {X.columns[X.columns.duplicated()][0]!r} "
                "appears more than once. Keep one of each."
            )
        has_probes = any(is_probe(str(name)) for name in X.columns[:1]) or _probes(X.columns).any()
        if not has_probes and _probes(X.index).any():
            raise InputError("The betas have probes as rows. Give samples by CpGs: use betas.T.")
        if names is not None and not np.array_equal(X.columns, names):
            if len(absent := pd.Index(names).difference(X.columns)):
                raise InputError(
                    f"The betas lack {len(absent):,} of the columns that were fitted, such as "
                    f"{absent[0]!r}. Put them through the same steps (in a Pipeline, with "
                    "transform_input=['X_val']), or score them with the model's to_clock()."
                )
            return _checked(X[names])
        names = X.columns
    if names is not None and np.shape(X)[1:] == (len(names),):
        _check_scale(np.asarray(X), names)
    return X


def _probes(labels: pd.Index) -> np.ndarray:
    return are_probes(labels.to_flat_index().astype("str").str.removeprefix(REFLECTED))


def _check_scale(values: np.ndarray, names: pd.Index | np.ndarray) -> None:
    if values.dtype.kind not in "fiu" or not values.size:
        return
    # Read as unsigned integers, numbers from 0 to 1 come before all others, so one pass tells.
    if values.dtype == float and values.view(np.uint64).max() <= np.float64(1).view(np.uint64):
        return
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    excess = np.where(np.isfinite(ends), np.abs(ends - 0.5) - 0.5, 0) * _probes(pd.Index(names))
    if excess.max() > OVERSHOOT:
        end, column = np.unravel_index(excess.argmax(), excess.shape)
        raise InputError(
            f"Betas must lie in [0, 1], but {names[column]} reaches {ends[end, column]:.3g}. "
            "Convert percentages or M-values first, as read_betas does."
        )


def column_labels(estimator: BaseEstimator) -> pd.Index:
    """Give the CpG behind each column that an estimator was fitted on, or else its position."""
    if hasattr(estimator, "feature_names_in_"):
        return pd.Index(estimator.feature_names_in_).str.removeprefix(REFLECTED)
    return pd.RangeIndex(estimator.n_features_in_)


def by_size(scores: ArrayLike) -> np.ndarray:
    """Order positions by falling absolute score. Ties keep their order, and NaN comes last."""
    return np.argsort(-np.abs(np.asarray(scores, dtype=float)), kind="stable")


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
