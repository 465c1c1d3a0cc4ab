"""Bring reads of any order and number into genome order, a tile at a time, in bounded memory.

Reads are sorted in runs, which go to a temporary file once they outgrow memory. A tile is then
a range of the genome cut from every run. Nothing depends on what a header says about order.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np

from clockbook.readers.calls import Reads, concatenate, sort_by_start

RUN_BYTES = 48 << 20
TILE_READS = 100_000

# A tile takes a piece from every run, so tiles grow with the runs to keep the pieces worth a seek.
_READS_PER_PIECE = 2_000
_SAMPLES_PER_TILE = 50
_FAR = 1 << 62


class Tile(NamedTuple):
    """The loci ``first <= locus < stop``, with all reads that may touch them and their mates."""

    first: int
    stop: int
    reads: Reads


@dataclass(frozen=True)
class _Run:
    """Sorted reads in a file: for each column of ``Reads``, its offset and type."""

    file: IO[bytes]
    size: int
    columns: dict[str, tuple[int, np.dtype]]

    @classmethod
    def write(cls, file: IO[bytes], reads: Reads) -> "_Run":
        columns = {}
        for name, column in reads._asdict().items():
            columns[name] = file.tell(), column.dtype
            file.write(column.data)
        return cls(file, len(reads.start), columns)

    def column(self, name: str, first: int, stop: int) -> np.ndarray:
        offset, dtype = self.columns[name]
        values = np.empty(stop - first, dtype)
        self.file.seek(offset + int(first) * dtype.itemsize)
        self.file.readinto(values.data)  # type: ignore[attr-defined]
        return values

    def rows(self, first: int, stop: int) -> Reads:
        bounds = self.column("bounds", first, stop + 1)
        columns = [self.column(name, first, stop) for name in Reads._fields[:4]]
        calls = self.column("calls", bounds[0], bounds[-1])
        return Reads._make([*columns, bounds - bounds[0], calls])


def cut_tiles(batches: Iterable[Reads], *, scratch: Path | None = None) -> Iterator[Tile]:
    """Consume ``batches``, then yield tiles that cover the genome from left to right.

    The temporary file goes in the folder ``scratch``, and vanishes even if the process is killed.
    """
    step = max(TILE_READS // _SAMPLES_PER_TILE, 1)
    with SpooledTemporaryFile(RUN_BYTES, dir=scratch) as file:
        runs, samples, longest = [], [], 0
        for reads in _sorted_runs(batches):
            runs.append(_Run.write(file, reads))
            samples.append(reads.start[step // 2 :: step].copy())
            longest = max(longest, int(reads.length.max()))
        if not runs:
            return
        stride = max(TILE_READS, _READS_PER_PIECE * len(runs)) // step
        inner = np.unique(np.sort(np.concatenate(samples))[stride::stride])
        edges = np.concatenate([[-_FAR], inner, [_FAR]])
        # A read reaches a locus from one read length away, and its mate from two.
        margin = 2 * longest + 2
        ranges = np.column_stack([edges[:-1] - margin, edges[1:] + margin])
        cuts = [run.column("start", 0, run.size).searchsorted(ranges) for run in runs]
        for tile in range(len(ranges)):
            pieces = [
                run.rows(*cut[tile])
                for run, cut in zip(runs, cuts, strict=True)
                if cut[tile, 0] < cut[tile, 1]
            ]
            yield Tile(int(edges[tile]), int(edges[tile + 1]), sort_by_start(concatenate(pieces)))


def _sorted_runs(batches: Iterable[Reads]) -> Iterator[Reads]:
    waiting, size = [], 0
    for batch in batches:
        if len(batch.start):
            waiting.append(batch)
            size += sum(column.nbytes for column in batch)
        if size >= RUN_BYTES:
            yield sort_by_start(concatenate(waiting))
            waiting, size = [], 0
    if waiting:
        yield sort_by_start(concatenate(waiting))
