"""The usual value of each probe in blood.

``scripts/make_clock_data.py`` makes the table from a data file of biolearn 0.9.1 (BSD-3-Clause).
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.io.matrix.probes import without_suffixes

MEDIANS_FILE = Path(__file__).parent / "data" / "blood_medians.parquet"


def blood_medians() -> pd.Series:
    """Return the median beta in blood of each probe on the 450K array, indexed by probe."""
    return (_thousandths() / 1000).rename("median")


def usual_betas(probes: pd.Index) -> np.ndarray:
    """Look up the medians of probes, with or without EPICv2's suffixes. NaN where none is known."""
    return _thousandths().reindex(without_suffixes(probes)).to_numpy() / 1000


@cache
def _thousandths() -> pd.Series:
    from pyarrow.parquet import ParquetFile

    # pandas.read_parquet would import pyarrow's dataset layer, which doubles the time.
    return ParquetFile(MEDIANS_FILE).read().to_pandas().set_index("cpg")["thousandths"]
