"""Turn alignment records into calls.

A record's *marks* are Bismark's letters, one for each base of the read: z for a CpG, x and h for
other cytosines, and upper case where methylated. They come from the ``XM`` tag, or are worked
out from the reference; either way one kernel walks them along the CIGAR.
"""

from typing import NamedTuple

import numpy as np

from clockbook.readers.bits import ONE, find_letter, kernel, lowest_bit, mix, popcount
from clockbook.readers.calls import Reads, bounds_of
from clockbook.readers.fasta import CYTOSINE, GUANINE, Genome, base_at

_ON_READ, _ON_GENOME = 1, 2
_ALIGNED = _ON_READ | _ON_GENOME
_CONSUMES = np.zeros(256, np.uint8)
_CONSUMES[list(b"IS")], _CONSUMES[list(b"DN")] = _ON_READ, _ON_GENOME
_CONSUMES[list(b"M=X")] = _ALIGNED


class Strings(NamedTuple):
    """A text column as Arrow holds it: row ``i`` is ``data[bounds[i]:bounds[i + 1]]``."""

    bounds: np.ndarray
    data: np.ndarray


class Cigars(NamedTuple):
    """Parsed CIGARs: each record's size on the read and the genome, and its aligned blocks.

    A row of ``blocks`` is an offset on the read, an offset on the genome, and a length.
    """

    read_bp: np.ndarray
    span_bp: np.ndarray
    bounds: np.ndarray
    blocks: np.ndarray


class Records(NamedTuple):
    """What the kernels need of each record. Only read offsets in ``[first, stop)`` give calls."""

    start: np.ndarray
    bottom: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    mate: np.ndarray


def parse_cigars(text: Strings) -> Cigars:
    """Parse a column of CIGAR strings."""
    n = len(text.bounds) - 1
    sizes = np.empty((2, n), np.int32)
    blocks = np.empty((len(text.data) // 2, 3), np.int32)
    cigars = Cigars(sizes[0], sizes[1], np.zeros(n + 1, np.int64), blocks)
    _parse_cigars(text, cigars)
    return cigars


@kernel
def _parse_cigars(text: Strings, out: Cigars) -> None:
    block = 0
    for row in range(len(out.read_bp)):
        on_read = on_genome = size = 0
        for k in range(text.bounds[row], text.bounds[row + 1]):
            letter = text.data[k]
            if ord("0") <= letter <= ord("9"):
                size = 10 * size + letter - ord("0")
                continue
            consumes = _CONSUMES[letter]
            if consumes == _ALIGNED:
                out.blocks[block, 0], out.blocks[block, 1] = on_read, on_genome
                out.blocks[block, 2] = size
                block += 1
            on_read += size if consumes & _ON_READ else 0
            on_genome += size if consumes & _ON_GENOME else 0
            size = 0
        out.read_bp[row], out.span_bp[row], out.bounds[row + 1] = on_read, on_genome, block


@kernel
def hash_names(names: Strings, out: np.ndarray) -> None:
    """Hash read names, less any closing ``/1`` or ``/2``, to odd numbers."""
    for row in range(len(out)):
        first, stop = names.bounds[row], names.bounds[row + 1]
        if stop - first > 2 and names.data[stop - 2] == ord("/"):
            stop -= 2 if ord("1") <= names.data[stop - 1] <= ord("2") else 0
        digest = ONE
        for letter in names.data[first:stop]:
            digest = mix(digest, letter)
        out[row] = digest | ONE


class Contexts(NamedTuple):
    """Counts of the cytosines outside CpGs, and of letters that Bismark does not use."""

    converted: int
    unconverted: int
    foreign: int


def extract_calls(
    rows: np.ndarray, records: Records, cigars: Cigars, marks: Strings
) -> tuple[Reads, Contexts]:
    """Collect the CpG calls of the records in ``rows``.

    A read without calls is kept only if it has a mate, whose span it may lengthen.
    """
    sizes, calls = np.empty(len(rows), np.int64), np.empty(len(marks.data), np.int32)
    padded = Strings(marks.bounds, np.concatenate([marks.data, np.zeros(64, np.uint8)]))
    contexts = Contexts(*_walk(rows, records, cigars, padded, sizes, calls))
    keep = (sizes > 0) | (records.mate[rows] > 0)
    rows, bounds = rows[keep], bounds_of(sizes[keep])
    weight = np.ones(len(rows), np.int32)
    start, length, mate = records.start[rows], cigars.span_bp[rows], records.mate[rows]
    return Reads(start, length, mate, weight, bounds, calls[: bounds[-1]].copy()), contexts


@kernel
def _walk(
    rows: np.ndarray,
    records: Records,
    cigars: Cigars,
    marks: Strings,
    sizes: np.ndarray,
    calls: np.ndarray,
) -> tuple[int, int, int]:
    text = marks.data
    n_calls = converted = unconverted = foreign = 0
    for number, row in enumerate(rows):
        before, origin, bottom = n_calls, marks.bounds[row], records.bottom[row]
        for block in range(cigars.bounds[row], cigars.bounds[row + 1]):
            on_read, on_genome = cigars.blocks[block, 0], cigars.blocks[block, 1]
            first = origin + max(on_read, records.first[row])
            stop = origin + min(on_read + cigars.blocks[block, 2], records.stop[row])
            shift = on_genome - bottom - origin - on_read
            if bottom and np.uint32(records.start[row]) + first + shift < 0:
                first += 1  # A chromosome's first base cannot be the G of a CpG.
            for at in range(first, stop, 64):
                inside = ~np.uint64(0) >> np.uint64(max(at + 64 - stop, 0))
                converted += popcount(_either(text, at, ord("h"), ord("x")) & inside)
                unconverted += popcount(_either(text, at, ord("H"), ord("X")) & inside)
                foreign += popcount(_either(text, at, ord("-"), ord("y")) & inside)
                methylated = find_letter(text, at, ord("Z"))
                cpgs = (methylated | find_letter(text, at, ord("z"))) & inside
                while cpgs:
                    k = lowest_bit(cpgs)
                    state = np.int64(methylated >> np.uint64(k) & ONE)
                    calls[np.uint64(n_calls)] = 2 * (at + k + shift) + state
                    n_calls += 1
                    cpgs &= cpgs - ONE
        sizes[number] = n_calls - before
    return converted, unconverted, foreign


@kernel
def _either(text: np.ndarray, first: int, one: int, other: int) -> np.uint64:
    return find_letter(text, first, one) | find_letter(text, first, other)


@kernel
def mark_from_reference(
    rows: np.ndarray,
    records: Records,
    cigars: Cigars,
    bases: Strings,
    genome: Genome,
    marks: np.ndarray,
) -> tuple[int, int]:
    """Fill ``marks``, which lies over ``bases.data``, as Bismark would have.

    Returns
    -------
    How many aligned bases bisulfite cannot have changed (G on the top strand, C on the bottom
    one), and how many of those the read has wrong. Only a wrong genome makes that share large.
    """
    checked = wrong = 0
    for row in rows:
        bottom = records.bottom[row]
        cytosine, guanine = (GUANINE, CYTOSINE) if bottom else (CYTOSINE, GUANINE)
        letters = _MARKS[1 if bottom else 0]
        untouched, step = (ord("C"), -1) if bottom else (ord("G"), 1)
        chrom, position = records.start[row] >> 32, np.int64(np.uint32(records.start[row]))
        for block in range(cigars.bounds[row], cigars.bounds[row + 1]):
            on_read = bases.bounds[row] + cigars.blocks[block, 0]
            at = genome.first[chrom] + position + cigars.blocks[block, 1]
            for k in range(min(cigars.blocks[block, 2], genome.stop[chrom] - at)):
                base, here = bases.data[np.uint64(on_read + k)], base_at(genome.codes, at + k)
                in_cpg = base_at(genome.codes, at + k + step) == guanine
                context = np.uint8((here == cytosine) << in_cpg)
                marks[np.uint64(on_read + k)] = letters[context, base]
                checked += here == guanine
                wrong += (here == guanine) & (base != untouched)
    return checked, wrong


def _mark_table() -> np.ndarray:
    """Look up a mark by strand, context (no cytosine, other, CpG) and the base that was read."""
    table = np.full((2, 3, 256), ord("."), np.uint8)
    for strand, kept_and_converted in enumerate((b"CT", b"GA")):
        table[strand, 1, list(kept_and_converted)] = list(b"Hh")
        table[strand, 2, list(kept_and_converted)] = list(b"Zz")
    return table


_MARKS = _mark_table()
