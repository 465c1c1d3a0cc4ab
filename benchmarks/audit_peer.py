"""Time biolearn's clocks. `audit` runs this file in biolearn's own environment.

python audit_peer.py MEDIANS.csv N_SAMPLES SCORES.csv

It prints the seconds of CPU for `CLOCKS`, and then for `MORE_CLOCKS`.
"""

import sys
import time

import numpy as np
import pandas as pd

CLOCKS = {
    "horvath": "Horvathv1",
    "hannum": "Hannum",
    "phenoage": "PhenoAge",
    "causage": "YingCausAge",
    "damage": "YingDamAge",
    "adaptage": "YingAdaptAge",
}
# The others that both have, but for DunedinPACE, which biolearn normalises slowly.
MORE_CLOCKS = {
    "skin_blood": "Horvathv2",
    "dnamtl": "DNAmTL",
    "hrs_phenoage": "HRSInCHPhenoAge",
    "lin": "Lin",
    "vidal_bralo": "VidalBralo",
    "stoc_horvath": "StocH",
    "stoc_phenoage": "StocP",
    "stoc_zhang": "StocZ",
    "cortical": "DNAmClockCortical",
    "pedbe": "PEDBE",
    "bohlin": "Bohlin",
    "knight": "Knight",
    "mayne": "Mayne",
    "lee_control": "LeeControl",
    "lee_robust": "LeeRobust",
    "lee_refined": "LeeRefinedRobust",
    "epitoc": "EpiTOC1",
    "epitoc2": "EpiTOC2",
    "zhang_mortality": "Zhang_10",
    "smoking": "SmokingMcCartney",
    "alcohol": "AlcoholMcCartney",
    "bmi": "BMI_McCartney",
    "body_fat": "BodyFatMcCartney",
    "cholesterol": "TotalCholesterolMcCartney",
    "hdl": "HDLCholesterolMcCartney",
    "ldl": "LDLCholesterolMcCartney",
    "grimage": "GrimAgeV1",
    "grimage2": "GrimAgeV2",
}


def noisy_betas(medians: pd.Series, n_samples: int, dtype: type = np.float64) -> pd.DataFrame:
    """Scatter betas around their medians, with CpGs in rows, without a second copy in memory."""
    values = np.random.default_rng(0).random((len(medians), n_samples), dtype=dtype)
    values *= 0.1
    values += 0.9 * medians.to_numpy(dtype)[:, None]
    samples = [f"sample{number}" for number in range(n_samples)]
    return pd.DataFrame(values, index=medians.index, columns=samples, copy=False)


def people(samples: pd.Index) -> pd.DataFrame:
    """Make up an age and a sex for each sample."""
    age, sex = np.linspace(20, 90, len(samples)), np.resize(["F", "M"], len(samples))
    return pd.DataFrame({"age": age, "sex": sex}, samples.rename("sample"))


def main(medians: str, n_samples: str, out: str) -> None:
    from biolearn.data_library import GeoData
    from biolearn.model_gallery import ModelGallery

    betas = noisy_betas(pd.read_csv(medians, index_col=0).iloc[:, 0], int(n_samples))
    sheet = people(betas.columns)
    data = GeoData(sheet.assign(sex=sheet["sex"].map({"F": 0, "M": 1})), betas)
    gallery, scores = ModelGallery(), {}
    for clocks in (CLOCKS, MORE_CLOCKS):
        models = {ours: gallery.get(theirs) for ours, theirs in clocks.items()}
        start = time.process_time()
        for name, model in models.items():
            scores[name] = model.predict(data)["DNAmGrimAge" if "grim" in name else "Predicted"]
        print(time.process_time() - start)
    pd.DataFrame(scores).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
