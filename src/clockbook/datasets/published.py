"""The numbers that the two papers report."""

from pathlib import Path

import pandas as pd


def published_values() -> pd.DataFrame:
    """List the headline numbers of the two papers, and where a report has its counterpart to each.

    Returns
    -------
    A row for each number, with these columns:

    - ``section``, ``quantity``, and ``published``: the number as it was printed.
    - ``basis``: how ours comes about. It is from the ``same`` people and method, from a model
      ``retrained`` on other CpGs, a statistic for what the paper judged ``by_eye``, or from
      ``simulated`` reads or ``mice``.
    - ``table``, ``rows`` and ``column``: the result file, the values that pick a row of it, as in
      ``clock=horvath cohort=all``, and the column.
    """
    path = Path(__file__).parent / "data" / "published.csv"
    return pd.read_csv(path, comment="#", dtype=str, keep_default_na=False)
