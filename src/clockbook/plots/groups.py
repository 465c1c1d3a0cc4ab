"""Patients and controls, as every figure of people draws them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from clockbook.plots.style import CASE, CONTROL
from clockbook.stats.labels import MIN_PEOPLE, aligned, status


def by_group(
    values: pd.DataFrame, case: pd.Series | None
) -> Iterator[tuple[str | None, str, pd.DataFrame]]:
    """Yield each group's name, colour and complete rows. One of fewer than five is not drawn."""
    values = values.dropna()
    if case is None:
        yield None, CONTROL, values
        return
    flags = status(aligned(case, values, "status"))
    for flag, name, colour in ((0, "Controls", CONTROL), (1, "Patients", CASE)):
        if np.sum(flags == flag) >= MIN_PEOPLE:
            yield name, colour, values[flags == flag]
