"""A table of the clocks that are known by name."""

import pandas as pd

from clockbook.clocks.references import DATA
from clockbook.datasets.clocks import downloaded_clocks, shipped_clocks

ARRAYS = {"epicv1": "EPICv1", "epicv2": "EPICv2", "msa": "MSA"}
COVERAGE_FILE = DATA / "coverage.csv"


def list_clocks() -> pd.DataFrame:
    """List the clocks that `clockbook.predict` knows by name. Nothing is downloaded.

    Returns
    -------
    By name: ``label``, ``tissue``, ``unit``, ``needs`` (besides methylation), ``citation``,
    ``doi``, ``terms``, ``n_cpgs`` and, as ``coverage_epicv1``, ``coverage_epicv2`` and
    ``coverage_msa``, the share of the clock's absolute weight that is on each array.
    """
    rows = {
        clock.name: {
            "label": clock.label,
            "unit": clock.unit,
            "needs": "age and sex" if clock.covariates else "",
            **clock.provenance,
        }
        for clock in shipped_clocks()
    }
    rows |= {name: {"needs": "", **about} for name, about in downloaded_clocks().items()}
    columns = ["label", "tissue", "unit", "needs", "citation", "doi", "terms"]
    table = pd.DataFrame.from_dict(rows, orient="index").loc[list(rows), columns]
    coverage = pd.read_csv(COVERAGE_FILE, index_col="name", dtype={"n_cpgs": "Int64"})
    return table.join(coverage).rename_axis("name")
