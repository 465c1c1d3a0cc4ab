"""A beta matrix on disk."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import pandas as pd

from clockbook.readers.betas import read_betas


@dataclass(frozen=True)
class BetaStore:
    """A beta matrix on disk."""

    path: Path
    fingerprint: str
    notes: tuple[str, ...] = ()
    epic_v2: bool = False

    @cached_property
    def _betas(self) -> pd.DataFrame:
        return read_betas(self.path)

    @property
    def samples(self) -> pd.Index:
        """Sample IDs."""
        return self._betas.index

    @property
    def cpgs(self) -> pd.Index:
        """Probe names."""
        return self._betas.columns

    def select(self, cpgs: Iterable[str]) -> pd.DataFrame:
        """Read the given CpGs, in that order, as samples by CpGs; an absent one is all NaN."""
        return self._betas.reindex(columns=pd.Index(cpgs, name="cpg")).astype("float32")


def open_betas(path: str | Path, *, scale: str = "auto") -> BetaStore:
    """Open a matrix."""
    return BetaStore(Path(path), sha256(Path(path).read_bytes()).hexdigest())
