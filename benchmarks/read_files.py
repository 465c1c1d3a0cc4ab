"""Make the read files that the heterogeneity benchmark scores. Each is made once and kept."""

import gzip
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from clockbook.datasets.bam_writer import Alignments, write_bam
from clockbook.datasets.rrbs import READ_BP, Fragments, make_fragments, sequence_molecules
from clockbook.io.reads.call_streams import open_calls
from clockbook.io.reads.calls import CHROM_SHIFT, Filters, concatenate

N_CHROMOSOMES = 20
MOLECULES_PER_BATCH = 50_000


@dataclass(frozen=True)
class Library:
    """A kind of sequencing library. ``molecules`` is the mean number for each fragment."""

    name: str
    n_reads: int
    molecules: float = 57
    cpgs_per_read: float = 6
    length_bp: tuple[int, int] = (READ_BP, 220)
    paired: bool = False
    sheared: bool = False
    shuffled: bool = False
    uneven: bool = True

    def fragments(self, rng: np.random.Generator) -> Fragments:
        n = max(round(self.n_reads / self.molecules / (1 + self.paired)), 1)
        chrom, slot = np.divmod(np.arange(n), -(-n // N_CHROMOSOMES))
        start = 1_000 + 1_000 * slot + rng.integers(0, 300, n)
        return make_fragments(
            chrom, start, rng, cpgs_per_read=self.cpgs_per_read, length_bp=self.length_bp
        )

    def batches(self, fragments: Fragments, rng: np.random.Generator) -> Iterator[Alignments]:
        n = len(fragments.start)
        mean, disorder = rng.beta(0.5, 0.5, n), rng.uniform(0.1, 0.9, n)
        share = rng.gamma(4, 1, n) if self.uneven else np.ones(n)
        depth = rng.multinomial(self.n_reads // (1 + self.paired), share / share.sum())
        origins = np.repeat(np.arange(n), depth)
        cuts = np.arange(0, len(origins), MOLECULES_PER_BATCH)
        if self.shuffled:
            rng.shuffle(origins)
        else:  # Each batch is sorted on its own, so a fragment must not span two.
            cuts = np.unique(np.searchsorted(origins, origins[cuts]))
        for first, rows in zip(cuts, np.split(origins, cuts[1:]), strict=True):
            yield sequence_molecules(
                fragments,
                rows,
                mean[rows],
                disorder[rows],
                rng,
                paired=self.paired,
                sheared=self.sheared,
                shuffled=self.shuffled,
                first_molecule=first,
            )


def make_bam(library: Library, folder: Path, *, tagged: bool = True, timed: bool = True) -> Path:
    """Simulate a library; without ``tagged``, drop its XM tags and write its genome beside it.

    A file that is to be ``timed`` is compressed by samtools, as real ones are. That makes it
    quicker to read, and so makes the ratios to samtools harder to meet.
    """
    path = folder / f"{library.name}_{library.n_reads}.bam"
    if not path.exists():
        rng = np.random.default_rng(0)
        fragments = library.fragments(rng)
        draft = path.with_suffix(".draft")
        order = "unsorted" if library.shuffled else "coordinate"
        write_bam(draft, fragments.chromosomes, library.batches(fragments, rng), order=order)
        if not tagged:
            fragments.write_fasta(path.with_suffix(".fa"))
        if timed:
            packed = path.with_suffix(".packed")
            dropped = [] if tagged else ["-x", "XM"]
            subprocess.run(["samtools", "view", "-b", *dropped, "-o", packed, draft], check=True)
            packed.replace(draft)
        draft.replace(path)
    return path


def make_mhap(bam: Path) -> tuple[Path, Path]:
    """Convert ungapped single reads to an indexed mHap file and its CpG list."""
    import pysam

    mhap, cpgs = bam.with_suffix(".mhap"), bam.with_suffix(".cpg")
    if not Path(f"{cpgs}.gz.tbi").exists():
        stream = open_calls(bam, Filters())
        reads = concatenate(list(stream.batches))
        loci = np.repeat(reads.start, np.diff(reads.bounds)) + (reads.calls >> 1)
        states = ((reads.calls & 1) + ord("0")).astype(np.uint8).tobytes().decode()
        firsts, stops = reads.bounds[:-1], reads.bounds[1:]
        patterns = [states[first:stop] for first, stop in zip(firsts, stops, strict=True)]
        rows = pd.DataFrame({"first": loci[firsts], "last": loci[stops - 1], "states": patterns})
        rows = rows.groupby(list(rows), as_index=False).size().assign(strand="+")
        sites = pd.DataFrame({"first": np.unique(loci), "last": np.unique(loci) + 1})
        for table, path in ((rows, mhap), (sites, cpgs)):
            table.insert(
                0, "chrom", np.array(stream.chromosomes)[table["first"].to_numpy() >> CHROM_SHIFT]
            )
            table[["first", "last"]] = table[["first", "last"]] % (1 << CHROM_SHIFT) + 1
            table.to_csv(path, sep="\t", header=False, index=False)
            pysam.tabix_index(str(path), seq_col=0, start_col=1, end_col=2, force=True)
    return Path(f"{mhap}.gz"), Path(f"{cpgs}.gz")


def make_coverage(n_rows: int, folder: Path) -> Path:
    """Write a Bismark coverage file of RRBS-like CpGs, and a gzipped copy beside it."""
    path = folder / f"coverage_{n_rows}.cov"
    if not (packed := Path(f"{path}.gz")).exists():
        rng = np.random.default_rng(0)
        chrom = np.arange(n_rows) * N_CHROMOSOMES // n_rows + 1
        gaps = np.where(rng.random(n_rows) < 1 / 8, 10_000, 30)
        position = pd.Series(rng.integers(2, gaps)).groupby(chrom).cumsum()
        depth = rng.integers(10, 60, n_rows)
        methylated = rng.binomial(depth, rng.beta(0.5, 0.5, n_rows))
        names = np.char.add("chr", chrom.astype(str))
        columns = [names, position, position, 100 * methylated / depth, methylated]
        table = pl.DataFrame([*map(np.asarray, columns), depth - methylated], orient="col")
        table.write_csv(path, separator="\t", include_header=False)
        packed.write_bytes(gzip.compress(path.read_bytes(), compresslevel=4))
    return path


def make_amplicon(
    n_reads: int, folder: Path, *, n_cpgs: int = 40, lost: float = 0.01, noise: float = 0.1
) -> Path:
    """Write one amplicon in which some calls are ``lost`` and half the reads are trimmed.

    Each read is methylated or not throughout, but for a share ``noise`` of its calls.
    """
    path = folder / f"one_amplicon_{n_cpgs}_{lost}_{noise}_{n_reads}.bam"
    if not path.exists():
        rng, length = np.random.default_rng(0), 7 * n_cpgs
        draws = rng.random((2, n_reads, n_cpgs), np.float32)
        methylated = (rng.random((n_reads, 1)) < 0.5) ^ (draws[0] < noise)
        marks = np.full((n_reads, length), b".")
        marks[:, 3::7] = np.where(draws[1] < lost, b".", np.where(methylated, b"Z", b"z"))
        bp = np.where(rng.random(n_reads) < 0.5, rng.integers(50, length, n_reads), length)
        lines = (
            b"r%d\t0\tchr1\t1001\t42\t%dM\t*\t0\t0\t%b\t*\tXM:Z:%b\tXG:Z:CT\n"
            % (read, n, b"T" * n, marks[read, :n].tobytes())
            for read, n in enumerate(bp.tolist())
        )
        sam, draft = b"".join([b"@SQ\tSN:chr1\tLN:10000\n", *lines]), path.with_suffix(".draft")
        subprocess.run(["samtools", "view", "-b", "-o", draft], input=sam, check=True)
        draft.replace(path)
    return path
