"""Clocks from sequencing, at the size of Karetnikov et al.: 182 samples by 2 million loci.

Scoring reads has a benchmark of its own. Here each sample's scores are drawn at random and put in
the cache, from which the four chapters then run as they would on real files. That takes about
20 GB of disk while it lasts.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clockbook as cb
from benchmarks.measure import Ratio, run_command, timed
from clockbook.reads._spearman import spearman
from clockbook.reads.cohort import ReadCohort
from clockbook.reads.learn.lasso import N_PENALTIES, PENALTY_RANGE
from clockbook.reads.learn.nesting import Design, Nested
from clockbook.reads.learn.shortlist import Shortlist

N_SAMPLES, N_LOCI = 182, 2_000_000
# The share of the CpGs at which the paper had each score.
SCORED = {"fdrp": 1.0, "qfdrp": 1.0, "pdr": 0.6, "mhl": 0.6, "pm": 0.35, "me": 0.0}
GAP_SHARE = 0.08
N_LOOPED = 1_000
SWEPT = ("window_100_20", "window_250", "window_9000")
NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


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


def run(scale: float, workdir: Path) -> list[Ratio]:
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
        design = Design(cohort.age.to_numpy(dtype=float), cb.stats.folds(cohort.samples))
        return [
            *_screening(cohort, design),
            *_sweeping(cohort, design),
            *_chapters(folder),
        ]


def _screening(cohort: ReadCohort, design: Design) -> list[Ratio]:
    age, subsets = design.age, np.array([*design.training_sets.values()])
    some = next(cohort.blocks(["fdrp"])).values[:, :N_LOOPED]
    expected = []

    def loop() -> None:
        for values in some.T:
            present = np.isfinite(values)
            expected.append(spearmanr(values[present], age[present]).statistic)

    per_locus = timed(loop).cpu / some.shape[1]
    np.testing.assert_allclose(spearman(some, age)[0], expected, atol=1e-12)
    n_loci, once, nested = 0, 0.0, 0.0
    for block in cohort.blocks(["fdrp"]):
        n_loci += len(block.start)
        once += timed(lambda block=block: spearman(block.values, age)).cpu
        nested += timed(lambda block=block: spearman(block.values, age, subsets)).cpu
    return [
        Ratio(
            "Spearman screen against a loop over scipy",
            per_locus * n_loci / once,
            at_least=50,
            detail=f"{n_loci:,} loci in {once:.1f} s of CPU; the loop timed on {some.shape[1]:,}",
        ),
        Ratio(f"The same in {len(subsets)} training sets, against one", nested / once),
    ]


def _sweeping(cohort: ReadCohort, design: Design) -> list[Ratio]:
    """Compare on one fixed choice of windows, since LassoCV cannot choose its own."""
    screens = cb.reads.screen(cohort, SWEPT, design.folds)
    shortlists = [found.leaked().real[0] for found in screens.values()]
    sweep = cb.reads.Lasso().nest
    ours: list[Nested] = []
    sweep(shortlists[-1])
    cost = timed(lambda: ours.extend(map(sweep, shortlists)))
    peer = timed(lambda: list(map(_lasso_cv, shortlists)))
    widest = max(loci.strength[0].astype(bool).sum() for loci in shortlists)
    detail = f"{len(SWEPT)} sizes of up to {widest:,} windows in {cost.cpu:.1f} s of CPU"
    return [
        Ratio("LASSO sweep against LassoCV", peer.cpu / cost.cpu, at_least=2, detail=detail),
        Ratio(
            "Largest gap to Lasso run to convergence",
            _largest_gap(shortlists[1], ours[1]),
            unit="years",
            at_most=0.001,
            detail=f"held-out ages at the chosen penalties; tolerance 1e-9, on {SWEPT[1]}",
        ),
    ]


def _lasso_cv(shortlist: Shortlist) -> None:
    design = shortlist.design
    for inputs in map(shortlist.inputs, design.outer_sets):
        folds = PredefinedSplit(design.fold[inputs.training])
        model = LassoCV(cv=folds, eps=PENALTY_RANGE, alphas=N_PENALTIES, max_iter=1_000_000)
        X = StandardScaler().fit_transform(inputs.values[inputs.training])
        model.fit(X, design.age[inputs.training])


def _largest_gap(shortlist: Shortlist, ours: Nested) -> float:
    gaps = []
    for outer in shortlist.design.outer_sets[1:]:
        inputs, tuned = shortlist.inputs(outer), ours.tuned[outer]
        lasso = Lasso(tuned.setting["penalty"], tol=1e-9, max_iter=1_000_000)
        model = make_pipeline(StandardScaler(), lasso)
        model.fit(inputs.values[inputs.training], shortlist.design.age[inputs.training])
        gaps.append(np.abs(model.predict(inputs.values[inputs.held_out]) - tuned.held_out).max())
    return max(gaps)


def _chapters(folder: Path) -> list[Ratio]:
    ratios = []
    for notebook in sorted(NOTEBOOKS.glob("1[1-4]_*.ipynb")):
        study = ["-p", "study", folder / "study.yml", "-p", "out", folder / notebook.stem]
        cost = run_command(
            [sys.executable, "-m", "papermill", notebook, folder / "out.ipynb", *study]
        )
        name, detail = f"Peak memory of {notebook.stem}", f"{cost.cpu:.0f} s of CPU"
        ratios.append(Ratio(name, cost.peak_mb / 1000, unit="GB", at_most=8, detail=detail))
    return ratios
