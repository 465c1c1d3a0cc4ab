"""What BAM and SAM files have in common: a header, and records decoded a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clockbook.errors import InputError
from clockbook.io.reads.bits import kernel, word_at
from clockbook.io.reads.fields import Strings

#: The tags that any aligner uses for calls, strands or mates. No other is decoded.
TAGS = ("XM", "XR", "XG", "XO", "XB", "YD", "YS", "YZ", "ZS", "MM", "Mm")

_INT32_MAX = 2**31 - 1
_ON_READ, _ON_GENOME = 1, 2
_ALIGNED = _ON_READ | _ON_GENOME
#: The CIGAR operations, in the order of their numbers in BAM.
OPERATIONS = np.array(list(b"MIDNSHP=X"), np.uint8)
_CONSUMES = np.zeros(256, np.uint8)
_CONSUMES[list(b"IS")], _CONSUMES[list(b"DN")] = _ON_READ, _ON_GENOME
_CONSUMES[list(b"M=X")] = _ALIGNED


class Cigars(NamedTuple):
    """Parsed CIGARs: each record's size on the read and the genome, and its aligned blocks.

    A row of ``blocks`` is an offset on the read, an offset on the genome, and a length.
    """

    read_bp: np.ndarray
    span_bp: np.ndarray
    bounds: np.ndarray
    blocks: np.ndarray


@dataclass(frozen=True)
class Batch:
    """Some records, as columns.

    Attributes
    ----------
    chrom, position
        The chromosome's place in the header and the 0-based position; -1 for none.
    bases
        Gives the sequences, which most files never need decoded.
    qualities
        Likewise their Phred scores, where a record has any. 255 is unknown.
    tags
        The `TAGS`, each empty where a record lacks it or holds a number under its name.
    """

    flag: np.ndarray
    chrom: np.ndarray
    position: np.ndarray
    mapq: np.ndarray
    cigars: Cigars
    names: Strings
    bases: Callable[[], Strings]
    qualities: Callable[[], Strings]
    tags: dict[str, Strings]


@dataclass(frozen=True)
class AlignmentFile:
    """A BAM or SAM file: its header's text, its chromosomes' lengths in order, and its records."""

    path: Path
    header: str
    chromosomes: dict[str, int]
    batches: Iterator[Batch]


def list_chromosomes(path: Path, entries: Iterable[tuple[bytes, int]]) -> dict[str, int]:
    """Check the names and lengths of a header."""
    lengths: dict[str, int] = {}
    for spelling, length in entries:
        name = spelling.decode(errors="replace")
        if not name or not name.isprintable() or name in lengths:
            raise damaged(path, f"its header has a blank, garbled or repeated name, {name[:40]!r}")
        lengths[name] = length
    if not lengths:
        raise InputError(
            f"{path} has no @SQ header lines: its reads are not aligned, or the header "
            "was lost. Align them, or keep the header with samtools view -h."
        )
    return lengths


def damaged(path: Path, evidence: str) -> InputError:
    """Word the error for a file that breaks its format."""
    return InputError(f"{path} is truncated or damaged: {evidence}. Copy or write it again.")


@kernel
def integer_at(data: np.ndarray, at: int, n_bytes: int) -> int:
    """Read an unsigned little-endian integer of up to four bytes."""
    return np.int64(word_at(data, at)) & (1 << 8 * n_bytes) - 1  # type: ignore[return-value]


def parse_cigars(column: Strings, *, binary: bool) -> Cigars:
    """Parse CIGARs as SAM spells them or, with ``binary``, as BAM packs them."""
    sizes = np.empty((2, len(column.size)), np.int32)
    blocks = np.empty((column.size.sum() // 2, 3), np.int32)
    cigars = Cigars(sizes[0], sizes[1], np.zeros(len(column.size) + 1, np.int64), blocks)
    _parse_cigars(column, binary, cigars)
    return cigars


@kernel
def _parse_cigars(column: Strings, binary: bool, out: Cigars) -> None:
    block = 0
    for row, start in enumerate(column.start):
        on_read = on_genome = size = 0
        for at in range(start, start + column.size[row], 4 if binary else 1):
            letter = column.data[at]
            if binary:
                size, letter = integer_at(column.data, at, 4) >> 4, OPERATIONS[letter & 15]
            elif ord("0") <= letter <= ord("9"):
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
        out.read_bp[row], out.span_bp[row] = min(on_read, _INT32_MAX), min(on_genome, _INT32_MAX)
        out.bounds[row + 1] = block
