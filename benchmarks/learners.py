"""The weighted ridge's held-out error beside that of scikit-learn's `ElasticNetCV`, on real data.

Both are tested on the same folds. The ridge has the age filter of the chapters, at its defaults.
The net gets every covered locus, with gaps filled by the training mean: once standardised, and
once as the values stand. It has its default penalties, inner folds and tolerance, and visits the
loci in random order, which reaches that tolerance in half the time.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clockbook as cb
from benchmarks.measure import Ratio
from clockbook.parallel import n_workers

N_DEALS = 5
SCALINGS = {"standardised": StandardScaler(), "unscaled": "passthrough"}
TARGETS = {
    ("cheek swabs", "methylation"): 0.95,
    ("cheek swabs", "me"): 1.0,
    ("mouse blood", "window_100_20"): 0.95,
}


def run(scale: float, workdir: Path) -> Iterator[Ratio]:
    n_deals = max(round(N_DEALS * scale), 1)
    for (name, measure), target in TARGETS.items():
        cohort = cb.load_reads("papers", name)
        deals = [cb.stats.folds(cohort.samples, seed=seed) for seed in range(n_deals)]
        loci = cb.reads.screen(cohort, measure, deals)[measure]
        ridge = cb.reads.cross_validate(cb.reads.WeightedRidge(), loci).errors.mean()
        X, age = cohort.matrix(measure).to_numpy(float), cohort.age.to_numpy(float)
        for scaling, scaler in SCALINGS.items():
            net = ElasticNetCV(selection="random", random_state=0, n_jobs=n_workers())
            model = make_pipeline(SimpleImputer(), scaler, net)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                predicted = [cross_val_predict(model, X, age, cv=deal) for deal in deals]
            error = np.abs(predicted - age).mean()
            yield Ratio(
                f"Weighted ridge's error over ElasticNetCV's, {scaling}: {name}, {measure}",
                ridge / error,
                at_most=target,
                detail=f"{ridge:.2f} against {error:.2f} {cohort.unit}, over {n_deals} deals; "
                f"{X.shape[1]:,} loci",
            )
