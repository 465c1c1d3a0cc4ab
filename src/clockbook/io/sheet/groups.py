"""Find the groups of a sample sheet, and which of them are the controls."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.sheet.columns import (
    GROUP_NAMES,
    column_key,
    how_to_name,
    is_known_column,
    named_columns,
    splits,
    which_column,
)
from clockbook.io.values import examples, fold, is_missing, quote

_SURE_WORDS = {"control", "controls", "ctrl", "ctrls", "ctl", "healthy", "hc", "unaffected"}
_SHORT_FORMS = {"con", "ctr", "nc", "cn", "wt", "wildtype"}  # These have other meanings too.
_CONTROL_WORDS = _SURE_WORDS | _SHORT_FORMS | {"normal"}
_FILLER = {"subject", "subjects", "donor", "donors", "volunteer", "individual", "sample", "group"}
_QUALIFIER = re.compile(r"\w+[ -]free\b|\b((age|sex|and)\W+)*matched\b")
_MAYBE_CONTROL = re.compile(r"control(?!le)|ctrl|(?<!un)healthy|^no disease$")
_NO, _YES = {"0", "no", "n", "false"}, {"1", "yes", "y", "true"}
_MOST_GROUPS = 12
_VAGUE_NAMES = ("status", "condition")
_ABOUT_DISEASE = re.compile(
    r"(?!.*(age|year|month|date|duration|onset|score|activity|severity))"
    r".*(disease|diagnos|casecontrol|^group|^(is)?(control|healthy)$)"
)
_LEGEND = re.compile(r"(\w+) *= *([^,;()=]+?) *(?=[,;)]|$| \w+ *=)")


def find_group_column(table: pd.DataFrame, control: Sequence[str] | None, path: Path) -> str | None:
    """Find the column of groups, if every column that could be it has the same controls.

    Of those, ``group`` is taken, or else the one that tells the most diseases apart.
    """
    clear, vague, unnamed = _candidates(table, control or ())
    candidates = [*clear, *vague, *unnamed]
    controls = {name: _control_rows(table[name], control or ()) for name in candidates}
    led = [name for name in candidates if controls[name].any()]
    standard = [name for name in led if column_key(name) == "group"]
    if standard:
        candidates = led = standard if control else [name for name in led if name in clear]
    elif control and led:
        candidates = led = [name for name in led if name not in unnamed] or led
    elif set(led) & set(clear):  # Beside a diagnosis, a "status" of pass and fail is no rival.
        candidates = [name for name in candidates if name in clear or name in led]
    if not led:
        if len(candidates) > 1 or (vague and table[vague[0]].nunique() == 1):
            raise which_column("group", candidates, path)
        return next(iter(candidates), None)
    if not clear and not control and _is_coded(_keys(table[led[0]])):
        # Under a vague name, yes and no may as well be those of any other such column.
        others = [name for name in table.columns.drop(candidates) if not is_known_column(name)]
        candidates += [name for name in others if _is_coded(_keys(table[name]))]
    split = controls[led[0]]
    if not all(
        controls[name].equals(split) if name in led else splits(split, _keys(table[name]))
        for name in candidates
    ):
        raise which_column("group", candidates, path)
    return max(standard or led, key=lambda name: table[name].nunique())


def read_groups(
    column: pd.Series, control: Sequence[str] | None, path: Path
) -> tuple[pd.DataFrame, list[str]]:
    """Read ``group`` and ``case`` for the rows that have a group, and say what was decided.

    Spellings of one label that differ in case or spacing become the commonest of them.
    """
    column, control = column.replace(_legend(column)), control or ()
    keys = _keys(column)
    keys = keys[~keys.map(is_missing) | keys.isin(map(_key, control))]
    spelling = column[keys.index].groupby(keys).agg(_usual_spelling)
    controls = _controls(keys, control)
    where = f"column {quote(str(column.name))}"
    if problem := _doubt(keys, controls, control):
        raise InputError(
            f"{path}: {problem} in {where}, which has {examples(spelling, _MOST_GROUPS)}. Name "
            "each label of controls with --control LABEL (or 'control:' in the study file), or "
            f"another column, or none, with {how_to_name('group')}."
        )
    if not controls and 0 < len(keys) < len(column):
        raise InputError(
            f"{path}: {where} has {examples(spelling)} and gaps, which may be controls or unknown. "
            "Write 'control' in them or remove their rows, or name their label with --control."
        )
    case = ~keys.isin(controls)
    coded = set(keys) <= _NO | _YES
    group = case.map({True: "case", False: "control"}) if coded else keys.map(spelling)
    if not controls:
        notes = [f"No sample is a control: all are {examples(spelling)} in {where}."]
    elif not control and (controls != {"control"} or column_key(str(column.name)) != "group"):
        notes = [f"Controls are those with {examples(spelling[sorted(controls)])} in {where}."]
    else:
        notes = []
    return pd.DataFrame({"group": group.astype("str"), "case": case}), notes


def _candidates(
    table: pd.DataFrame, control: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    """List the columns named for groups, those that may be, and others that name controls."""
    named = [
        name
        for name in named_columns(table, GROUP_NAMES)
        if not table[name].str.startswith("Public on").all()  # GEO's own "status".
    ]
    clear = [name for name in named if column_key(name) not in _VAGUE_NAMES]
    vague, unnamed = [name for name in named if name not in clear], []
    for name in table.columns.drop(named):
        few_labels = 1 < table[name].nunique() <= _MOST_GROUPS
        if _ABOUT_DISEASE.match(column_key(name)) and (few_labels or _LEGEND.search(name)):
            (clear if _LEGEND.search(name) else vague).append(name)
        elif few_labels and _names_controls(_keys(table[name]), control):
            unnamed.append(name)
    return clear, vague, unnamed


def _doubt(keys: pd.Series, controls: set[str], control: Sequence[str]) -> str | None:
    """Say why the controls cannot be told from the patients, if they cannot."""
    if control:
        absent = [label for label in control if not _controls(keys, [label])]
        return f"no group is named {examples(absent)}" if absent else None
    others = set(keys) - controls
    inverted = set(keys) <= _NO | _YES and _is_control(fold(str(keys.name)).removeprefix("is"))
    if inverted or (not controls and len(others) > 1):
        return "the controls are not obvious"
    if any(_words(key) & _CONTROL_WORDS or _MAYBE_CONTROL.search(key) for key in others):
        return "it is not clear which labels are controls"
    return None


def _usual_spelling(typed: pd.Series) -> str:
    counts = typed.value_counts()
    return max(counts.index, key=lambda label: (counts[label], label.isascii(), -len(label), label))


def _key(label: str) -> str:
    return re.sub(r"(?<=\d)\.0+$", "", fold(label)).removesuffix(".") or fold(label)


def _keys(column: pd.Series) -> pd.Series:
    legend = _legend(column)
    return column.map({label: _key(legend.get(label, label)) for label in column.unique()})


def _legend(column: pd.Series) -> dict[str, str]:
    """Read a legend in a column's name, as in ``status (1=control, 2=patient)``."""
    return dict(_LEGEND.findall(str(column.name)))


def _words(key: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", re.sub(r"wild.type", "wt", key))) - _FILLER


def _is_control(key: str, words: set[str] = _CONTROL_WORDS) -> bool:
    return bool(_words(key) & words) and _words(key) <= _CONTROL_WORDS


def _is_coded(keys: pd.Series) -> bool:
    labels = {label for label in keys.unique() if not is_missing(label)}
    return len(labels) > 1 and labels <= _NO | _YES


def _controls(keys: pd.Series, control: Sequence[str]) -> set[str]:
    labels = set(keys.unique())
    if control:
        return labels & {_key(_legend(keys).get(label, label)) for label in control}
    labels = {label for label in labels if not is_missing(label)}
    if labels <= _NO | _YES:
        return labels & _NO
    # "CN" or "PD-free control" means control on its own, but not beside a plainer label.
    if plain := {label for label in labels if _is_control(label, _CONTROL_WORDS - _SHORT_FORMS)}:
        return plain
    likely = {label for label in labels if _is_control(_QUALIFIER.sub("", label))}
    return likely if len(likely) == 1 else set()


def _control_rows(column: pd.Series, control: Sequence[str]) -> pd.Series:
    keys = _keys(column)
    return keys.isin(_controls(keys, control))


def _names_controls(keys: pd.Series, control: Sequence[str]) -> bool:
    return any(control or _words(key) & _SURE_WORDS for key in _controls(keys, control))
