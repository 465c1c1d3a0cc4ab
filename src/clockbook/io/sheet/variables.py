"""The columns that a study names as covariates or exposures: find them, and refuse useless ones."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from clockbook.errors import InputError, suggest
from clockbook.io.sheet.columns import column_key
from clockbook.io.sheet.samples import SampleSheet
from clockbook.io.values import examples, is_number, quote

_MOST_CODES = 5
"""A column of smoking with more numbers than this holds amounts, not codes."""


def with_variables(sheet: SampleSheet, names: Iterable[str]) -> SampleSheet:
    """Give the sheet a column under each name as typed, if it has one that the name means.

    A name may differ from the heading in letter case and punctuation, or be the heading of a
    column that was read for a role, such as ``Gender``.
    """
    table = sheet.table.copy()
    headings = {name: name for name in table if not name.startswith("sheet_")}
    headings |= {heading: role for role, heading in sheet.columns.items() if role in table}
    for name in names:
        if f"sheet_{name}" in table and name not in table:
            raise InputError(
                f"The name {quote(name)} means something else to the analyses. "
                f"Write {quote(f'sheet_{name}')} for the sheet's column."
            )
        alike = {
            own for heading, own in headings.items() if column_key(heading) == column_key(name)
        }
        if name not in table and (name in headings or len(alike) == 1):
            table[name] = table[headings.get(name) or alike.pop()]
        if column_key(name).startswith("smok") and name in table:
            labels = table[name].dropna().astype("str")
            if labels.nunique() > _MOST_CODES and labels.map(is_number).all():
                table[name] = pd.to_numeric(labels.str.replace(",", "."))
    return replace(sheet, table=table)


def check_variables(samples: pd.DataFrame, names: Iterable[str], key: str) -> None:
    """Refuse a column, listed under a study's `key`, that no regression could use."""
    for name in names:
        if name not in samples:
            hint = suggest(name, samples.columns)
            raise InputError(f"'{key}' names {quote(name)}, which is no column of the sheet.{hint}")
        if problem := _problem(samples[name]):
            raise InputError(f"The column {quote(name)} {problem}, or take it out of '{key}'.")


def _problem(column: pd.Series) -> str:
    known = column.dropna()
    if 2 * len(known) < len(column):
        return f"is empty for {len(column) - len(known):,} of {len(column):,} samples. Fill it in"
    if known.nunique() < 2:
        return "is the same for every sample. Check it"
    if pd.api.types.is_numeric_dtype(known):
        return ""
    labels = known.astype("str").drop_duplicates()
    words = labels[~labels.map(is_number).astype(bool)]
    if len(words) and len(labels) - len(words) > max(len(words), _MOST_CODES):
        return f"holds numbers, but also {examples(words)}. Make those numbers or gaps"
    if len(labels) > max(len(known) / 2, _MOST_CODES):
        return f"has {len(labels):,} labels among {len(known):,} samples. Merge them into a few"
    return ""
