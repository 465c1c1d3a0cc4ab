"""The sums behind FDRP and qFDRP where reads have thousands of shapes, as in a deep amplicon.

Lost calls and trimmed ends make nearly every read a shape of its own, and comparing shapes one
pair at a time would take hours. Every pair still counts here, but few are looked at:

- Pairs that are alike are found by splitting the reads at a site, again and again. Reads in
  opposite states there never meet.
- Differing sites need only each site's two counts among the reads that call the same sites.

What is left is compared in vector instructions. Every sum is over ordered pairs.
"""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from threading import Event
from typing import NamedTuple

import numpy as np

from clockbook.errors import InputError
from clockbook.io.reads.bits import ONE, kernel, lowest_bit, popcount
from clockbook.io.reads.calls import bounds_of
from clockbook.reads.scores.patterns import Shapes

#: Words of 64 sites that one stretch may compare for qFDRP: a minute or two of work.
MAX_COMPARISONS = 200_000_000_000

# A *table* has a column for each kind of read. Two kinds overlap enough if neither's start is
# past the other's reach. From `_SITES` on are three rows for each 64 sites.
_WEIGHT, _START, _REACH, _SITES = range(4)
_CALLED, _METHYLATED, _UNMETHYLATED = (slice(_SITES + k, None, 3) for k in range(3))

_LANES = 256
# Splitting costs about this many comparisons for each column, and this many more each time.
_SPLIT_COST, _SPLIT_OVERHEAD = 60, 150_000
_COLUMNS_TO_JUDGE = 128


class PairSums(NamedTuple):
    """For each site: the pairs that qualify, those that differ, and their shares of mismatches."""

    pairs: np.ndarray
    differing: np.ndarray
    shares: np.ndarray


def sum_deep_pairs(
    shapes: Shapes, chosen: np.ndarray, sites: np.ndarray, min_overlap: int, cancelled: Event
) -> PairSums:
    """Sum over the pairs of reads at ``sites``. ``chosen`` lists the shapes that call any."""
    low = shapes.sites[shapes.site_bounds[chosen]].min()
    high = shapes.sites[shapes.site_bounds[chosen + 1] - 1].max()
    n_words = (high - low) // 64 + 1
    table, is_first = _arrange(_tabulate(shapes, chosen, low, n_words, min_overlap))
    bounds = np.append(np.flatnonzero(is_first), len(is_first))
    digits = _binary_digits(table, bounds)
    if digits.shape[1] > (most := np.sqrt(2 * MAX_COMPARISONS / n_words)):
        n_reads = int(table[_WEIGHT].sum())  # There are never more digits than reads.
        raise InputError(
            f"{n_reads:,} reads in one place call {len(bounds) - 1:,} different sets of CpGs, too "
            "many to compare every pair. Leave the place out with --regions, or subsample with "
            f"samtools view -s {0.9 * most / n_reads:.2g}."
        )
    stateless = table.take(bounds[:-1], axis=1)
    stateless[_WEIGHT] = np.add.reduceat(table[_WEIGHT], bounds[:-1])
    stateless[_METHYLATED] = stateless[_UNMETHYLATED] = 0

    qualifying, alike = _count_alike(stateless, cancelled), _count_alike(table, cancelled)
    sums = qualifying - _depth(table), qualifying - alike, _sum_shares(digits, cancelled)
    return PairSums._make(each[sites - low] / 2 for each in sums)


def _tabulate(
    shapes: Shapes, chosen: np.ndarray, low: int, n_words: int, min_overlap: int
) -> np.ndarray:
    """Give each pattern a column. Spans that overlap the same reads become the same."""
    start, reach = shapes.start[chosen], shapes.end[chosen] - min_overlap
    reaches = np.unique(reach)
    start = reaches.searchsorted(start)
    starts = np.unique(start)
    spans = (
        starts.searchsorted(start),
        starts.searchsorted(reaches.searchsorted(reach), "right") - 1,
    )
    n_patterns = np.diff(shapes.pattern_bounds)[chosen]
    table = np.zeros((_SITES + 3 * n_words, n_patterns.sum()), np.uint64)
    table[_START], table[_REACH] = np.repeat(spans, n_patterns, axis=1)
    _pack(shapes, chosen, low, table)
    table[_UNMETHYLATED] = table[_CALLED] ^ table[_METHYLATED]
    return table


@kernel
def _pack(shapes: Shapes, chosen: np.ndarray, low: int, table: np.ndarray) -> None:
    column = 0
    for shape in chosen:
        first, stop = shapes.site_bounds[shape], shapes.site_bounds[shape + 1]
        for pattern in range(shapes.pattern_bounds[shape], shapes.pattern_bounds[shape + 1]):
            call = shapes.first_call[pattern] - first
            for k in range(first, stop):
                site, state = shapes.sites[np.uint64(k)] - low, shapes.calls[np.uint64(call + k)]
                row, bit = _SITES + 3 * (site >> 6), np.uint64(site & 63)
                table[np.uint64(row), column] |= ONE << bit
                table[np.uint64(row + 1), column] |= np.uint64(state & 1) << bit
            table[_WEIGHT, column] = shapes.weight[pattern]
            column += 1


def _arrange(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort and merge columns. Also marks the first of each group with one span and set of sites."""
    table = table.take(np.lexsort([*table[_METHYLATED], *table[1:_SITES], *table[_CALLED]]), axis=1)
    distinct = np.flatnonzero(_differs_from_last(table[_START:]))
    weight = np.add.reduceat(table[_WEIGHT], distinct)
    table = table.take(distinct, axis=1)
    table[_WEIGHT] = weight
    return table, _differs_from_last(table[_START:_SITES]) | _differs_from_last(table[_CALLED])


def _differs_from_last(rows: np.ndarray) -> np.ndarray:
    return np.append(True, (rows[:, 1:] != rows[:, :-1]).any(axis=0))


def _binary_digits(table: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Replace each group by columns of weight 1, 2, 4, ... with the same counts at every site."""
    sizes = np.frexp(np.add.reduceat(table[_WEIGHT], bounds[:-1]))[1]
    digits, firsts = table.take(np.repeat(bounds[:-1], sizes), axis=1), bounds_of(sizes)
    digits[_WEIGHT] = 1 << np.arange(firsts[-1]) - np.repeat(firsts[:-1], sizes)
    digits[_METHYLATED] = digits[_UNMETHYLATED] = 0
    for row in range(_SITES, len(table)):
        if (row - _SITES) % 3:
            _add_bitwise(table[row], table[_WEIGHT], bounds, firsts, digits[row])
    return digits


@kernel
def _add_bitwise(
    words: np.ndarray, weight: np.ndarray, bounds: np.ndarray, firsts: np.ndarray, out: np.ndarray
) -> None:
    """Keep 64 binary counters for each group, with one word for each of their digits."""
    for group in range(len(bounds) - 1):
        for column in range(bounds[group], bounds[group + 1]):
            left = weight[column]
            while left:
                digit, carry = firsts[group] + lowest_bit(left), words[column]
                while carry:
                    out[digit], carry = out[digit] ^ carry, out[digit] & carry
                    digit += 1
                left &= left - ONE


def _sum_shares(digits: np.ndarray, cancelled: Event) -> np.ndarray:
    sums = np.zeros(64 * len(digits[_CALLED]))
    for first in range(0, digits.shape[1], _LANES):
        if cancelled.is_set():
            raise CancelledError
        block = digits[:, first : first + _LANES].copy()
        sums += _compare(block, block, shares=True)
        sums += 2 * _compare(block, digits, skip=first + _LANES, shares=True)
    return sums


def _count_alike(table: np.ndarray, cancelled: Event) -> np.ndarray:
    """Count at each site the pairs that overlap enough and agree wherever both have a call."""
    sums = np.zeros(64 * len(table[_CALLED]))
    waiting = [(table, table, 1)]
    while waiting:
        if cancelled.is_set():
            raise CancelledError
        a, b, times = waiting.pop()
        n_a, n_b = a.shape[1], b.shape[1]
        if n_a * n_b <= _SPLIT_COST * (n_a + n_b) + _SPLIT_OVERHEAD:
            sums += times * (_compare(a, b) if n_a >= n_b else _compare(b, a))
            continue
        # A read that clashes with none on the other side is alike with them all.
        rest_a = _clashing(a, b)
        rest_b = rest_a if a is b else _clashing(b, a)
        if rest_a is not a or rest_b is not b:
            sums += times * (_depth(a) * _depth(b) - _depth(rest_a) * _depth(rest_b))
        if rest_a.size:
            waiting += [(x, y, n * times) for x, y, n in _split(rest_a, rest_b)]
    return sums


def _clashing(table: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Keep the columns that differ from, or barely overlap, any of the others."""
    clashes = np.empty(table.shape[1], bool)
    _mark_clashes(table, others, clashes)
    return table if clashes.all() else _pick(table, clashes)


@kernel
def _mark_clashes(table: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    latest, shortest = np.uint64(0), others[_REACH, 0]
    for k in range(others.shape[1]):
        latest, shortest = max(latest, others[_START, k]), min(shortest, others[_REACH, k])
    for k in range(len(out)):
        out[k] = (table[_REACH, k] < latest) | (table[_START, k] > shortest)
    for row in range(_SITES, len(table), 3):
        methylated = unmethylated = np.uint64(0)
        for k in range(others.shape[1]):
            methylated |= others[row + 1, k]
            unmethylated |= others[row + 2, k]
        for k in range(len(out)):
            out[k] |= table[row + 1, k] & unmethylated | table[row + 2, k] & methylated != 0


def _split(a: np.ndarray, b: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Cover the pairs that do not clash at one place, each as often as its last number says."""
    (rare_a, usual_a), (rare_b, usual_b) = _sides(a, b)
    open_a, few_a = _pick(a, ~(rare_a | usual_a)), _pick(a, rare_a)
    if a is b:
        most = _pick(a, ~rare_a)
        yield from [(most, most, 1), (few_a, few_a, 1), (few_a, open_a, 2)]
    else:
        yield _pick(a, ~rare_a), _pick(b, ~rare_b), 1
        yield few_a, _pick(b, ~usual_b), 1
        yield open_a, _pick(b, rare_b), 1


def _sides(a: np.ndarray, b: np.ndarray) -> list[list[np.ndarray]]:
    """Find the place at which most pairs clash, and mark each table's two sides, the rarer first.

    A place is a site, or else a point that some reads do not reach and others start from.
    """
    n_sites = 64 * len(a[_CALLED])
    tallies = np.zeros((2, 2, n_sites + 1 + int(max(a[_START].max(), b[_START].max()))), np.int64)
    for stride in (1 + max(a.shape[1], b.shape[1]) // _COLUMNS_TO_JUDGE, 1):
        for table, tally in zip((a, b), tallies, strict=True):
            _tally_sides(table, min(stride, 1 + table.shape[1] // _COLUMNS_TO_JUDGE), tally)
        clashes = tallies[0, 0] * tallies[1, 1] + tallies[0, 1] * tallies[1, 0]
        if clashes[place := int(clashes.argmax())]:
            break
    if place < n_sites:
        row, bit = _SITES + 3 * (place >> 6), ONE << np.uint64(place & 63)
        sides = [[table[row + 1] & bit != 0, table[row + 2] & bit != 0] for table in (a, b)]
    else:
        point = place - n_sites
        sides = [[table[_REACH] < point, table[_START] >= point] for table in (a, b)]
    first, second = tallies[:, :, place].sum(axis=0)
    return sides if first <= second else [each[::-1] for each in sides]


@kernel
def _tally_sides(table: np.ndarray, stride: int, out: np.ndarray) -> None:
    n_sites = (len(table) - _SITES) // 3 * 64
    out[:] = 0
    for k in range(0, table.shape[1], stride):
        for word in range(n_sites // 64):
            for side in range(2):
                states, tally = table[_SITES + 3 * word + 1 + side, k], out[side, 64 * word :]
                for bit in range(64):
                    tally[bit] += np.int64(states >> np.uint64(bit) & ONE)
        for point in range(out.shape[1] - n_sites):
            out[0, n_sites + point] += np.int64(table[_REACH, k]) < point
            out[1, n_sites + point] += np.int64(table[_START, k]) >= point


def _pick(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return table.take(wanted.nonzero()[0], axis=1, mode="clip")  # which skips a check of bounds


def _depth(table: np.ndarray) -> np.ndarray:
    depth = np.zeros(64 * len(table[_CALLED]))
    _add_depth(table, depth)
    return depth


@kernel
def _add_depth(table: np.ndarray, out: np.ndarray) -> None:
    """Keep a running total, and note it at each site where a run of columns calling it ends."""
    n = table.shape[1]
    for word in range(len(out) // 64):
        total, before = 0.0, np.uint64(0)
        for k in range(n + 1):
            called = table[_SITES + 3 * word, k] if k < n else np.uint64(0)
            changed, before = called ^ before, called
            while changed:
                bit = lowest_bit(changed)
                out[64 * word + bit] += -total if called >> np.uint64(bit) & ONE else total
                changed &= changed - ONE
            total += float(table[_WEIGHT, k]) if k < n else 0.0


def _compare(a: np.ndarray, b: np.ndarray, *, skip: int = 0, shares: bool = False) -> np.ndarray:
    """Sum at each site, over all pairs of columns, 1 if they are alike or else their share."""
    sums = np.zeros(64 * len(a[_CALLED]))
    if skip < b.shape[1]:
        lanes = np.zeros((len(sums) + 1, _LANES))
        _compare_lanes(a, b, skip, shares, np.zeros(_LANES, np.int64), lanes, sums)
    return sums


@kernel
def _compare_lanes(
    a: np.ndarray,
    b: np.ndarray,
    skip: int,
    shares: bool,
    counts: np.ndarray,
    lanes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run a block of ``a`` past each column of ``b``, keeping totals as `_add_depth` does."""
    total, n_words, n_b = lanes[-1], len(out) // 64, b.shape[1]
    for first in range(0, a.shape[1], _LANES):
        n = min(_LANES, a.shape[1] - first)
        for k in range(skip, n_b + 1):
            for word in range(n_words):
                row = _SITES + 3 * word
                called = b[row, k] if k < n_b else np.uint64(0)
                changed = called ^ b[row, k - 1] if k > skip else np.uint64(0)
                while changed:
                    bit = lowest_bit(changed)
                    at_site = lanes[64 * word + bit]
                    sign = -1.0 if called >> np.uint64(bit) & ONE else 1.0
                    for i in range(n):
                        at_site[i] += sign * total[i]
                    changed &= changed - ONE
            if k == n_b:
                break
            _add_column(a, first, n, b, k, shares, counts, total)
        weights = a[_WEIGHT, first:]
        for site in range(len(out)):
            calls, at_site = a[_SITES + 3 * (site >> 6), first:], lanes[site]
            for i in range(n):
                out[site] += at_site[i] * float(
                    (calls[i] >> np.uint64(site & 63) & ONE) * weights[i]
                )
                at_site[i] = 0
        total[:] = 0


@kernel
def _add_column(
    a: np.ndarray,
    first: int,
    n: int,
    b: np.ndarray,
    k: int,
    shares: bool,
    counts: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add column ``k`` of ``b`` to the totals of a block. Short loops compile to vectors best."""
    for row in range(_SITES, len(a), 3):
        calls, ones, zeros = a[row, first:], a[row + 1, first:], a[row + 2, first:]
        called, one, zero = b[row, k], b[row + 1, k], b[row + 2, k]
        for i in range(n):  # Differing sites count in the upper half, common ones in the lower.
            differing = popcount(ones[i] & zero) + popcount(zeros[i] & one)
            counts[i] += differing << 32 | popcount(calls[i] & called)
    start, reach = a[_START, first:], a[_REACH, first:]
    weight, its_start, its_reach = float(b[_WEIGHT, k]), b[_START, k], b[_REACH, k]
    if shares:
        for i in range(n):
            share = (counts[i] >> 32) / max(counts[i] & 0xFFFFFFFF, 1)
            overlaps, counts[i] = (start[i] <= its_reach) & (its_start <= reach[i]), 0
            total[i] += weight * share if overlaps else 0.0
    else:
        for i in range(n):
            alike = (counts[i] >> 32 == 0) & (start[i] <= its_reach) & (its_start <= reach[i])
            total[i], counts[i] = total[i] + (weight if alike else 0.0), 0
