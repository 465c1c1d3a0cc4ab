"""Turn alignment records into calls.

Bismark's ``XM`` tag has a letter for each base of the read: z for a CpG, x and h for other
cytosines, and upper case where methylated. Without it, the same is read off the bases and the
genome. Either way one kernel walks the CIGAR.
"""

from typing import NamedTuple

import numpy as np

from clockbook.io.reads.bits import ONE, find_letter, kernel, lowest_bit, mix, popcount
from clockbook.io.reads.calls import CHROM_SHIFT, Reads, bounds_of
from clockbook.io.reads.fasta import CYTOSINE, GUANINE, NO_GENOME, Genome, find_base
from clockbook.io.reads.fields import Strings
from clockbook.io.reads.records import Cigars


class Records(NamedTuple):
    """What the kernels need of each record. Only read offsets in ``[first, stop)`` give calls."""

    start: np.ndarray
    bottom: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    mate: np.ndarray


def hash_names(names: Strings) -> np.ndarray:
    """Hash read names, less any closing ``/1`` or ``/2``, to odd numbers."""
    digests = np.empty(len(names.size), np.uint64)
    _hash_names(names, digests)
    return digests


@kernel
def _hash_names(names: Strings, out: np.ndarray) -> None:
    for row, first in enumerate(names.start):
        stop = first + names.size[row]
        if stop - first > 2 and names.data[stop - 2] == ord("/"):
            stop -= 2 if ord("1") <= names.data[stop - 1] <= ord("2") else 0
        digest = ONE
        for letter in names.data[first:stop]:
            digest = mix(digest, letter)
        out[row] = digest | ONE


@kernel
def blank_poor_bases(
    chosen: np.ndarray, bottom: np.ndarray, text: Strings, qualities: Strings, lowest: int
) -> None:
    """Overwrite the letters of tags or bases that would give a call at too low a quality.

    The bases by which the genome is checked stay, or they would count as mismatches.
    """
    for row, start in enumerate(text.start):
        checked = ord("C") if bottom[row] else ord("G")
        letters, scores = text.data[start:], qualities.data[qualities.start[row] :]
        for k in range(min(text.size[row], qualities.size[row]) if chosen[row] else 0):
            is_poor = (scores[k] < lowest) & (letters[k] != checked)
            letters[k] = ord(".") if is_poor else letters[k]


class Evidence(NamedTuple):
    """What the bases outside CpGs say about a file.

    Attributes
    ----------
    converted, unconverted
        Cytosines in other contexts.
    checked, wrong
        Letters that were open to a check, and those that failed it. In a tag, any letter that
        Bismark does not use is wrong. Against a genome, the bases that bisulfite cannot change
        are checked: G on the top strand and C on the bottom one.
    """

    converted: int
    unconverted: int
    checked: int
    wrong: int


def extract_calls(
    chosen: np.ndarray, records: Records, cigars: Cigars, text: Strings, genome: Genome = NO_GENOME
) -> tuple[Reads, Evidence]:
    """Collect the CpG calls of the ``chosen`` records (a mask).

    ``text`` holds their tags or, with a ``genome``, their bases. A read without calls is kept
    only if it has a mate, whose span it may lengthen.
    """
    rows = np.flatnonzero(chosen)
    sizes, calls = np.empty(len(rows), np.int64), np.empty(text.size.sum(), np.int32)
    evidence = Evidence(*_walk(rows, records, cigars, text, genome, sizes, calls))
    keep = (sizes > 0) | (records.mate[rows] > 0)
    rows, bounds = rows[keep], bounds_of(sizes[keep])
    weight = np.ones(len(rows), np.int32)
    start, length, mate = records.start[rows], cigars.span_bp[rows], records.mate[rows]
    return Reads(start, length, mate, weight, bounds, calls[: bounds[-1]].copy()), evidence


@kernel
def _walk(
    rows: np.ndarray,
    records: Records,
    cigars: Cigars,
    text: Strings,
    genome: Genome,
    sizes: np.ndarray,
    calls: np.ndarray,
) -> tuple[int, int, int, int]:
    """Go along each aligned block, 64 bases at a time, with one bit for each base."""
    n_calls = converted = unconverted = checked = wrong = 0
    for number, row in enumerate(rows):
        before, origin, bottom = n_calls, text.start[row], records.bottom[row]
        chrom, position = divmod(records.start[row], 1 << CHROM_SHIFT)
        for block in range(cigars.bounds[row], cigars.bounds[row + 1]):
            on_read, on_genome = cigars.blocks[block, 0], cigars.blocks[block, 1]
            first = origin + max(on_read, records.first[row])
            stop = origin + min(on_read + cigars.blocks[block, 2], records.stop[row])
            shift, on_bits = on_genome - on_read - origin, 0
            if bottom and position + first + shift == 0:
                first += 1  # A chromosome's first base cannot be the G of a CpG.
            if len(genome.words):
                on_bits = genome.first[chrom] + position + shift
                stop = min(stop, genome.stop[chrom] - on_bits)
            for at in range(first, stop, 64):
                if len(genome.words):
                    found = _read_bases(text.data, at, genome.words, at + on_bits, bottom)
                else:
                    found = _read_tag(text.data, at)
                kept, changed, in_cpg, checks, failures = found
                inside = ~np.uint64(0) >> np.uint64(max(at + 64 - stop, 0))
                converted += popcount(changed & ~in_cpg & inside)
                unconverted += popcount(kept & ~in_cpg & inside)
                checked += popcount(checks & inside)
                wrong += popcount(failures & inside)
                cpgs = (kept | changed) & in_cpg & inside
                while cpgs:
                    k = lowest_bit(cpgs)
                    state = np.int64(kept >> np.uint64(k) & ONE)
                    calls[np.uint64(n_calls)] = 2 * (at + k + shift - bottom) + state
                    n_calls += 1
                    cpgs &= cpgs - ONE
        sizes[number] = n_calls - before
    return converted, unconverted, checked, wrong


@kernel
def _read_tag(tag: np.ndarray, at: int) -> tuple:
    """Find the cytosines that were kept, changed and in a CpG, and the checks made and failed."""
    methylated, unmethylated = find_letter(tag, at, ord("Z")), find_letter(tag, at, ord("z"))
    kept = methylated | find_letter(tag, at, ord("X")) | find_letter(tag, at, ord("H"))
    changed = unmethylated | find_letter(tag, at, ord("x")) | find_letter(tag, at, ord("h"))
    foreign = find_letter(tag, at, ord("-")) | find_letter(tag, at, ord("y"))
    return kept, changed, methylated | unmethylated, ~np.uint64(0), foreign


@kernel
def _read_bases(bases: np.ndarray, at: int, words: np.ndarray, bit: int, bottom: bool) -> tuple:
    """Find the same as `_read_tag` does, from a read's bases and the genome's."""
    if bottom:
        cytosine, guanine, step = GUANINE, CYTOSINE, -1
        as_kept, as_changed, untouched = ord("G"), ord("A"), ord("C")
    else:
        cytosine, guanine, step = CYTOSINE, GUANINE, 1
        as_kept, as_changed, untouched = ord("C"), ord("T"), ord("G")
    cytosines, guanines = find_base(words, bit, cytosine), find_base(words, bit, guanine)
    return (
        cytosines & find_letter(bases, at, as_kept),
        cytosines & find_letter(bases, at, as_changed),
        find_base(words, bit + step, guanine),
        guanines,
        guanines & ~find_letter(bases, at, untouched),
    )
