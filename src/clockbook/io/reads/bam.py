"""Decode BAM files, as section 4.2 of the SAM specification lays them out.

Valid checksums do not make a record sound, so every length in it is checked before it is
followed. That walk passes each field that calling needs, and notes where it lies.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from clockbook.io.reads.bits import find_letter, kernel, lowest_bit
from clockbook.io.reads.calls import bounds_of
from clockbook.io.reads.fields import PADDING, Strings
from clockbook.io.reads.kinds import BAM_END
from clockbook.io.reads.records import (
    OPERATIONS,
    TAGS,
    AlignmentFile,
    Batch,
    damaged,
    integer_at,
    list_chromosomes,
    parse_cigars,
)
from clockbook.io.text import open_binary

CHUNK_BYTES = 1 << 22

Inflate = Callable[[], AbstractContextManager[IO[bytes]]]

# No real file comes near these. They keep a garbled length from filling memory.
_MAX_RECORD_BYTES, _MAX_HEADER_BYTES = 1 << 26, 1 << 30
_FIXED_BYTES = 36
_NAME, _CIGAR, _BASES, _FIRST_TAG = range(4)
_COLUMN_OF_TAG = np.zeros(1 << 16, np.uint8)
_COLUMN_OF_TAG[np.frombuffer("".join(TAGS).encode(), "<u2")] = _FIRST_TAG + np.arange(len(TAGS))
_VALUE_BYTES = np.zeros(256, np.uint8)
_VALUE_BYTES[list(b"AcCsSiIf")] = 1, 1, 1, 2, 2, 4, 4, 4
_LETTERS = np.array(list(b"=ACMGRSVTWYHKDBN"), np.uint8)


def open_bam(path: Path) -> AlignmentFile:
    """Read a BAM file's header. Its records are decoded as they are asked for."""
    with path.open("rb") as stream:
        # A file that was cut between two blocks still inflates.
        stream.seek(-min(len(BAM_END), path.stat().st_size), os.SEEK_END)
        if stream.read() != BAM_END:
            raise damaged(path, "the block that ends every BAM file is missing")
    inflate = partial(open_binary, path)
    return decode_bam(path, inflate, inflate)


def decode_bam(path: Path, header: Inflate, whole: Inflate) -> AlignmentFile:
    """Decode a header now, and later the whole stream that it opens. Errors name `path`."""
    with header() as stream:
        return AlignmentFile(path, *_read_header(stream, path), _batches(path, whole))


def _read_header(stream: IO[bytes], path: Path) -> tuple[str, dict[str, int]]:
    def read(size: int) -> bytes:
        if size > _MAX_HEADER_BYTES or len(data := stream.read(size)) < size:
            raise damaged(path, "its header is longer than the file")
        return data

    def number() -> int:
        return int.from_bytes(read(4), "little")

    read(len(b"BAM\1"))
    text = read(number()).decode(errors="replace")
    entries = ((read(number()).removesuffix(b"\0"), number()) for _ in range(number()))
    return text, list_chromosomes(path, entries)


def _batches(path: Path, inflate: Inflate) -> Iterator[Batch]:
    with inflate() as stream:
        _read_header(stream, path)
        rest, n_done = np.empty(0, np.uint8), 0
        while True:
            data = np.empty(len(rest) + CHUNK_BYTES + PADDING, np.uint8)
            data[: len(rest)] = rest
            if not (n_new := stream.readinto(data[len(rest) : -PADDING])):  # type: ignore[attr-defined]
                break
            filled = len(rest) + n_new
            n, stop = _count_records(data, filled)
            numbers = np.empty((4, n), np.int32)
            starts, sizes = np.zeros((2, _FIRST_TAG + len(TAGS), n), np.int32)
            n_sound = _index_records(data, numbers, starts, sizes)
            if n_sound < n or filled - stop > _MAX_RECORD_BYTES:
                raise damaged(path, f"record {n_done + n_sound + 1:,} is malformed")
            name, cigar, packed, *tags = (
                Strings(start, size, data) for start, size in zip(starts, sizes, strict=True)
            )
            flag, chrom, position, mapq = numbers
            cigars, bases = parse_cigars(cigar, binary=True), partial(_unpack_bases, packed)
            by_name = dict(zip(TAGS, tags, strict=True))
            yield Batch(
                flag,
                chrom,
                position,
                mapq,
                cigars,
                name,
                bases,
                partial(_qualities, packed),
                by_name,
            )
            rest, n_done = data[stop:filled], n_done + n
    if len(rest):
        raise damaged(path, f"record {n_done + 1:,} is longer than the rest of the file")


@kernel
def _count_records(data: np.ndarray, filled: int) -> tuple[int, int]:
    """Count the whole records in ``data[:filled]``, and find where the last of them stops."""
    n = at = 0
    while at + 4 <= filled:
        stop = at + 4 + integer_at(data, at, 4)
        if stop > filled:
            break
        n, at = n + 1, stop
    return n, at


@kernel
def _index_records(
    data: np.ndarray, numbers: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> int:
    """Fill in the columns up to the first malformed record, and count the records before it."""
    stop = 0
    for row in range(numbers.shape[1]):
        at, stop = stop, stop + 4 + integer_at(data, stop, 4)
        name, n_bases = at + _FIXED_BYTES, integer_at(data, at + 20, 4)
        cigar = name + integer_at(data, at + 12, 1)
        bases = cigar + 4 * integer_at(data, at + 16, 2)
        tag = bases + (n_bases + 1) // 2 + n_bases
        position = np.int32(integer_at(data, at + 8, 4))
        if tag > stop or cigar == name or data[cigar - 1] or position < -1:
            return row
        for operation in range(cigar, bases, 4):
            if data[operation] & 15 >= len(OPERATIONS):
                return row
        numbers[0, row], numbers[1, row] = integer_at(data, at + 18, 2), integer_at(data, at + 4, 4)
        numbers[2, row], numbers[3, row] = position, data[at + 13]
        starts[_NAME, row], sizes[_NAME, row] = name, cigar - name - 1
        starts[_CIGAR, row], sizes[_CIGAR, row] = cigar, bases - cigar
        starts[_BASES, row], sizes[_BASES, row] = bases, n_bases
        while tag < stop:
            kind, value = data[tag + 2], tag + 3
            after = _skip_value(data, value, kind, stop)
            if after > stop:
                return row
            column = _COLUMN_OF_TAG[integer_at(data, tag, 2)]
            if column and (kind == ord("Z") or kind == ord("A")):
                starts[column, row], sizes[column, row] = value, after - value - (kind == ord("Z"))
            tag = after
    return numbers.shape[1]


@kernel
def _skip_value(data: np.ndarray, at: int, kind: int, stop: int) -> int:
    """Find the byte after a tag's value: one beyond ``stop`` if the value is malformed."""
    if _VALUE_BYTES[kind]:
        return at + _VALUE_BYTES[kind]
    if kind == ord("Z") or kind == ord("H"):
        for first in range(at, stop, 64):
            ends = find_letter(data, first, 0)
            if ends:
                return first + lowest_bit(ends) + 1
    elif kind == ord("B") and _VALUE_BYTES[data[at]]:
        return at + 5 + _VALUE_BYTES[data[at]] * integer_at(data, at + 1, 4)
    return stop + 1


def _qualities(packed: Strings) -> Strings:
    return packed._replace(start=packed.start + (packed.size + 1) // 2)


def _unpack_bases(packed: Strings) -> Strings:
    """Spell out sequences that are packed two bases to a byte."""
    bounds = bounds_of(packed.size)
    bases = Strings(
        bounds[:-1].astype(np.int32), packed.size, np.empty(bounds[-1] + PADDING, np.uint8)
    )
    _unpack(packed, bases)
    return bases


@kernel
def _unpack(packed: Strings, out: Strings) -> None:
    for row, start in enumerate(packed.start):
        for k in range((packed.size[row] + 1) // 2):
            pair, at = packed.data[np.uint64(start + k)], out.start[row] + 2 * k
            out.data[np.uint64(at)] = _LETTERS[pair >> 4]
            out.data[np.uint64(at + 1)] = _LETTERS[pair & 15]
