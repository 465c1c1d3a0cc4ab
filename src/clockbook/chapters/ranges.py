"""The range of several numbers, as it is written in a sentence."""

import pandas as pd

from clockbook.chapters.phrases import number


def span(values: pd.Series, digits: int = 2, *, signed: bool = False) -> str:
    """Write "0.12 to 0.30", or one number if the smallest and largest round to the same."""
    ends = (number(end, digits, signed=signed) for end in (values.min(), values.max()))
    return " to ".join(dict.fromkeys(ends))
