"""The cell fractions of a sample sheet, told from counts and other measures by their sum."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pandas as pd

from clockbook.io.sheet.columns import column_key
from clockbook.io.tables import to_numbers
from clockbook.io.values import examples, fold, is_number, to_number

_TYPES = {
    "cell_gran": "gran|granulocytes?",
    "cell_neu": "neu|neut|neutro|neutrophils?",
    "cell_eos": "eos|eosino|eosinophils?",
    "cell_baso": "baso?|basophils?",
    "cell_lymph": "lym|lymph|lymphocytes?",
    "cell_cd4t": "cd4t?",
    "cell_cd8t": "cd8t?",
    "cell_b": "b",
    "cell_nk": "nk",
    "cell_mono": "mono|monocytes?",
    "cell_epi": "epi|epithelial",
    "cell_fib": "fib|fibroblasts?",
    "cell_immune": "ic|immune|leukocytes?",
    "cell_neuron": "neurons?|neuronal|neunpos",
    "cell_glia": "glia|glial|neunneg",
}
_SUBTYPES = {
    "cell_gran": ("cell_neu", "cell_eos", "cell_baso"),
    "cell_lymph": ("cell_cd4t", "cell_cd8t", "cell_b", "cell_nk"),
}
_DECORATION = re.compile(r"^(cell(count)?|prop|frac|pct)|(cells?)?(prop|frac|pct|percent)?$")
_SHARE = re.compile(r"%|prop|frac|pct|percent")
_TOLERANCE = 0.2  # Unconstrained deconvolution misses 1 by up to about this much.


def find_cell_columns(
    table: pd.DataFrame, stated: Mapping[str, str | None]
) -> tuple[dict[str, str], list[str]]:
    """Find the columns that name cell types and sum to about 1 or 100, and note those that do not.

    Columns that the user has named are fractions whatever their sum.
    """
    numbers = cache(lambda name: _numbers(table[name]))
    known: dict[str, str] = {}
    prefixed: dict[str, str] = {}
    # Of a count and a percentage of one type, the percentage comes last and stays.
    for name in sorted(table.columns, key=lambda name: bool(_SHARE.search(fold(name)))):
        key = _DECORATION.sub("", column_key(name))
        role = next((role for role, names in _TYPES.items() if re.fullmatch(names, key)), None)
        if (role or fold(name).startswith("cell_")) and numbers(name).notna().any():
            (known if role else prefixed)[role or fold(name)] = name
    known = {role: name for role, name in known.items() if role not in stated}
    prefixed = {role: name for role, name in prefixed.items() if role not in stated}
    named = {role: name for role, name in stated.items() if role.startswith("cell_") and name}

    def miss(columns: Mapping[str, str]) -> float:
        total = sum(numbers(name).fillna(0) for name in columns.values())
        total = pd.Series(total)[lambda total: total > 0]
        return min((total / whole - 1).abs().quantile(0.75) for whole in (1, 100))

    readings = [
        {role: name for role, name in found.items() if role not in dropped} | named
        for found in (known, known | prefixed)
        for dropped in _overlaps(known)
    ]
    fitting = [found for found in readings if len(found) > 1 and miss(found) < _TOLERANCE]
    if fitting and (known or named or len(prefixed) > 2):
        return min(fitting, key=miss), []
    unused = list((known | prefixed).values())
    meant = len(unused) > 1 or any(fold(name).startswith("cell_") for name in unused)
    note = f"Not taken as cell fractions, which sum to 1 or 100: {examples(unused, 8)}."
    return named, [note] if meant else []


def read_cell_fractions(
    table: pd.DataFrame, columns: Mapping[str, str], path: Path
) -> tuple[pd.DataFrame, list[str]]:
    """Read fractions, or percentages as fractions, under the names of their roles."""
    cells = pd.DataFrame(
        {role: to_numbers(table[name].str.rstrip("% "), path) for role, name in columns.items()},
        index=table.index,
    )
    if cells.sum(axis="columns", min_count=1).dropna().median() > 2:
        return cells / 100, ["The cell fractions are percentages, and were divided by 100."]
    return cells, []


def _overlaps(known: Mapping[str, str]) -> list[set[str]]:
    """List what to leave out so as to count no cell twice: totals, their parts, or nothing."""
    totals = {
        total for total, parts in _SUBTYPES.items() if total in known and known.keys() & parts
    }
    return [totals, {part for total in totals for part in _SUBTYPES[total]}, set()]


def _numbers(column: pd.Series) -> pd.Series:
    cells = column.str.rstrip("% ")
    return cells.map(lambda cell: to_number(cell) if is_number(cell) else None).astype(float)
