"""Array clocks as files: clockbook's own, and tables of weights from anywhere."""

from pathlib import Path

import pandas as pd

from clockbook.arrays.clock import LinearClock
from clockbook.readers.clock_file import read_clock_file, write_clock_file

KIND = "array"
_SETTINGS = ("name", "label", "unit", "transform", "normalisation")


def save_clock(clock: LinearClock, path: str | Path) -> None:
    """Write a clock as a CSV file that `load_clock` and ``clockbook predict --clock`` read."""
    settings = {key: getattr(clock, key) for key in _SETTINGS}
    table = pd.DataFrame(
        {
            "cpg": ["intercept", *clock.cpgs],
            "weight": [clock.intercept, *clock.weights],
            "mean": [None, *clock.means],
        }
    )
    write_clock_file(path, kind=KIND, header={**clock.provenance, **settings}, table=table)


def load_clock(path: str | Path) -> LinearClock:
    """Read a clock that `save_clock` wrote."""
    stored = read_clock_file(path)
    table = stored.table.set_index("cpg").astype(float)
    header = dict(stored.header)
    settings = {key: header.pop(key) for key in _SETTINGS}
    return LinearClock(
        weights=table["weight"].iloc[1:],
        intercept=float(table["weight"].iloc[0]),
        means=table["mean"],
        provenance=header,
        **settings,
    )
