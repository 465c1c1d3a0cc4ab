"""Tell which column of a sample sheet holds what, and ask where two could."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError, suggest
from clockbook.io.values import examples, fold, is_missing, is_number, name_key, quote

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
    *("diagnosis", "disease", "samplegroup", "diseasegroup", "phenotype", "dx", "case", "iscase"),
    *("affected", "condition", "status"),
)
SLIDE_NAMES = ("slide", "slideid", "sentrixid", "sentrixbarcode", "chip", "chipid")
LABEL_NAMES = {
    "sex": ("sex", "gender"),
    "batch": (
        *("batch", "batchid", *SLIDE_NAMES, "plate", "sampleplate", "plateid"),
        *("sequencingbatch", "seqbatch", "librarybatch", "sequencingrun", "flowcell", "flowcellid"),
    ),
    "donor": DONOR_NAMES,
    "cohort": ("cohort", "study", "series", "seriesid"),
    "smoking": ("smoking", "smokingstatus", "smoker"),
    "visit": ("visit",),
    "file": ("file", "filename", "path", "filepath", "bam", "bamfile", "readfile"),
}
ROLES = ("sample", "age", "age_unit", "group", *LABEL_NAMES, "time", "event")

AGE_UNITS = {
    "years": r"y|yrs?|years?|yo|y/o|y\.o",
    "months": "m|mos?|mths?|months?",
    "weeks": "w|wks?|weeks?",
    "days": "d|days?",
}
ANY_AGE_UNIT = "|".join(AGE_UNITS.values())
AGE_AT_SAMPLING = re.compile(
    r"(chronological|chron|calendar|donor|subject|patient|sample|true|actual)?age"
    r"(at(timeof)?(visit|sampling|exam|biopsy|(sample|blood|dna)?(collection|draw)))?"
    rf"(in)?({ANY_AGE_UNIT})?"
)

_GEO_DECORATION = re.compile(r"^characteristics_ch\d\.\d+\.|[:.]ch\d$", re.IGNORECASE)


def undecorated(name: str) -> str:
    """Remove what GEOquery and GEOparse add to a column's name."""
    return _GEO_DECORATION.sub("", name)


def column_key(name: str) -> str:
    """Reduce a column's name to the letters and digits that say what it holds."""
    return name_key(undecorated(name))


def is_known_column(name: str) -> bool:
    """Tell whether a name is one that sample sheets commonly use."""
    key = column_key(name)
    lists = (SAMPLE_NAMES, GROUP_NAMES, *LABEL_NAMES.values())
    return bool(AGE_AT_SAMPLING.fullmatch(key)) or any(key in names for names in lists)


def named_columns(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """List the columns that have one of these keys and some value, in the order of the keys."""
    keys = {column: column_key(column) for column in table.columns}
    found = [column for name in names for column, key in keys.items() if key == name]
    return [column for column in found if not all(map(is_missing, table[column].unique()))]


def how_to_name(role: str) -> str:
    """Name the option that settles which column has a role."""
    return f"--column {role}=NAME (or 'columns:' in the study file)"


def which_column(role: str, candidates: Sequence[str], path: Path) -> InputError:
    """Make the error that asks which of some columns has a role."""
    optional = "" if role in ("sample", "age") else f"; {role}=none ignores them"
    return InputError(
        f"{path}: it is not clear which column is the {role}, among {examples(candidates, 12)}. "
        f"Name it with {how_to_name(role)}{optional}."
    )


def stated_columns(
    table: pd.DataFrame, stated: Mapping[str, str], path: Path
) -> dict[str, str | None]:
    """Look up the columns that the user has named. ``none`` says that there is no such column."""
    found: dict[str, str | None] = {}
    for typed_role, name in stated.items():
        role = fold(typed_role)
        if role not in ROLES and not role.startswith("cell_"):
            raise InputError(f"A column cannot have the role {quote(role)}.{suggest(role, ROLES)}")
        alike = [column for column in table.columns if column_key(column) == column_key(name)]
        if name in table.columns or len(alike) == 1:
            found[role] = name if name in table.columns else alike[0]
        elif fold(name) == "none" and role not in ("sample", "age"):
            found[role] = None
        else:
            raise InputError(f"{path} has no column {quote(name)}.{suggest(name, table.columns)}")
    return found


def id_columns(table: pd.DataFrame) -> list[str]:
    """List the columns that may hold sample IDs, the likeliest first."""
    first = table.columns[0]
    unique_text = table[first].is_unique and not any(map(is_number, table[first]))
    unnamed = first.startswith("Unnamed: ")
    named = named_columns(table, SAMPLE_NAMES)
    files = named_columns(table, LABEL_NAMES["file"])
    likely = [first] if unique_text and unnamed else []
    last_resort = [first] if unnamed or (unique_text and not is_known_column(first)) else []
    return list(dict.fromkeys([*likely, *named, *last_resort, *files]))


def splits(coarse: pd.Series, fine: pd.Series) -> bool:
    """Tell whether each label of one column goes with a single label of another."""
    return bool((coarse.groupby(fine).nunique() <= 1).all())
