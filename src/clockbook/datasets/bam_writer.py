"""Write simulated alignments as BAM, on every platform. Only ungapped reads of one length."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from isal import isal_zlib

from clockbook.io.reads.kinds import BAM_END

_BLOCK_BYTES = 0xFF00
_NIBBLES = bytes.maketrans(b"ACGTN", bytes([1, 2, 4, 8, 15]))
_NAME_PREFIX = b"simulated."
_NAME_DIGITS = 10


@dataclass(frozen=True)
class Alignments:
    """Records as Bismark writes them: one row each, and one column for each base."""

    molecule: np.ndarray
    flag: np.ndarray
    chrom: np.ndarray
    start: np.ndarray
    mate_start: np.ndarray
    bottom: np.ndarray
    bases: np.ndarray
    qualities: np.ndarray
    marks: np.ndarray


def write_bam(
    path: Path, chromosomes: Mapping[str, int], batches: Iterable[Alignments], *, order: str
) -> None:
    """Write ``batches`` under a header that lists ``chromosomes`` and declares ``order``."""
    with path.open("wb") as stream:
        _write_blocks(stream, _header(chromosomes, order))
        for batch in batches:
            _write_blocks(stream, _records(batch))
        stream.write(BAM_END)


def _header(chromosomes: Mapping[str, int], order: str) -> bytes:
    lines = [f"@HD\tVN:1.6\tSO:{order}"]
    lines += [f"@SQ\tSN:{name}\tLN:{length}" for name, length in chromosomes.items()]
    text = "\n".join([*lines, "@CO\tSimulated by clockbook\n"]).encode()
    entries = [
        struct.pack(f"<i{len(name) + 1}si", len(name) + 1, name.encode(), length)
        for name, length in chromosomes.items()
    ]
    return b"".join(
        [b"BAM\1", struct.pack("<i", len(text)), text, struct.pack("<i", len(entries)), *entries]
    )


def _records(batch: Alignments) -> bytes:
    """Lay the records out as section 4.2 of the SAM specification does."""
    n_reads, length = batch.bases.shape
    paired = batch.flag & 1 == 1
    gap = batch.mate_start - batch.start
    reverse = batch.flag & 16 != 0
    nibbles = np.frombuffer(batch.bases.tobytes().translate(_NIBBLES), np.uint8)
    digits = batch.molecule[:, None] // 10 ** np.arange(_NAME_DIGITS)[::-1] % 10 + ord("0")
    fields = [
        ("<i4", batch.chrom),
        ("<i4", batch.start),
        ("u1", len(_NAME_PREFIX) + _NAME_DIGITS + 1),
        ("u1", 42),  # mapping quality
        ("<u2", _index_bin(batch.start, batch.start + length - 1)),
        ("<u2", 1),  # CIGAR operations
        ("<u2", batch.flag),
        ("<i4", length),
        ("<i4", np.where(paired, batch.chrom, -1)),
        ("<i4", np.where(paired, batch.mate_start, -1)),
        ("<i4", paired * (gap + np.where(reverse, -length, length))),
        (f"S{len(_NAME_PREFIX)}", _NAME_PREFIX),
        (f"({_NAME_DIGITS},)u1", digits),
        ("u1", 0),
        ("<u4", length << 4),  # one match
        (f"({length // 2},)u1", (nibbles[::2] << 4 | nibbles[1::2]).reshape(n_reads, length // 2)),
        (f"({length},)u1", batch.qualities),
        ("S3", b"XMZ"),
        (f"({length},)u1", batch.marks),
        ("u1", 0),
        ("S6", np.where(batch.bottom != reverse, b"XRZGA", b"XRZCT")),
        ("S6", np.where(batch.bottom, b"XGZGA", b"XGZCT")),
    ]
    records = np.empty(n_reads, [("size", "<i4"), *(("", kind) for kind, _ in fields)])
    records["size"] = records.itemsize - 4
    for number, (_, values) in enumerate(fields, start=1):
        records[f"f{number}"] = values
    return records.tobytes()


def _index_bin(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Find the smallest bin of the BAM index that holds each read."""
    shifts = (14, 17, 20, 23, 26)
    fits = [first >> shift == last >> shift for shift in shifts]
    return np.select(fits, [((1 << 29 - shift) - 1) // 7 + (first >> shift) for shift in shifts])


def _write_blocks(stream: BinaryIO, data: bytes) -> None:
    for offset in range(0, len(data), _BLOCK_BYTES):
        block = data[offset : offset + _BLOCK_BYTES]
        deflated = isal_zlib.compress(block, wbits=-15)
        stream.write(BAM_END[:16] + struct.pack("<H", len(deflated) + 25) + deflated)
        stream.write(struct.pack("<II", isal_zlib.crc32(block), len(block)))
