"""Tell first mates from second ones, which Bismark's flags do not always do.

Bismark swaps the two mates' flags in pairs from the complementary strands, so that they look
exactly like pairs from the original ones. A PBAT library has only such pairs, and a
non-directional one has both kinds.
"""

import re

import numpy as np

from clockbook.errors import InputError
from clockbook.io.reads.calling import hash_names
from clockbook.io.reads.records import AlignmentFile, Batch

PAIRED, SECOND = 0x1, 0x80


class MateNumbers:
    """Marks the second mates of one file, given all its batches in order."""

    def __init__(self, file: AlignmentFile) -> None:
        self._path = file.path
        runs = re.findall(r"^@PG(?=.*\tID:bismark).*", file.header, re.MULTILINE | re.IGNORECASE)
        self._swaps = {_swaps_flags(run) for run in runs} or {False}
        self._reordered = bool(re.search(r"\t(SO:coordinate|SO:queryname|GO:query)", file.header))
        self._waiting = np.empty(0, np.uint64)

    def is_second(self, batch: Batch) -> np.ndarray:
        """Mark the records that were sequenced as read 2."""
        paired, flagged = batch.flag & PAIRED != 0, batch.flag & SECOND != 0
        if self._swaps in ({True}, {False}):
            return flagged ^ (paired & (True in self._swaps))
        strand = batch.tags["YS"]  # from Bismark's --strandID
        swapped = strand.match(b"CTO?")
        if (swapped | strand.match(b"O?"))[paired].all():
            return flagged ^ (paired & swapped)
        return self._by_order(batch, paired)

    def _by_order(self, batch: Batch, paired: np.ndarray) -> np.ndarray:
        """Rely on Bismark writing read 1, then read 2. A pair may straddle two batches."""
        names = np.concatenate([self._waiting, hash_names(batch.names)[paired]])
        whole = len(names) // 2 * 2
        if self._reordered or (names[:whole:2] != names[1:whole:2]).any():
            raise InputError(
                f"{self._path} holds non-directional pairs from Bismark, and is no longer in the "
                "order that alone tells read 1 from read 2. Give Bismark's unsorted file, or "
                "ignore the same bases in both mates."
            )
        second = np.zeros_like(paired)
        second[paired] = np.arange(len(self._waiting), len(names)) % 2
        self._waiting = names[whole:]
        return second


def _swaps_flags(run: str) -> bool | None:
    """Say whether a run of Bismark swapped the flags of all pairs or none; None if of some."""
    if re.search(r"\s--?old_flag", run):
        return False
    if re.search(r"\s--?non_d", run) or "\tCL:" not in run:
        return None
    return bool(re.search(r"\s--?pbat\b", run))
