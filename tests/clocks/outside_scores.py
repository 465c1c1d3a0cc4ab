"""Score simulated betas with omniage 0.99.5, in an environment that has it.

python tests/clocks/outside_scores.py
"""

from pathlib import Path
from zlib import crc32

import pandas as pd

SCORES = Path(__file__).with_suffix(".csv")
PEOPLE = pd.DataFrame(
    {"age": [25, 48.5, 67, 90], "sex": ["F", "M", "F", "M"]}, index=["a", "b", "c", "d"]
)
# name: omniage's class and, where that gives several scores, the column
MODELS = {
    "horvath": "Horvath2013",
    "hannum": "Hannum",
    "phenoage": "PhenoAge",
    "causage": "CausalAge",
    "damage": "DamAge",
    "adaptage": "AdaptAge",
    "skin_blood": "Horvath2018",
    "dnamtl": "DNAmTL",
    "lin": "Lin",
    "vidal_bralo": "VidalBralo",
    "grimage": "GrimAge1 DNAmGrimAge1",
    "grimage2": "GrimAge2 DNAmGrimAge2",
    "intrinclock": "IntrinClock",
    "retroage": "Retro_age_V1",
    "retroage2": "Retro_age_V2",
    "stoc_horvath": "StocH",
    "stoc_phenoage": "StocP",
    "stoc_zhang": "StocZ",
    "cortical": "CorticalClock",
    "pedbe": "PedBE",
    "wu": "WuClock",
    "bohlin": "BohlinGA",
    "knight": "KnightGA",
    "haftorn": "EPICGA",
    "mayne": "MayneGA",
    "lee_control": "LeeControl",
    "lee_robust": "LeeRobust",
    "lee_refined": "LeeRefinedRobust",
    "epitoc": "EpiTOC1",
    "epitoc2": "EpiTOC2 EpiTOC2_tnsc",
    "hypoclock": "HypoClock",
    "replitali": "RepliTali",
    "zhang_mortality": "Zhang10",
    "crp": "GrimAge2 DNAmlogCRP",
    "il6": "CompIL6",
    "smoking": "McCartneySmoking",
    "alcohol": "McCartneyAlcohol",
    "bmi": "McCartneyBMI",
    "body_fat": "McCartneyBodyFat",
    "cholesterol": "McCartneyTotalCholesterol",
    "hdl": "McCartneyHDL",
    "ldl": "McCartneyLDL",
}


def simulated_betas(cpgs):
    """Derive each beta from the names of its probe and sample, so that none has to be stored."""
    columns = {
        sample: [(crc32(f"{sample}{cpg}".encode()) % 997 + 1) / 1000 for cpg in cpgs]
        for sample in PEOPLE.index
    }
    return pd.DataFrame(columns, index=cpgs)


def omniage_scores(model_name, column=None):
    from omniage import models

    model = getattr(models, model_name)()
    people = (PEOPLE["age"], PEOPLE["sex"]) if model_name.startswith("GrimAge") else ()
    scores = model.predict(simulated_betas(model.weights.index), *people, verbose=False)
    return pd.Series(scores[column] if column else scores, PEOPLE.index)


if __name__ == "__main__":
    table = pd.DataFrame({name: omniage_scores(*model.split()) for name, model in MODELS.items()})
    table.T.to_csv(SCORES, float_format="%.7f", index_label="clock")
