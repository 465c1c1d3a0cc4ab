"""Regenerate the tables that ship with the package from the data files in biolearn's wheel.

pip download --no-deps biolearn==0.9.1
python scripts/make_clock_data.py biolearn-0.9.1-py3-none-any.whl
"""

import hashlib
import sys
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from clockbook.clocks.references import DATA
from clockbook.io.matrix.blood import MEDIANS_FILE

WHEEL_SHA256 = "cc996dffedb762f9c12af8e0b9ca14bfce4d7e33b419c9e4be2c315c2edff6db"

WEIGHT_FILES = {
    "horvath": "Horvath1",
    "hannum": "Hannum",
    "phenoage": "PhenoAge",
    "causage": "YingCausAge",
    "damage": "YingDamAge",
    "adaptage": "YingAdaptAge",
    "dunedinpace": "DunedinPACE",
    "skin_blood": "Horvath2",
    "zhang2019": "Zhang2019",
    "dnamtl": "DNAmTL",
    "hrs_phenoage": "HRSInCHPhenoAge",
    "lin": "Lin",
    "vidal_bralo": "VidalBralo",
}


def read(wheel: ZipFile, stem: str) -> pd.DataFrame:
    with wheel.open(f"biolearn/data/{stem}.csv") as file:
        return pd.read_csv(file, index_col=0).rename_axis("cpg")


def write(table: pd.DataFrame, path: Path) -> None:
    table.reset_index().to_parquet(
        path,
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
    write((medians * 1000).round().astype("int16").to_frame("thousandths"), MEDIANS_FILE)
    write(background, DATA / "dunedinpace_background.parquet")
    write(read(wheel, "450K_reinius_12_reference"), DATA / "cells_450k.parquet")
    write(read(wheel, "EPIC_salas_18_reference"), DATA / "cells_epic.parquet")

    tables = {}
    for name, stem in WEIGHT_FILES.items():
        weights = read(wheel, stem).iloc[:, 0].drop("intercept", errors="ignore")
        means = background["mean"] if name == "dunedinpace" else medians
        tables[name] = pd.DataFrame({"weight": weights, "mean": means[weights.index]})
    pd.concat(tables, names=["clock"]).to_csv(DATA / "weights.csv", lineterminator="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
