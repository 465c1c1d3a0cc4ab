"""The exact LASSO path, by least-angle regression (Efron et al. 2004).

It gives what `sklearn.linear_model.lars_path` does. A chapter traces some 1,500 small paths,
and there that function's time goes to the interpreter.
"""

import numpy as np
from numba import njit

_KNOTS_PER_LOCUS = 10
_TINY = 1e-10
_FREE, _ACTIVE, _REDUNDANT = range(3)


def lasso_path(X: np.ndarray, y: np.ndarray, smallest: float) -> tuple[np.ndarray, np.ndarray]:
    """Minimise ``|y - X w|² / 2n + penalty * |w|₁`` for every penalty down to `smallest`.

    Returns
    -------
    The falling penalties at which the path bends, and the weights there, knots by columns.
    Between two knots the weights are linear in the penalty.
    """
    root_n = np.sqrt(len(y))
    columns = np.ascontiguousarray(X.T / root_n)
    knots = np.zeros(_KNOTS_PER_LOCUS * min(X.shape) + 1)
    weights = np.zeros((len(knots), X.shape[1]))
    correlation = columns @ y / root_n
    knots[0] = np.abs(correlation).max(initial=0)
    factor = np.zeros((min(X.shape) + 1,) * 2)
    n_knots = _trace(columns, correlation, smallest, factor, knots, weights)
    return knots[:n_knots], weights[:n_knots]


@njit(cache=True, nogil=True, error_model="numpy")
def _trace(
    columns: np.ndarray,
    correlation: np.ndarray,
    smallest: float,
    factor: np.ndarray,
    knots: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Fill `knots` and `weights`. `factor` holds the Cholesky factor of the active columns."""
    n_loci, n_samples = columns.shape
    state = np.zeros(n_loci, dtype=np.int64)
    active = np.zeros(len(factor), dtype=np.int64)
    direction, fitted, rate = np.zeros(len(factor)), np.zeros(n_samples), np.zeros(n_loci)
    size = knot = 0
    while knots[knot] > smallest and knot + 1 < len(knots):
        penalty = knots[knot]
        # Move so that every active column's correlation falls with the penalty.
        for i in range(size):
            sign = 1.0 if correlation[active[i]] > 0 else -1.0
            direction[i] = (sign - _dot(factor[i], direction, i)) / factor[i, i]
        fitted.fill(0.0)
        for i in range(size - 1, -1, -1):
            direction[i] /= factor[i, i]
            along, column = direction[i], columns[active[i]]
            for j in range(i):
                direction[j] -= factor[i, j] * along
            for sample in range(n_samples):
                fitted[sample] += along * column[sample]

        # Stop where a free column's correlation catches up, or an active weight reaches zero.
        step, entering, leaving = penalty - smallest, -1, -1
        for locus in range(n_loci):
            rate[locus] = _dot(columns[locus], fitted, n_samples)
            for side in (1.0, -1.0):
                closing, gap = 1 - side * rate[locus], penalty - side * correlation[locus]
                if gap < step * closing and closing > _TINY and state[locus] == _FREE:
                    step, entering = max(gap / closing, 0.0), locus
        for i in range(size):
            shrinking = direction[i] * correlation[active[i]] < 0
            if shrinking and abs(weights[knot, active[i]] / direction[i]) < step:
                step, entering, leaving = abs(weights[knot, active[i]] / direction[i]), -1, i

        for locus in range(n_loci):
            correlation[locus] -= step * rate[locus]
        for i in range(size):
            moved = weights[knot, active[i]] + step * direction[i]
            weights[knot + 1, active[i]] = 0.0 if i == leaving else moved
        knot += 1
        knots[knot] = penalty - step
        if entering >= 0:
            active[size] = entering
            state[entering] = _ACTIVE if _extend(factor, columns, active, size) else _REDUNDANT
            size += state[entering] == _ACTIVE
        elif leaving >= 0:
            for locus in range(n_loci):
                if state[locus] == _REDUNDANT or locus == active[leaving]:
                    state[locus] = _FREE
            _remove(factor, active, leaving, size)
            size -= 1
        else:
            break
    return knot + 1


@njit(cache=True, nogil=True, error_model="numpy")
def _extend(factor: np.ndarray, columns: np.ndarray, active: np.ndarray, size: int) -> bool:
    """Add a row to the factor. False if the new column is a combination of the active ones."""
    new, row = columns[active[size]], factor[size]
    for i in range(size):
        row[i] = (_dot(columns[active[i]], new, len(new)) - _dot(factor[i], row, i)) / factor[i, i]
    length = _dot(new, new, len(new))
    rest = length - _dot(row, row, size)
    row[size] = np.sqrt(max(rest, 0.0))
    return rest > _TINY * length and size + 1 < len(factor)


@njit(cache=True, nogil=True, error_model="numpy")
def _remove(factor: np.ndarray, active: np.ndarray, place: int, size: int) -> None:
    """Take a row out of the factor, and rotate it back into a triangle."""
    for i in range(place, size - 1):
        active[i] = active[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for i in range(place, size - 1):
        radius = np.hypot(factor[i, i], factor[i, i + 1])
        cosine, sine = factor[i, i] / radius, factor[i, i + 1] / radius
        for row in range(i, size - 1):
            left, right = factor[row, i], factor[row, i + 1]
            factor[row, i] = cosine * left + sine * right
            factor[row, i + 1] = cosine * right - sine * left


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += left[i] * right[i]
    return total
