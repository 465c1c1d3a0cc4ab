"""Compiled steps of non-negative least squares on a growing list of columns.

This is Lawson and Hanson's active-set method, on cross-products, never restarted: the columns
with positive weights and their Cholesky factor pass from one step to the next. Columns are named
by their place in the ranking, and are multiplied by their signs and scaled to unit length.

Most of the work is in finding that the other columns still want no weight. That is screened in
single precision, and whatever the screen cannot rule out is decided in double precision.

Inner loops run from zero over contiguous slices, which is what lets numba vectorise them.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from clockbook.models._cross_products import DEPENDENT

# A column enters when its correlation with the residual, on the scale of y, exceeds rounding.
_OPTIMAL = 1e-11
_SINGLE_ROUNDING = float(np.finfo(np.float32).epsneg)
# The screen covers the columns tried so far, and up to this many more.
_AHEAD = 64

# Called from compiled code alone, so they need no Python wrapper, which is slow to compile.
# They allocate nothing either, so their slices need no reference counts.
_BARE: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
_inner = njit(cache=True, fastmath=True, error_model="numpy", **_BARE)


class Columns(NamedTuple):
    """The ranked columns. The matrices are those of `CrossProducts`, indexed through `order`."""

    order: np.ndarray
    scales: np.ndarray  # each column's sign over its length; zero if it may have no weight
    gram: np.ndarray
    target: np.ndarray
    validation: np.ndarray
    validation_gram: np.ndarray
    validation_sums: np.ndarray


class ActiveSet(NamedTuple):
    """The columns with positive weights; only the first `size[0]` entries are in use."""

    size: np.ndarray
    members: np.ndarray
    weights: np.ndarray
    factor: np.ndarray  # upper triangular: factor.T @ factor is the members' Gram matrix
    coordinates: np.ndarray  # of y, in the orthonormal basis that the factor defines
    slots: np.ndarray  # where each member's cross-products are kept, so that they never move
    rows: np.ndarray  # by slot: products with the columns that are screened
    validation: np.ndarray  # by slot: products with the other members, in the validation samples
    validation_sums: np.ndarray  # by slot
    scratch: np.ndarray
    rough_weights: np.ndarray


def empty_set(capacity: int, n_columns: int) -> ActiveSet:
    """Make room for `capacity` of the columns."""
    return ActiveSet(
        size=np.zeros(1, dtype=np.int64),
        members=np.zeros(capacity, dtype=np.int64),
        weights=np.zeros(capacity),
        factor=np.empty((capacity, capacity)),
        coordinates=np.zeros(capacity),
        slots=np.arange(capacity, dtype=np.int64),
        rows=np.empty((capacity, n_columns), dtype=np.float32),
        validation=np.empty((capacity, capacity)),
        validation_sums=np.empty((capacity, 2)),
        scratch=np.empty(capacity),
        rough_weights=np.empty(capacity, dtype=np.float32),
    )


@_inner
def _gather(active: ActiveSet, columns: Columns, place: int, start: int, stop: int) -> None:
    """Copy a member's products with some columns into rank order."""
    member, row = active.members[place], active.rows[active.slots[place], start:stop]
    source, scale = columns.gram[columns.order[member]], columns.scales[member]
    order, scales = columns.order[start:stop], columns.scales[start:stop]
    for j in range(row.size):
        row[j] = scale * scales[j] * source[order[j]]


@_inner
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@_inner
def _note_validation(active: ActiveSet, columns: Columns, place: int) -> None:
    """Keep the newest member's sums in the validation samples."""
    member, own = active.members[place], active.slots[place]
    scale, position = columns.scales[member], columns.order[member]
    values, known = columns.validation[position], columns.validation_gram
    for j in range(2):
        active.validation_sums[own, j] = scale * columns.validation_sums[position, j]
    for i in range(place + 1):
        other, slot = columns.order[active.members[i]], active.slots[i]
        # Threads that meet here write the same number.
        if known[position, other] == 0:
            known[position, other] = _dot(values, columns.validation[other])
            known[other, position] = known[position, other]
        product = known[position, other] * scale * columns.scales[active.members[i]]
        active.validation[own, slot] = active.validation[slot, own] = product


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
def _solve_forward(factor: np.ndarray, x: np.ndarray) -> None:
    """Solve with the factor's transpose in place, four rows at a pass: single rows are short."""
    whole = x.size - x.size % 4
    for i in range(0, whole, 4):
        a, b, c, d = factor[i, i:], factor[i + 1, i:], factor[i + 2, i:], factor[i + 3, i:]
        xa = x[i] = x[i] / a[0]
        xb = x[i + 1] = (x[i + 1] - a[1] * xa) / b[1]
        xc = x[i + 2] = (x[i + 2] - a[2] * xa - b[2] * xb) / c[2]
        xd = x[i + 3] = (x[i + 3] - a[3] * xa - b[3] * xb - c[3] * xc) / d[3]
        rest, a, b, c, d = x[i + 4 :], a[4:], b[4:], c[4:], d[4:]
        for j in range(rest.size):
            rest[j] -= xa * a[j] + xb * b[j] + xc * c[j] + xd * d[j]
    for i in range(whole, x.size):
        x[i] = (x[i] - _dot(x[whole:i], factor[whole:i, i])) / factor[i, i]


@_inner
def _solve_backward(factor: np.ndarray, values: np.ndarray, x: np.ndarray) -> None:
    """Solve with the factor, in the same way."""
    odd = x.size % 4
    for i in range(x.size - 4, odd - 1, -4):
        a, b, c, d = factor[i, i:], factor[i + 1, i:], factor[i + 2, i:], factor[i + 3, i:]
        solved, ra, rb, rc, rd = x[i + 4 :], a[4:], b[4:], c[4:], d[4:]
        sa, sb, sc, sd = values[i], values[i + 1], values[i + 2], values[i + 3]
        for j in range(solved.size):
            sa -= ra[j] * solved[j]
            sb -= rb[j] * solved[j]
            sc -= rc[j] * solved[j]
            sd -= rd[j] * solved[j]
        xd = x[i + 3] = sd / d[3]
        xc = x[i + 2] = (sc - c[3] * xd) / c[2]
        xb = x[i + 1] = (sb - b[3] * xd - b[2] * xc) / b[1]
        x[i] = (sa - a[3] * xd - a[2] * xc - a[1] * xb) / a[0]
    for i in range(odd - 1, -1, -1):
        x[i] = (values[i] - _dot(x[i + 1 :], factor[i, i + 1 :])) / factor[i, i]


@_inner
def _append(active: ActiveSet, columns: Columns, column: int, floor: float) -> bool:
    """Add a column at weight zero, if it lowers the error and the members do not span it."""
    size, factor, target = active.size[0], active.factor, columns.target[column]
    source, scale = columns.gram[columns.order[column]], columns.scales[column]
    overlap = active.scratch[:size]
    for i in range(size):
        member = active.members[i]
        overlap[i] = scale * columns.scales[member] * source[columns.order[member]]
    if target - _dot(overlap, active.weights) <= floor or size == active.members.size:
        return False
    _solve_forward(factor, overlap)
    left = 1 - _dot(overlap, overlap)
    if left <= DEPENDENT:
        return False
    for i in range(size):
        factor[i, size] = overlap[i]
    factor[size, size] = np.sqrt(left)
    active.coordinates[size] = (target - _dot(overlap, active.coordinates)) / factor[size, size]
    active.members[size], active.weights[size] = column, 0.0
    active.size[0] += 1
    _note_validation(active, columns, size)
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
    weights, factor, goal = active.weights, active.factor, active.scratch
    blocked = 0
    while blocked >= 0:
        size, share, blocked = active.size[0], 1.0, -1
        _solve_backward(factor, active.coordinates, goal[:size])
        for i in range(size):
            if goal[i] < 0.0 and weights[i] <= share * (weights[i] - goal[i]):
                share, blocked = weights[i] / (weights[i] - goal[i]), i
        for i in range(size):
            weights[i] = max(weights[i] + share * (goal[i] - weights[i]), 0.0)
        if blocked >= 0:
            _remove(active, blocked)


@_inner
def _screen(active: ActiveSet, columns: Columns, pulls: np.ndarray) -> None:
    """Bound each column's product with the residual from above. A positive one lowers the error."""
    size = active.size[0]
    weights, total = active.rough_weights[:size], 0.0
    for i in range(size):
        weights[i] = active.weights[i]
        total += active.weights[i]
    _combine(pulls, active.rows, active.slots, weights)
    # No product exceeds 1, and `_combine` rounds a sum about once for every four rows.
    slack = (size / 4 + 12) * _SINGLE_ROUNDING * total
    target, scales = columns.target, columns.scales
    for j in range(pulls.size):
        pulls[j] = target[j] - pulls[j] + slack if scales[j] else 0.0
    for i in range(size):
        pulls[active.members[i]] = 0.0


@_inner
def _list_wanting(pulls: np.ndarray, queue: np.ndarray) -> int:
    """Queue the columns that may lower the error, keenest first, and count them."""
    n_queued = 0
    for j in range(pulls.size):
        if pulls[j] > 0:
            place = n_queued
            while place and pulls[queue[place - 1]] < pulls[j]:
                queue[place] = queue[place - 1]
                place -= 1
            queue[place] = j
            n_queued += 1
    return n_queued


@_inner
def _measure(active: ActiveSet, y_val_squares: float, sums: np.ndarray) -> None:
    """Write one row of the record."""
    size, n_slots = active.size[0], 0
    for i in range(size):
        n_slots = max(n_slots, active.slots[i] + 1)
    products = active.scratch[:n_slots]
    _combine(products, active.validation, active.slots, active.weights[:size])
    with_y = total = squares = explained = 0.0
    for i in range(size):
        weight, slot = active.weights[i], active.slots[i]
        total += weight * active.validation_sums[slot, 0]
        with_y += weight * active.validation_sums[slot, 1]
        squares += weight * products[slot]
        explained += active.coordinates[i] * active.coordinates[i]
    error = max(y_val_squares - 2 * with_y + squares, 0.0)
    sums[0], sums[1], sums[2], sums[3], sums[4] = error, total, squares, explained, size


@njit(cache=True, nogil=True, error_model="numpy")
def advance(
    active: ActiveSet,
    columns: Columns,
    total_squares: float,
    step: int,
    best: int,
    patience: int,
    record: np.ndarray,
    best_weights: np.ndarray,
) -> tuple[int, int]:
    """Add the columns from `step` on, until they or the patience run out.

    Row k of `record` receives the sums of `_paths.RECORD` for the first k columns.

    Returns
    -------
    The number of columns tried so far, and the number in the best model.
    """
    n_columns, floor, width = columns.order.size, _OPTIMAL * np.sqrt(total_squares), step
    pulls, queue = np.empty(n_columns, dtype=np.float32), np.empty(n_columns, dtype=np.int64)
    while step < n_columns and step - best < patience:
        if step == width:
            width = min(step + _AHEAD, n_columns)
            for place in range(active.size[0]):
                _gather(active, columns, place, step, width)
            _screen(active, columns, pulls[:width])
        queue[0], n_queued, changed = step, int(pulls[step] > 0), False
        step += 1
        for j in range(record.shape[1]):
            record[step, j] = record[step - 1, j]
        # Exact arithmetic cannot cycle; the bound stops rounding from doing so.
        for _ in range(3 * step):
            entered = False
            for i in range(n_queued):
                if _append(active, columns, queue[i], floor):
                    _gather(active, columns, active.size[0] - 1, np.int64(0), width)
                    _settle(active)
                    entered = changed = True
            if not entered:
                break
            _screen(active, columns, pulls[:width])
            n_queued = _list_wanting(pulls[:step], queue)
        if changed:
            _measure(active, record[0, 0], record[step])
        if step == 1 or record[step, 0] < record[best, 0]:
            best = step
            for j in range(step):
                best_weights[j] = 0.0
            for i in range(active.size[0]):
                best_weights[active.members[i]] = active.weights[i]
    return step, best
