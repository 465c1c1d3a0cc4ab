"""Regenerate src/clockbook/arrays/data from the data files in biolearn's wheel.

pip download --no-deps biolearn==0.9.1
python scripts/make_clock_data.py biolearn-0.9.1-py3-none-any.whl
"""

import hashlib
import sys
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.clock_file import save_clock
from clockbook.arrays.references import DATA

WHEEL_SHA256 = "cc996dffedb762f9c12af8e0b9ca14bfce4d7e33b419c9e4be2c315c2edff6db"

OPEN = "Weights published with the paper; cite it"
LICENSED = "Free for research; commercial use needs a licence"
RESEARCH = "Research use only"
YING = ("Ying et al. 2024, Nature Aging", "10.1038/s43587-023-00557-0", OPEN)

# Intercepts are the papers': biolearn rounds Horvath's and has the wrong sign on DNAmTL's.
# name: (biolearn's file, label, intercept, citation, DOI, terms)
CLOCKS = {
    "horvath": (
        "Horvath1", "Horvath", 0.695507258,
        "Horvath 2013, Genome Biology", "10.1186/gb-2013-14-10-r115", OPEN,
    ),
    "hannum": (
        "Hannum", "Hannum", 0.0,
        "Hannum et al. 2013, Molecular Cell", "10.1016/j.molcel.2012.10.016", OPEN,
    ),
    "phenoage": (
        "PhenoAge", "PhenoAge", 60.664,
        "Levine et al. 2018, Aging", "10.18632/aging.101414", LICENSED,
    ),
    "causage": ("YingCausAge", "CausAge", 86.80816381, *YING),
    "damage": ("YingDamAge", "DamAge", 543.4315887, *YING),
    "adaptage": ("YingAdaptAge", "AdaptAge", -511.9742762, *YING),
    "dunedinpace": (
        "DunedinPACE", "DunedinPACE", -1.9498585554,
        "Belsky et al. 2022, eLife", "10.7554/eLife.73420", RESEARCH,
    ),
    "skin_blood": (
        "Horvath2", "Skin and blood", -0.447119319,
        "Horvath et al. 2018, Aging", "10.18632/aging.101508", LICENSED,
    ),
    "zhang2019": (
        "Zhang2019", "Zhang 2019", 65.79295,
        "Zhang et al. 2019, Genome Medicine", "10.1186/s13073-019-0667-1", OPEN,
    ),
    "dnamtl": (
        "DNAmTL", "DNAmTL", 7.924780053,
        "Lu et al. 2019, Aging", "10.18632/aging.102173", LICENSED,
    ),
    "hrs_phenoage": (
        "HRSInCHPhenoAge", "HRS-InCHIANTI PhenoAge", 52.833408,
        "Higgins-Chen et al. 2022, Nature Aging", "10.1038/s43587-022-00248-2", OPEN,
    ),
    "lin": (
        "Lin", "Lin", 12.2169841,
        "Lin et al. 2016, Aging", "10.18632/aging.100908", OPEN,
    ),
    "vidal_bralo": (
        "VidalBralo", "Vidal-Bralo", 84.7,
        "Vidal-Bralo et al. 2016, Frontiers in Genetics", "10.3389/fgene.2016.00126", OPEN,
    ),
}  # fmt: skip

SETTINGS = {
    "horvath": {"transform": "horvath"},
    "skin_blood": {"transform": "horvath"},
    "dunedinpace": {"normalisation": "dunedinpace", "unit": "years per year"},
    "zhang2019": {"normalisation": "z-score"},
    "dnamtl": {"unit": "kb"},
}


def read(wheel: ZipFile, stem: str) -> pd.DataFrame:
    with wheel.open(f"biolearn/data/{stem}.csv") as file:
        return pd.read_csv(file, index_col=0).rename_axis("cpg")


def write(table: pd.DataFrame, stem: str) -> None:
    table.reset_index().to_parquet(
        DATA / f"{stem}.parquet",
        index=False,
        compression="zstd",
        compression_level=19,
        use_dictionary=False,
        column_encoding={"cpg": "DELTA_BYTE_ARRAY"},
    )


def main(path: Path) -> None:
    if hashlib.sha256(path.read_bytes()).hexdigest() != WHEEL_SHA256:
        sys.exit(f"{path} is not the wheel of biolearn 0.9.1.")
    wheel = ZipFile(path)

    medians = read(wheel, "sesame_450k_median")["median"].dropna().sort_index()
    medians = medians[medians.index.str.startswith(("cg", "ch"))]
    background = read(wheel, "DunedinPACE_Gold_Means")
    write((medians * 1000).round().astype("int16").to_frame("thousandths"), "blood_medians")
    write(background, "dunedinpace_background")
    write(read(wheel, "450K_reinius_12_reference"), "cells_450k")
    write(read(wheel, "EPIC_salas_18_reference"), "cells_epic")

    for name, (stem, label, intercept, citation, doi, terms) in CLOCKS.items():
        clock = LinearClock(
            name=name,
            label=label,
            weights=read(wheel, stem).iloc[:, 0].drop("intercept", errors="ignore"),
            intercept=intercept,
            means=background["mean"] if name == "dunedinpace" else medians,
            provenance={
                "citation": citation,
                "doi": doi,
                "terms": terms,
                "source": "Weights and means from the data files of biolearn 0.9.1 (BSD-3-Clause)",
            },
            **SETTINGS.get(name, {}),
        )
        save_clock(clock, DATA / "clocks" / f"{name}.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
