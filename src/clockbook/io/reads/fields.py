"""Fields of text, left where the file has them, and compiled loops that read them in place.

Read and count files run to a billion lines of a few short fields. These loops read them in about
half the time that polars takes.
"""

from typing import NamedTuple

import numpy as np

from clockbook.io.reads.bits import ONE, find_letter, kernel, lowest_bit, mix, popcount, word_at

#: Spare bytes after the last string, because kernels load 64 at once.
PADDING = 64

_POWERS = 10.0 ** np.arange(309)
_ZEROS = np.uint64(int.from_bytes(b"00000000"))
_LOW_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)


class Strings(NamedTuple):
    """A text column: row ``i`` is ``data[start[i]:][:size[i]]``."""

    start: np.ndarray
    size: np.ndarray
    data: np.ndarray

    def match(self, pattern: bytes) -> np.ndarray:
        """Mark the rows that equal ``pattern``, in which ``?`` stands for any letter."""
        found = self.size == len(pattern)
        if found.any():
            for offset, letter in enumerate(pattern):
                if letter != ord("?"):
                    found &= self.data[offset:].take(self.start) == letter
        return found

    def numbers(self) -> np.ndarray:
        """Read unsigned numbers, with a decimal point or comma; NaN from anything else.

        Whole numbers are exact up to 2 ** 53, and others to about 15 digits.
        """
        values = np.empty(len(self.size))
        _read_numbers(self, values)
        return values

    def factorize(self) -> tuple[np.ndarray, list[str]]:
        """Give each row's place in a list of the distinct texts, and that list."""
        codes, firsts = np.empty((2, len(self.size)), np.int32)
        slots = np.zeros(2 << len(codes).bit_length(), np.int32)
        firsts = firsts[: _factorize(self, slots, np.empty(len(codes), np.uint64), codes, firsts)]
        spans = zip(self.start[firsts], self.size[firsts], strict=True)
        return codes, [
            self.data[at:][:size].tobytes().decode(errors="replace") for at, size in spans
        ]


def padded(text: bytes) -> np.ndarray:
    """Copy text into the form that `Strings.data` takes."""
    data = np.empty(len(text) + PADDING, np.uint8)
    data[: len(text)], data[len(text) :] = np.frombuffer(text, np.uint8), 0
    return data


def split_columns(text: bytes, separator: str, width: int) -> tuple[list[Strings], np.ndarray]:
    """Split whole lines into ``width`` columns, and mark the lines that hold anything beyond."""
    data = padded(text)
    starts, sizes = np.empty((2, width, _count_lines(data)), np.int32)
    too_long = np.zeros(starts.shape[1], bool)
    # One list of ends, made first, spares the second loop from guessing where each line stops.
    ends = np.empty(len(data), np.int32)
    n_cells = _find_ends(data, ord(separator), ends)
    if n_cells == starts.size and (data.take(ends[width - 1 : n_cells : width]) == ord("\n")).all():
        _split_evenly(ends, starts, sizes)
    else:
        _split(data, ends, starts, sizes, too_long)
    return [Strings(starts[k], sizes[k], data) for k in range(width)], too_long


@kernel
def _count_lines(data: np.ndarray) -> int:
    n = 0
    for first in range(0, len(data) - PADDING, 64):
        n += popcount(find_letter(data, first, ord("\n")))
    return n


@kernel
def _find_ends(data: np.ndarray, separator: int, out: np.ndarray) -> int:
    n = 0
    for first in range(0, len(data) - PADDING, 64):
        ends = find_letter(data, first, ord("\n")) | find_letter(data, first, separator)
        at, n = n, n + popcount(ends)
        while ends:
            for k in range(12):  # Whatever is written past the last end is written over next.
                out[np.uint64(at + k)] = first + lowest_bit(ends)
                ends &= ends - ONE
            at += 12
    return n


@kernel
def _split_evenly(ends: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> None:
    width = len(starts)
    for column in range(width):
        start, size = starts[column], sizes[column]
        for row in range(len(start)):
            cell = np.uint64(row * width + column)
            start[row] = first = ends[cell - ONE] + 1 if cell else 0
            size[row] = ends[cell] - first


@kernel
def _split(
    data: np.ndarray, ends: np.ndarray, starts: np.ndarray, sizes: np.ndarray, too_long: np.ndarray
) -> None:
    start, cell = 0, np.uint64(0)
    for row in range(len(too_long)):
        is_open = True
        for column in range(len(starts)):
            if is_open:
                end = ends[cell]
                starts[column, row], sizes[column, row] = start, end - start
                start, cell, is_open = end + 1, cell + ONE, data[np.uint64(end)] != ord("\n")
            else:
                starts[column, row] = sizes[column, row] = 0
        while is_open:
            end = ends[cell]
            too_long[row] |= end > start
            start, cell, is_open = end + 1, cell + ONE, data[np.uint64(end)] != ord("\n")


@kernel
def _read_numbers(column: Strings, out: np.ndarray) -> None:
    """Read short whole numbers while the column has no others, and then any."""
    for first in range(len(out)):
        start, size = np.int64(column.start[first]), np.int64(column.size[first])
        digits = _digits_at(column.data, start, size)
        if not 0 < size <= 8 or _above_nine(digits):
            return _read_decimals(column, first, out)
        out[first] = _merge_digits(digits)
    return None


@kernel
def _read_decimals(column: Strings, first: int, out: np.ndarray) -> None:
    """Treat 0, 37.5 and 33.333333333333336 alike: guessing which comes next costs more."""
    data = column.data
    for row in range(first, len(out)):
        start, size = np.int64(column.start[np.uint64(row)]), np.int64(column.size[np.uint64(row)])
        n_whole = min(lowest_bit(_above_nine(word_at(data, start) ^ _ZEROS)) >> 3, size)
        point, n_left = start + n_whole, max(size - n_whole - 1, 0)
        high = (word_at(data, point + 1) ^ _ZEROS) & _LOW_BYTES[np.uint64(min(n_left, 8))]
        low = (word_at(data, point + 9) ^ _ZEROS) & _LOW_BYTES[
            np.uint64(min(max(n_left - 8, 0), 8))
        ]
        is_plain = (n_whole > 0) & ((n_whole == size) | (data[np.uint64(point)] == ord(".")))
        if is_plain & (n_left <= 16) & (_above_nine(high) | _above_nine(low) == 0):
            fraction = (_merge_digits(high) * 10**8 + _merge_digits(low)) / 1e16
            out[np.uint64(row)] = _merge_digits(_digits_at(data, start, n_whole)) + fraction
        else:
            out[np.uint64(row)] = _read_number(data, start, start + size)


@kernel
def _digits_at(data: np.ndarray, start: int, size: int) -> np.uint64:
    """Load one to eight digits, one to a byte, with zeros before them."""
    return (word_at(data, start) ^ _ZEROS) << np.uint64(64 - 8 * size & 63)


@kernel
def _read_number(data: np.ndarray, start: int, stop: int) -> float:
    value, at = _read_digits(data, start, 0.0)
    n_digits, exponent = at - start, 0
    if at < stop and (data[np.uint64(at)] == ord(".") or data[np.uint64(at)] == ord(",")):
        value, after = _read_digits(data, at + 1, value)
        n_digits, exponent, at = n_digits + after - at - 1, at + 1 - after, after
    if at < stop and data[at] | 32 == ord("e"):  # R writes 100000 as 1e+05.
        sign = -1 if data[at + 1] == ord("-") else 1
        at += 1 + (sign < 0 or data[at + 1] == ord("+"))
        power, after = _read_digits(data, at, 0.0)
        n_digits *= after > at
        exponent, at = exponent + sign * int(min(power, 1e6)), after
    if at != stop or not n_digits or abs(exponent) >= len(_POWERS):
        return np.nan
    scale = _POWERS[np.uint64(abs(exponent))]
    return value / scale if exponent < 0 else value * scale


@kernel
def _read_digits(data: np.ndarray, at: int, value: float) -> tuple[float, int]:
    """Append a run of digits to ``value``, eight at a time, and find the byte after them."""
    n = 8
    while n == 8:
        digits = word_at(data, at) ^ _ZEROS
        n = lowest_bit(_above_nine(digits)) >> 3
        if n:
            value = value * _POWERS[np.uint64(n)] + _merge_digits(digits << np.uint64(64 - 8 * n))
        at += n
    return value, at


@kernel
def _above_nine(digits: np.uint64) -> np.uint64:
    """Flag the first byte above 9, which has its top bit set or gets it from the addition."""
    return (digits + np.uint64(0x7676767676767676) | digits) & np.uint64(0x8080808080808080)


@kernel
def _merge_digits(digits: np.uint64) -> np.int64:
    """Merge eight digits, one to a byte, into numbers of two digits, then four, then eight."""
    digits = digits * np.uint64(10 << 8 | 1) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
    digits = digits * np.uint64(100 << 16 | 1) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
    return np.int64(digits * np.uint64(10_000 << 32 | 1) >> np.uint64(32))


@kernel
def _factorize(
    column: Strings, slots: np.ndarray, digests: np.ndarray, codes: np.ndarray, firsts: np.ndarray
) -> int:
    """Tell texts apart by 64-bit hashes. ``slots`` is a hash table of codes, counted from 1."""
    n, last_slot = 0, np.uint64(len(slots) - 1)
    for row in range(len(codes)):
        digest, size = ONE, column.size[row]
        for offset in range(0, size, 8):
            spare = np.uint64(64 - 8 * min(size - offset, 8))
            digest = mix(digest, word_at(column.data, column.start[row] + offset) << spare >> spare)
        if n and digest == digests[n - 1]:  # as in a sorted column
            codes[row] = n - 1
            continue
        slot = digest & last_slot
        while slots[slot] and digests[slots[slot] - 1] != digest:
            slot = slot + ONE & last_slot
        if not slots[slot]:
            digests[n], firsts[n], slots[slot] = digest, row, n + 1
            n += 1
        codes[row] = slots[slot] - 1
    return n
