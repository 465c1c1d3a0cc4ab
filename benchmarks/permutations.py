"""Shuffled-label runs of the rectified model, against one run of the refit loop.

Our time covers everything after the files are read: screening, and then for each shuffle the
shifts, the search, the predictions and Cohen's d. Both sides get one thread.
"""

from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import Ratio, timed
from benchmarks.mfss import age_panel, refit_loop
from clockbook.arrays.cohort import Cohort, load_cohort
from clockbook.arrays.methods import Rectification
from clockbook.arrays.recipes import RECTIFIED
from clockbook.datasets.papers import AGE_PANEL
from clockbook.datasets.studies import open_study
from clockbook.stats.cross_fit import Fold, cross_fit, shuffle_labels
from clockbook.stats.effect_sizes import contrast

N_SHUFFLES = 200


def run(scale: float, workdir: Path) -> list[Ratio]:
    """Time both on the age panel. Below scale 1, fewer shuffles stand for the 200."""
    panel = load_cohort(open_study("papers", part="arrays")).panels()[AGE_PANEL]
    n_shuffles, data, null = max(round(N_SHUFFLES * scale), 2), age_panel(), []
    with threadpool_limits(1):
        in_sample_null(panel, 1)  # Loads the compiled search.
        ours = timed(lambda: null.extend(in_sample_null(panel, n_shuffles))).cpu
        loop = timed(lambda: refit_loop(*data, patience=RECTIFIED.patience, positive=True)).cpu
    ours *= N_SHUFFLES / n_shuffles
    detail = (
        f"{ours:.1f} s against {loop:.1f} s of CPU; the shuffles' mean d is {np.mean(null):.2f}"
    )
    name = f"One refit loop over {N_SHUFFLES} in-sample shuffles of the rectified model"
    return [Ratio(name, loop / ours, at_least=1, detail=detail)]


def in_sample_null(panel: Cohort, n_shuffles: int) -> list[float]:
    """Give the in-sample d of the rectified model for each shuffle of the labels within slides."""
    samples = panel.samples
    folds = [Fold(samples.index, samples.index[samples["shifts"]])]
    labels = shuffle_labels(samples, folds, n_shuffles=n_shuffles, seed=0)
    (residuals,) = cross_fit(
        Rectification(panel, (RECTIFIED,), "paper"), samples, [(folds, labels)]
    )
    return [
        contrast(frame[RECTIFIED.name], case).cohens_d
        for frame, case in zip(residuals, labels, strict=True)
    ]
