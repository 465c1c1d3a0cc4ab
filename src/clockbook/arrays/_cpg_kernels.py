"""Compiled loops behind `cpg_statistics`. Each takes one CpG to a row."""

import numpy as np
from numba import njit


# Sums may be reordered so that they vectorise, but NaN keeps its meaning.
@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def regress_on_age(betas: np.ndarray, age: np.ndarray, out: np.ndarray) -> None:
    """Fit each CpG on age, then its absolute residuals, over the pairs without NaN.

    Each row of `out` gets n, the mean age, the mean beta, and these centred sums: age², beta²,
    age × beta, residual², |residual|², age × |residual|.
    """
    for row in range(len(betas)):
        beta = betas[row]
        # Measuring from one of the samples makes the sums of a constant exactly zero.
        first = 0
        while first < len(age) - 1 and np.isnan(beta[first] + age[first]):
            first += 1
        x0, y0 = age[first], np.float64(beta[first])

        n = sx = sy = sxx = syy = sxy = 0.0
        for i in range(len(age)):
            x, y = age[i] - x0, beta[i] - y0
            known = not np.isnan(x + y)
            x, y = (x if known else 0.0), (y if known else 0.0)
            n += 1.0 if known else 0.0
            sx += x
            sy += y
            sxx += x * x
            syy += y * y
            sxy += x * y
        sxx, syy, sxy = sxx - sx * sx / n, syy - sy * sy / n, sxy - sx * sy / n
        mean_age, mean, slope = x0 + sx / n, y0 + sy / n, sxy / sxx

        se = see = sxe = 0.0
        for i in range(len(age)):
            x = age[i] - mean_age
            error = abs(beta[i] - mean - slope * x)
            known = not np.isnan(error)
            x, error = (x if known else 0.0), (error if known else 0.0)
            se += error
            see += error * error
            sxe += x * error
        for column, value in enumerate(
            (n, mean_age, mean, sxx, syy, sxy, see, see - se * se / n, sxe)
        ):
            out[row, column] = value


@njit(cache=True, nogil=True)
def tag_with_group(betas: np.ndarray, bits: np.ndarray, case: np.ndarray, keys: np.ndarray) -> bool:
    """Make integers that sort like the betas, NaN last, and carry the group in their lowest bit.

    A float below 2 in size has a bit to spare, so one plain sort replaces an argsort and loses
    no precision. `bits` is `betas` seen as integers. Returns whether every value was that small.
    """
    largest = np.iinfo(keys.dtype).max
    n_too_large = 0
    for row in range(len(betas)):
        for i in range(len(case)):
            beta, size = betas[row, i], 2 * (bits[row, i] & largest)
            key = (-size if beta < 0 else size) | case[i]
            keys[row, i] = largest if np.isnan(beta) else key
            n_too_large += abs(beta) > 1.5
    return n_too_large == 0


@njit(cache=True, nogil=True)
def count_pairs(keys: np.ndarray, out: np.ndarray) -> None:
    """Scan sorted keys from `tag_with_group`.

    Each row of `out` gets the number of controls and of patients, the pairs in which the patient
    is higher (a tie counts half), and the sum of t³ − t over runs of t equal values.
    """
    missing = np.iinfo(keys.dtype).max
    for row in range(len(keys)):
        n = keys.shape[1]
        while n and keys[row, n - 1] == missing:
            n -= 1
        controls = controls_below = run_start = twice_u = ties = 0
        previous = missing
        for i in range(n):
            value, is_case = keys[row, i] >> 1, keys[row, i] & 1
            # Among equal values the controls come first, so a patient has seen all it ties with.
            run_start = run_start if value == previous else i
            controls_below = controls_below if value == previous else controls
            controls += 1 - is_case
            twice_u += is_case * (controls + controls_below)
            ties += (i - run_start) * (i - run_start + 1)
            previous = value
        out[row, 0], out[row, 1] = controls, n - controls
        out[row, 2], out[row, 3] = twice_u / 2, 3 * ties
