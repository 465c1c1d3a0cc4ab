"""Ages as people type them: ``54``, ``54,5``, ``54 years``, ``18 mo``."""

import re
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.readers.cells import fold, quote
from clockbook.readers.sheet_columns import column_key
from clockbook.readers.tables import to_numbers, where

DAYS = {"years": 365.25, "months": 365.25 / 12, "weeks": 7.0, "days": 1.0}
MAX_YEARS = 130

_UNITS = {
    "years": r"y|yrs?|years?|yo|y/o|y\.o",
    "months": "m|mos?|mths?|months?",
    "weeks": "w|wks?|weeks?",
    "days": "d|days?",
}
_WITH_UNIT = re.compile(rf"(.*\d)[ -]?({'|'.join(_UNITS.values())})\.?(?:[ -]old)?")
_IN_NAME = re.compile(
    r"(?:age|in|visit|sampling|collection|draw)(y|yrs?|mos?|wks?|d)$|(year|month|week|day)s?$"
)


def read_ages(column: pd.Series, path: Path, unit: str | None) -> tuple[pd.Series, str | None]:
    """Read a column of ages, and give their unit if anything states it.

    Parameters
    ----------
    column
        Text from `read_table`. Its name and each cell may state a unit.
    unit
        Convert to this unit, and take it for numbers of no stated unit. Without it, ages stay as
        they are, unless their units differ: then they become years.
    """
    matches = [_WITH_UNIT.fullmatch(fold(cell)) for cell in column]
    text = [match[1] if match else cell for match, cell in zip(matches, column, strict=True)]
    numbers = to_numbers(pd.Series(text, index=column.index, name=column.name), path)
    units = pd.Series([_unit(match[2]) if match else None for match in matches], column.index)
    in_cells = set(units.dropna())
    in_name = _IN_NAME.search(column_key(str(column.name)))
    bare = _unit(in_name[1] or in_name[2]) if in_name else unit
    unstated = units.isna() & numbers.notna()
    if not in_name and in_cells - {unit or "years"} and unstated.any():
        _refuse(column, unstated, "has no unit, though other ages do. Give each its unit", path)
    stated = in_cells | ({bare} if bare else set())
    unit = unit or (next(iter(stated), None) if len(stated) < 2 else "years")
    if unit is not None:
        numbers = numbers * (units.fillna(bare or unit).map(DAYS) / DAYS[unit])
    # Ages before birth are slightly negative; -1 and below are codes for "not known".
    oldest = MAX_YEARS * DAYS["years"] / DAYS[unit or "days"]
    if (impossible := (numbers <= -1) | (numbers > oldest)).any():
        problem = f"is not a possible age{f' in {unit}' if unit else ''}"
        fix = "Leave an unknown age empty, and put any other unit in the column's name"
        _refuse(column, impossible, f"{problem}. {fix}", path)
    return numbers, unit


def _unit(word: str) -> str:
    return next(unit for unit, pattern in _UNITS.items() if re.fullmatch(pattern, word))


def _refuse(column: pd.Series, wrong: pd.Series, problem: str, path: Path) -> None:
    raise InputError(f"{where(column, wrong, path)}: {quote(column[wrong].iloc[0])} {problem}.")
