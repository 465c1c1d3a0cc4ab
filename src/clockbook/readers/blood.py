"""The usual value of each probe in blood.

``scripts/make_clock_data.py`` makes the table from a data file of biolearn 0.9.1 (BSD-3-Clause).
"""

from functools import cache
from pathlib import Path

import pandas as pd

MEDIANS_FILE = Path(__file__).parent / "data" / "blood_medians.parquet"


def blood_medians() -> pd.Series:
    """Return the median beta in blood of each probe on the 450K array, indexed by probe."""
    return (_thousandths() / 1000).rename("median")


@cache
def _thousandths() -> pd.Series:
    from pyarrow.parquet import ParquetFile

    # pandas.read_parquet would import pyarrow's dataset layer, which doubles the time.
    return ParquetFile(MEDIANS_FILE).read().to_pandas().set_index("cpg")["thousandths"]
