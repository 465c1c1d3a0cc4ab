"""Shuffled-label runs of the rectified model, against one run of the refit loop.

Our time covers everything after the files are read: screening, and then for each shuffle the
shifts, the search, the predictions and Cohen's d. Both sides get one thread.
"""

from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import clockbook as cb
from benchmarks.measure import Ratio, timed
from benchmarks.mfss import RECTIFIED_PATIENCE, age_panel, refit_loop
from clockbook.arrays.candidates import N_CANDIDATES
from clockbook.arrays.cohort import Cohort
from clockbook.datasets.papers import AGE_PANEL
from clockbook.models.training import Estimators
from clockbook.stats.cross_fit import cross_fit, shuffle_labels

N_SHUFFLES = 200


def run(scale: float, workdir: Path) -> list[Ratio]:
    """Time both on the age panel. Below scale 1, fewer shuffles stand for the 200."""
    panel = cb.load_cohort("papers").in_panel(AGE_PANEL)
    n_shuffles, data, null = max(round(N_SHUFFLES * scale), 2), age_panel(), []
    with threadpool_limits(1):
        in_sample_null(panel, 1)  # Loads the compiled search.
        ours = timed(lambda: null.extend(in_sample_null(panel, n_shuffles))).cpu
        loop = timed(lambda: refit_loop(*data, patience=RECTIFIED_PATIENCE, positive=True)).cpu
    ours *= N_SHUFFLES / n_shuffles
    detail = (
        f"{ours:.1f} s against {loop:.1f} s of CPU; the shuffles' mean d is {np.mean(null):.2f}"
    )
    name = f"One refit loop over {N_SHUFFLES} in-sample shuffles of the rectified model"
    return [Ratio(name, loop / ours, at_least=1, detail=detail)]


def in_sample_null(panel: Cohort, n_shuffles: int) -> list[float]:
    """Give the in-sample d of the rectified model for each shuffle of the labels within slides."""
    samples = panel.samples
    model = make_pipeline(cb.Rectifier(method="paper"), cb.MFSS(RECTIFIED_PATIENCE, positive=True))
    labels = shuffle_labels(samples, cb.stats.folds(samples), n_shuffles=n_shuffles, seed=0)
    everyone = [(samples.index, samples.index[samples["shifts"]])]
    method = Estimators({"rectified": model}, panel, N_CANDIDATES)
    (residuals,) = cross_fit(method, samples, [(everyone, labels)])
    return [
        cb.contrast(frame["rectified"], case).cohens_d
        for frame, case in zip(residuals, labels, strict=True)
    ]
