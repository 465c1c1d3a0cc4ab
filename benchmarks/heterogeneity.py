"""``clockbook heterogeneity``, start-up included, against the cost of only reading its input."""

import math
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.measure import Cost, Ratio, run_command
from benchmarks.peers import baseline, peer_programs
from benchmarks.read_files import Library, make_amplicon, make_bam, make_mhap
from benchmarks.read_parsers import kernel_ratios
from clockbook.reads.scores.tables import COLUMNS

SINGLE = Library("single", 10_000_000)
PAIRED = Library("paired", 10_000_000, molecules=35, paired=True)
UNSORTED = replace(SINGLE, name="unsorted", shuffled=True)
UNTAGGED = replace(SINGLE, name="untagged", n_reads=5_000_000)
SPARSE = Library("sparse", 5_000_000, 30, cpgs_per_read=2, length_bp=(600, 600), sheared=True)
CAPTURE = Library("capture", 5_000_000, 200, length_bp=(600, 600), sheared=True)
AMPLICON = Library("amplicon", 5_000_000, 50_000, 16, (150, 190), paired=True, uneven=False)
LARGE = replace(PAIRED, name="large", n_reads=20_000_000, shuffled=True)
SMALL = replace(SINGLE, name="small", n_reads=2_500_000)
MHAP = replace(SINGLE, name="mhap", n_reads=1_000_000)


def run(scale: float, workdir: Path) -> list[Ratio]:
    if not shutil.which("samtools"):
        raise SystemExit("The heterogeneity benchmark needs samtools on the PATH.")
    folder = workdir / "heterogeneity"
    folder.mkdir(exist_ok=True)

    def bam(library: Library, **options: bool) -> Path:
        scaled = replace(library, n_reads=round(library.n_reads * scale))
        return make_bam(scaled, folder, **options)

    # Compiling the kernels and packing the genome happen once, not on each run.
    untagged = bam(UNTAGGED, tagged=False)
    reference = ("--reference", untagged.with_suffix(".fa"))
    score(untagged, *reference)
    score(bam(replace(AMPLICON, n_reads=200_000)))
    small_amplicon = make_amplicon(5_000, folder)

    single, single_cost = against_samtools("single-end RRBS", bam(SINGLE), at_most=5.6)
    small, large = score(bam(SMALL, timed=False)), score(bam(LARGE, timed=False))
    return [
        single,
        against_samtools("paired RRBS", bam(PAIRED), at_most=8)[0],
        against_samtools("unsorted RRBS", bam(UNSORTED))[0],
        against_samtools("RRBS called from the reference", untagged, *reference)[0],
        against_samtools("sparse whole genome", bam(SPARSE))[0],
        against_samtools("sheared capture library", bam(CAPTURE))[0],
        against_samtools("amplicons at 50,000x", bam(AMPLICON))[0],
        Ratio(
            "Heterogeneity: peak memory, unsorted paired reads",
            large.peak_mb / 1000,
            "GB",
            at_most=1.5,
            detail=f"{LARGE.n_reads * scale:,.0f} reads",
        ),
        Ratio(
            "Heterogeneity: peak memory when a sorted file is four times as large",
            single_cost.peak_mb / small.peak_mb,
            detail=f"{small.peak_mb:.0f} MB, then {single_cost.peak_mb:.0f} MB",
        ),
        against_mhaptk(bam(MHAP, timed=False), workdir),
        *against_baseline(make_amplicon(round(400_000 * scale), folder), small_amplicon, workdir),
        *kernel_ratios(scale, folder),
    ]


def score(path: Path, *options: str | Path) -> Cost:
    clockbook = Path(sys.executable).with_name("clockbook")
    return run_command([clockbook, "heterogeneity", path, "--out", path.parent / "out", *options])


def against_samtools(
    name: str, path: Path, *options: str | Path, at_most: float | None = None
) -> tuple[Ratio, Cost]:
    """Take turns with ``samtools view -c``; for a target twice, keeping the better runs."""
    count = ["samtools", "view", "-c", path]
    runs = [(run_command(count), score(path, *options)) for _ in range(2 if at_most else 1)]
    theirs, ours = (min(costs, key=lambda cost: cost.cpu) for costs in zip(*runs, strict=True))
    n_reads = _n_reads(path)
    detail = (
        f"{n_reads:,} reads: {ours.cpu:.1f} s against {theirs.cpu:.2f} s; {ours.peak_mb:.0f} MB"
    )
    label = f"Heterogeneity: CPU over samtools view -c, {name}"
    return Ratio(label, ours.cpu / theirs.cpu, at_most=at_most, detail=detail), ours


def against_mhaptk(bam: Path, workdir: Path) -> Ratio:
    """Compare all our scores with mHapTk's PDR and MHL, on one mHap file."""
    mhaptk = peer_programs("mhaptk", workdir) / "mhaptk"
    mhap, cpgs = make_mhap(bam)
    ours = score(mhap, "--cpgs", cpgs)
    files = ["--mhapPath", mhap, "--cpgPath", cpgs, "--outputDir", bam.parent / "out"]
    theirs = run_command([mhaptk, "genomeWide", "--tag", "peer", "--metrics", "PDR", "MHL", *files])
    n_reads = _n_reads(bam)
    return Ratio(
        "Heterogeneity: speed of all scores over mHapTk's PDR and MHL",
        theirs.cpu / ours.cpu,
        at_least=2,
        detail=f"mHap of {n_reads:,} reads: {ours.cpu:.1f} s of CPU against {theirs.cpu:.1f} s",
    )


def against_baseline(path: Path, small: Path, workdir: Path) -> list[Ratio]:
    """Score an amplicon with this release and the first. ``small`` has the kernels compiled."""
    program, theirs_out = baseline(workdir)[1].with_name("clockbook"), path.parent / "baseline_out"
    env = {"PYTHONPATH": "", "CLOCKBOOK_CACHE": str(path.parent / "baseline_cache")}
    for file in (small, path):
        theirs = run_command([program, "heterogeneity", file, "--out", theirs_out], env=env)
        ours = score(file)
    gap = 0.0
    for name in (*COLUMNS, "lpmd"):
        old, new = (
            pd.read_csv(out / f"{name}.tsv", sep="\t").select_dtypes("number")
            for out in (theirs_out, path.parent / "out")
        )
        gap = max(gap, old.sub(new).abs().fillna(math.inf).max(axis=None))
    detail = f"{_n_reads(path):,} reads: {ours.cpu:.1f} s of CPU against {theirs.cpu:.1f} s"
    return [
        Ratio(
            "Amplicon with lost calls and trimmed reads: speed over release 0.1.0",
            theirs.cpu / ours.cpu,
            at_least=5,
            detail=detail,
        ),
        Ratio("Largest gap between their scores", gap, "", at_most=1e-6, detail="in every table"),
    ]


def _n_reads(path: Path) -> int:
    return int(path.stem.rpartition("_")[2])
