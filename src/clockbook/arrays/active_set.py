"""Compiled steps of non-negative least squares on a growing list of columns.

This is Lawson and Hanson's active-set method, on cross-products, never restarted: the columns
with positive weights and their Cholesky factor pass from one step to the next. Columns are named
by their place in the ranking and are already multiplied by their signs.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from clockbook.arrays.cross_products import DEPENDENT

# A column enters when its correlation with the residual, on the scale of y, exceeds rounding.
_OPTIMAL = 1e-11


class ActiveSet(NamedTuple):
    """The columns with positive weights; only the first `size[0]` entries are in use."""

    size: np.ndarray
    members: np.ndarray
    weights: np.ndarray
    factor: np.ndarray  # lower triangular
    slots: np.ndarray  # where each member's cross-products are kept, so that they never move


def empty_set(capacity: int) -> ActiveSet:
    """Make room for `capacity` columns."""
    return ActiveSet(
        size=np.zeros(1, dtype=np.int64),
        members=np.zeros(capacity, dtype=np.int64),
        weights=np.zeros(capacity),
        factor=np.empty((capacity, capacity)),
        slots=np.arange(capacity, dtype=np.int64),
    )


@njit(cache=True, nogil=True, fastmath=True)
def _gather(
    row: np.ndarray, gram: np.ndarray, order: np.ndarray, signs: np.ndarray, column: int
) -> None:
    """Copy one column's signed cross-products into rank order."""
    source, sign = gram[order[column]], signs[column]
    for j in range(row.size):
        row[j] = sign * signs[j] * source[order[j]]


@njit(cache=True, nogil=True, fastmath=True)
def _subtract(total: np.ndarray, weight: float, values: np.ndarray, stop: int) -> None:
    for i in range(stop):
        total[i] -= weight * values[i]


@njit(cache=True, nogil=True, fastmath=True)
def _forward(factor: np.ndarray, values: np.ndarray, size: int) -> None:
    """Solve `factor @ x = values` in place."""
    for i in range(size):
        total = values[i]
        for j in range(i):
            total -= factor[i, j] * values[j]
        values[i] = total / factor[i, i]


@njit(cache=True, nogil=True)
def _append(active: ActiveSet, rows: np.ndarray, column: int, square: float) -> bool:
    """Add a column at weight zero, unless the members already span it."""
    size = active.size[0]
    if size == active.members.size:
        return False
    last = active.factor[size]
    for i in range(size):
        last[i] = rows[active.slots[i], column]
    _forward(active.factor, last, size)
    left = square
    for i in range(size):
        left -= last[i] * last[i]
    if left <= DEPENDENT * square:
        return False
    last[size] = np.sqrt(left)
    active.members[size], active.weights[size] = column, 0.0
    active.size[0] += 1
    return True


@njit(cache=True, nogil=True)
def _remove(active: ActiveSet, place: int) -> None:
    """Drop a member, and make the factor triangular again with Givens rotations."""
    size, factor, freed = active.size[0] - 1, active.factor, active.slots[place]
    for i in range(place, size):
        active.members[i], active.weights[i] = active.members[i + 1], active.weights[i + 1]
        active.slots[i] = active.slots[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for j in range(place, size):
        radius = np.hypot(factor[j, j], factor[j, j + 1])
        cosine, sine = factor[j, j] / radius, factor[j, j + 1] / radius
        for i in range(j, size):
            left, right = factor[i, j], factor[i, j + 1]
            factor[i, j] = cosine * left + sine * right
            factor[i, j + 1] = cosine * right - sine * left
    active.slots[size], active.size[0] = freed, size


@njit(cache=True, nogil=True)
def _settle(active: ActiveSet, target: np.ndarray, goal: np.ndarray) -> None:
    """Move to the members' least-squares weights, dropping each that reaches zero on the way."""
    while True:
        size, weights = active.size[0], active.weights
        for i in range(size):
            goal[i] = target[active.members[i]]
        _forward(active.factor, goal, size)
        for i in range(size - 1, -1, -1):
            goal[i] /= active.factor[i, i]
            _subtract(goal, goal[i], active.factor[i], i)

        share, blocked = 1.0, -1
        for i in range(size):
            if goal[i] < 0.0 and weights[i] <= share * (weights[i] - goal[i]):
                share, blocked = weights[i] / (weights[i] - goal[i]), i
        for i in range(size):
            weights[i] = max(weights[i] + share * (goal[i] - weights[i]), 0.0)
        if blocked < 0:
            return
        _remove(active, blocked)


@njit(cache=True, nogil=True)
def _steepest(
    active: ActiveSet,
    rows: np.ndarray,
    target: np.ndarray,
    floor: np.ndarray,
    slope: np.ndarray,
    stop: int,
) -> int:
    """Find the column before `stop` that most wants a positive weight; -1 at the optimum."""
    for j in range(stop):
        slope[j] = target[j]
    for i in range(active.size[0]):
        _subtract(slope, active.weights[i], rows[active.slots[i]], stop)
    for i in range(active.size[0]):
        slope[active.members[i]] = 0.0
    column, most = -1, 1.0
    for j in range(stop):
        if slope[j] > most * floor[j]:
            column, most = j, slope[j] / floor[j]
    return column


@njit(cache=True, nogil=True)
def advance(
    active: ActiveSet,
    gram: np.ndarray,
    target: np.ndarray,
    total_squares: float,
    validation: np.ndarray,
    y_val: np.ndarray,
    order: np.ndarray,
    signs: np.ndarray,
    step: int,
    best: int,
    patience: int,
    record: np.ndarray,
    best_weights: np.ndarray,
) -> tuple[int, int]:
    """Add the columns of `order` from `step` on, until they or the patience run out.

    `target` and `signs` are in rank order; `gram` and `validation` are indexed through `order`.
    Row k of `record` receives the sums of `paths.RECORD` for the first k columns.

    Returns
    -------
    The number of columns tried so far, and the number in the best model.
    """
    width = order.size
    rows = np.empty((active.members.size, width))
    floor, slope = np.empty(width), np.empty(width)
    goal, fitted = np.empty(active.members.size), np.empty(y_val.size)
    for j in range(width):
        floor[j] = _OPTIMAL * np.sqrt(gram[order[j], order[j]] * total_squares)
    for i in range(active.size[0]):
        _gather(rows[active.slots[i]], gram, order, signs, active.members[i])

    while step < width and step - best < patience:
        pull = target[step]
        for i in range(active.size[0]):
            pull -= active.weights[i] * rows[active.slots[i], step]
        column = step if pull > floor[step] else -1
        step += 1
        if column < 0:
            for j in range(record.shape[1]):
                record[step, j] = record[step - 1, j]
        else:
            # Exact arithmetic cannot cycle; the bound stops rounding from doing so.
            for _ in range(3 * step):
                if not _append(active, rows, column, gram[order[column], order[column]]):
                    break
                _gather(rows[active.slots[active.size[0] - 1]], gram, order, signs, column)
                _settle(active, target, goal)
                column = _steepest(active, rows, target, floor, slope, step)
                if column < 0:
                    break
            _measure(active, target, validation, y_val, order, signs, fitted, record[step])
        if step == 1 or record[step, 0] < record[best, 0]:
            best = step
            for j in range(step):
                best_weights[j] = 0.0
            for i in range(active.size[0]):
                best_weights[active.members[i]] = active.weights[i]
    return step, best


@njit(cache=True, nogil=True)
def _measure(
    active: ActiveSet,
    target: np.ndarray,
    validation: np.ndarray,
    y_val: np.ndarray,
    order: np.ndarray,
    signs: np.ndarray,
    fitted: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Write one row of the record."""
    for i in range(fitted.size):
        fitted[i] = 0.0
    explained = 0.0
    for i in range(active.size[0]):
        member, weight = active.members[i], active.weights[i]
        explained += weight * target[member]
        _subtract(fitted, -weight * signs[member], validation[order[member]], fitted.size)
    error = total = squares = 0.0
    for i in range(fitted.size):
        error += (fitted[i] - y_val[i]) * (fitted[i] - y_val[i])
        total += fitted[i]
        squares += fitted[i] * fitted[i]
    sums[0], sums[1], sums[2], sums[3], sums[4] = error, total, squares, explained, active.size[0]
