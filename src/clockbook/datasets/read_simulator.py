"""The demo's sequencing cohorts: simulated reads with planted effects, and the truth about them.

Each covered gene has a stable fragment a few kilobases in, which dilutes wide windows, and two
near its start that are both of one kind:

- *disorder*: disorder changes with age while the mean stays put, so window means are blind to it;
- *mean*: the mean changes with age;
- *stable*: nothing changes with age, though cell types may differ.

Every trend slows with age. People also differ in biological age, cell mixture and depth.
In the blood cohort, those whose biological age runs furthest ahead are the group *fast agers*.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.datasets.bam_writer import Alignments, write_bam
from clockbook.datasets.rrbs import Fragments, make_fragments, sequence_molecules

N_BLOOD = 100
N_STEM_CELLS = 24
PLANTED_SETS = {"disorder": "Planted disorder genes", "mean": "Planted mean genes"}

_GENES = {"disorder": 36, "mean": 36, "stable": 144, "uncovered": 80}
_N_CHROMOSOMES = 4
_GENE_SPACING_BP = 60_000
_GENE_BP = 12_000
_MOLECULES_PER_FRAGMENT = 36
_CELL_MIXTURE = (24.0, 12.0, 4.0)
_SLOWING_YEARS = 18.0
_BIOLOGICAL_AGE_SD = 0.06
_FAST_PACE = 1.03


@dataclass(frozen=True)
class _Biology:
    """What everyone shares, by fragment. Means, disorder and their slopes are in log-odds."""

    fragments: Fragments
    mean: np.ndarray
    disorder: np.ndarray
    mean_slope: np.ndarray
    disorder_slope: np.ndarray
    depth: np.ndarray


def simulate_reads(
    folder: Path, *, seed: int, n_blood: int = N_BLOOD, n_stem_cells: int = N_STEM_CELLS
) -> None:
    """Write two simulated cohorts of Bismark-like BAM files.

    Parameters
    ----------
    folder
        Receives the sheets ``blood.csv`` and ``stem_cells.csv`` (sample, age, file and, for blood,
        group), a folder of reads for each, ``genes.bed``, ``gene_sets.gmt`` and ``truth.csv`` (one
        row per fragment: chrom, start, end, kind, direction, gene, gene_set).
    seed
        The same seed gives the same reads.
    n_blood, n_stem_cells
        People aged 19 to 56, and 0 to 48.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rng, blood_rng, stem_rng = np.random.default_rng(seed).spawn(3)
    genes = _place_genes(rng)
    gene_sets = _gene_sets(genes, rng)
    loci = _place_loci(genes, rng)
    biology = _plant(loci, rng)
    _write_truth(folder, genes, gene_sets, loci, biology.fragments)
    blood_ages = 19 + 37 * blood_rng.beta(1.0, 1.5, n_blood)
    _write_cohort(folder, "blood", blood_ages, biology, blood_rng)
    _write_cohort(folder, "stem_cells", stem_rng.uniform(0, 48, n_stem_cells), biology, stem_rng)


def _place_genes(rng: np.random.Generator) -> pd.DataFrame:
    kind = rng.permutation(np.repeat(list(_GENES), list(_GENES.values())))
    chrom, slot = np.divmod(np.arange(len(kind)), len(kind) // _N_CHROMOSOMES)
    return pd.DataFrame(
        {
            "chrom": chrom,
            "start": (slot + 1) * _GENE_SPACING_BP + rng.integers(0, 20_000, len(kind)),
            "gene": [f"SIM{number + 1:03}" for number in range(len(kind))],
            "kind": kind,
            "direction": rng.choice([1, -1], len(kind), p=[0.6, 0.4])
            * np.isin(kind, [*PLANTED_SETS]),
        }
    )


def _gene_sets(genes: pd.DataFrame, rng: np.random.Generator) -> dict[str, list[str]]:
    """Make two sets that are rich in planted genes, and thirty that are drawn at random."""

    def draw(names: pd.Series, size: int) -> list[str]:
        return sorted(rng.choice(names.to_numpy(), size, replace=False))

    bystanders = genes.gene[genes.direction == 0]
    planted = {
        name: draw(genes.gene[genes.kind == kind], 26) + draw(bystanders, 6)
        for kind, name in PLANTED_SETS.items()
    }
    sizes = rng.integers(12, 40, 30)
    return planted | {f"Random genes {i + 1:02}": draw(genes.gene, n) for i, n in enumerate(sizes)}


def _place_loci(genes: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    covered = genes[genes.kind != "uncovered"]
    second = covered.assign(start=covered.start + rng.integers(200, 900, len(covered)))
    third = covered.assign(
        start=covered.start + rng.integers(1_100, 6_000, len(covered)), kind="stable", direction=0
    )
    return pd.concat([covered, second, third]).sort_values(["chrom", "start"], ignore_index=True)


def _plant(loci: pd.DataFrame, rng: np.random.Generator) -> _Biology:
    n = len(loci)
    kind = loci.kind.to_numpy()
    stable = kind == "stable"
    fragments = make_fragments(
        loci.chrom.to_numpy(), loci.start.to_numpy(), rng, cpgs_per_read=7, length_bp=(100, 150)
    )
    # Most of a genome is nearly bare or nearly full; a change needs room on both sides.
    mean = np.where(stable, rng.choice([-2.8, 0, 2.2], n, p=[0.45, 0.2, 0.35]), 0)
    mean += rng.normal(0, 0.5, n)
    by_cell = rng.normal(0, 1.5, (len(_CELL_MIXTURE), n)) * (stable & (rng.random(n) < 0.25))
    slope = loci.direction.to_numpy() * rng.uniform(0.6, 1.5, n)
    return _Biology(
        fragments,
        mean=mean + by_cell,
        disorder=np.where(kind == "disorder", -1.3, -0.8) + rng.normal(0, np.where(stable, 1, 0.3)),
        mean_slope=1.6 * slope * (kind == "mean"),
        disorder_slope=2.4 * slope * (kind == "disorder"),
        depth=_MOLECULES_PER_FRAGMENT * rng.gamma(8, 1 / 8, n),
    )


def _sequence_person(age: float, biology: _Biology, rng: np.random.Generator) -> Alignments:
    n = len(biology.depth)
    progress = _progress(age)
    depth = biology.depth * rng.lognormal(0, 0.15) * rng.gamma(12, 1 / 12, n)
    fragment = np.repeat(np.arange(n), rng.poisson(depth))
    cell = rng.choice(len(_CELL_MIXTURE), len(fragment), p=rng.dirichlet(_CELL_MIXTURE))
    mean = biology.mean + biology.mean_slope * progress + rng.normal(0, 0.15, n)
    disorder = biology.disorder + biology.disorder_slope * progress + rng.normal(0, 0.15, n)
    return sequence_molecules(
        biology.fragments, fragment, _chance(mean)[cell, fragment], _chance(disorder)[fragment], rng
    )


def _progress(age: float) -> float:
    """Map age to a curve that flattens: 0 at 30 years, and 1 higher at 56 than at 19."""
    young, middle, old, now = np.exp(-np.array([19, 30, 56, age]) / _SLOWING_YEARS)
    return (middle - now) / (young - old)


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))


def _write_cohort(
    folder: Path, name: str, ages: np.ndarray, biology: _Biology, rng: np.random.Generator
) -> None:
    samples = [f"{name}_{number + 1:03}" for number in range(len(ages))]
    files = [f"{name}/{sample}.bam" for sample in samples]
    (folder / name).mkdir(exist_ok=True)
    groups = []
    for file, age in zip(files, ages, strict=True):
        pace = rng.lognormal(0, _BIOLOGICAL_AGE_SD)
        groups.append("fast agers" if pace > _FAST_PACE else "control")
        reads = _sequence_person(age * pace, biology, rng)
        write_bam(folder / file, biology.fragments.chromosomes, [reads], order="coordinate")
    sheet = pd.DataFrame({"sample": samples, "age": ages.round(1), "file": files})
    if name == "blood":
        sheet["group"] = groups
    sheet.to_csv(folder / f"{name}.csv", index=False)


def _write_truth(
    folder: Path,
    genes: pd.DataFrame,
    gene_sets: dict[str, list[str]],
    loci: pd.DataFrame,
    fragments: Fragments,
) -> None:
    names = np.array(list(fragments.chromosomes))
    bed = genes.assign(chrom=names[genes.chrom], end=genes.start + _GENE_BP, score=0, strand="+")
    bed[["chrom", "start", "end", "gene", "score", "strand"]].to_csv(
        folder / "genes.bed", sep="\t", header=False, index=False
    )
    lines = ["\t".join([name, "simulated", *members]) + "\n" for name, members in gene_sets.items()]
    (folder / "gene_sets.gmt").write_text("".join(lines), encoding="utf-8")
    planted = {gene: name for name in PLANTED_SETS.values() for gene in gene_sets[name]}
    truth = loci.assign(
        chrom=names[loci.chrom], end=loci.start + fragments.length, gene_set=loci.gene.map(planted)
    )
    columns = ["chrom", "start", "end", "kind", "direction", "gene", "gene_set"]
    truth[columns].to_csv(folder / "truth.csv", index=False)
