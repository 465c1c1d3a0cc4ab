"""Beta matrices in memory, as samples by CpGs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from clockbook.io.containers import as_text
from clockbook.io.matrix.blocks import as_betas, open_matrix, replicates_note
from clockbook.io.matrix.frames import read_frame_matrix
from clockbook.io.matrix.layout import Matrix
from clockbook.io.matrix.probes import (
    ProbeFilter,
    average_replicates,
    check_unique,
    cpg_index,
    without_suffixes,
)
from clockbook.io.matrix.scale import check_scale
from clockbook.io.matrix.store import open_betas
from clockbook.io.values import clean

STORE_FROM_BYTES = 32 * 2**20
_PLAIN_NAME = r"(cg|rs)\d+|ch\.[\dXY]+\.\d+[FR]"


def read_betas(
    path: str | Path, *, cpgs: Iterable[str] | None = None, scale: str = "auto"
) -> pd.DataFrame:
    """Read a beta matrix from a file.

    Parameters
    ----------
    path
        Delimited text (compressed or not), a GEO series matrix, a workbook, Parquet, .rds or
        .RData, in either orientation.
    cpgs
        Keep only these, of those that the file has. The others are neither parsed nor checked.
        Without it, a large file is converted into the cache once, and mapped from there.
    scale
        ``"beta"``, ``"percent"`` or ``"m"``. ``"auto"`` converts only where the scale is certain.

    Returns
    -------
    Samples by CpGs in the file's order, with NaN for gaps: float32 for a whole matrix, float64
    for chosen ``cpgs``. ``attrs["notes"]`` says what was converted, masked or left out, and
    ``attrs["epic_v2"]`` whether the probes had EPICv2's names.
    """
    path, scale = Path(path), check_scale(scale)
    if cpgs is None and path.is_file() and path.stat().st_size > STORE_FROM_BYTES:
        return _read_through_store(path, scale)
    wanted = _as_index(cpgs)
    with open_matrix(path, wanted, scale) as matrix:
        return _collect(matrix, wanted, path, np.float32 if wanted is None else np.float64)


def tidy_betas(
    frame: pd.DataFrame, *, cpgs: Iterable[str] | None = None, scale: str = "auto"
) -> pd.DataFrame:
    """Do for a data frame what `read_betas` does for a file, keeping its precision and its IDs.

    A whole frame that needs no change is not copied.
    """
    source, wanted, scale = "The data frame", _as_index(cpgs), check_scale(scale)
    was_epic_v2 = frame.attrs.get("epic_v2", False)  # Its suffixes went when it was read.
    if wanted is None and scale in ("auto", "beta") and _is_tidy(frame):
        betas = frame.rename_axis(index="sample", columns="cpg")
        betas.attrs = {"notes": (), "epic_v2": was_epic_v2}
        return betas
    matrix = read_frame_matrix(frame, ProbeFilter(wanted, source), source)
    betas = _collect(as_betas(matrix, scale, source), wanted, source, None)
    betas.attrs["epic_v2"] |= was_epic_v2
    for labels in frame.axes:  # Give back IDs such as integers in their own type.
        if len(labels) == len(betas) and list(map(as_text, labels)) == betas.index.tolist():
            betas.index = labels.rename("sample")
    return betas


def _is_tidy(frame: pd.DataFrame) -> bool:
    """Tell whether a frame is samples by plain CpG names, with floats in (0, 1] or NaN."""
    if frame.empty or frame.index.nlevels > 1 or frame.columns.dtype != "str":
        return False
    if not (frame.columns.str.fullmatch(_PLAIN_NAME).all() and frame.columns.is_unique):
        return False
    ids = [as_text(name) for name in frame.index]
    if len({name for name in ids if name and name == clean(name)}) < len(ids):
        return False
    if frame.dtypes.unique().tolist() not in ([np.float32], [np.float64]):
        return False
    values = frame.to_numpy()
    return not (np.fmin.reduce(values, None) <= 0 or np.fmax.reduce(values, None) > 1)


def _as_index(cpgs: Iterable[str] | None) -> pd.Index | None:
    return None if cpgs is None else cpg_index(cpgs).unique()


def _collect(
    matrix: Matrix, wanted: pd.Index | None, source: str | Path, dtype: type | None
) -> pd.DataFrame:
    names, blocks = [], []
    for probes, values in matrix.blocks:
        names.append(probes)
        blocks.append(np.asarray(values, dtype) if dtype is np.float32 else values)
    probes = names[0].append(names[1:])
    check_unique(probes, source)
    cpgs = without_suffixes(probes)
    keep = np.full(len(cpgs), True) if wanted is None else wanted.get_indexer(cpgs) >= 0
    values = _stack(blocks, keep, dtype or np.result_type(*{block.dtype for block in blocks}))
    epic_v2, cpgs = not cpgs.equals(probes), cpgs[keep]
    notes = (*matrix.notes, *([replicates_note(cpgs)] if epic_v2 else []))
    if cpgs.has_duplicates:
        values, cpgs = average_replicates(cpgs, values), cpgs.unique()
    betas = pd.DataFrame(values.T, index=matrix.samples, columns=cpgs, copy=False)
    betas.attrs = {"notes": notes, "epic_v2": epic_v2}
    return betas


def _stack(blocks: list[np.ndarray], keep: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Join the kept rows of blocks, letting go of each block once it is copied."""
    values = np.empty((keep.sum(), blocks[0].shape[1]), dtype)
    filled = 0
    while blocks:
        block = blocks.pop(0)
        own, keep = keep[: len(block)], keep[len(block) :]
        values[filled : filled + own.sum()] = block if own.all() else block[own]
        filled += own.sum()
    return values


def _read_through_store(path: Path, scale: str) -> pd.DataFrame:
    store = open_betas(path, scale=scale)
    betas = store.select(store.cpgs)
    betas.attrs = {"notes": store.notes, "epic_v2": store.epic_v2}
    return betas
