"""Ages as people type them: ``54``, ``54,5``, ``54 years``, ``18 mo``."""

import re
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.sheet.columns import (
    AGE_AT_SAMPLING,
    AGE_UNITS,
    ANY_AGE_UNIT,
    column_key,
    how_to_name,
    named_columns,
    undecorated,
    which_column,
)
from clockbook.io.tables import to_numbers, where
from clockbook.io.values import examples, fold, is_missing, quote

DAYS = {"years": 365.25, "months": 365.25 / 12, "weeks": 7.0, "days": 1.0}
MAX_YEARS = 130

_WITH_UNIT = re.compile(rf"(.*\d)[ -]?({ANY_AGE_UNIT})\.?(?:[ -]old)?")
# "Age (day)" and "age in days" state a unit; "age on collection day" and "birthday" do not.
_UNIT_IN_HEADING = re.compile(
    rf"(?:age ?(?!d$)|age |(?:\b|age)in ?|[(\[] ?)({ANY_AGE_UNIT})[ )\]]*$"
    r"|(years|months|weeks|days|\b(?:y|yrs?|mos?|mths?|wks?|d))(?:[)\]]| old| of age)?$"
)
_AGE_AT_ENTRY_OR_DEATH = re.compile(rf"ageat(recruitment|death)(in)?({ANY_AGE_UNIT})?")


def find_age_column(table: pd.DataFrame, path: Path) -> str:
    """Find the age at sampling, never another age such as that at onset."""
    ages = [name for name in table.columns if re.search(r"\bage", _words(name))]
    found = [name for name in table.columns if AGE_AT_SAMPLING.fullmatch(column_key(name))]
    found = [name for name in found if not table[name].map(is_missing).all()] or found[:1]
    if found:
        found.sort(key=lambda name: -DAYS[_heading_unit(name) or "years"])
        if all(_same_ages(table[found[0]], table[name], path) for name in found[1:]):
            return found[0]
        raise which_column("age", found, path)
    rest = [name for name in ages if not re.search("onset|diagnosis|unit", column_key(name))]
    if len(rest) > 1:
        raise which_column("age", rest, path)
    if rest and _AGE_AT_ENTRY_OR_DEATH.fullmatch(column_key(rest[0])):
        return rest[0]
    raise InputError(
        f"{path} has no age column among {examples(ages or table.columns, 12)}. "
        f"Name one with {how_to_name('age')}, or give a sample sheet that has ages."
    )


def find_unit_column(table: pd.DataFrame) -> str | None:
    """Find a column that gives each age its unit. A plain ``unit`` must hold units of time."""
    found = named_columns(table, ("ageunit", "ageunits", "unitofage")) + [
        name
        for name in named_columns(table, ("unit", "units"))
        if all(is_missing(cell) or _unit(cell) for cell in table[name].unique())
    ]
    return next(iter(found), None)


def read_ages(
    column: pd.Series, path: Path, unit: str | None, unit_column: pd.Series | None = None
) -> tuple[pd.Series, str | None]:
    """Read a column of ages, and give their unit if anything states it.

    Parameters
    ----------
    column
        Text from `read_table`. Its name and each cell may state a unit.
    unit
        Convert to this unit, and take it for numbers of no stated unit. Without it, ages stay as
        they are, unless their units differ: then they become years.
    unit_column
        The unit of each age, where the sheet has a column for it.
    """
    matches = [_WITH_UNIT.fullmatch(fold(cell)) for cell in column]
    text = [match[1] if match else cell for match, cell in zip(matches, column, strict=True)]
    numbers = to_numbers(pd.Series(text, index=column.index, name=column.name), path)
    units = pd.Series([match and _unit(match[2]) for match in matches], column.index, dtype=object)
    if unit_column is not None:
        units = units.fillna(_read_units(unit_column[numbers.notna()], path))
    in_cells = set(units.dropna())
    in_heading = _heading_unit(str(column.name))
    bare = in_heading or unit
    unstated = units.isna() & numbers.notna()
    if not in_heading and in_cells - {unit or "years"} and unstated.any():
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


def _same_ages(coarse: pd.Series, fine: pd.Series, path: Path) -> bool:
    """Tell whether two columns give the same ages, if need be in two units."""
    ages, unit = read_ages(coarse, path, None)
    others, other_unit = read_ages(fine, path, None)
    ratio = DAYS[other_unit or "years"] / DAYS[unit or "years"]
    rounding = 1 if ratio < 1 else 1e-9
    return bool((((ages - others * ratio).abs() < rounding) | others.isna()).all())


def _read_units(column: pd.Series, path: Path) -> pd.Series:
    column = column[~column.map(is_missing).astype(bool)]
    units = column.map(_unit)
    if units.isna().any():
        _refuse(column, units.isna(), f"is not a unit. Write one of {', '.join(DAYS)}", path)
    return units


def _words(heading: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.,:-]", " ", undecorated(heading))
    return fold(spaced)


def _heading_unit(heading: str) -> str | None:
    words = _words(heading)
    if match := _UNIT_IN_HEADING.search(words):
        return _unit(match[1] or match[2])
    return "years" if words.endswith("birthday") else None


def _unit(word: str) -> str | None:
    word = fold(word).removesuffix(".").removesuffix("(s)")
    return next((unit for unit, pattern in AGE_UNITS.items() if re.fullmatch(pattern, word)), None)


def _refuse(column: pd.Series, wrong: pd.Series, problem: str, path: Path) -> None:
    raise InputError(f"{where(column, wrong, path)}: {quote(column[wrong].iloc[0])} {problem}.")
