"""Decode SAM files: check each line against the format, and find its fields between the tabs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clockbook.io.reads.fields import Strings, padded
from clockbook.io.reads.records import (
    TAGS,
    AlignmentFile,
    Batch,
    damaged,
    list_chromosomes,
    parse_cigars,
)
from clockbook.io.text import open_binary

CHUNK_BYTES = 1 << 21

_NAME, _FLAG, _CHROM, _POSITION, _MAPQ, _CIGAR, _BASES, _QUALITIES, _FIRST_TAG = (
    *range(6),
    9,
    10,
    11,
)
_TEXT, _COUNT = r"[^\x00-\n]+", r"[0-9]{1,10}"
_NUMBER = r"[-+]?(?:[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?|nan|inf)"
_VALUE = rf"A:[!-~]|i:[-+]?{_COUNT}|f:{_NUMBER}|[ZH]:(?:{_TEXT})?|B:[cCsSiIf](?:,{_NUMBER})*"
_FIELDS = (_TEXT, _COUNT, _TEXT, _COUNT, _COUNT, rf"(?:\*|(?:{_COUNT}[MIDNSHP=X])+)", *[_TEXT] * 5)
_RECORD = r"\t".join(_FIELDS) + rf"(?:\t[A-Za-z][A-Za-z0-9]:(?:{_VALUE}))*"


def open_sam(path: Path) -> AlignmentFile:
    """Read a SAM file's header. Its records are decoded as they are asked for."""
    _check_end(path)
    with open_binary(path) as stream:
        lines, _ = _read_header(stream)
    entries = []
    for number, line in enumerate(lines, start=1):
        if line.startswith(b"@SQ"):
            name, length = re.search(rb"\tSN:([^\t]+)", line), re.search(rb"\tLN:(\d{1,10})", line)
            if not name or not length:
                raise damaged(path, f"line {number:,} lacks a chromosome's name or length")
            entries.append((name[1], int(length[1])))
    chromosomes = list_chromosomes(path, entries)
    header = b"\n".join(lines).decode(errors="replace")
    return AlignmentFile(path, header, chromosomes, _batches(path, list(chromosomes)))


def _check_end(path: Path) -> None:
    """Refuse a plain file that stops inside a record. A compressed one fails to inflate."""
    with path.open("rb") as stream:
        if stream.read(1) != b"@":
            return
        stream.seek(-min(1 << 16, path.stat().st_size), os.SEEK_END)
        *whole, last = stream.read().split(b"\n")
    if last and whole and last.rstrip().count(b"\t") < whole[-1].count(b"\t"):
        raise damaged(path, "its last line is cut off")


def _read_header(stream: IO[bytes]) -> tuple[list[bytes], bytes]:
    """Give the lines of the header, and the first line after them."""
    lines = []
    while (line := stream.readline()).startswith(b"@") or line.isspace():
        lines.append(line.rstrip())
    return lines, line


def _batches(path: Path, chromosomes: list[str]) -> Iterator[Batch]:
    names = {name: number for number, name in enumerate(chromosomes)}
    with open_binary(path) as stream:
        header, first = _read_header(stream)
        n_lines = len(header)
        while text := b"".join([first, stream.read(CHUNK_BYTES), stream.readline()]):
            if b"\r" not in text and _matches(pa.scalar(text), rf"(?:{_RECORD}\n)*").as_py():
                batch = _decode(text, names)
                first, n_lines = b"", n_lines + len(batch.flag)
            else:
                batch = _decode(_tidy(text, path, n_lines), names)
                first, n_lines = b"", n_lines + text.count(b"\n")
            yield batch


def _matches(text: pa.Scalar | pa.Array, pattern: str) -> pa.Scalar | pa.Array:
    # Arrow's expressions take linear time on any text. Python's can take for ever.
    return pc.match_substring_regex(text, rf"\A(?:{pattern})\z")


def _tidy(text: bytes, path: Path, n_before: int) -> bytes:
    """Drop blank lines, closing tabs and carriage returns. Refuse any other line but a record."""
    lines = [line.rstrip(b"\t\r") for line in text.split(b"\n")]
    sound = _matches(pa.array(lines), rf"\s*|{_RECORD}")
    if (broken := sound.index(False).as_py()) >= 0:
        raise damaged(path, f"line {n_before + broken + 1:,} is not a SAM record")
    return b"".join(line + b"\n" for line in lines if line.strip())


def _decode(text: bytes, chromosomes: dict[str, int]) -> Batch:
    """Find the fields of checked lines, in which the only bytes up to 10 are tabs and line ends."""
    data = padded(text)
    stops = np.flatnonzero(data[: len(text)] <= ord("\n")).astype(np.int32)
    sizes = np.diff(stops, prepend=np.int32(-1)) - 1
    starts = stops - sizes
    n_fields = np.diff(np.flatnonzero(data[stops] == ord("\n")), prepend=-1)
    firsts = np.cumsum(n_fields) - n_fields

    def field(number: int) -> Strings:
        return Strings(starts[firsts + number], sizes[firsts + number], data)

    # An optional field is NAME:TYPE:VALUE.
    rows = np.repeat(np.arange(len(firsts)), n_fields)
    optional = np.flatnonzero(np.arange(len(rows)) - firsts[rows] >= _FIRST_TAG)
    textual = optional[np.isin(data[starts[optional] + 3], list(b"ZA"))]
    first_letter, second_letter = data[starts[textual]], data[starts[textual] + 1]
    tags = {}
    for name in TAGS:
        found = textual[(first_letter == ord(name[0])) & (second_letter == ord(name[1]))]
        start, size = np.zeros((2, len(firsts)), np.int32)
        start[rows[found]], size[rows[found]] = starts[found] + 5, sizes[found] - 5
        tags[name] = Strings(start, size, data)

    flag, position, mapq = (field(k).numbers().astype(np.int64) for k in (_FLAG, _POSITION, _MAPQ))
    codes, names = field(_CHROM).factorize()
    chrom = np.array([chromosomes.get(name, -1) for name in names], np.int32)[codes]
    cigars, bases = parse_cigars(field(_CIGAR), binary=False), field(_BASES)
    bases.size[bases.match(b"*")] = 0

    def qualities() -> Strings:
        letters = field(_QUALITIES)
        letters.size[letters.match(b"*")] = 0
        return letters._replace(data=data - ord("!"))

    return Batch(
        flag, chrom, position - 1, mapq, cigars, field(_NAME), lambda: bases, qualities, tags
    )
