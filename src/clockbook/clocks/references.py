"""Reference methylation profiles that ship with the package.

``scripts/make_clock_data.py`` makes them from the data files of biolearn 0.9.1 (BSD-3-Clause),
and ``scripts/make_blood_model.py`` lists the retired probes.
"""

from functools import cache
from pathlib import Path
from typing import Literal

import pandas as pd

DATA = Path(__file__).parent / "data"
RETIRED_FILE = DATA / "dunedinpace_retired.txt"


def dunedinpace_background() -> pd.Series:
    """Return the mean beta of the 20,000 probes to which DunedinPACE normalises a sample."""
    return _table("dunedinpace_background.parquet")["mean"]


@cache
def retired_background() -> pd.Index:
    """List the probes of DunedinPACE's background that EPICv2 lacks."""
    return pd.Index(RETIRED_FILE.read_text(encoding="utf-8").split())


def cell_reference(array: Literal["450k", "epic"]) -> pd.DataFrame:
    """Return the mean beta of 600 probes (rows) in six sorted types of blood cell (columns).

    The 450K profiles are from Reinius et al. 2012, the EPIC ones from Salas et al. 2018.
    The columns are neutrophil, nk_cell, b_cell, cd4_t_cell, cd8_t_cell and monocyte.
    """
    return _table(f"cells_{array}.parquet").copy()


@cache
def _table(name: str) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    # pandas.read_parquet would import pyarrow's dataset layer, which doubles the time.
    return ParquetFile(DATA / name).read().to_pandas().set_index("cpg")
