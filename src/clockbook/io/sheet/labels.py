"""The columns of a sample sheet that sort samples: sex, batch, donor, visit and the like."""

import re
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.sheet.columns import (
    LABEL_NAMES,
    column_key,
    named_columns,
    splits,
    which_column,
)
from clockbook.io.tables import where
from clockbook.io.values import examples, fold, is_missing, quote

_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}
_ROUNDED = r"\d([.,]\d{1,5})?E\+\d\d"


def find_label_column(table: pd.DataFrame, role: str, path: Path) -> str | None:
    """Find the column for a role. Several are one reading if they nest, as slides in plates."""
    found = named_columns(table, LABEL_NAMES[role])
    if role == "donor":  # A column "subject" may say no more than patient or control.
        found = [name for name in found if _names_people(table[name])]
    if role != "batch":
        found = [name for name in found if column_key(name) == role] or found
    keys = {name: _keys(table[name]) for name in found}
    found = [name for name in found if keys[name].nunique() > 1] or found
    for name in found[1:]:
        if not (splits(keys[found[0]], keys[name]) or splits(keys[name], keys[found[0]])):
            raise which_column(role, found, path)
    return next(iter(found), None)


def read_labels(column: pd.Series, role: str, path: Path) -> pd.Series:
    """Read a column as text, with NaN for a gap.

    Spellings that differ in letter case, spacing, leading zeros or a spreadsheet's ``.0`` become
    the first of them.
    """
    refuse_rounded(column, path)
    if role == "file":
        return column.mask(column.map(is_missing))
    keys = _keys(column)
    if role == "smoking":  # "None" is an answer here.
        keys = keys.mask(column.map(fold) == "none", "none")
    labels = column.str.removesuffix(".0").groupby(keys).transform("first").astype("str")
    if role == "donor":
        _refuse_lookalikes(labels, path)
    return keys.map(_SEXES).fillna(labels).astype("str") if role == "sex" else labels


def refuse_rounded(column: pd.Series, path: Path) -> None:
    """Refuse what Excel makes of a long number, which merges different slides into one."""
    rounded = column.str.match(_ROUNDED)
    if rounded.any():
        raise InputError(
            f"{where(column, rounded, path)}: {quote(column[rounded].iloc[0])} is a long number "
            "that a spreadsheet has rounded. Format the column as text and enter it again."
        )


def _names_people(column: pd.Series) -> bool:
    return bool(re.search("donor|id$", column_key(str(column.name)))) or column.nunique() > 2


def _keys(column: pd.Series) -> pd.Series:
    keys = column.map(lambda label: re.sub(r"^0*(\d+)(\.0)?$", r"\1", fold(label)))
    return keys.mask(column.map(is_missing))


def _refuse_lookalikes(donors: pd.Series, path: Path) -> None:
    """Refuse ``P-01`` beside ``P1``: as two people, one could be both trained and tested on."""
    spellings: dict[tuple[str, ...], str] = {}
    for donor in donors.dropna().unique():
        parts = tuple(part.lstrip("0") for part in re.findall(r"[^\W\d_]+|\d+", fold(donor)))
        if (other := spellings.setdefault(parts, donor)) != donor:
            raise InputError(
                f"{where(donors, donors == donor, path)}: {examples([other, donor])} may be one "
                "donor or two. Spell them alike, or give them plainly different names."
            )
