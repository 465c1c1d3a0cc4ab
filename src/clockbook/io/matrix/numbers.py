"""Parse chosen fields of many lines into an array of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clockbook.errors import InputError
from clockbook.io.delimited import split_line
from clockbook.io.values import clean, quote, to_number

# Loading the compiled parser pays only for more than this many characters.
COMPILE_AFTER = 8_000_000

_CACHED_CHARACTERS = 2**17  # Copies of this size stay in the processor's cache.
_COMMON_GAPS = dict.fromkeys(["", "NA", "null", "NULL"], "nan")


@dataclass
class NumberParser:
    """Parse the ``columns`` of lines that should have as many fields as ``header``."""

    header: Sequence[str]
    columns: Sequence[int]
    separator: str
    source: str | Path
    n_characters: int = 0

    def __post_init__(self) -> None:
        self._targets = np.full(len(self.header), -1)
        self._targets[np.asarray(self.columns, dtype=int)] = np.arange(len(self.columns))

    def parse(self, lines: Sequence[str], line_numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """Parse lines, each with its line feed, into float64 rows with NaN for gaps."""
        values = np.empty((len(lines), len(self.columns)))
        parsed = np.zeros(len(lines), dtype=bool)
        self.n_characters += sum(map(len, lines))
        if lines and self.n_characters > COMPILE_AFTER:
            self._parse_compiled(lines, values, parsed)
        for row in np.flatnonzero(~parsed).tolist():
            values[row] = self.parse_line(lines[row], line_numbers[row])
        return values

    def _parse_compiled(self, lines: Sequence[str], values: np.ndarray, parsed: np.ndarray) -> None:
        from clockbook.io.matrix._number_kernel import parse_lines

        lengths = np.fromiter(map(len, lines), dtype=np.int64)
        step = max(_CACHED_CHARACTERS // int(lengths.mean()), 1)
        for start in range(0, len(lines), step):
            part = slice(start, start + step)
            text = np.frombuffer("".join(lines[part]).encode("ascii", "replace"), dtype=np.uint8)
            ends, separator = lengths[part].cumsum(), ord(self.separator)
            parse_lines(text, ends, separator, self._targets, values[part], parsed[part])

    def parse_line(self, line: str, line_number: int) -> np.ndarray:
        """Parse one line, or say exactly what is wrong with it."""
        fields = split_line(line, self.separator)
        if len(fields) < len(self.header) or any(map(clean, fields[len(self.header) :])):
            raise InputError(
                f"{self.source}, line {line_number}: {len(fields):,} fields, but the header has "
                f"{len(self.header):,}. The file may be cut short or badly quoted; export it again."
            )
        cells = [fields[column] for column in self.columns]
        try:
            return np.array(list(map(_COMMON_GAPS.get, cells, cells)), dtype=float)
        except ValueError:
            where = f"{self.source}, line {line_number}"
            return np.array([to_value(fields[i], where, self.header[i]) for i in self.columns])


def to_value(cell: str, where: str, column: str) -> float:
    """Read one cell of a matrix, or refuse it by its place."""
    try:
        return to_number(clean(cell).rstrip("% "))
    except ValueError:
        raise InputError(
            f"{where}, column {quote(column)}: {quote(cell)} is not a number. "
            "Write one, or NA for a missing value."
        ) from None
