"""What the text of one cell means: a name, a number or nothing."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

MISSING = frozenset(
    {"", ".", "-", "--", "?", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "<na>", "nd"}
    | {"n.d.", "#n/a", "#na", "#nv", "#div/0!", "#num!", "#null!", "\\n", "missing", "unknown"}
    | {"not available", "not reported", "not known", "–", "—"}
)
FORMULA = re.compile(r"'*\s*[=+\-@]")
"""The start of text that a spreadsheet would run, behind any apostrophes that already guard it."""

_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]|\x1b\[[\d;]*m")  # The last is a terminal's colour.


def clean(cell: str) -> str:
    """Remove what a person cannot see in a spreadsheet: padding and a formula's guard."""
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", _INVISIBLE.sub("", cell))
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


@lru_cache(maxsize=2**16)  # A sheet's cells repeat, and are folded for each role in turn.
def fold(text: str) -> str:
    """Reduce text to a form in which letter case, character width and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """Reduce a column name to its letters and digits: ``Sample_ID`` gives ``sampleid``."""
    return re.sub(r"[\W_]+", "", fold(name))


def is_missing(cell: str) -> bool:
    """Tell whether a cell spells "no value"."""
    return fold(cell) in MISSING


def is_total(label: str) -> bool:
    """Tell whether a row's label marks a spreadsheet's summary of the rows above."""
    return name_key(label) in ("total", "totals", "grandtotal", "sum", "mean", "average")


def to_number(cell: str) -> float:
    """Read a number with a decimal point or comma, or NaN from a spelling of "no value".

    Raises
    ------
    ValueError
        If the cell holds anything else.
    """
    text = fold(cell)
    if text in MISSING:
        return math.nan
    if "_" in text:  # Python would read the name 1_2 as twelve.
        raise ValueError(cell)
    return float(text.replace(",", ".").replace("−", "-"))


def is_number(cell: str) -> bool:
    """Tell whether a cell holds a number, as opposed to text or nothing."""
    try:
        return not math.isnan(to_number(cell))
    except ValueError:
        return False


def is_text(cell: str) -> bool:
    """Tell whether a cell holds something other than a number."""
    return not (is_missing(cell) or is_number(cell))


def quote(text: str) -> str:
    """Show a user's text inside a one-line message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def examples(names: Iterable[str], most: int = 5) -> str:
    """Show the first few of a user's names inside a one-line message."""
    names = list(names)
    shown = ", ".join(map(quote, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: "1 sample", "2,000 samples"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
