"""A table of the clocks that are known by name, which ``scripts/make_catalogue.py`` makes."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

ARRAYS = {"epicv1": "EPICv1", "epicv2": "EPICv2", "msa": "MSA"}
CATALOGUE_FILE = Path(__file__).parent / "data" / "catalogue.csv"


def list_clocks() -> "pd.DataFrame":
    """List the clocks that `clockbook.predict` knows by name. Nothing is downloaded.

    Returns
    -------
    By name: ``label``, ``tissue``, ``unit``, ``needs`` (besides methylation), ``citation``,
    ``doi``, ``terms``, ``n_cpgs`` and, as ``coverage_epicv1``, ``coverage_epicv2`` and
    ``coverage_msa``, the share of the clock's absolute weight that is on each array.
    """
    import pandas as pd  # Rendering a book imports this module, and does without pandas.

    return pd.read_csv(CATALOGUE_FILE, index_col="name")
