"""Sample sheets: who each sample is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.readers import sheet_columns
from clockbook.readers.ages import read_ages
from clockbook.readers.cells import (
    examples,
    fold,
    is_missing,
    is_number,
    is_total,
    quote,
    to_number,
)
from clockbook.readers.groups import find_group_column, read_groups
from clockbook.readers.sample_ids import BARCODE, match_samples
from clockbook.readers.series import is_series_matrix, read_series_header
from clockbook.readers.tables import find_column, read_table, to_numbers, where

__all__ = ["SampleSheet", "left_out_note", "match_samples", "read_samples"]

_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d\d")
_RESERVED = frozenset(
    {"sample", "age", "group", "case", "cohort", "sex", "batch", "donor", "smoking", "file"}
    | {"source", "panel", "simulated", "matrix_id", "split", "audit", "train", "validation"}
    | {"shifts", "test", "screened", "labelled", "content", "depth", "coverage", "fold"}
    | {"cells", "cells_estimated"}
)
_OTHER_NAMES = ("title", "source_name", "source_name_ch1", "description", "supplementary_file")


@dataclass(frozen=True)
class SampleSheet:
    """The samples of a cohort.

    Attributes
    ----------
    table
        Indexed by sample ID: ``age``, ``group`` and ``case``, then those of ``sex``, ``batch``,
        ``donor``, ``cohort``, ``smoking``, ``file`` and ``cell_*`` that the sheet has.
    notes
        What was decided or left out, as sentences.
    age_unit
        ``"years"``, ``"months"``, ``"weeks"`` or ``"days"``; None if nothing states it.
    aliases
        Other names by which a matrix may know each sample, for `match_samples`.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    age_unit: str | None
    aliases: pd.DataFrame
    columns: dict[str, str]

    def describe(self) -> str:
        """Say in a few lines what was understood. No sample is named."""
        roles = ", ".join(f"{role} = {quote(name)}" for role, name in self.columns.items())
        lines = [f"Columns: {roles}."]
        if "age" in self.table:
            lines.append(f"Ages: in {self.age_unit or 'no stated unit'}.")
            sizes = self.table.groupby(["case", "group"]).size()
            groups = (
                f"{n:,} {quote(g)}{'' if case else ' (controls)'}" for (case, g), n in sizes.items()
            )
            lines.append(f"Samples: {', '.join(groups)}.")
        return "\n".join(lines)


def read_samples(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    control: str | Sequence[str] | None = None,
    age_unit: str | None = None,
    need_age: bool = True,
) -> SampleSheet:
    """Read a sample sheet, or the samples of a GEO series matrix.

    A sample without an age or a group is left out and named in the notes. Without a column of
    groups, everyone is a control.

    Parameters
    ----------
    path
        Any table that `read_table` reads, or a series matrix.
    columns
        The sheet's name for a column, where it is not obvious: ``{"age": "Age at exam"}``.
        ``{"group": "none"}`` ignores groups.
    control
        The label of the control group, where it is not obvious.
    age_unit
        Give ages in this unit, and take it for ages of no stated unit.
    need_age
        If false, only identify the samples: ``age``, ``group`` and ``case`` are not read.
    """
    path, columns = Path(path), columns or {}
    control = [control] if isinstance(control, str) else list(control or ())
    text = _read_text(path, columns)
    stated = sheet_columns.stated_columns(text, columns, path)
    age = (stated.get("age") or sheet_columns.age_column(text, path)) if need_age else None
    headings = list(text.columns)
    text, ids = _identify(text, stated.get("sample"), age, path)
    table, unit, group = text[[]], None, None
    notes: list[str] = []
    if age is not None:
        ages, unit = read_ages(text[age], path, age_unit)
        if ages.isna().all():
            raise InputError(f"{path}: no sample has an age in column {quote(age)}. Fill it in.")
        group = stated["group"] if "group" in stated else find_group_column(text, control, path)
        groups, notes = _read_groups(text, group, control, path)
        if group is None and "group" not in stated:
            notes.append("The sheet names no groups, so every sample counts as a control.")
        table = ages.dropna().to_frame("age").join(groups, how="inner")
        notes += left_out_note(ids[ages.isna()], "no age")
        notes += left_out_note(ids[ages.notna()].drop(table.index), "no group")
        if table.empty:
            raise InputError(f"{path}: no sample has both an age and a group. Fill them in.")

    aliases = _aliases(text) if "sample" not in stated else text[[]]
    fields = sheet_columns.optional_columns(text.drop(columns=group or [])) | stated
    details, detail_notes = _read_details(text, fields, aliases, path)
    index = pd.Index(ids[table.index], name="sample")
    roles = {"sample": str(ids.name), "age": age, "group": group} | fields
    taken = {role: name for role, name in roles.items() if name is not None}
    own = _own_columns(text[[name for name in headings if name not in taken.values()]])
    return SampleSheet(
        table.join(details).join(own).set_axis(index),
        (*notes, *detail_notes),
        unit,
        aliases.loc[table.index].set_axis(index),
        taken,
    )


def _own_columns(text: pd.DataFrame) -> pd.DataFrame:
    own = {}
    for heading in text.columns:
        name = (
            f"sheet_{heading}" if heading in _RESERVED or heading.startswith("cell_") else heading
        )
        cells = text[heading].mask(text[heading].map(is_missing))
        numeric = cells.dropna().map(is_number).all()
        own[name] = cells.map(to_number, na_action="ignore").astype(float) if numeric else cells
    return pd.DataFrame(own, index=text.index)


def _read_text(path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    if is_series_matrix(path):
        return read_series_header(path).samples
    stated = set(map(fold, columns.values()))
    text = read_table(
        path, expect=lambda name: sheet_columns.is_known_column(name) or fold(name) in stated
    )
    if text.empty:
        raise InputError(f"{path} has a header but no samples. Add a row for each.")
    return text


def _identify(
    text: pd.DataFrame, stated: str | None, age: str | None, path: Path
) -> tuple[pd.DataFrame, pd.Series]:
    """Keep the rows that are samples, and give their IDs."""
    text = _with_barcodes(text)
    candidates = [stated] if stated else sheet_columns.id_columns(text)
    if not candidates:
        raise InputError(
            f"{path} has no sample IDs in any of {examples(text.columns, 12)}. "
            "Name one 'sample', or set 'columns: {sample: NAME}' in the study file."
        )
    ids = text[candidates[0]]
    # Rows of totals, of units and of footnotes are not samples.
    summary = ids.mask(ids == "", text.iloc[:, 0]).map(is_total)
    remark = (ids == "") | ids.str.startswith("#")
    has_data = text[age].str.contains(r"\d") if age else (text != "").sum(axis="columns") > 1
    text = text[~summary & (has_data | ~remark)]
    ids = ids[text.index]
    if (ids == "").any():
        raise InputError(f"{where(ids, ids == '', path)}: the sample has no ID. Give it one.")
    _refuse_rounded(ids, path)
    if ids.duplicated().any():
        raise InputError(
            f"{path} has duplicate sample IDs in column {quote(str(ids.name))}: "
            f"{examples(ids[ids.duplicated()].unique())}. Make each one unique, or choose another "
            "column with 'columns: {sample: NAME}' in the study file."
        )
    return text, ids


def _with_barcodes(text: pd.DataFrame) -> pd.DataFrame:
    """Join slide and position into the name that array software gives each sample."""
    slide = find_column(text, ["sentrix_id", "sentrix_barcode", "slide", "chip", "chip_id"])
    position = find_column(text, ["sentrix_position", "array", "position", "chip_position"])
    if slide is None or position is None or "Sentrix" in text:
        return text
    return text.assign(Sentrix=(text[slide] + "_" + text[position]).replace("_", ""))


def _aliases(text: pd.DataFrame) -> pd.DataFrame:
    """Gather the columns whose every value is different, other than mere row numbers."""
    names = [*sheet_columns.id_columns(text), *(name for name in _OTHER_NAMES if name in text)]
    aliases = text[list(dict.fromkeys(names))]
    if "title" in text:  # GEO's titles often wrap the matrix's name in a description.
        words = text["title"].str.replace(r"[\[\](),:;]", " ", regex=True).str.split()
        aliases = aliases.assign(
            **{"the title's first word": words.str[0], "the title's last word": words.str[-1]}
        )
    aliases = aliases.mask(aliases == "")
    return aliases[
        [
            name
            for name, column in aliases.items()
            if column.dropna().is_unique
            and not (str(name).startswith("Unnamed: ") and column.dropna().map(is_number).all())
        ]
    ]


def _read_groups(
    text: pd.DataFrame, column: str | None, control: Sequence[str], path: Path
) -> tuple[pd.DataFrame, list[str]]:
    if column is not None:
        return read_groups(text[column], control, path)
    if control:
        raise InputError(
            f"{path} has no column with the group {examples(control)}. "
            "Check the label, or set 'columns: {group: NAME}' in the study file."
        )
    return pd.DataFrame({"group": "control", "case": False}, index=text.index), []


def _read_details(
    text: pd.DataFrame, fields: Mapping[str, str | None], aliases: pd.DataFrame, path: Path
) -> tuple[pd.DataFrame, list[str]]:
    details, notes = pd.DataFrame(index=text.index), []
    for field, column in fields.items():
        if column is None or field in ("sample", "age", "group"):
            continue
        if field.startswith("cell_"):
            details[field] = to_numbers(text[column].str.rstrip("% "), path)
        else:
            details[field] = _read_labels(text[column], field, path)
    cells = details.filter(regex="^cell_")
    if 50 < cells.sum(axis="columns", min_count=1).dropna().median() < 150:
        details[cells.columns] = cells / 100
        notes.append("The cell fractions are percentages, and were divided by 100.")
    if "batch" not in fields and (slides := _slides(aliases)) is not None:
        details["batch"] = slides
        notes.append("The sheet names no batch, so each sample's slide is taken as its batch.")
    return details, notes


def _read_labels(column: pd.Series, field: str, path: Path) -> pd.Series:
    _refuse_rounded(column, path)
    if field == "smoking":  # "None" is an answer here.
        labels = column.mask(column.map(is_missing) & (column.map(fold) != "none"))
    else:
        labels = column.mask(column.map(is_missing))
    if field in ("file", "donor"):
        return labels
    keys = labels.map(lambda label: fold(label).removesuffix(".0"), na_action="ignore")
    labels = labels.str.removesuffix(".0").groupby(keys).transform("first")
    return keys.map(_SEXES).fillna(labels).astype("str") if field == "sex" else labels


def _slides(aliases: pd.DataFrame) -> pd.Series | None:
    for _, names in aliases.items():
        slides = names.astype("str").str.extract(BARCODE, expand=False)
        if slides.notna().all():
            return slides
    return None


def _refuse_rounded(column: pd.Series, path: Path) -> None:
    """Refuse what Excel makes of a long number, which merges different slides into one."""
    rounded = column.str.match(_ROUNDED.pattern)
    if rounded.any():
        raise InputError(
            f"{where(column, rounded, path)}: {quote(column[rounded].iloc[0])} is a long number "
            "that a spreadsheet has rounded. Format the column as text and enter it again."
        )


def left_out_note(ids: pd.Series | pd.Index, reason: str) -> list[str]:
    """Name every sample that is left out for one reason, if any is."""
    return [f"Left out for having {reason} ({len(ids):,}): {', '.join(ids)}."] if len(ids) else []
