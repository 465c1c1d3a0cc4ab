"""Bring reads of any order and number into genome order, a tile at a time, in bounded memory.

Reads are sorted in runs, which go to a temporary file once they outgrow memory. A tile is then
a range of the genome cut from every run. Nothing depends on what a header says about order.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np

from clockbook.io.reads.calls import Reads, concatenate, sort_by_start

RUN_BYTES = 16 << 20
TILE_READS = 250_000

# In an unsorted file every tile takes a piece from every run. Both are then made larger, to keep
# each piece worth its seek.
_SCATTERED_RUN_FACTOR = 4
_READS_PER_PIECE = 2_000
_SAMPLES_PER_TILE = 50
_PILE_READS = 20_000
_FAR = 1 << 62


class Tile(NamedTuple):
    """The loci ``first <= locus < stop``, with all reads that may touch them and their mates."""

    first: int
    stop: int
    reads: Reads


@dataclass(frozen=True)
class _Run:
    """Sorted reads in a file: for each column of ``Reads``, its offset and its two types.

    Columns are stored in the narrowest type that holds them, which about halves the file.
    """

    file: IO[bytes]
    size: int
    columns: dict[str, tuple[int, np.dtype, np.dtype]]

    @classmethod
    def write(cls, file: IO[bytes], reads: Reads) -> "_Run":
        columns = {}
        for name, column in reads._asdict().items():
            stored = column.astype(_narrowest(column), copy=False)
            columns[name] = file.tell(), stored.dtype, column.dtype
            file.write(stored.data)
        return cls(file, len(reads.start), columns)

    def column(self, name: str, first: int, stop: int) -> np.ndarray:
        offset, stored, dtype = self.columns[name]
        self.file.seek(offset + int(first) * stored.itemsize)
        return np.frombuffer(self.file.read((stop - first) * stored.itemsize), stored).astype(dtype)

    def rows(self, first: int, stop: int) -> Reads:
        bounds = self.column("bounds", first, stop + 1)
        columns = [self.column(name, first, stop) for name in Reads._fields[:4]]
        calls = self.column("calls", bounds[0], bounds[-1])
        return Reads._make([*columns, bounds - bounds[0], calls])


def _narrowest(column: np.ndarray) -> np.dtype:
    low, high = int(column.min(initial=0)), int(column.max(initial=0))
    return np.min_scalar_type(min(low, -high - 1) if low else high)


def cut_tiles(batches: Iterable[Reads], *, scratch: Path | None = None) -> Iterator[Tile]:
    """Consume ``batches``, then yield tiles that cover the genome from left to right.

    The temporary file goes in the folder ``scratch``, and vanishes even if the process is killed.
    """
    step = max(TILE_READS // _SAMPLES_PER_TILE, 1)
    with SpooledTemporaryFile(RUN_BYTES, dir=str(scratch) if scratch else None) as file:
        runs, samples, longest, n_scattered = [], [], 0, 0
        for reads, scattered in _sorted_runs(batches):
            runs.append(_Run.write(file, reads))
            samples.append(reads.start[step // 2 :: step].copy())
            longest = max(longest, int(reads.length.max()))
            n_scattered += scattered
        if not runs:
            return
        stride = max(TILE_READS, _READS_PER_PIECE * n_scattered) // step
        # A read reaches a locus from one read length away, and its mate from two.
        starts, margin = np.sort(np.concatenate(samples)), 2 * longest + 2
        inner = _clear_of_piles(starts[stride::stride], starts, margin, _PILE_READS // step)
        edges = [-_FAR, *np.unique(inner).tolist(), _FAR]
        for number, pieces in enumerate(_pieces(runs, np.array(edges), margin=margin)):
            if pieces:
                reads = concatenate([run.rows(first, stop) for run, first, stop in pieces])
                yield Tile(edges[number], edges[number + 1], sort_by_start(reads))


def _clear_of_piles(edges: np.ndarray, starts: np.ndarray, margin: int, pile: int) -> np.ndarray:
    """Move edges out of deep amplicons, since the tiles on both sides would load them whole."""
    tried = edges[:, None] + (margin + 1) * np.array([0, -2, 2, -4, 4])
    shared = starts.searchsorted(tried + margin) - starts.searchsorted(tried - margin)
    return tried[np.arange(len(edges)), shared.clip(pile).argmin(axis=1)]


def _sorted_runs(batches: Iterable[Reads]) -> Iterator[tuple[Reads, bool]]:
    """Gather batches into runs, and say of each whether it needed sorting."""
    waiting, size, limit = [], 0, RUN_BYTES
    for batch in chain(batches, [None]):
        if batch is not None and len(batch.start):
            waiting.append(batch)
            size += sum(column.nbytes for column in batch)
        if waiting and (batch is None or size >= limit):
            arrived = concatenate(waiting)
            waiting, size = [], 0
            reads = sort_by_start(arrived)
            scattered = reads is not arrived
            limit = RUN_BYTES * (_SCATTERED_RUN_FACTOR if scattered else 1)
            yield reads, scattered


def _pieces(
    runs: list[_Run], edges: np.ndarray, *, margin: int
) -> list[list[tuple[_Run, int, int]]]:
    """List for each tile the rows of each run that start in it, or within ``margin`` of it."""
    pieces: list[list[tuple[_Run, int, int]]] = [[] for _ in edges[1:]]
    for run in runs:
        start = run.column("start", 0, run.size)
        firsts, stops = start.searchsorted([edges[:-1] - margin, edges[1:] + margin])
        for tile in np.flatnonzero(firsts < stops):
            pieces[tile].append((run, int(firsts[tile]), int(stops[tile])))
    return pieces
