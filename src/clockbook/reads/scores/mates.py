"""Join mates that overlap, so that a molecule counts once at each site."""

import numpy as np

from clockbook.io.reads.bits import kernel, mix
from clockbook.io.reads.calls import Reads, take

# What ``partner`` holds for a read that has taken no other in: the first of its name, a later one,
# or one that was itself taken in.
_FIRST, _ALONE, _ABSORBED = -1, -2, -3


def join_mates(reads: Reads) -> Reads:
    """Merge each overlapping pair into one read with both spans; ``reads`` must be sorted.

    A site on which the two disagree is dropped, and so is any read that is left with no call.
    """
    if not reads.mate.any():
        return reads
    partner = np.empty(len(reads.start), np.int64)
    table = np.empty(2 << len(partner).bit_length(), np.int32)
    if _find_partners(reads, table, partner):
        # Merged files can hold a record twice. Who joins whom must not depend on the file's order.
        digests = np.empty(len(partner), np.uint64)
        _digest(reads, digests)
        reads = take(reads, np.lexsort((digests, reads.start)))
        _find_partners(reads, table, partner)
    joined = Reads._make(np.empty_like(column) for column in reads)
    n = _merge(reads, partner, joined)
    columns = (column[:n] for column in joined[:4])
    return Reads._make([*columns, joined.bounds[: n + 1], joined.calls[: joined.bounds[n]]])


@kernel
def _find_partners(reads: Reads, table: np.ndarray, partner: np.ndarray) -> bool:
    """Pair overlapping reads of one name from left to right; say if any name came over twice.

    ``table`` is a hash table of the latest read of each name.
    """
    table[:] = _ALONE
    partner[:] = _ALONE
    repeated = False
    for row, name in enumerate(reads.mate):
        if not name:
            continue
        slot = np.int64(name >> np.uint64(1)) & (len(table) - 1)
        while table[slot] != _ALONE and reads.mate[table[slot]] != name:
            slot = (slot + 1) & (len(table) - 1)
        left, table[slot] = table[slot], row
        if left == _ALONE:
            partner[row] = _FIRST
            continue
        repeated |= partner[left] != _FIRST
        if partner[left] != _ABSORBED and reads.start[left] + reads.length[left] > reads.start[row]:
            partner[left], partner[row] = row, _ABSORBED
    return repeated


@kernel
def _digest(reads: Reads, out: np.ndarray) -> None:
    for row, name in enumerate(reads.mate):
        digest = mix(name, reads.length[row])
        for k in range(reads.bounds[row], reads.bounds[row + 1]):
            digest = mix(digest, reads.calls[k])
        out[row] = digest


@kernel
def _merge(reads: Reads, partner: np.ndarray, out: Reads) -> int:
    n = n_calls = out.bounds[0] = 0
    for left, right in enumerate(partner):
        if right == _ABSORBED:
            continue
        i, i_stop, length = reads.bounds[left], reads.bounds[left + 1], reads.length[left]
        j = j_stop = gap = 0
        if right >= 0:
            j, j_stop = reads.bounds[right], reads.bounds[right + 1]
            gap = reads.start[right] - reads.start[left]
            length = max(length, gap + reads.length[right])
        while i < i_stop or j < j_stop:
            ours = reads.calls[i] if i < i_stop else 1 << 40
            theirs = reads.calls[j] + 2 * gap if j < j_stop else 1 << 40
            out.calls[n_calls] = min(ours, theirs)
            n_calls += ours ^ theirs != 1  # the same site in opposite states
            i += ours >> 1 <= theirs >> 1
            j += theirs >> 1 <= ours >> 1
        if n_calls > out.bounds[n]:
            out.start[n], out.length[n] = reads.start[left], length
            out.mate[n], out.weight[n] = 0, reads.weight[left]
            n += 1
            out.bounds[n] = n_calls
    return n
