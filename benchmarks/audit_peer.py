"""Time biolearn's six linear clocks. `audit` runs this file in biolearn's own environment.

python audit_peer.py MEDIANS.csv N_SAMPLES SCORES.csv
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


def noisy_betas(medians: pd.Series, n_samples: int, dtype: type = np.float64) -> pd.DataFrame:
    """Scatter betas around their medians, with CpGs in rows, without a second copy in memory."""
    values = np.random.default_rng(0).random((len(medians), n_samples), dtype=dtype)
    values *= 0.1
    values += 0.9 * medians.to_numpy(dtype)[:, None]
    samples = [f"sample{number}" for number in range(n_samples)]
    return pd.DataFrame(values, index=medians.index, columns=samples, copy=False)


def main(medians: str, n_samples: str, out: str) -> None:
    from biolearn.data_library import GeoData
    from biolearn.model_gallery import ModelGallery

    betas = noisy_betas(pd.read_csv(medians, index_col=0).iloc[:, 0], int(n_samples))
    data = GeoData(pd.DataFrame(index=betas.columns), betas)
    models = {ours: ModelGallery().get(theirs) for ours, theirs in CLOCKS.items()}
    start = time.process_time()
    scores = {name: model.predict(data)["Predicted"] for name, model in models.items()}
    print(time.process_time() - start)
    pd.DataFrame(scores).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
