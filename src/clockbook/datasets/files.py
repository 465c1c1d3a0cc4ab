"""Write a built-in cohort as the files that a user would bring."""

from pathlib import Path

import pandas as pd


def write_cohort(betas: pd.DataFrame, samples: pd.DataFrame, matrix: Path, sheet: Path) -> None:
    """Write samples by CpGs with one row per CpG, as Parquet or gzipped CSV, and the sheet."""
    import polars as pl
    from isal import igzip

    values = pl.from_numpy(betas.to_numpy().T, list(betas.index), orient="row").fill_nan(None)
    table = values.insert_column(0, pl.Series("cpg", list(betas.columns)))
    if matrix.suffix == ".parquet":
        table.write_parquet(matrix)
    else:
        matrix.write_bytes(igzip.compress(table.write_csv().encode(), mtime=0))
    samples.to_csv(sheet, index_label="sample")
