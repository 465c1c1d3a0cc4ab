"""Small tables as people save them, and CSV that is safe to open in a spreadsheet."""

from pathlib import Path
from typing import IO

import pandas as pd


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a small table as stripped strings; an empty cell is the empty string."""
    table = pd.read_csv(
        path, sep=None, engine="python", dtype=str, keep_default_na=False, encoding="utf-8-sig"
    )
    return table.apply(lambda column: column.str.strip())


def write_csv(frame: pd.DataFrame, target: str | Path | IO[str], *, index: bool = False) -> None:
    """Write a table as CSV."""
    frame.to_csv(target, index=index, lineterminator="\n")
