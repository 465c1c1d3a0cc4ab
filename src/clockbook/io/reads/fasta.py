"""Read a reference genome into two bits a base: all that calling needs is where C and G lie."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clockbook.cache import cached_folder, code_digest
from clockbook.errors import InputError
from clockbook.io.chromosomes import chromosome_key
from clockbook.io.reads.bits import ONE, kernel
from clockbook.io.text import first_bytes, open_binary

CYTOSINE, GUANINE = 0, 1

_CHUNK_BYTES = 1 << 18
_LOWER_CASE = ord("a") - ord("A")


class Genome(NamedTuple):
    """Where C and G lie in a genome.

    Attributes
    ----------
    words
        A row for each 64 bases, with a column of bits for ``CYTOSINE`` and one for ``GUANINE``.
    first, stop
        The bits of each chromosome of the reads; both 0 for one that the genome lacks.
    """

    words: np.ndarray
    first: np.ndarray
    stop: np.ndarray


NO_GENOME = Genome(np.zeros((0, 2), np.uint64), np.zeros(0, np.int64), np.zeros(0, np.int64))


@kernel
def find_base(words: np.ndarray, first: int, base: int) -> np.uint64:
    """Set bit ``k`` of a word where the genome has ``base`` at ``first + k``."""
    row, bit = first >> 6, np.uint64(first & 63)
    return words[row, base] >> bit | words[row + 1, base] << ONE << np.uint64(63) - bit


def open_genome(path: Path, chromosomes: Mapping[str, int]) -> Genome:
    """Map a FASTA file, plain or gzipped, onto the names and lengths in an alignment's header.

    The packed genome is made once and kept in the cache. ``chr1`` and ``1`` are the same name.
    """
    folder = cached_folder("genomes", (path, code_digest()), lambda out: _pack(path, out))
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
    # Mapped copy-on-write, it has the type of NO_GENOME, and the kernels compile only once.
    words = np.asarray(np.memmap(folder / "words", np.uint64, mode="c")).reshape(-1, 2)
    return Genome(words, places[0], places[1])


def wrong_build(path: Path, evidence: str) -> InputError:
    """Word the error for a reference that the reads were not aligned to."""
    return InputError(
        f"{path} is from another genome build than the reads: {evidence}. "
        "Give --reference the FASTA file that they were aligned to."
    )


def _pack(path: Path, folder: Path) -> None:
    """Write the sequences as bits, with blank bases between them and at both ends."""
    index: dict[str, list[int]] = {}
    waiting, position = b"", 0
    with (folder / "words").open("wb") as out:
        for name, bases in _pieces(path):
            position += len(bases)
            if name is not None:
                place = index[name] = [position, position]
            place[1] = position
            waiting += bases
            out.write(_words(waiting))
            waiting = waiting[len(waiting) // 64 * 64 :]
        out.write(_words(waiting.ljust(3 * 64)))
    (folder / "index.json").write_text(json.dumps(index), encoding="utf-8")


def _words(bases: bytes) -> bytes:
    """Pack as many whole rows of 64 bases as there are. Soft-masked bases count like any other."""
    rows = np.frombuffer(bases, np.uint8, len(bases) // 64 * 64).reshape(-1, 64) | _LOWER_CASE
    planes = [np.packbits(rows == base, bitorder="little").view(np.uint64) for base in b"cg"]
    return np.column_stack(planes).tobytes()


def _pieces(path: Path) -> Iterator[tuple[str | None, bytes]]:
    """Yield each sequence's name with a blank base, then its bases in pieces with no name."""
    if not first_bytes(path, 1024).lstrip(b"\r\n").startswith(b">"):
        raise InputError(f"{path} is not a FASTA file. Give --reference the genome's.")
    with open_binary(path) as stream:
        while chunk := stream.read(_CHUNK_BYTES) + stream.readline():
            # Searching for one letter is many times as quick as splitting at two.
            rest, *records = (b"\n" + chunk).split(b"\n>") if b">" in chunk else [chunk]
            if bases := _without_spaces(rest):
                yield None, bases
            for record in records:
                title, _, bases = record.partition(b"\n")
                yield b"".join(title.split()[:1]).decode(errors="replace"), b"N"
                yield None, _without_spaces(bases)


def _without_spaces(text: bytes) -> bytes:
    for space in (b"\n", b"\r", b" ", b"\t"):
        text = text.replace(space, b"")
    return text
