"""The `demo` study: simulated cohorts, written as the files that a user would bring."""

import filecmp
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clockbook.cache import cached_folder, code_digest
from clockbook.datasets.array_simulator import (
    Disease,
    simulate_betas,
    simulate_methylome,
    simulate_people,
)
from clockbook.datasets.files import write_cohort
from clockbook.datasets.outcome_simulator import simulate_outcomes, simulate_trial
from clockbook.errors import InputError
from clockbook.staging import publishing
from clockbook.study import ArraySource, SequencingSource, StudyFile, study_text

# Fewer candidates and shuffles than a real study gets, so that the demo builds in minutes.
_QUICK = {"n_candidates": 600, "n_repeats": 1, "n_shuffles": 9}
SETTINGS: dict[str, Any] = {
    "title": "A simulated ageing study",
    "exposures": ("pack_years", "diet"),
    "chapters": {
        "rectification": {key: _QUICK[key] for key in ("n_candidates", "n_repeats")},
        "held_out": _QUICK,
        "targeted_clock": _QUICK,
        "heterogeneity_clocks": {"n_repeats": 1},
        "window_clocks": {"n_repeats": 1},
        "minimal_clocks": {"n_repeats": 1},
        "read_groups": {"n_repeats": 1},
    },
}
N_REFERENCE, N_PER_SITE, N_IN_TRIAL = 480, 216, 48
DISEASE_AT_SITE = {
    "north": Disease("disease A", direct=1.0, granulocytes=1.25),
    "south": Disease("disease B", direct=0.5),
    "west": Disease("disease C", granulocytes=1.6),
}
CPGS_PER_GENE, GENES_PER_SET, N_NEUTRAL_SETS = 3, 40, 30


def simulate(out: str | Path, *, seed: int = 0) -> Path:
    """Write the demo as text and BAM files, and return the path of its ``study.yml``.

    Nothing is written if that would replace a different file of the same name.
    """
    out = Path(out).expanduser().absolute()
    with publishing(out) as stage:
        _write_study(stage, seed)
        for file in sorted(stage.rglob("*.*")):
            target = out / file.relative_to(stage)
            if target.exists() and not filecmp.cmp(file, target, shallow=False):
                raise InputError(f"{target} would be overwritten. Choose another --out.")
    return out / "study.yml"


def _write_study(folder: Path, seed: int) -> None:
    write_arrays(folder, suffix=".csv.gz", seed=seed)
    (folder / "reads").mkdir()
    write_sequencing(folder / "reads", seed=seed)
    settings = array_settings(folder, suffix=".csv.gz") | sequencing_settings(folder / "reads")
    study = StudyFile(**SETTINGS, **settings)
    (folder / "study.yml").write_text(study_text(study, folder), encoding="utf-8")


def cached_arrays() -> dict[str, Any]:
    """Give the study settings of the demo's arrays, simulating them on first use."""
    key = "arrays", code_digest()
    folder = cached_folder("demo", key, lambda folder: write_arrays(folder, suffix=".parquet"))
    return array_settings(folder, suffix=".parquet")


def cached_sequencing() -> dict[str, Any]:
    """Give the study settings of the demo's reads, simulating them on first use."""
    key = "reads", code_digest()
    return sequencing_settings(cached_folder("demo", key, write_sequencing))


def write_arrays(folder: Path, *, suffix: str, seed: int = 0) -> None:
    """Write a healthy reference cohort, a clinic with three diseases, a trial, and annotation."""
    rng = np.random.default_rng(seed)
    methylome = simulate_methylome(rng)
    reference = simulate_people("reference", N_REFERENCE, disease=None, rng=rng)
    clinic = pd.concat(
        simulate_people(site, N_PER_SITE, disease=disease, rng=rng)
        for site, disease in DISEASE_AT_SITE.items()
    )
    people = pd.concat([reference, clinic])
    direct = people["group"].map({d.name: d.direct for d in DISEASE_AT_SITE.values()}).fillna(0)
    betas = simulate_betas(methylome, people, direct=direct, rng=rng)

    outcome_rng, trial_rng = rng.spawn(2)
    clinic = clinic.join(simulate_outcomes(methylome, clinic, betas.loc[clinic.index], outcome_rng))
    trial, trial_betas = simulate_trial(methylome, N_IN_TRIAL, trial_rng)
    write_cohort(trial_betas, trial, folder / f"trial_betas{suffix}", folder / "trial_samples.csv")

    panel = methylome.cpgs[methylome.cpgs["on_panel"]]
    write_cohort(betas.loc[clinic.index], clinic, folder / f"betas{suffix}", folder / "samples.csv")
    write_cohort(
        betas.loc[reference.index, panel.index],
        reference,
        folder / f"reference_betas{suffix}",
        folder / "reference_samples.csv",
    )
    _write_annotation(folder, panel, rng)


def _write_annotation(folder: Path, cpgs: pd.DataFrame, rng: np.random.Generator) -> None:
    """Invent genes, and gene sets of which two gather the strongest planted effects."""
    numbers = rng.permutation(len(cpgs)) // CPGS_PER_GENE
    genes = pd.Series([f"SIMA{number:04}" for number in numbers], cpgs.index, name="gene")
    genes.to_csv(folder / "probe_genes.csv", index_label="cpg")
    sets = {
        f"simulated {name} pathway": genes[cpgs[effect].abs().nlargest(GENES_PER_SET).index]
        for name, effect in (("ageing", "slope"), ("disease", "disease"))
    }
    for number in range(1, N_NEUTRAL_SETS + 1):
        sets[f"simulated neutral pathway {number}"] = genes.sample(GENES_PER_SET, random_state=rng)
    lines = ["\t".join([name, "simulated", *members.unique()]) for name, members in sets.items()]
    (folder / "gene_sets.gmt").write_text("\n".join(lines) + "\n")


def array_settings(folder: Path, *, suffix: str) -> dict[str, Any]:
    """Describe the files of :func:`write_arrays` as study settings."""
    reference = ArraySource(
        name="reference",
        betas=folder / f"reference_betas{suffix}",
        samples=folder / "reference_samples.csv",
        roles=("train", "validation"),
        simulated=True,
    )
    clinic = ArraySource(
        name="clinic",
        betas=folder / f"betas{suffix}",
        samples=folder / "samples.csv",
        columns={"time": "years_followed", "event": "died"},
        roles=("audit", "shifts", "test"),
        simulated=True,
    )
    trial = ArraySource(
        name="trial",
        betas=folder / f"trial_betas{suffix}",
        samples=folder / "trial_samples.csv",
        roles=("visits",),
        simulated=True,
    )
    return {
        "arrays": (reference, clinic, trial),
        "probe_genes": folder / "probe_genes.csv",
        "gene_sets": folder / "gene_sets.gmt",
    }


def write_sequencing(folder: Path, *, seed: int = 0) -> None:
    """Write a blood cohort and a small stem-cell cohort of reads, and their annotation."""
    from clockbook.datasets.read_simulator import simulate_reads

    simulate_reads(folder, seed=seed)


def sequencing_settings(folder: Path) -> dict[str, Any]:
    """Describe the files of :func:`write_sequencing` as study settings."""
    sources = tuple(
        SequencingSource(
            name=f"simulated {stem.replace('_', ' ')}",
            samples=folder / f"{stem}.csv",
            genes=folder / "genes.bed",
            gene_sets=folder / "gene_sets.gmt",
            simulated=True,
        )
        for stem in ("blood", "stem_cells")
    )
    return {"sequencing": sources}
