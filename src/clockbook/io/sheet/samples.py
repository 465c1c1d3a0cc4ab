"""Sample sheets: who each sample is."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError, suggest
from clockbook.io.sample_ids import BARCODE
from clockbook.io.series import is_series_matrix, read_series_header, split_characteristics
from clockbook.io.sheet import columns as sheet_columns
from clockbook.io.sheet.ages import DAYS, find_age_column, find_unit_column, read_ages
from clockbook.io.sheet.cell_fractions import find_cell_columns, read_cell_fractions
from clockbook.io.sheet.columns import how_to_name
from clockbook.io.sheet.groups import find_group_column, read_groups
from clockbook.io.sheet.in_matrix import probe_columns, without_betas
from clockbook.io.sheet.labels import find_label_column, read_labels, refuse_rounded
from clockbook.io.sheet.survival import read_survival
from clockbook.io.tables import choose_table, find_column, read_parts, to_numbers, where
from clockbook.io.values import counted, examples, fold, is_missing, is_number, is_total, quote

_RESERVED = frozenset(
    {"sample", "age", "group", "case", "cohort", "sex", "batch", "donor", "smoking", "file"}
    | {"source", "panel", "simulated", "matrix_id", "split", "audit", "train", "validation"}
    | {"shifts", "test", "screened", "labelled", "content", "depth", "coverage", "fold"}
    | {"cells", "cells_estimated", "conversion", "flags", "matches"}
    | {"visit", "time", "event"}
)
"""Names that mean something to the analyses, which a user's own column must not take."""

_OTHER_NAMES = ("title", "source_name", "source_name_ch1", "description", "supplementary_file")
_CODE = r"0\d+|\d{16,}"
"""Digits that would not survive as a number."""


@dataclass(frozen=True)
class SampleSheet:
    """The samples of a cohort.

    Attributes
    ----------
    table
        Indexed by sample ID: ``age``, ``group`` and ``case``, then those of ``sex``, ``batch``,
        ``donor``, ``cohort``, ``smoking``, ``visit``, ``file``, ``cell_*``, ``time`` and ``event``
        that the sheet has, then its other columns. One whose heading the analyses reserve is kept
        as ``sheet_<heading>``.
    notes
        What was decided or left out, as sentences.
    age_unit
        ``"years"``, ``"months"``, ``"weeks"`` or ``"days"``; None if nothing states it.
    aliases
        Other names by which a matrix may know each sample, for `match_samples`.
    columns
        The heading that each role was read from.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    age_unit: str | None
    aliases: pd.DataFrame
    columns: dict[str, str]

    def describe(self) -> str:
        """Say in a few lines what was understood. No sample is named."""
        roles = (
            role if name == role else f"{role} from {quote(name)}"
            for role, name in self.columns.items()
        )
        lines = [f"Columns: {', '.join(roles)}."]
        if "age" in self.table:
            lines.append(f"Ages: in {self.age_unit or 'no stated unit, so taken as years'}.")
        if "group" in self.columns:
            sizes = self.table.value_counts(["case", "group"]).sort_index().reset_index()
            groups = (
                f"{count:,} {quote(group)}{'' if case else ' (controls)'}"
                for case, group, count in sizes.itertuples(index=False)
            )
            lines.append(f"Groups: {', '.join(groups)}.")
        elif "group" in self.table:
            lines.append(f"Samples: {len(self.table):,}, not divided into groups.")
        if "batch" in self.table and "batch" not in self.columns:
            lines.append(f"Batches: {counted(self.table['batch'].nunique(), 'slide')}, by barcode.")
        return "\n".join(lines)


def read_samples(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    control: str | Sequence[str] | None = None,
    age_unit: str | None = None,
    need_age: bool = True,
) -> SampleSheet:
    """Read a sample sheet, or what a beta matrix or a GEO series matrix says of its samples.

    A sample without an age or a group is left out and named in the notes. Without a column of
    groups, everyone is a control.

    Parameters
    ----------
    path
        Any table that `read_table` reads, or a matrix with ages above or beside its probes.
    columns
        The sheet's heading for a role, where it is not obvious: ``{"age": "Age at entry"}``.
        ``{"group": "none"}`` ignores groups.
    control
        The label or labels of the controls, where they are not obvious.
    age_unit
        Give ages in this unit, and take it for ages of no stated unit.
    need_age
        If false, only identify the samples: ``age``, ``group`` and ``case`` are not read.

    Raises
    ------
    InputError
        If the sheet has more than one reading. The message names the option that settles it.
    """
    if age_unit is not None and age_unit not in DAYS:
        raise InputError(f"{quote(age_unit)} is not a unit of age.{suggest(age_unit, DAYS)}")
    path = Path(path)
    control = [control] if isinstance(control, str) else [str(label) for label in control or ()]
    text = _read_text(path, columns or {})
    roles = sheet_columns.stated_columns(text, columns or {}, path)
    headings, ids_stated = text.columns, "sample" in roles
    if not need_age:
        roles |= dict.fromkeys(["age", "age_unit", "group"])
    elif "age" not in roles:
        roles["age"] = find_age_column(text, path)

    text = _with_barcodes(text)
    ids, notes = _identify(text, roles.get("sample"), roles["age"], path)
    text, roles["sample"] = text.loc[ids.index], str(ids.name)
    aliases = text[[]] if ids_stated else _aliases(text)

    table, unit = text[[]], None
    if need_age:
        roles.setdefault("age_unit", find_unit_column(_unclaimed(text, roles)))
        if "group" not in roles:
            roles["group"] = find_group_column(_unclaimed(text, roles), control, path)
            if roles["group"] is None:
                notes.append("The sheet names no groups, so every sample counts as a control.")
        table, unit, people_notes = _read_people(text, roles, control, age_unit, path)
        notes += people_notes
    details, roles, detail_notes = _read_details(text, roles, aliases, path)

    order = dict.fromkeys([*sheet_columns.ROLES, *roles])
    taken = {role: name for role in order if (name := roles.get(role)) is not None}
    own = _own_columns(_unclaimed(text[headings], taken), path)
    index = pd.Index(ids[table.index], name="sample")
    return SampleSheet(
        table.join(details).join(own).set_axis(index),
        (*notes, *detail_notes),
        unit,
        aliases.loc[table.index].set_axis(index),
        taken,
    )


def left_out_note(ids: pd.Series | pd.Index, reason: str) -> list[str]:
    """Name every sample that is left out for one reason, if any is."""
    return [f"Left out for having {reason} ({len(ids):,}): {', '.join(ids)}."] if len(ids) else []


def _read_text(path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    if is_series_matrix(path):
        return read_series_header(path).samples
    stated = set(map(fold, columns.values()))
    parts = read_parts(path, skip=probe_columns)
    text = choose_table(
        {name: without_betas(rows) for name, rows in parts.items()},
        lambda name: sheet_columns.is_known_column(name) or fold(name) in stated,
        path,
    )
    if text.empty:
        raise InputError(f"{path} has a header but no samples. Add a row for each.")
    return split_characteristics(text)


def _unclaimed(text: pd.DataFrame, roles: Mapping[str, str | None]) -> pd.DataFrame:
    return text[[name for name in text.columns if name not in roles.values()]]


def _identify(
    text: pd.DataFrame, stated: str | None, age: str | None, path: Path
) -> tuple[pd.Series, list[str]]:
    """Give the IDs of the rows that are samples, and note those taken for totals."""
    candidates = [stated] if stated else sheet_columns.id_columns(text)
    if not candidates:
        raise InputError(
            f"{path} has no sample IDs in any of {examples(text.columns, 12)}. "
            f"Name their column with {how_to_name('sample')}."
        )
    ids = text[candidates[0]]
    # Rows of units and of footnotes are not samples, nor are the totals below the last sample.
    has_data = text[age].str.contains(r"\d") if age else (text != "").sum(axis="columns") > 1
    ids = ids[has_data | ((ids != "") & ~ids.str.startswith("#"))]
    if ids.empty:
        raise InputError(f"{path} has a header but no samples. Add a row for each.")
    labels = ids.mask(ids == "", text.iloc[:, 0])
    totals = labels.map(is_total).astype(bool)
    totals &= (ids == "") | (totals | ~has_data[ids.index])[::-1].cummin()[::-1]
    ids = ids[~totals]
    if (ids == "").any():
        raise InputError(f"{where(ids, ids == '', path)}: the sample has no ID. Give it one.")
    refuse_rounded(ids, path)
    if ids.duplicated().any():
        raise InputError(
            f"{path} has duplicate sample IDs in column {quote(str(ids.name))}: "
            f"{examples(ids[ids.duplicated()].unique())}. Make each one unique, or name another "
            f"column with {how_to_name('sample')}."
        )
    return ids, left_out_note(labels[totals], "the name and place of a row of totals")


def _with_barcodes(text: pd.DataFrame) -> pd.DataFrame:
    """Join slide and position into the name that array software gives each sample."""
    slide = find_column(text, sheet_columns.SLIDE_NAMES)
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


def _read_people(
    text: pd.DataFrame,
    roles: Mapping[str, str | None],
    control: Sequence[str],
    unit: str | None,
    path: Path,
) -> tuple[pd.DataFrame, str | None, list[str]]:
    """Read ``age``, ``group`` and ``case`` for the rows that have them, and the unit of age."""
    cells = {role: text[name] for role, name in roles.items() if name is not None}
    ages, unit = read_ages(cells["age"], path, unit, cells.get("age_unit"))
    if ages.isna().all():
        raise InputError(
            f"{path}: no sample has an age in column {quote(str(ages.name))}. Fill it in."
        )
    if "group" in cells:
        groups, notes = read_groups(cells["group"], control, path)
    elif control:
        raise InputError(
            f"{path} has no column with the group {examples(control)}. "
            f"Check the label, or name the column with {how_to_name('group')}."
        )
    else:
        groups, notes = pd.DataFrame({"group": "control", "case": False}, index=text.index), []
    table = ages.dropna().to_frame("age").join(groups, how="inner")
    if table.empty:
        raise InputError(f"{path}: no sample has both an age and a group. Fill them in.")
    notes += left_out_note(cells["sample"][ages.isna()], "no age")
    notes += left_out_note(cells["sample"][ages.notna()].drop(table.index), "no group")
    return table, unit, notes


def _read_details(
    text: pd.DataFrame, roles: Mapping[str, str | None], aliases: pd.DataFrame, path: Path
) -> tuple[pd.DataFrame, dict[str, str | None], list[str]]:
    """Read the labels and the cell fractions, and give every role with theirs added."""
    free = _unclaimed(text, {**roles, "sample": None})  # IDs may also name donors or files.
    found = {
        role: roles[role] if role in roles else find_label_column(free, role, path)
        for role in sheet_columns.LABEL_NAMES
    }
    labels = {role: read_labels(text[name], role, path) for role, name in found.items() if name}
    cell_columns, notes = find_cell_columns(text, roles)
    cells, cell_notes = read_cell_fractions(text, cell_columns, path)
    n_batches = labels["batch"].nunique() if "batch" in labels else 0
    slides = _slides(aliases) if "batch" not in roles and n_batches < 2 else None
    if slides is not None and slides.nunique() > n_batches:
        labels["batch"], found["batch"] = slides, None
        notes.append("The sheet names no batches, so each sample's slide is taken as its batch.")
    details = pd.DataFrame(labels, index=text.index).join(cells)
    time, event = (text.get(roles.get(role)) for role in ("time", "event"))
    if time is not None or event is not None:
        details = details.join(read_survival(time, event, path))
    return details, {**roles, **found, **cell_columns}, [*notes, *cell_notes]


def _slides(aliases: pd.DataFrame) -> pd.Series | None:
    for _, names in aliases.items():
        slides = names.astype("str").str.extract(BARCODE, expand=False)
        if slides.notna().all():
            return slides
    return None


def _own_columns(text: pd.DataFrame, path: Path) -> pd.DataFrame:
    own = {}
    for heading in text.columns:
        name = heading
        while name in _RESERVED or name.startswith("cell_") or (name != heading and name in text):
            name = f"sheet_{name}"
        own[name] = _numbers_or_text(text[heading], path)
    return pd.DataFrame(own, index=text.index)


def _numbers_or_text(column: pd.Series, path: Path) -> pd.Series:
    with suppress(InputError):
        if not column.str.fullmatch(_CODE).any():
            return to_numbers(column, path)
    return column.mask(column.map(is_missing) & (column.map(fold) != "none"))  # "None" answers.
