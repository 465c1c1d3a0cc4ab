"""Tell which column of a sample sheet holds what."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError, suggest
from clockbook.readers.cells import examples, fold, is_missing, is_number, name_key, quote

DONOR_NAMES = (
    *("donor", "donorid", "subjectid", "participantid", "individualid", "patientid", "personid"),
    *("mouseid", "animalid", "participant", "individual", "subject", "patient", "person"),
)
SAMPLE_NAMES = (
    *("sample", "sampleid", "samplename", "samples", "geoaccession", "gsm", "accession", "id"),
    *("refid", "idref", "sid", "name", "basename", "arrayid", "barcode", "sentrix", *DONOR_NAMES),
)
"""Keys of the columns that may identify a sample, the likeliest first."""

GROUP_NAMES = (
    *("group", "casecontrol", "casecontrolstatus", "casestatus", "diseasestate", "diseasestatus"),
    *("diagnosis", "disease", "condition", "samplegroup", "diseasegroup", "phenotype", "dx"),
    *("status", "case", "iscase", "affected"),
)
_NAMES = {
    "sex": ("sex", "gender"),
    "batch": (
        *("batch", "batchid", "slide", "sentrixid", "sentrixbarcode", "chip", "chipid"),
        *("plate", "sampleplate", "plateid"),
    ),
    "donor": DONOR_NAMES,
    "cohort": ("cohort", "study", "series", "seriesid"),
    "smoking": ("smoking", "smokingstatus", "smoker"),
    "file": ("file", "filename", "path", "filepath", "bam", "bamfile", "readfile"),
}
_CELLS = {
    "gran": "gran|granulocytes?",
    "neu": "neu|neut|neutro|neutrophils?",
    "eos": "eos|eosino|eosinophils?",
    "cd4t": "cd4t?(cells?)?",
    "cd8t": "cd8t?(cells?)?",
    "b": "b|bcells?",
    "nk": "nk(cells?)?",
    "mono": "mono|monocytes?",
}
FIELDS = ("sample", "age", "group", *_NAMES)

_GEO_DECORATION = re.compile(r"^characteristics_ch\d\.\d+\.|[:.]ch\d$", re.IGNORECASE)
_AGE = re.compile(
    r"(chronological|chron|calendar|donor|subject|patient|sample|true|actual)?age"
    r"(at(visit|sampling|(sample|blood)?(collection|draw)|recruitment|death))?"
    r"(in)?(y|yrs?|years?|mo|mos|months?|wks?|weeks?|d|days?)?"
)


def column_key(name: str) -> str:
    """Reduce a column's name to a key, without what GEOquery and GEOparse add to it."""
    return name_key(_GEO_DECORATION.sub("", name))


def is_known_column(name: str) -> bool:
    """Tell whether a name is one that sample sheets commonly use."""
    key = column_key(name)
    lists = (SAMPLE_NAMES, GROUP_NAMES, *_NAMES.values())
    return bool(_AGE.fullmatch(key)) or any(key in names for names in lists)


def named_columns(table: pd.DataFrame, names: tuple[str, ...]) -> list[str]:
    """List the columns that have one of these keys and some value, in the order of the keys."""
    keys = {column: column_key(column) for column in table.columns}
    found = [column for name in names for column, key in keys.items() if key == name]
    return [column for column in found if not all(map(is_missing, table[column].unique()))]


def stated_columns(
    table: pd.DataFrame, stated: Mapping[str, str], path: Path
) -> dict[str, str | None]:
    """Look up the columns that the user has named. ``none`` says that there is no such column."""
    found: dict[str, str | None] = {}
    for typed_field, name in stated.items():
        field = fold(typed_field)
        if field not in FIELDS and not field.startswith("cell_"):
            raise InputError(f"'columns' has no key {quote(field)}.{suggest(field, FIELDS)}")
        alike = [column for column in table.columns if column_key(column) == column_key(name)]
        if name in table.columns or len(alike) == 1:
            found[field] = name if name in table.columns else alike[0]
        elif fold(name) == "none" and field not in ("sample", "age"):
            found[field] = None
        else:
            raise InputError(f"{path} has no column {quote(name)}.{suggest(name, table.columns)}")
    return found


def id_columns(table: pd.DataFrame) -> list[str]:
    """List the columns that may hold sample IDs, the likeliest first."""
    first = table.columns[0]
    unique_text = table[first].is_unique and not any(map(is_number, table[first]))
    unnamed = first.startswith("Unnamed: ")
    named = named_columns(table, SAMPLE_NAMES)
    files = named_columns(table, _NAMES["file"])
    likely = [first] if unique_text and unnamed else []
    last_resort = [first] if unnamed or (unique_text and not is_known_column(first)) else []
    return list(dict.fromkeys([*likely, *named, *last_resort, *files]))


def age_column(table: pd.DataFrame, path: Path) -> str:
    """Find the age at sampling, never another age such as that at onset."""
    found = [column for column in table.columns if _AGE.fullmatch(column_key(column))]
    found = [column for column in found if column_key(column) == "age"] or found
    if len(found) > 1:
        found = [
            column for column in found if re.search(r"y(ea)?r?s?$", column_key(column))
        ] or found
    if found and all(table[column].equals(table[found[0]]) for column in found):
        return found[0]
    nearest = found or [
        column for column in table.columns if re.search(r"(?<![a-z])age", fold(column))
    ]
    raise InputError(
        f"{path} has {'more than one' if found else 'no'} age column among "
        f"{examples(nearest or table.columns, 12)}. Name one 'age', or set "
        "'columns: {age: NAME}' in the study file."
    )


def optional_columns(table: pd.DataFrame) -> dict[str, str]:
    """Find sex, batch, donor, cohort, smoking, file and cell fractions, where they are given."""
    found = {}
    for field, names in _NAMES.items():
        columns = named_columns(table, names)
        if field == "donor":  # A column "subject" may say no more than patient or control.
            columns = [c for c in columns if "donor" in column_key(c) or table[c].nunique() > 2]
        if columns:
            found[field] = columns[0]
    return found | _cell_columns(table)


def _cell_columns(table: pd.DataFrame) -> dict[str, str]:
    usual, prefixed = {}, {}
    for column in table.columns:
        if not any(is_number(cell.rstrip("% ")) for cell in table[column]):
            continue
        key = re.sub(r"^(cell(count)?|prop|frac)|(prop|frac|pct|percent)$", "", column_key(column))
        cell = next((name for name, pattern in _CELLS.items() if re.fullmatch(pattern, key)), None)
        if fold(column).startswith("cell_") and key not in ("", "type", "line", "number", "id"):
            prefixed[f"cell_{cell}" if cell else fold(column)] = column
        elif cell:
            usual[f"cell_{cell}"] = column
    # On its own, a column named "B" or "mono" could be anything.
    return (usual if len(usual) >= 3 else {}) | prefixed
