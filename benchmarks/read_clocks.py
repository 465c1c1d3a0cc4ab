"""Clocks from sequencing, at the size of Karetnikov et al.: 182 samples by 2 million loci.

Scoring reads has a benchmark of its own. Here each sample's scores are drawn at random and put in
the cache, from which the four chapters then run as they would on real files, and alongside them
those of clockbook 0.1.0. Each gets one BLAS thread, as in a build: with more, they spin while they
wait for a core. That takes about 20 GB of disk while it lasts.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import clockbook as cb
from benchmarks import read_kernels
from benchmarks.measure import Cost, Ratio, run_command
from benchmarks.peers import baseline
from clockbook.reads.cohort import ReadCohort
from clockbook.report.kernel import ONE_THREAD

N_SAMPLES, N_LOCI = 182, 2_000_000
# The share of the CpGs at which the paper had each score.
SCORED = {"fdrp": 1.0, "qfdrp": 1.0, "pdr": 0.6, "mhl": 0.6, "pm": 0.35, "me": 0.0}
GAP_SHARE = 0.08
HERE = Path(__file__).parent


class Genome:
    """RRBS-like fragments of eight CpGs, one in 200 of which changes with age."""

    def __init__(self, n_loci: int) -> None:
        rng = np.random.default_rng(0)
        self.fragment = np.arange(n_loci) // 8
        n = self.fragment[-1] + 1
        gaps = rng.integers(2, 30, n_loci)
        gaps[::8] = 200 + rng.exponential(rng.choice([300, 20_000], n))
        chrom = self.fragment * 22 // n
        start = pd.Series(gaps).groupby(chrom).cumsum()
        names = pd.Categorical.from_codes(chrom, [f"chr{c + 1}" for c in range(22)])
        self.sites = pd.DataFrame({"chrom": names, "start": start, "end": start + 2})
        self.level = rng.uniform(0.2, 0.8, n)
        self.slope = rng.normal(0, 0.003, n) * (rng.random(n) < 0.005)
        self.rank = rng.random(n)
        self.ages = rng.integers(19, 57, N_SAMPLES)

    def tables(self, path: Path) -> dict[str, pd.DataFrame]:
        """Draw one sample's counts and scores, with ties and gaps."""
        sample = int(path.stem)
        rng, n = np.random.default_rng([1, sample]), len(self.level)
        covered = np.flatnonzero((rng.random(n) > GAP_SHARE)[self.fragment])
        fragment, sites = self.fragment[covered], self.sites.iloc[covered]
        depth = rng.integers(10, 60, n)[fragment]
        level = self.level + self.slope * (self.ages[sample] - 37) + rng.normal(0, 0.04, n)
        noisy = level[fragment] + 0.3 * (rng.random(len(covered)) - 0.5)
        methylated = np.rint(depth * noisy.clip(0, 1)).astype(int)
        scores = sites.assign(value=methylated / depth)
        tables = {name: scores[self.rank[fragment] < share] for name, share in SCORED.items()}
        counts = sites.assign(methylated=methylated, unmethylated=depth - methylated)
        return {"counts": counts, **tables}

    def write_study(self, folder: Path) -> Path:
        """Write a sheet of stand-in read files, genes, gene sets and the study file."""
        files = [f"{sample}.sam" for sample in range(N_SAMPLES)]
        for file in files:
            (folder / file).write_text(f"@CO\t{file}\n")
        sheet = pd.DataFrame({"sample": files, "age": self.ages, "file": files})
        sheet.to_csv(folder / "sheet.csv", index=False)
        genes = self.sites.iloc[::100].assign(end=lambda g: g.start + 20_000)
        genes = genes.assign(gene=[f"G{number}" for number in range(len(genes))])
        genes.to_csv(folder / "genes.bed", sep="\t", header=False, index=False)
        rng = np.random.default_rng(2)
        sets = ["\t".join([f"S{i}", "", *rng.choice(genes.gene, 40)]) for i in range(5_000)]
        (folder / "sets.gmt").write_text("\n".join(sets))
        (folder / "study.yml").write_text(
            "sequencing: [{name: large, samples: sheet.csv, simulated: true}]\n"
            "genes: genes.bed\ngene_sets: sets.gmt\n"
        )
        return folder / "study.yml"


def run(scale: float, workdir: Path) -> Iterator[Ratio]:
    genome = Genome(int(N_LOCI * scale))
    with (
        tempfile.TemporaryDirectory(dir=workdir) as name,
        mock.patch.dict(os.environ, CLOCKBOOK_CACHE=str(Path(name, "cache"))),
    ):
        folder = Path(name)
        with mock.patch(
            "clockbook.reads.tracks._score", lambda path, _: (genome.tables(path), None)
        ):
            cohort = cb.load_reads(genome.write_study(folder))
        with ThreadPoolExecutor() as pool:
            alongside = pool.submit(_baseline_chapters, cohort, folder, workdir)
            ours = _chapters(HERE.parent, Path(sys.executable), folder, "ours")
        for chapter, cost in ours.items():
            name, detail = f"Peak memory of {chapter}", f"{cost.cpu:.0f} s of CPU"
            yield Ratio(name, cost.peak_mb / 1000, unit="GB", at_most=8, detail=detail)
        now, before = (sum(cost.cpu for cost in run.values()) for run in (ours, alongside.result()))
        yield Ratio(
            "CPU of chapters 11 to 14 over that of 0.1.0",
            now / before,
            at_most=0.5,
            detail=f"{now:.0f} s for three deals of the folds, against {before:.0f} s for one",
        )
        yield from read_kernels.ratios(cohort)


def _baseline_chapters(cohort: ReadCohort, folder: Path, workdir: Path) -> dict[str, Cost]:
    checkout, python = baseline(workdir)
    env = {"PYTHONPATH": "", "CLOCKBOOK_CACHE": str(folder / "baseline-cache")}
    folders = [str(sample.folder) for sample in cohort.tracks]
    tracks = folder / "tracks.json"
    tracks.write_text(json.dumps(dict(zip(cohort.samples.index, folders, strict=True))))
    run_command([python, HERE / "read_clocks_peer.py", folder / "sheet.csv", tracks], env=env)
    return _chapters(checkout, python, folder, "baseline", env)


def _chapters(
    checkout: Path, python: Path, folder: Path, name: str, env: dict[str, str] | None = None
) -> dict[str, Cost]:
    costs = {}
    for notebook in sorted(checkout.glob("notebooks/1[1-4]_*.ipynb")):
        study = ["-p", "study", folder / "study.yml", "-p", "out", folder / name / notebook.stem]
        command = [python, "-m", "papermill", notebook, folder / f"{name}.ipynb", *study]
        costs[notebook.stem] = run_command(command, env=ONE_THREAD | (env or {}))
    return costs
