"""Decode CRAM files: htslib turns them into BAM, in a process of its own.

There a damaged file can neither crash this process nor keep it from stopping, and htslib's search
for reference sequences can be confined to one folder.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from isal import igzip

from clockbook.cache import cached_folder
from clockbook.errors import InputError
from clockbook.io.reads.bam import decode_bam
from clockbook.io.reads.fasta import wrong_build
from clockbook.io.reads.records import AlignmentFile, damaged
from clockbook.io.text import first_bytes, open_binary

_END_BYTES = 38  # The container that closes a file has the letters EOF for a position.


def open_cram(path: Path, reference: Path | None) -> AlignmentFile:
    """Read a CRAM file's header. Its records are decoded as they are asked for."""
    if find_spec("pysam") is None:
        raise InputError(
            f"{path} is a CRAM file, which needs pysam. Run pip install pysam, or convert the "
            "file with samtools view -b."
        )
    if reference is None:
        raise InputError(
            f"{path} is a CRAM file, which holds only its differences from the genome. "
            "Give the FASTA file that it was made with as --reference."
        )
    with path.open("rb") as stream:
        stream.seek(-min(_END_BYTES, path.stat().st_size), os.SEEK_END)
        if b"EOF" not in stream.read():
            raise damaged(path, "the container that ends every CRAM file is missing")
    if not first_bytes(reference, 1024).startswith(b">"):
        raise InputError(f"{reference} is not a FASTA file. Give --reference the genome's.")
    folder = cached_folder("genomes", (reference, "fai"), partial(_index, reference))
    run = partial(_as_bam, path, reference, folder)
    file = decode_bam(path, partial(run, "header"), partial(run, "records"))

    # For a sequence that the reference lacks, htslib would follow the address in the header.
    rows = (line.split("\t") for line in (folder / "index.fai").read_text("utf-8").splitlines())
    lengths = {name: int(length) for name, length, *_ in rows}
    for name, length in file.chromosomes.items():
        if lengths.get(name) != length:
            raise wrong_build(reference, f"it has no {name} of {length:,} bases")
    return file


def _index(reference: Path, folder: Path) -> None:
    """Index the genome in the cache, since its own folder may be read-only."""
    import pysam

    with reference.open("rb") as stream:
        is_plain = stream.read(1) == b">"
    if not is_plain:
        with open_binary(reference) as source, (folder / "genome.fa").open("wb") as copy:
            shutil.copyfileobj(source, copy)
    try:
        pysam.faidx(str(_plain(reference, folder)), "--fai-idx", str(folder / "index.fai"))
    except pysam.SamtoolsError:
        raise InputError(
            f"{reference} cannot be indexed, as CRAM needs. Give the FASTA file that the reads "
            "were compressed with, whose lines are all of one length."
        ) from None


def _plain(reference: Path, folder: Path) -> Path:
    return (copy if (copy := folder / "genome.fa").exists() else reference).absolute()


@contextmanager
def _beside_index(reference: Path, folder: Path) -> Iterator[Path]:
    """Link the genome and its index side by side, or htslib would write one beside the user's."""
    with TemporaryDirectory() as links:
        Path(links, "genome.fa").symlink_to(_plain(reference, folder))
        Path(links, "genome.fa.fai").symlink_to((folder / "index.fai").absolute())
        yield Path(links, "genome.fa")


@contextmanager
def _as_bam(path: Path, reference: Path, folder: Path, part: str) -> Iterator[IO[bytes]]:
    script = Path(__file__).with_name("_cram_to_bam.py")
    # Unset, REF_PATH stands for a public server in some releases of htslib.
    offline = os.environ | dict.fromkeys(["REF_PATH", "REF_CACHE"], str(folder / "none"))
    failure = InputError(
        f"{path} cannot be decoded with {reference}. Either it is damaged, or it was made with "
        "another FASTA file: check it with samtools view -T."
    )
    with (
        _beside_index(reference, folder) as genome,
        subprocess.Popen(
            [sys.executable, "-P", script, path.absolute(), genome, part],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=offline,
        ) as child,
    ):
        try:
            with igzip.open(child.stdout) as stream:
                yield stream
            if child.wait():
                raise failure
        except (EOFError, InputError):
            raise failure from None
        finally:
            child.kill()
