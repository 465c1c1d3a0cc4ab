"""Tell the kinds of read file apart by their content."""

import re
from pathlib import Path
from typing import Literal

from clockbook.io.text import first_bytes

ReadFormat = Literal["bam", "cram", "sam", "mhap", "pat"]

#: The empty block that closes every whole BAM file.
BAM_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

_OPENINGS: dict[ReadFormat, bytes] = {
    "bam": rb"BAM\x01",
    "cram": rb"CRAM[\x01-\x04]",
    "sam": rb"@(HD|SQ|RG|PG|CO)\t|\S+\t\d+\t\S+\t\d+\t\d+\t(\*|(\d+[MIDNSHP=X])+)\t",
    "mhap": rb"(#.*\n|\s)*\S+\t\d+\t\d+\t[01]+\t\d+\t[-+*.]\s",
    "pat": rb"(#.*\n|\s)*\S+\t\d+\t\.*[CT][CT.]*\t\d+(\s|$)",
}


def read_format(path: Path) -> ReadFormat | None:
    """Name the format of a file of reads, or give None for any other kind of file."""
    opening = first_bytes(path, 1 << 17)  # more than a BAM block, so that its checksum is tested
    return next((name for name, start in _OPENINGS.items() if re.match(start, opening)), None)


def holds_reads(path: Path) -> bool:
    """Say whether a file has reads, as opposed to counts or anything else."""
    return read_format(path) is not None
