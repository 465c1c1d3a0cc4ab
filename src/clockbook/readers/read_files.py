"""Tell the kinds of read file apart by their content."""

import os
import re
from pathlib import Path
from typing import Literal

from clockbook.errors import InputError
from clockbook.readers.text import first_bytes

ReadFormat = Literal["bam", "cram", "sam", "mhap"]

#: The empty block that closes every whole BAM file.
BAM_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

_OPENINGS: dict[ReadFormat, bytes] = {
    "bam": rb"BAM\x01",
    "cram": rb"CRAM[\x01-\x04]",
    "sam": rb"@(HD|SQ|RG|PG|CO)\t|\S+\t\d+\t\S+\t\d+\t\d+\t(\*|(\d+[MIDNSHP=X])+)\t",
    "mhap": rb"(#.*\n|\s)*\S+\t\d+\t\d+\t[01]+\t\d+\t[-+*.]\s",
}


def read_format(path: Path) -> ReadFormat | None:
    """Name the format of a file of reads, or give None for any other kind of file."""
    opening = first_bytes(path, 1 << 17)  # more than a BAM block, so that its checksum is tested
    return next((name for name, start in _OPENINGS.items() if re.match(start, opening)), None)


def holds_reads(path: Path) -> bool:
    """Say whether a file has reads, as opposed to counts or anything else."""
    return read_format(path) is not None


def check_bam_end(path: Path) -> None:
    """Refuse a BAM file that was cut short, even between two blocks, where it still decodes."""
    with path.open("rb") as stream:
        stream.seek(-min(len(BAM_END), path.stat().st_size), os.SEEK_END)
        if stream.read() != BAM_END:
            raise InputError(
                f"{path} is truncated: the block that ends every BAM file is missing. "
                "Copy or write it again."
            )


def check_sam_end(path: Path) -> None:
    """Refuse a plain SAM file that stops inside a record. A compressed one fails to inflate."""
    with path.open("rb") as stream:
        if stream.read(1) != b"@":
            return
        stream.seek(-min(1 << 16, path.stat().st_size), os.SEEK_END)
        *whole, last = stream.read().split(b"\n")
    if last and whole and last.rstrip().count(b"\t") < whole[-1].count(b"\t"):
        raise InputError(f"{path} is truncated: its last line is cut off. Copy or write it again.")
