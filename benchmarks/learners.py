"""The weighted ridge's held-out error beside that of scikit-learn's `ElasticNetCV`, on real data.

Both are tested on the same folds. The ridge has the age filter of the chapters, at its defaults.
The net gets standardised loci and its own defaults, once with every covered locus and once with
the loci that the ridge was offered.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNetCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clockbook as cb
from benchmarks.measure import Ratio
from clockbook.reads.learn.shortlist import Shortlist

N_DEALS = 5
OFFERED = ("the same loci", "every locus")
TARGETS = {
    ("cheek swabs", "methylation"): 0.95,
    ("cheek swabs", "me"): 1.0,
    ("mouse blood", "window_100_20"): 0.95,
}


def net_error(shortlist: Shortlist, every_locus: np.ndarray | None) -> float:
    """Give the net's held-out error in one deal, on every locus or else on the shortlisted ones."""
    design = shortlist.design
    predicted = np.empty(len(design.age))
    for outer in design.outer_sets[1:]:
        inputs = shortlist.inputs(outer)
        X = inputs.values if every_locus is None else every_locus
        net = make_pipeline(SimpleImputer(), StandardScaler(), ElasticNetCV())
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            net.fit(X[inputs.training], design.age[inputs.training])
        predicted[inputs.held_out] = net.predict(X[inputs.held_out])
    return float(np.abs(predicted - design.age).mean())


def run(scale: float, workdir: Path) -> Iterator[Ratio]:
    n_deals = max(round(N_DEALS * scale), 1)
    for offered in OFFERED:
        for (name, measure), target in TARGETS.items():
            cohort = cb.load_reads("papers", name)
            deals = [cb.stats.folds(cohort.samples, seed=seed) for seed in range(n_deals)]
            loci = cb.reads.screen(cohort, measure, deals)[measure]
            ridge = cb.reads.cross_validate(cb.reads.WeightedRidge(), loci).errors.mean()
            whole = cohort.matrix(measure).to_numpy(float) if offered == "every locus" else None
            net = np.mean([net_error(deal, whole) for deal in loci.real])
            yield Ratio(
                f"Weighted ridge's error over ElasticNetCV's on {offered}: {name}, {measure}",
                ridge / net,
                at_most=target,
                detail=f"{ridge:.2f} against {net:.2f} {cohort.unit}, over {n_deals} deals",
            )
