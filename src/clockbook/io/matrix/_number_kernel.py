"""A compiled parser for lines of plain numbers. `numbers.parse_line` is its plain version."""

from fractions import Fraction

import numpy as np
from numba import njit

from clockbook.io.values import MISSING

_SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _E = b' "+,-.0e'
_LOWER_CASE = 0x20
_MAX_DIGITS = 18  # As many as an int64 holds.

_EXACT_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_EXACT_MANTISSA = 2**53
# Every other power of ten as the sum of two floats, as far as their products stay in range.
_MAX_EXPONENT = 280
_POWERS = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)
        for power in [Fraction(10) ** exponent]
    ]
)

# Each short spelling of a gap as one integer, a byte per character.
_GAPS = np.array(
    [
        int.from_bytes(bytes(char | _LOWER_CASE for char in word.encode()))
        for word in sorted(MISSING)
        if len(word) < 8 and word.isascii() and word != "?"
    ]
)

# Without Python's error checks numba can drop its reference counts, which cost more than parsing.
_inlined = njit(forceinline=True, error_model="numpy")


@njit(cache=True, nogil=True, error_model="numpy")
def parse_lines(
    text: np.ndarray,
    ends: np.ndarray,
    separator: int,
    targets: np.ndarray,
    out: np.ndarray,
    parsed: np.ndarray,
) -> None:
    """Parse each line into a row of ``out``, and mark those that were simple enough.

    Parameters
    ----------
    text
        Whole lines, with a question mark for each character outside ASCII.
    ends
        The position after each line's line feed.
    separator
        The byte between fields. Spaces may come in runs.
    targets
        For each field of a line, its column in ``out``, or -1 to skip it.
    """
    for row in range(len(ends)):
        at, last = ends[row - 1] if row else 0, ends[row] - 1
        for target in targets:
            if at > last:
                break
            if target >= 0 and _byte(text, at) == _ZERO and _byte(text, at + 1) == _POINT:
                # Nearly every field is 0.123, and this way through is twice as fast.
                mantissa, end = _digits(text, at + 2, 0)
                if _byte(text, end) == separator and end - at - 2 <= _MAX_DIGITS:
                    out[row, target] = value = _nearest_float(mantissa, at + 2 - end)
                    if value >= 0:
                        at = end + 1
                        continue
            while _byte(text, at) == _SPACE:
                at += 1
            if separator == _SPACE and at == last:
                break
            if target < 0:
                at = _field_end(text, at, last, separator)
            else:
                out[row, target], at = _parse_field(text, at, last, separator)
            if at < 0:
                break
            at += 1
        else:
            while at < last and (text[at] == separator or text[at] == _SPACE):
                at += 1
            parsed[row] = at >= last


@_inlined
def _byte(text: np.ndarray, at: int) -> int:
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]  # Unsigned: no wraparound.


@_inlined
def _field_end(text: np.ndarray, at: int, last: int, separator: int) -> int:
    quoted, inside = _byte(text, at) == _QUOTE, False
    while at < last and (inside or _byte(text, at) != separator):
        inside ^= quoted and _byte(text, at) == _QUOTE
        at += 1
    return at


@_inlined
def _digits(text: np.ndarray, at: int, number: int) -> tuple[int, int]:
    while np.uint64(_byte(text, at) - _ZERO) < 10:
        number = number * 10 + _byte(text, at) - _ZERO
        at += 1
    return number, at


@_inlined
def _nearest_float(mantissa: int, exponent: int) -> float:
    """Round ``mantissa * 10**exponent`` as Python does, or give -1 if it is too close to call."""
    if mantissa <= _EXACT_MANTISSA and -len(_EXACT_POWERS) < exponent <= 0:
        return mantissa / _EXACT_POWERS[np.uint64(-exponent)]
    row = np.uint64(exponent + _MAX_EXPONENT)
    rounded, power = float(mantissa), _POWERS[row, 0]
    product = rounded * power
    # Dekker's product: halves multiply exactly, which recovers what the rounding dropped.
    (a, b), (c, d) = _halves(rounded), _halves(power)
    rest = a * c - product + a * d + b * c + b * d
    rest += rounded * _POWERS[row, 1] + (mantissa - int(rounded)) * power
    value = product + rest * (1 - 1e-9)
    return value if value == product + rest * (1 + 1e-9) else -1.0


@_inlined
def _halves(value: float) -> tuple[float, float]:
    spread = value * (2**27 + 1)
    high = spread - (spread - value)
    return high, value - high


@_inlined
def _parse_field(text: np.ndarray, at: int, last: int, separator: int) -> tuple[float, int]:
    """Parse a number or a gap. Give the position of the next separator, or -1 on failure."""
    quoted = _byte(text, at) == _QUOTE
    start = at = at + quoted
    negative = _byte(text, at) == _MINUS
    mantissa, at = _digits(text, at + negative, 0)
    n_digits, exponent = at - start - negative, 0
    mark = _byte(text, at)
    if mark == _POINT or (mark == _COMMA and (quoted or separator != _COMMA)):
        point = at = at + 1
        if mantissa == 0 and n_digits == 1:  # The zeros of 0.00123 take no room in the mantissa.
            while _byte(text, at) == _ZERO:
                at += 1
        first = at
        mantissa, at = _digits(text, at, mantissa)
        n_digits, exponent = n_digits + at - first, point - at
    if n_digits and _byte(text, at) | _LOWER_CASE == _E:
        sign = _byte(text, at + 1)
        first = at + 1 + ((sign == _MINUS) | (sign == _PLUS))
        power, at = _digits(text, first, 0)
        if not 0 < at - first < 4:
            return np.nan, -1
        exponent += -power if sign == _MINUS else power
    if n_digits == 0:
        value, at = np.nan, _gap_end(text, start, last, _QUOTE if quoted else separator)
    elif n_digits > _MAX_DIGITS or abs(exponent) > _MAX_EXPONENT:
        return np.nan, -1
    else:
        value = _nearest_float(mantissa, exponent)
    if value < 0 or at < 0 or (quoted and _byte(text, at) != _QUOTE):
        return np.nan, -1
    at += quoted
    while separator != _SPACE and _byte(text, at) == _SPACE:
        at += 1
    return (-value if negative else value), (at if at == last or text[at] == separator else -1)


@_inlined
def _gap_end(text: np.ndarray, start: int, last: int, stop: int) -> int:
    at, word = start, 0
    while at < last and text[at] != stop and at < start + 7:
        word = word << 8 | text[at] | _LOWER_CASE
        at += 1
    for gap in _GAPS:
        if gap == word:
            return at
    return -1
