"""Turn the downloads into the ordinary files of the `papers` study."""

from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.cache import cached_folder, code_digest
from clockbook.datasets.downloads import fetch, registry
from clockbook.datasets.files import write_cohort
from clockbook.io.tables import read_table
from clockbook.study import ArraySource, SequencingSource

AGE_PANEL, CLOCK_PANEL = "age panel", "clock panel"
ARTHRITIS, DEPRESSION = "GSE42861", "GSE125105"
DISEASES = {
    ARTHRITIS: "rheumatoid arthritis",
    "GSE72774": "Parkinson's disease",
    "GSE106648": "multiple sclerosis",
    DEPRESSION: "depression",
}
SWABS = "buccal/master_dataset.mat"
GENE_ONTOLOGY = "annotation/go_biological_process.gmt"


def array_sources() -> tuple[ArraySource, ...]:
    """List paper 1's cohorts, in two panels because they cover different CpGs.

    The two copies of GSE42861 were normalised differently, and so never share a panel.
    """
    folder = cached_folder("papers", code_digest(), _write_arrays)

    def source(name: str, stem: str, panel: str, *roles: str) -> ArraySource:
        files = {"betas": folder / f"{stem}.parquet", "samples": folder / f"{stem}.csv"}
        return ArraySource.model_validate({"name": name, "panel": panel, "roles": roles, **files})

    composite = [
        # The paper leaves depression out of the shifts, to test on it.
        source(f"{series} (composite)", series, CLOCK_PANEL, "audit", "test", *shifts)
        for series in DISEASES
        for shifts in [[] if series == DEPRESSION else ["shifts"]]
    ]
    return (
        source("GSE40279", "age_GSE40279", AGE_PANEL, "train"),
        source("GSE51032", "age_GSE51032", AGE_PANEL, "validation"),
        source(ARTHRITIS, f"age_{ARTHRITIS}", AGE_PANEL, "shifts", "test"),
        source("GSE40279 (clock CpGs)", "clock_GSE40279", CLOCK_PANEL, "train", "validation"),
        *composite,
    )


def replicate_source() -> ArraySource:
    """List the 36 people of GSE55763 who were measured twice (Lehne et al. 2015)."""
    from clockbook.io.matrix.betas import read_betas

    def write(folder: Path) -> None:
        betas, sheet = (
            read_betas(fetch("replicates/betas.RData")),
            read_table(fetch("replicates/samples.xlsx")),
        )
        sheet = sheet.set_axis(sheet["title"].str.split().str[-1]).loc[betas.index]
        samples = pd.DataFrame(
            {
                "age": sheet["characteristics_ch1.3.age"],
                "sex": sheet["characteristics_ch1.2.gender"],
                "donor": sheet["description"].str.extract(r"(sample \d+)", expand=False),
            }
        )
        write_cohort(betas, samples, folder / "betas.parquet", folder / "samples.csv")

    folder = cached_folder("papers", (code_digest(), "replicates"), write)
    return ArraySource(
        name="GSE55763", betas=folder / "betas.parquet", samples=folder / "samples.csv"
    )


def swab_source() -> SequencingSource:
    """List the cheek swabs of Chan, Rubbi and Pellegrini (2025): 100 people, scored by locus."""
    folder = cached_folder("papers", (code_digest(), SWABS), _write_swabs)
    return SequencingSource(
        name="cheek swabs",
        samples=folder / "swabs.csv",
        matrices={measure: folder / f"{measure}.parquet" for measure in ("methylation", "me")},
        age_unit="years",
    )


def mouse_source() -> SequencingSource:
    """List the 81 mice of the TIME-Seq study, which have counts but no reads."""
    files = {
        Path(name).name.split(".")[0]: str(fetch(name))
        for name in registry()
        if name.endswith(".cov")
    }

    def write(folder: Path) -> None:
        mice = pd.read_csv(fetch("mouse_blood/samples.csv"), index_col="sample_ID")
        sheet = pd.DataFrame({"age": mice["Age"], "file": pd.Series(files)}).dropna()
        sheet.to_csv(folder / "mice.csv", index_label="sample")

    return SequencingSource(
        name="mouse blood",
        samples=cached_folder("papers", (code_digest(), files), write) / "mice.csv",
        age_unit="months",
        genes=fetch("annotation/mm10_genes.RData"),
        gene_sets=fetch(GENE_ONTOLOGY),
    )


def read_composite() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read paper 1's 2,175 people: float64 betas, and their sample sheet.

    Patients have no betas at the CpGs that only PhenoAge or AdaptAge use.
    """
    sheet = read_table(fetch("composite/samples.xlsx")).set_index("REF_ID")
    sheet = sheet.astype({"age": float, "disease": int})
    halves = []
    for disease, suffix in enumerate(["_Healthy.pkl", "_Disease.pkl"]):
        # Safe to unpickle: fetch returns only files whose checksum matches the registry.
        parts = [pd.read_pickle(fetch(name)) for name in registry() if name.endswith(suffix)]
        # The pickles have no IDs; their rows follow the sheet's.
        parts = [part.set_axis(sheet.index[sheet["disease"] == disease]) for part in parts]
        half = pd.concat([part.astype(float) for part in parts], axis="columns")
        halves.append(half.loc[:, ~half.columns.duplicated()])
    smoking = sheet["smoking_status"].replace({"ex": "former"})
    samples = pd.DataFrame(
        {
            "age": sheet["age"],
            "group": sheet["series_id"].map(DISEASES).where(sheet["disease"] == 1, "control"),
            "cohort": sheet["series_id"],
            "sex": sheet["sex"].mask(sheet["sex"] == "Unknown"),
            "smoking": smoking.mask(smoking.str.lower().isin(["unknown", "na"])),
        }
    ).rename_axis("sample")
    return pd.concat(halves).loc[samples.index], samples


def _write_arrays(folder: Path) -> None:
    def write(stem: str, betas: pd.DataFrame, samples: pd.DataFrame) -> None:
        samples = samples.dropna(axis="columns", how="all")
        samples["group"] = samples.get("group", "control")
        write_cohort(betas, samples, folder / f"{stem}.parquet", folder / f"{stem}.csv")

    betas, composite = read_composite()
    composite = composite.join(pd.concat([_arthritis_sheet(), _depression_sheet()]))
    for series, samples in composite.groupby("cohort"):
        write(str(series), betas.loc[samples.index], samples)

    for series in ("GSE40279", "GSE51032", ARTHRITIS):
        panel = pd.read_csv(fetch(f"age_panel/{series}.csv.gz"), index_col=0).T
        samples = panel[["age"]].join(composite.drop(columns="age")).assign(cohort=series)
        write(f"age_{series}", panel.drop(columns="age"), samples)

    panel = pd.read_csv(fetch("clock_panel/GSE40279.csv"), index_col="sample_geo_accession")
    samples = panel[["age", "sex"]].assign(cohort="GSE40279")
    write("clock_GSE40279", panel.filter(regex=r"^c[gh][\d.]"), samples)


def _write_swabs(folder: Path) -> None:
    from scipy.io import loadmat

    records = loadmat(fetch(SWABS), simplify_cells=True)["data"]
    age = max((record["age"] for record in records), key=np.size)
    ids = pd.Index([f"swab{number + 1:03}" for number in range(len(age))], name="sample")
    pd.DataFrame({"age": age}, ids).to_csv(folder / "swabs.csv")
    # The authors give the entropy of four CpGs in bits, and ME is that per CpG.
    for measure, field, divisor in [("methylation", "aa", 1), ("me", "en", 4)]:
        # Without IDs, a shorter vector cannot be matched to people.
        whole = {own["locus"]: own[field] for own in records if np.size(own[field]) == len(ids)}
        table = pd.DataFrame(whole, ids).T.rename_axis(index="locus", columns=None) / divisor
        table.to_parquet(folder / f"{measure}.parquet")


def _depression_sheet() -> pd.DataFrame:
    """Read the cohort's slides and cell fractions, under the names of the arthritis cohort's."""
    sheet = pd.read_csv(fetch(f"composite/{DEPRESSION}_samples.csv"), index_col=0, dtype=str)
    cells = sheet.filter(like="cellcount-").astype(float)
    cells.columns = cells.columns.str.replace(r".*-", "cell_", regex=True).str.removesuffix("cell")
    return cells.assign(batch=sheet["Slide"])


def _arthritis_sheet() -> pd.DataFrame:
    """Read the cohort's slides and cell fractions."""
    cells = pd.read_csv(fetch("age_panel/GSE42861_cells.csv"), index_col="SampleID")
    ids = cells.index.to_series().str.split("_", expand=True)
    return cells.rename(columns=str.lower).add_prefix("cell_").assign(batch=ids[1]).set_axis(ids[0])
