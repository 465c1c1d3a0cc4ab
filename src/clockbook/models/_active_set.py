"""Compiled steps of non-negative least squares on a growing list of columns.

This is Lawson and Hanson's active-set method, on cross-products, never restarted: the columns
with positive weights and their Cholesky factor pass from one step to the next. Columns are named
by their place in the ranking and are already multiplied by their signs.

Inner loops run from zero over contiguous slices, which is what lets numba vectorise them.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from clockbook.models._cross_products import DEPENDENT

# A column enters when its correlation with the residual, on the scale of y, exceeds rounding.
_OPTIMAL = 1e-11

# Called from compiled code alone, so they need no Python wrapper, which is slow to compile.
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inner = njit(cache=True, fastmath=True, **_NO_WRAPPERS)


class ActiveSet(NamedTuple):
    """The columns with positive weights; only the first `size[0]` entries are in use."""

    size: np.ndarray
    members: np.ndarray
    weights: np.ndarray
    factor: np.ndarray  # upper triangular: factor.T @ factor is the members' Gram matrix
    coordinates: np.ndarray  # of y, in the orthonormal basis that the factor defines
    slots: np.ndarray  # where each member's cross-products are kept, so that they never move


def empty_set(capacity: int) -> ActiveSet:
    """Make room for `capacity` columns."""
    return ActiveSet(
        size=np.zeros(1, dtype=np.int64),
        members=np.zeros(capacity, dtype=np.int64),
        weights=np.zeros(capacity),
        factor=np.empty((capacity, capacity)),
        coordinates=np.zeros(capacity),
        slots=np.arange(capacity, dtype=np.int64),
    )


@_inner
def _gather(
    row: np.ndarray, gram: np.ndarray, order: np.ndarray, signs: np.ndarray, column: int
) -> None:
    """Copy one column's signed cross-products into rank order."""
    source, sign = gram[order[column]], signs[column]
    for j in range(row.size):
        row[j] = sign * signs[j] * source[order[j]]


@_inner
def _combine(total: np.ndarray, matrix: np.ndarray, rows: np.ndarray, by: np.ndarray) -> None:
    """Set `total` to `by @ matrix[rows]`, four rows at a pass."""
    for j in range(total.size):
        total[j] = 0.0
    for i in range(0, by.size - 3, 4):
        a, b, c, d = matrix[rows[i]], matrix[rows[i + 1]], matrix[rows[i + 2]], matrix[rows[i + 3]]
        wa, wb, wc, wd = by[i], by[i + 1], by[i + 2], by[i + 3]
        for j in range(total.size):
            total[j] += wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
    for i in range(by.size - by.size % 4, by.size):
        a, wa = matrix[rows[i]], by[i]
        for j in range(total.size):
            total[j] += wa * a[j]


@_inner
def _append(active: ActiveSet, rows: np.ndarray, column: int, square: float, target: float) -> bool:
    """Add a column at weight zero, unless the members already span it."""
    size, factor = active.size[0], active.factor
    if size == active.members.size:
        return False
    overlap, left = np.empty(size), square
    for i in range(size):
        overlap[i] = rows[active.slots[i], column]
    for i in range(size):
        solved = factor[i, size] = overlap[i] / factor[i, i]
        left -= solved * solved
        target -= solved * active.coordinates[i]
        rest, row = overlap[i + 1 :], factor[i, i + 1 :]
        for j in range(rest.size):
            rest[j] -= solved * row[j]
    if left <= DEPENDENT * square:
        return False
    factor[size, size] = np.sqrt(left)
    active.coordinates[size] = target / factor[size, size]
    active.members[size], active.weights[size] = column, 0.0
    active.size[0] += 1
    return True


@_inner
def _remove(active: ActiveSet, place: int) -> None:
    """Drop a member, and make the factor triangular again with Givens rotations."""
    size, factor, z = active.size[0] - 1, active.factor, active.coordinates
    for i in range(size + 1):
        row = factor[i, max(place, i - 1) : size + 1]
        for j in range(row.size - 1):
            row[j] = row[j + 1]
    freed = active.slots[place]
    for i in range(place, size):
        active.members[i], active.weights[i] = active.members[i + 1], active.weights[i + 1]
        active.slots[i] = active.slots[i + 1]
        upper, lower = factor[i, i:size], factor[i + 1, i:size]
        radius = np.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cos, sin = upper[0] / radius, lower[0] / radius
        for j in range(upper.size):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        z[i], z[i + 1] = cos * z[i] + sin * z[i + 1], cos * z[i + 1] - sin * z[i]
    active.slots[size], active.size[0] = freed, size


@_inner
def _settle(active: ActiveSet) -> None:
    """Move to the members' least-squares weights, dropping each that reaches zero on the way."""
    weights, factor, goal = active.weights, active.factor, np.empty(active.size[0])
    blocked = 0
    while blocked >= 0:
        size, share, blocked = active.size[0], 1.0, -1
        for i in range(size - 1, -1, -1):
            total, solved, row = active.coordinates[i], goal[i + 1 : size], factor[i, i + 1 :]
            for j in range(solved.size):
                total -= row[j] * solved[j]
            goal[i] = total / factor[i, i]
            if goal[i] < 0.0 and weights[i] <= share * (weights[i] - goal[i]):
                share, blocked = weights[i] / (weights[i] - goal[i]), i
        for i in range(size):
            weights[i] = max(weights[i] + share * (goal[i] - weights[i]), 0.0)
        if blocked >= 0:
            _remove(active, blocked)


@_inner
def _pull(active: ActiveSet, rows: np.ndarray, target: np.ndarray, column: int) -> float:
    """Give a column's product with the residual. If that is positive, it lowers the error."""
    pull = target[column]
    for i in range(active.size[0]):
        pull -= active.weights[i] * rows[active.slots[i], column]
    return pull


@_inner
def _list_wanting(
    active: ActiveSet, rows: np.ndarray, target: np.ndarray, floor: np.ndarray, queue: np.ndarray
) -> int:
    """Queue the columns of `target` that would lower the error, keenest first, and count them."""
    size, keen = active.size[0], np.empty(target.size)
    _combine(keen, rows, active.slots, active.weights[:size])
    for i in range(size):
        keen[active.members[i]] = target[active.members[i]]
    n_queued = 0
    for j in range(target.size):
        if target[j] - keen[j] > floor[j]:
            keen[j], place = (target[j] - keen[j]) / floor[j], n_queued
            while place and keen[queue[place - 1]] < keen[j]:
                queue[place] = queue[place - 1]
                place -= 1
            queue[place] = j
            n_queued += 1
    return n_queued


@_inner
def _measure(
    active: ActiveSet,
    validation: np.ndarray,
    y_val: np.ndarray,
    order: np.ndarray,
    signs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Write one row of the record."""
    size, explained = active.size[0], 0.0
    columns, coef, fitted = np.empty_like(active.slots), np.empty(size), np.empty(y_val.size)
    for i in range(size):
        columns[i], coef[i] = order[active.members[i]], active.weights[i] * signs[active.members[i]]
        explained += active.coordinates[i] * active.coordinates[i]
    _combine(fitted, validation, columns, coef)
    error = total = squares = 0.0
    for i in range(fitted.size):
        error += (fitted[i] - y_val[i]) * (fitted[i] - y_val[i])
        total += fitted[i]
        squares += fitted[i] * fitted[i]
    sums[0], sums[1], sums[2], sums[3], sums[4] = error, total, squares, explained, size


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
    Row k of `record` receives the sums of `_paths.RECORD` for the first k columns.

    Returns
    -------
    The number of columns tried so far, and the number in the best model.
    """
    rows, floor = np.empty((active.members.size, order.size)), np.empty(order.size)
    queue = np.empty_like(order)
    for j in range(order.size):
        floor[j] = _OPTIMAL * np.sqrt(gram[order[j], order[j]] * total_squares)
    for i in range(active.size[0]):
        _gather(rows[active.slots[i]], gram, order, signs, active.members[i])

    while step < order.size and step - best < patience:
        queue[0] = step
        step += 1
        for j in range(record.shape[1]):
            record[step, j] = record[step - 1, j]
        n_queued, changed = 1, False
        # Exact arithmetic cannot cycle; the bound stops rounding from doing so.
        for _ in range(3 * step):
            entered = False
            for column in queue[:n_queued]:
                square = gram[order[column], order[column]]
                wanted = _pull(active, rows, target, column) > floor[column]
                if wanted and _append(active, rows, column, square, target[column]):
                    _gather(rows[active.slots[active.size[0] - 1]], gram, order, signs, column)
                    _settle(active)
                    entered = changed = True
            if not entered:
                break
            n_queued = _list_wanting(active, rows, target[:step], floor, queue)
        if changed:
            _measure(active, validation, y_val, order, signs, record[step])
        if step == 1 or record[step, 0] < record[best, 0]:
            best = step
            for j in range(step):
                best_weights[j] = 0.0
            for i in range(active.size[0]):
                best_weights[active.members[i]] = active.weights[i]
    return step, best
