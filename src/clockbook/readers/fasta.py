"""Read a reference genome into two bits a base: all that calling needs is where C and G lie."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clockbook.cache import cached_folder, code_digest
from clockbook.errors import InputError
from clockbook.readers.bits import kernel
from clockbook.readers.chromosomes import chromosome_key
from clockbook.readers.text import first_bytes, open_binary

CYTOSINE, GUANINE = 1, 2

_BASE_CODES = bytes({"C": CYTOSINE, "G": GUANINE}.get(chr(byte).upper(), 0) for byte in range(256))
_CHUNK_BYTES = 1 << 23


class Genome(NamedTuple):
    """Packed bases, and for each chromosome of the reads where it lies; both 0 if it is absent."""

    codes: np.ndarray
    first: np.ndarray
    stop: np.ndarray


@kernel
def base_at(codes: np.ndarray, index: int) -> int:
    """Give ``CYTOSINE``, ``GUANINE`` or 0."""
    return codes[np.uint64(index >> 2)] >> 2 * (index & 3) & 3


def open_genome(path: Path, chromosomes: Mapping[str, int]) -> Genome:
    """Map a FASTA file, plain or gzipped, onto the names and lengths in an alignment's header.

    The packed genome is made once and kept in the cache. ``chr1`` and ``1`` are the same name.
    """
    folder = cached_folder("genomes", (path, code_digest(__name__)), lambda out: _pack(path, out))
    index = json.loads((folder / "index.json").read_text(encoding="utf-8"))
    index = {chromosome_key(name): place for name, place in index.items()} | index
    places = np.zeros((2, len(chromosomes)), np.int64)
    for number, (name, length) in enumerate(chromosomes.items()):
        if place := index.get(name) or index.get(chromosome_key(name)):
            places[:, number] = first, stop = place
            if stop - first != length:
                raise wrong_build(path, f"{name} has {stop - first:,} bases, not {length:,}")
    if not places.any():
        raise wrong_build(path, f"it has no {next(iter(chromosomes))}, nor any other chromosome")
    return Genome(np.asarray(np.memmap(folder / "codes", mode="r")), places[0], places[1])


def wrong_build(path: Path, evidence: str) -> InputError:
    """Word the error for a reference that the reads were not aligned to."""
    return InputError(
        f"{path} is from another genome build than the reads: {evidence}. "
        "Give --reference the FASTA file that they were aligned to."
    )


def _pack(path: Path, folder: Path) -> None:
    """Write the sequences four bases to a byte, with blank bases between them and at both ends."""
    index: dict[str, list[int]] = {}
    waiting, position = b"", 0
    with (folder / "codes").open("wb") as out:
        for name, codes in _pieces(path):
            if name is not None:
                place = index[name] = [position + len(codes)] * 2
            position += len(codes)
            place[1] = position
            waiting += codes
            whole = len(waiting) // 4
            fours = np.frombuffer(waiting, "<u4", whole)
            out.write((fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8).tobytes())
            waiting = waiting[4 * whole :]
        out.write(bytes([sum(code << 2 * k for k, code in enumerate(waiting)), 0]))
    (folder / "index.json").write_text(json.dumps(index), encoding="utf-8")


def _pieces(path: Path) -> Iterator[tuple[str | None, bytes]]:
    """Yield each sequence's name with a blank base, then its codes in pieces with no name."""
    if not first_bytes(path, 1024).lstrip(b"\r\n").startswith(b">"):
        raise InputError(f"{path} is not a FASTA file. Give --reference the genome's.")
    with open_binary(path) as stream:
        while chunk := stream.read(_CHUNK_BYTES) + stream.readline():
            rest, *records = (b"\n" + chunk).split(b"\n>")
            if rest.strip():
                yield None, rest.translate(_BASE_CODES, b" \t\r\n")
            for record in records:
                title, _, bases = record.partition(b"\n")
                yield b"".join(title.split()[:1]).decode(errors="replace"), b"\0"
                yield None, bases.translate(_BASE_CODES, b" \t\r\n")
