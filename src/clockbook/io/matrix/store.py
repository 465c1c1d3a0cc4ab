"""A beta matrix converted once to float32 on disk, from which any CpGs are read quickly."""

import errno
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import feather

from clockbook.cache import cache_folder, cached_folder, code_digest
from clockbook.errors import InputError
from clockbook.io.containers import file_format
from clockbook.io.matrix.blocks import open_matrix, replicates_note
from clockbook.io.matrix.probes import average_replicates, check_unique, cpg_index, without_suffixes
from clockbook.io.matrix.scale import check_scale

_VALUES, _CPGS, _ABOUT = "betas.float32", "cpgs.arrow", "about.json"
_MAP_FROM_VALUES = 1_000_000  # Each mapping holds a file open, so small reads are copied.


@dataclass(frozen=True)
class BetaStore:
    """A converted matrix. Only its folder is pickled, and only what is selected takes memory."""

    folder: Path

    def __reduce__(self) -> tuple[type["BetaStore"], tuple[Path]]:
        return BetaStore, (self.folder,)

    @property
    def fingerprint(self) -> str:
        """A digest of the original file, its scale and the code that read it."""
        return self.folder.name

    @cached_property
    def samples(self) -> pd.Index:
        """Sample IDs, in the file's order."""
        return pd.Index(self._about["samples"], dtype="str", name="sample")

    @property
    def cpgs(self) -> pd.Index:
        """CpG names, in the file's order."""
        return self._rows.index

    @property
    def notes(self) -> tuple[str, ...]:
        """What was converted, masked or left out, as sentences."""
        return tuple(self._about["notes"])

    @property
    def epic_v2(self) -> bool:
        """Whether the probes had EPICv2's names."""
        return bool(self._about["epic_v2"])

    def select(self, cpgs: Iterable[str]) -> pd.DataFrame:
        """Read samples by ``cpgs`` as float32, in the order given. An absent CpG is all NaN."""
        names = cpg_index(cpgs)
        rows = self._rows.to_numpy()
        if not names.equals(self.cpgs):
            rows = np.append(rows, -1)[self.cpgs.get_indexer(names)]
        values = _read_rows(self.folder / _VALUES, rows, len(self.samples))
        return pd.DataFrame(values.T, index=self.samples, columns=names, copy=False)

    @cached_property
    def _about(self) -> dict[str, Any]:
        return json.loads((self.folder / _ABOUT).read_bytes())

    @cached_property
    def _rows(self) -> pd.Series:
        table = feather.read_feather(self.folder / _CPGS)
        return pd.Series(table["row"].to_numpy(), index=pd.Index(table["cpg"], dtype="str"))


def open_betas(path: str | Path, *, scale: str = "auto") -> BetaStore:
    """Open a beta matrix of any size, converting it into the cache unless it is there already.

    Parameters
    ----------
    path, scale
        As for `read_betas`.
    """
    path, scale = Path(path), check_scale(scale)
    file_format(path)  # Refuse a wrong file before the time is spent on its checksum.
    key = (path, path.name, scale, code_digest())
    try:
        return BetaStore(cached_folder("betas", key, lambda folder: _convert(path, scale, folder)))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"{cache_folder()} has no room for a copy of {path}, which takes 4 bytes per value. "
            "Free some space, or set CLOCKBOOK_CACHE to another folder."
        ) from error


def _convert(path: Path, scale: str, folder: Path) -> None:
    parts = []
    with open_matrix(path, None, scale) as matrix, (folder / _VALUES).open("wb") as file:
        for names, values in matrix.blocks:
            parts.append(names)
            file.write(np.ascontiguousarray(values, dtype=np.float32).data)
    probes = parts[0].append(parts[1:])
    check_unique(probes, path)
    cpgs = without_suffixes(probes)
    epic_v2 = not cpgs.equals(probes)
    rows = np.arange(len(cpgs))
    if epic_v2:
        _merge_replicates(folder / _VALUES, cpgs, len(matrix.samples))
        rows = rows[~cpgs.duplicated()]
    table = pd.DataFrame({"cpg": cpgs[rows], "row": rows})
    feather.write_feather(table, folder / _CPGS, compression="uncompressed")
    notes = [*matrix.notes, *([replicates_note(cpgs)] if epic_v2 else [])]
    about = {"samples": matrix.samples.tolist(), "notes": notes, "epic_v2": epic_v2}
    (folder / _ABOUT).write_bytes(json.dumps(about).encode())


def _merge_replicates(file: Path, cpgs: pd.Index, n_samples: int) -> None:
    """Overwrite the first row of each replicated CpG with the mean of its rows."""
    rows = np.flatnonzero(cpgs.duplicated(keep=False))
    means = average_replicates(cpgs[rows], _read_rows(file, rows, n_samples))
    with file.open("r+b") as stream:
        for row, mean in zip(rows[~cpgs[rows].duplicated()], means, strict=True):
            stream.seek(row * mean.nbytes)
            stream.write(mean.tobytes())


def _read_rows(file: Path, rows: np.ndarray, n_samples: int) -> np.ndarray:
    """Read rows, -1 as NaN.

    Consecutive rows are mapped, copy on write, for as long as the result lives. Scattered rows
    are copied, since mapping them would make their neighbours resident too.
    """
    if rows.size and file.stat().st_size < (rows.max() + 1) * n_samples * 4:
        raise InputError(f"{file.parent} is damaged. Delete it and run again.")
    starts = np.flatnonzero((np.diff(rows, prepend=-1) != 1) | (rows == 0))
    if len(starts) == 1 and rows[0] >= 0 and len(rows) * n_samples > _MAP_FROM_VALUES:
        offset = int(rows[0]) * n_samples * 4
        return np.asarray(np.memmap(file, np.float32, "c", offset, (len(rows), n_samples)))
    values = np.empty((len(rows), n_samples), dtype=np.float32)
    values[rows < 0] = np.nan
    with file.open("rb") as stream:
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
            if rows[start] >= 0:
                stream.seek(rows[start] * n_samples * 4)
                stream.readinto(values[start:end].data)
    return values
