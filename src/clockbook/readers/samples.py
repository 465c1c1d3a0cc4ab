"""Sample sheets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clockbook.readers.tables import read_table


@dataclass(frozen=True)
class SampleSheet:
    """The samples of a cohort."""

    table: pd.DataFrame
    notes: tuple[str, ...]
    age_unit: str | None


def read_samples(
    path: str | Path, *, columns: Mapping[str, str] | None = None, control: str | None = None
) -> SampleSheet:
    """Read a sample sheet."""
    table = read_table(path).rename(columns={v: k for k, v in (columns or {}).items()})
    table = table.rename(columns={"sample_ID": "sample", "Age": "age"}).set_index("sample")
    table = table.mask(table == "")
    for name in ["age", *table.filter(regex="^cell_")]:
        table[name] = table[name].astype(float)
    if "group" not in table:
        table["group"] = "control"
    table["case"] = table["group"].str.lower() != (control or "control").lower()
    return SampleSheet(table.dropna(subset="age"), (), None)


def match_samples(sheet_ids: Iterable[str], matrix_ids: Iterable[str]) -> pd.Series:
    """Map each sheet ID that the matrix holds to the matrix's spelling of it."""
    known = set(matrix_ids)
    return pd.Series({name: name for name in sheet_ids if name in known}, dtype=str)
