"""Each hand-written reader and kernel for reads, against the library that it replaces.

Where a library cannot do the whole job, it is given the easier part, and the row says so.
"""

import re
import subprocess
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pysam
from scipy.spatial.distance import pdist

from benchmarks.measure import Ratio, timed
from benchmarks.peers import baseline
from benchmarks.read_files import Library, make_bam, make_coverage
from clockbook.datasets.bam_writer import write_bam
from clockbook.io.reads import fasta
from clockbook.io.reads.bam import open_bam
from clockbook.io.reads.call_streams import open_calls
from clockbook.io.reads.calls import Filters
from clockbook.io.reads.counts import read_counts
from clockbook.io.reads.fields import split_columns
from clockbook.io.reads.sam import open_sam
from clockbook.reads.scores.behaviour import score_patterns

OXBOW = """
import sys, time, pyarrow
from oxbow.core import PyBamScanner
start = time.process_time()
fields, tags = ["flag", "rname", "pos", "mapq", "cigar"], [("XM", "Z"), ("XG", "Z")]
scanner = PyBamScanner(sys.argv[1], compressed=True, fields=fields, tag_defs=tags)
for batch in pyarrow.RecordBatchReader.from_stream(scanner.scan(batch_size=50_000)):
    pass
print(time.process_time() - start)
"""


def kernel_ratios(scale: float, folder: Path) -> Iterator[Ratio]:
    library = Library("kernels", round(300_000 * scale))
    yield from _alignments(make_bam(library, folder), f"{library.n_reads:,} reads")
    yield _writing(Library("written", round(100_000 * scale)), folder / "written.bam")
    yield from _counts(round(2_000_000 * scale), folder)
    yield _fasta(round(400_000 * scale), folder / "wrapped.fa")
    yield _pairs()


def _cpu(function: Callable[[], object]) -> float:
    return min(timed(function).cpu for _ in range(3))


def _ratio(name: str, ours: float, theirs: float, size: str, at_least: float | None = 1) -> Ratio:
    detail = f"{size}: {ours:.3f} s of CPU against {theirs:.3f} s"
    return Ratio(name, theirs / ours, at_least=at_least, detail=detail)


def _alignments(bam: Path, size: str) -> Iterator[Ratio]:
    def fields(path: Path) -> Iterator[tuple]:
        with pysam.AlignmentFile(str(path)) as file:
            for r in file:
                place = r.reference_id, r.reference_start, r.cigartuples
                yield r.flag, r.mapping_quality, place, r.get_tag("XG"), r.get_tag("XM")

    def calls() -> int:
        cpg = re.compile("[zZ]")
        return sum(len([m.start() for m in cpg.finditer(record[-1])]) for record in fields(bam))

    def our_calls() -> int:
        return sum(len(reads.calls) for reads in open_calls(bam, Filters()).batches)

    sam = bam.with_suffix(".sam")
    subprocess.run(["samtools", "view", "-h", "-o", sam, bam], check=True)
    ours = _cpu(lambda: deque(open_bam(bam).batches, 0))
    yield _ratio("BAM decoder against pysam", ours, _cpu(lambda: deque(fields(bam), 0)), size)
    python = baseline(bam.parents[1])[1]  # The first release used oxbow.
    oxbow = min(float(subprocess.check_output([python, "-I", "-c", OXBOW, bam])) for _ in range(2))
    yield _ratio("BAM decoder against oxbow", ours, oxbow, size)
    ours = _cpu(lambda: deque(open_sam(sam).batches, 0))
    # No target: it is here so that SAM needs no pysam, which has no wheel for Windows.
    theirs = _cpu(lambda: deque(fields(sam), 0))
    yield _ratio("SAM reader against pysam", ours, theirs, size, at_least=None)
    np.testing.assert_equal(our_calls(), calls())
    name = "Calls from a BAM file against pysam and re, which ignore the CIGAR"
    yield _ratio(name, _cpu(our_calls), _cpu(calls), size)


def _writing(library: Library, path: Path) -> Ratio:
    rng = np.random.default_rng(0)
    fragments = library.fragments(rng)
    batches = list(library.batches(fragments, rng))
    ours = _cpu(lambda: write_bam(path, fragments.chromosomes, batches, order="coordinate"))
    lines = subprocess.check_output(["samtools", "view", path], text=True).splitlines()
    with pysam.AlignmentFile(str(path)) as file:
        header = file.header

    def write() -> None:
        with pysam.AlignmentFile(str(path), "wb", header=header, format_options=["level=1"]) as out:
            for line in lines:
                out.write(pysam.AlignedSegment.fromstring(line, header))

    name = "Simulator's BAM writer against pysam, given the lines of SAM"
    return _ratio(name, ours, _cpu(write), f"{library.n_reads:,} reads")


def _counts(n_rows: int, folder: Path) -> Iterator[Ratio]:
    plain, size = make_coverage(n_rows, folder), f"{n_rows:,} rows"
    for kind, path in {"plain": plain, "gzipped": Path(f"{plain}.gz")}.items():
        ours = _cpu(lambda path=path: read_counts(path))
        theirs = _cpu(lambda path=path: pd.read_csv(path, sep="\t", header=None))
        name = f"Coverage file, {kind} and checked, against pandas.read_csv"
        yield _ratio(name, ours, theirs, size, at_least=2)

    def parse() -> None:
        with plain.open("rb") as stream:
            while text := stream.read(2**19) + stream.readline():
                chrom, *numbers = split_columns(text, "\t", 6)[0]
                chrom.factorize()
                for column in numbers:
                    column.numbers()

    theirs = _cpu(lambda: pl.read_csv(plain, separator="\t", has_header=False))
    yield _ratio("Field parser against polars.read_csv", _cpu(parse), theirs, size)


def _fasta(n_lines: int, genome: Path) -> Ratio:
    rng = np.random.default_rng(0)
    lines = np.frombuffer(b"ACGT", np.uint8)[rng.integers(0, 4, (n_lines, 61), np.uint8)]
    lines[:, -1] = ord("\n")
    genome.write_bytes(b"".join(b">chr%d\n%b" % (k, lines.tobytes()) for k in range(4)))

    def read() -> int:
        with pysam.FastxFile(str(genome)) as file:
            return sum(len(entry.sequence or "") for entry in file)

    ours = _cpu(lambda: deque(fasta._pieces(genome), 0))
    return _ratio("FASTA reader against pysam", ours, _cpu(read), f"{read():,} bases")


def _pairs(n_reads: int = 5_000, n_cpgs: int = 40) -> Ratio:
    rng = np.random.default_rng(0)
    states = (rng.random((n_reads, 1)) < 0.5) ^ (rng.random((n_reads, n_cpgs)) < 0.05)
    reads = {"amplicon": ["".join(read) for read in np.where(states, "1", "0")]}

    def pairs() -> tuple[float, float]:
        shares = pdist(states, "hamming")
        return np.count_nonzero(shares) / len(shares), shares.mean()

    np.testing.assert_allclose(score_patterns(reads)[["fdrp", "qfdrp"]].iloc[0], pairs())
    name, size = "All scores against SciPy's pdist for FDRP and qFDRP", f"{n_reads:,} whole reads"
    return _ratio(name, _cpu(lambda: score_patterns(reads)), _cpu(pairs), size)
