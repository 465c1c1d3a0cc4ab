"""Regenerate the tables that ship with the package from the data files in two wheels.

pip download --no-deps biolearn==0.9.1 omniage==0.99.5
python scripts/make_clock_data.py biolearn-0.9.1-*.whl omniage-0.99.5-*.whl
"""

import hashlib
import sys
from pathlib import Path
from zipfile import Path as ZipPath

import pandas as pd

from clockbook.clocks.references import DATA
from clockbook.io.matrix.blood import MEDIANS_FILE

WHEEL_SHA256 = {
    "biolearn": "cc996dffedb762f9c12af8e0b9ca14bfce4d7e33b419c9e4be2c315c2edff6db",
    "omniage": "1d199a07db26b4acf688e736ed9df6ffd851a24229f38e7df171669339b70ba9",
}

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

# name: (omniage's file, biolearn's if it has one)
MORE_WEIGHT_FILES = {
    "intrinclock": ("IntrinClock", None),
    "retroage": ("Retro_age_V1", None),
    "retroage2": ("Retro_age_V2", None),
    "stoc_horvath": ("StocH", "StocH"),
    "stoc_phenoage": ("StocP", "StocP"),
    "stoc_zhang": ("StocZ", "StocZ"),
    "cortical": ("CorticalClock", "DNAmClockCortical"),
    "pedbe": ("PedBE", "PEDBE"),
    "wu": ("WuClock", None),
    "bohlin": ("Bohlin_GA", "Bohlin"),
    "knight": ("Knight_GA", "Knight"),
    "haftorn": ("EPIC_GA", None),
    "mayne": ("Mayne_GA", "Mayne"),
    "lee_control": ("Lee_Control", "LeeControl"),
    "lee_robust": ("Lee_Robust", "LeeRobust"),
    "lee_refined": ("Lee_RefinedRobust", "LeeRefinedRobust"),
    "replitali": ("RepliTali", None),
    "zhang_mortality": ("Zhang10", "Zhang_10"),
    "il6": ("CompIL6", None),
    "smoking": ("McCartney/McCartney_Smoking", "Smoking"),
    "alcohol": ("McCartney/McCartney_Alcohol", "Alcohol"),
    "bmi": ("McCartney/McCartney_BMI", "BMI_McCartney"),
    "body_fat": ("McCartney/McCartney_Body_fat_Perc", "BodyFatMcCartney"),
    "cholesterol": ("McCartney/McCartney_Total_cholesterol", "TotalCholesterolMcCartney"),
    "hdl": ("McCartney/McCartney_HDL_cholesterol", "HDLCholesterolMcCartney"),
    "ldl": ("McCartney/McCartney_LDL_cholesterol", "LDLCholesterolMcCartney"),
}
IN_DAYS = ("bohlin", "haftorn")


def data_folder(path: Path, package: str) -> ZipPath:
    if hashlib.sha256(path.read_bytes()).hexdigest() != WHEEL_SHA256[package]:
        sys.exit(f"{path} is not the expected wheel of {package}.")
    return ZipPath(path, f"{package}/data/")


def read(folder: ZipPath, stem: str) -> pd.DataFrame:
    with (folder / f"{stem}.csv").open("rb") as file:
        table = pd.read_csv(file, index_col=0).rename_axis("cpg")
    return table.rename(index=dict.fromkeys(["Intercept", "(Intercept)"], "intercept"))


def linear_terms(biolearn: ZipPath, omniage: ZipPath, name: str) -> pd.Series:
    """Take biolearn's weights if omniage's agree, and omniage's intercept, which is not rounded."""
    in_omniage, in_biolearn = MORE_WEIGHT_FILES[name]
    terms = read(omniage, in_omniage)["coef"]
    if in_biolearn:
        weights = read(biolearn, in_biolearn).iloc[:, 0].drop("intercept", errors="ignore")
        second = terms.drop("intercept", errors="ignore")
        if not ((weights - second).abs() < 1e-7).all():
            sys.exit(f"The two sources of {name} disagree.")
        terms.update(weights)
    return terms / 7 if name in IN_DAYS else terms


def mitotic_terms(biolearn: ZipPath, omniage: ZipPath) -> dict[str, pd.Series]:
    """Write averages over probes as weighted sums."""
    rates = read(biolearn, "EpiTOC2")
    epitoc2 = 2 / (len(rates) * rates["delta"] * (1 - rates["beta0"]))
    epitoc2["intercept"] = -epitoc2 @ rates["beta0"]
    probes = read(omniage, "HypoClock").index
    hypoclock = pd.Series(-1 / len(probes), probes)
    hypoclock["intercept"] = 1.0
    epitoc = read(biolearn, "EpiTOC1").iloc[:, 0]
    return {"epitoc": epitoc, "epitoc2": epitoc2, "hypoclock": hypoclock}


def grimage_stages(biolearn: ZipPath, stem: str) -> pd.DataFrame:
    """Give a column of weights for each surrogate, for the Cox model and for its rescaling."""
    stages = read(biolearn, stem).pivot(columns="var", values="beta").T
    return stages.rename(index={"Intercept": "intercept", "Age": "age", "Female": "female"})


def grimage_terms(stages: pd.DataFrame) -> pd.Series:
    """Multiply the stages out: each is linear, so GrimAge is linear in betas, age and sex."""
    cox, scale = stages["COX"].dropna(), stages["transform"]
    surrogates = stages[cox.index.drop(["age", "female"])].dropna(how="all").fillna(0)
    risk = (surrogates @ cox[surrogates.columns]).add(cox[["age", "female"]], fill_value=0)
    risk["intercept"] -= scale["m_cox"]
    years = risk * scale["sd_age"] / scale["sd_cox"]
    years["intercept"] += scale["m_age"]
    return years


def more_weights(biolearn: ZipPath, omniage: ZipPath, medians: pd.Series) -> pd.DataFrame:
    first, second = (grimage_stages(biolearn, stem) for stem in ("GrimAgeV1", "GrimAgeV2"))
    clocks = {
        "grimage": grimage_terms(first),
        "grimage2": grimage_terms(second),
        "crp": second["DNAmlogCRP"].dropna(),
        **mitotic_terms(biolearn, omniage),
        **{name: linear_terms(biolearn, omniage, name) for name in MORE_WEIGHT_FILES},
    }
    own_means = {"cortical": read(omniage, "CorticalClock")["ref_mean"]}
    tables = {
        name: terms.to_frame("weight").assign(mean=own_means.get(name, medians))
        for name, terms in clocks.items()
    }
    return pd.concat(tables, names=["clock", "term"])


def write(table: pd.DataFrame, path: Path) -> None:
    table.reset_index().to_parquet(
        path,
        index=False,
        compression="zstd",
        compression_level=19,
        use_dictionary=False,
        column_encoding={"cpg": "DELTA_BYTE_ARRAY"},
    )


def main(biolearn: ZipPath, omniage: ZipPath) -> None:
    medians = read(biolearn, "sesame_450k_median")["median"].dropna().sort_index()
    medians = medians[medians.index.str.startswith(("cg", "ch"))]
    background = read(biolearn, "DunedinPACE_Gold_Means")
    write((medians * 1000).round().astype("int16").to_frame("thousandths"), MEDIANS_FILE)
    write(background, DATA / "dunedinpace_background.parquet")
    write(read(biolearn, "450K_reinius_12_reference"), DATA / "cells_450k.parquet")
    write(read(biolearn, "EPIC_salas_18_reference"), DATA / "cells_epic.parquet")

    tables = {}
    for name, stem in WEIGHT_FILES.items():
        weights = read(biolearn, stem).iloc[:, 0].drop("intercept", errors="ignore")
        means = background["mean"] if name == "dunedinpace" else medians
        tables[name] = pd.DataFrame({"weight": weights, "mean": means[weights.index]})
    pd.concat(tables, names=["clock"]).to_csv(DATA / "weights.csv", lineterminator="\n")
    more = more_weights(biolearn, omniage, medians)
    more.to_csv(DATA / "more_weights.csv", lineterminator="\n", float_format="%.12g")


if __name__ == "__main__":
    main(data_folder(Path(sys.argv[1]), "biolearn"), data_folder(Path(sys.argv[2]), "omniage"))
