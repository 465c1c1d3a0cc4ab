"""Probe names: which labels are probes, which are wanted, and EPICv2's replicates."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clockbook.errors import InputError
from clockbook.io.values import examples

MAX_PROBES = 5_000_000
N_WITNESSES = 500
"""The first probes of a file are always read, so that every caller infers the same scale."""

_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\x00\u200b\ufeff"
_SUFFIX = r"_[tb][con]\d+"
_NAME = rf"(?:(?:cg|cpg_?|rs)\d+|ch\.\w+\.\d+[fr]?|nv[-.][\w.-]+|chr\w+[:_.-]\d+)(?:{_SUFFIX})?"
_naming = ContextVar("naming", default=_NAME)


@contextmanager
def probes_named(pattern: str) -> Iterator[None]:
    """Within this block, take for probes the names that a lower-case pattern matches."""
    token = _naming.set(f"(?:{pattern})")
    try:
        yield
    finally:
        _naming.reset(token)


@cache
def _as_word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b{pattern}\b", re.IGNORECASE)


def is_probe(name: str) -> bool:
    """Tell whether a name is a probe's, such as ``cg00000029`` or ``ch.2.30415474F``."""
    return _as_word(_naming.get()).fullmatch(name.strip(_PADDING)) is not None


def mentions_probe(line: str) -> bool:
    """Tell whether a line of text has a probe's name near its start or its end."""
    name = _as_word(_naming.get())
    return bool(name.search(line, 0, 100_000) or name.search(line[-200:]))


def are_probes(names: Iterable[object]) -> np.ndarray:
    """Apply `is_probe` to many names at once."""
    return _matches(_lowered(names))


class ProbeFilter:
    """Pick the probes to read from the labels of a matrix, which may arrive in parts.

    Attributes
    ----------
    skipped
        The labels so far that are not probes.
    found
        Which labels of the latest part are probes, wanted or not.
    """

    def __init__(self, wanted: Iterable[str] | None, source: str | Path) -> None:
        self._stems = None if wanted is None else _stems(_lowered(wanted))
        self._source = source
        self._n_seen = 0
        self.skipped: list[str] = []
        self.found = np.zeros(0, dtype=bool)

    @property
    def selective(self) -> bool:
        """Whether only some probes are wanted."""
        return self._stems is not None

    def pick(self, labels: Iterable[object]) -> tuple[np.ndarray, pd.Index]:
        """Give the positions of the labels to read, and their names as Illumina spells them."""
        typed = _strings(labels)
        lowered = _lowered(typed)
        self.found = _matches(lowered)
        keep = self.found.copy()
        self.skipped += filter(None, typed.filter(~keep).to_pylist())
        probes = np.flatnonzero(keep)
        if self._stems is not None:
            keep &= pc.is_in(_stems(lowered), self._stems).to_numpy(zero_copy_only=False)
            keep[probes[: max(N_WITNESSES - self._n_seen, 0)]] = True
        self._n_seen += len(probes)
        if self._n_seen > MAX_PROBES:
            raise InputError(
                f"{self._source} has more than {MAX_PROBES:,} probes, the limit for a beta matrix. "
                "Give sequencing data as one file per sample."
            )
        return np.flatnonzero(keep), _respell(typed.filter(keep))


def without_suffixes(probes: pd.Index) -> pd.Index:
    """Strip EPICv2's suffixes: ``cg00000029_TC21`` gives ``cg00000029``."""
    return probes.str.replace(f"(?i){_SUFFIX}$", "", regex=True).rename("cpg")


def cpg_names(names: Iterable[str]) -> pd.Index:
    """Spell probe names as a matrix has them once it is read: usual case, and no suffix."""
    return without_suffixes(_respell(_strings(names)))


def cpg_index(cpgs: Iterable[str]) -> pd.Index:
    """Take the CpGs that a caller asks for: one name, or any collection of them."""
    return pd.Index([cpgs] if isinstance(cpgs, str) else cpgs, dtype="str", name="cpg")


def check_unique(probes: pd.Index, source: str | Path) -> None:
    """Refuse a matrix that gives a probe twice, or none at all."""
    if probes.empty:
        raise InputError(f"{source} holds no betas. Export the matrix again.")
    if probes.has_duplicates:
        raise InputError(
            f"{source} has probes that appear more than once: "
            f"{examples(probes[probes.duplicated()].unique())}. "
            "Give one row or column per probe, and keep EPICv2's suffixes."
        )


def average_replicates(cpgs: pd.Index, values: np.ndarray) -> np.ndarray:
    """Average the rows of ``values`` that share a CpG, ignoring gaps, in order of appearance."""
    return pd.DataFrame(values, copy=False).groupby(cpgs.to_numpy(), sort=False).mean().to_numpy()


def _strings(names: Iterable[object]) -> pa.Array:
    if isinstance(names, pa.Array):
        return names
    if isinstance(names, list) and set(map(type, names)) <= {str}:
        return pa.array(names, pa.large_string())
    index = pd.Index(names if hasattr(names, "__len__") else list(names), dtype="str")
    return pc.fill_null(pa.table({"name": index}).column(0).combine_chunks(), "")


def _lowered(names: Iterable[object]) -> pa.Array:
    return pc.ascii_lower(pc.utf8_trim(_strings(names), _PADDING))


def _matches(lowered: pa.Array) -> np.ndarray:
    return pc.match_substring_regex(lowered, f"^{_naming.get()}$").to_numpy(zero_copy_only=False)


def _stems(lowered: pa.Array) -> pa.Array:
    return pc.list_element(pc.split_pattern(lowered, "_", max_splits=1), 0)


def _respell(names: pa.Array) -> pd.Index:
    """Give Illumina's names their usual case: two small letters, then capitals."""
    names = pc.utf8_trim(names, _PADDING)
    usual = pc.binary_join_element_wise(
        pc.ascii_lower(pc.utf8_slice_codeunits(names, 0, 2)),
        pc.ascii_upper(pc.utf8_slice_codeunits(names, 2)),
        pa.scalar("", names.type),
    )
    from_illumina = pc.match_substring_regex(names, r"^(cg|rs|ch\.)", ignore_case=True)
    return pd.Index(pc.if_else(from_illumina, usual, names).to_pandas(), dtype="str")
