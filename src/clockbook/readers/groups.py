"""Find the groups of a sample sheet, and which of them are the controls."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.readers.cells import examples, fold, is_missing, quote
from clockbook.readers.sheet_columns import GROUP_NAMES, column_key, named_columns

_SURE_WORDS = {"control", "controls", "ctrl", "ctrls", "ctl", "healthy", "hc", "unaffected"}
_CONTROL_WORDS = _SURE_WORDS | {"normal", "con", "ctr", "nc", "cn", "wt", "wildtype"}
_FILLER = {"subject", "subjects", "donor", "donors", "volunteer", "individual", "sample", "group"}
_NO, _YES = {"0", "no", "n", "false"}, {"1", "yes", "y", "true"}
_MOST_GROUPS = 12
_ABOUT_DISEASE = re.compile(
    r"(?!.*(age|year|month|date|duration|onset|score|activity|severity))"
    r".*(disease|diagnos|casecontrol|^group|^(is)?(control|healthy)$)"
)
_LEGEND = re.compile(r"(\w+) *= *([^,;()=]+?) *(?=[,;)]|$| \w+ *=)")


def find_group_column(table: pd.DataFrame, control: Sequence[str] | None, path: Path) -> str | None:
    """Find the column of groups: by its name, or else because it plainly names controls."""
    control = control or ()
    named = [
        column
        for column in named_columns(table, GROUP_NAMES)
        if not table[column].str.startswith("Public on").all()  # GEO's own "status".
    ]
    named += [
        column
        for column in table.columns.drop(named)
        if _ABOUT_DISEASE.match(column_key(column))
        and (1 < table[column].nunique() <= _MOST_GROUPS or _LEGEND.search(column))
    ]
    with_controls = [column for column in named if _controls(_keys(table[column]), control)]
    if with_controls or [column for column in named if column_key(column) == "group"]:
        first = named[0] if column_key(named[0]) == "group" else with_controls[0]
        return _finest(table, first, with_controls, control, path)
    others = [column for column in table.columns if _names_controls(table[column], control)]
    if others:
        return _finest(table, others[0], others, control, path)
    return named[0] if named else None


def read_groups(
    column: pd.Series, control: Sequence[str] | None, path: Path
) -> tuple[pd.DataFrame, list[str]]:
    """Read ``group`` and ``case`` for the rows that have a group, and say what was decided.

    Spellings of one label that differ in case or spacing become the commonest of them.
    """
    column, control = _decoded(column), control or ()
    keys = _keys(column)
    keys = keys[~keys.map(is_missing) | keys.isin(map(_key, control))]
    spelling = column[keys.index].groupby(keys).agg(_usual_spelling)
    controls = _controls(keys, control)
    coded = set(keys) <= _NO | _YES
    inverted = not control and coded and _is_control(fold(str(column.name)).removeprefix("is"))
    where = f"column {quote(str(column.name))}"
    if inverted or (not controls and (control or len(spelling) > 1)):
        problem = (
            f"no group is named {examples(control)}" if control else "the controls are not obvious"
        )
        raise InputError(
            f"{path}: {problem} in {where}, which has {examples(spelling, _MOST_GROUPS)}. Name "
            "their label with --control or 'control:', or set 'columns: {group: none}'."
        )
    if not controls and 0 < len(keys) < len(column):
        raise InputError(
            f"{path}: {where} has {examples(spelling)} and gaps, which may be controls or unknown. "
            "Write 'control' in them or remove their rows, or name their label with --control."
        )
    case = ~keys.isin(controls)
    group = case.map({True: "case", False: "control"}) if coded else keys.map(spelling)
    if not controls:
        notes = [f"No sample is a control: all are {examples(spelling)} in {where}."]
    elif not control and (controls != {"control"} or column_key(str(column.name)) != "group"):
        notes = [f"Controls are those with {examples(spelling[sorted(controls)])} in {where}."]
    else:
        notes = []
    return pd.DataFrame({"group": group.astype("str"), "case": case}), notes


def _usual_spelling(typed: pd.Series) -> str:
    counts = typed.value_counts()
    return max(counts.index, key=lambda label: (counts[label], label.isascii(), -len(label), label))


def _key(label: str) -> str:
    return re.sub(r"(?<=\d)\.0+$", "", fold(label)).removesuffix(".") or fold(label)


def _keys(column: pd.Series) -> pd.Series:
    column = _decoded(column)
    return column.map({label: _key(label) for label in column.unique()})


def _decoded(column: pd.Series) -> pd.Series:
    return column.replace(_legend(column))


def _legend(column: pd.Series) -> dict[str, str]:
    """Read a legend in a column's name, as in ``status (1=control, 2=patient)``."""
    return dict(_LEGEND.findall(str(column.name)))


def _is_control(key: str, words: set[str] = _CONTROL_WORDS) -> bool:
    used = set(re.findall(r"[^\W_]+", re.sub(r"wild.type", "wt", key))) - _FILLER
    return bool(used & words) and used <= _CONTROL_WORDS


def _controls(keys: pd.Series, control: Sequence[str]) -> set[str]:
    labels = set(keys.unique())
    if control:
        return labels & {_key(_legend(keys).get(label, label)) for label in control}
    labels = {label for label in labels if not is_missing(label)}
    if labels <= _NO | _YES:
        return labels & _NO
    # "CN" or "WT" means control on its own, but beside "control" it is something else.
    sure = {label for label in labels if _is_control(label, _SURE_WORDS | {"normal"})}
    return sure or set(filter(_is_control, labels))


def _names_controls(column: pd.Series, control: Sequence[str]) -> bool:
    if not 1 < column.nunique() <= _MOST_GROUPS:
        return False
    keys = _keys(column)
    if control:
        return bool(_controls(keys, control))
    return any(_is_control(key, _SURE_WORDS) for key in keys.unique())


def _finest(
    table: pd.DataFrame, first: str, columns: list[str], control: Sequence[str], path: Path
) -> str:
    """Choose between columns that agree on who is a control, and refuse those that do not."""
    if column_key(first) == "group":
        return first

    def is_control(column: str) -> pd.Series:
        keys = _keys(table[column])
        return keys.isin(_controls(keys, control))

    if rivals := [column for column in columns if not is_control(column).equals(is_control(first))]:
        raise InputError(
            f"{path}: columns {quote(first)} and {quote(rivals[0])} name different controls. "
            "Choose one with 'columns: {group: NAME}' in the study file, or name it 'group'."
        )
    return max(columns, key=lambda column: table[column].nunique())
