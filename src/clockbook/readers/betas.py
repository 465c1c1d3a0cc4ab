"""Beta matrices."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd


def read_betas(
    path: str | Path, *, cpgs: Iterable[str] | None = None, scale: str = "auto"
) -> pd.DataFrame:
    """Read a matrix as float32, samples by CpGs."""
    frame = pd.read_parquet(path) if Path(path).suffix == ".parquet" else pd.read_csv(path)
    return tidy_betas(frame.set_index(frame.columns[0]), cpgs=cpgs, scale=scale)


def tidy_betas(
    frame: pd.DataFrame, *, cpgs: Iterable[str] | None = None, scale: str = "auto"
) -> pd.DataFrame:
    """Turn a frame in either orientation into samples by CpGs."""
    if str(frame.index[0]).startswith(("cg", "ch.")):
        frame = frame.T
    if cpgs is not None:
        frame = frame.loc[:, frame.columns.isin(list(cpgs))]
    betas = frame.astype("float32").rename_axis(index="sample", columns="cpg")
    betas.attrs = {"notes": (), "epic_v2": False}
    return betas
