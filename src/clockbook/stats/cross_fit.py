"""Score people with models that saw neither them, nor their batch, nor their donor."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from clockbook.parallel import map_tasks
from clockbook.stats.labels import aligned
from clockbook.stats.splitting import Folds, linked_groups, stratum_codes

# One task prepares a fold once and reuses it for this many sets of labels.
LABELS_PER_TASK = 100

Split = tuple[pd.Index, pd.Index]  # The sample IDs to learn from, and to score.


class Method(Protocol):
    """Any way of getting clocks. It must be picklable to run on a cluster.

    A method that needs much memory can give a ``peak_bytes`` attribute, to run on fewer threads.
    """

    def __call__(self, training: pd.Index, scored: pd.Index) -> Callable[[pd.Series], pd.DataFrame]:
        """Do the work that needs no labels, and return a function that does the rest.

        That function takes the case status of the `training` samples, in their order. It returns
        predicted ages, with a column per model and a row for each sample with a ``shifts`` or
        ``test`` role. Rows that are not `scored` only set the offset, and should be out-of-fold if
        the method has that.
        """
        ...


def splits(folds: Folds) -> list[Split]:
    """List each fold by sample ID."""
    ids = folds.number.index
    return [(ids[training], ids[scored]) for training, scored in folds.split()]


def shuffle_labels(
    samples: pd.DataFrame,
    folds: Folds | None = None,
    *,
    n_shuffles: int,
    seed: int,
    unit: str = "donor",
    within: Sequence[str] = ("cohort", "batch", "fold"),
) -> list[pd.Series]:
    """Deal case status anew among the scored donors of each cohort, batch and fold.

    Whatever batch says about status stays true, so a method that learns batch still gains by it.
    Without folds, all samples take part.

    Parameters
    ----------
    unit, within
        The column whose samples keep one label between them, and those that no label leaves.
    """
    scored = samples.assign(fold=0 if folds is None else folds.number)
    scored = scored[scored["fold"] >= 0].sort_values("fold", kind="stable")
    # A donor who is sampled both as patient and as control has two labels to give away.
    units = scored.assign(unit=linked_groups(scored.filter([unit])))
    units = stratum_codes(units, ["unit", "case"])
    first = scored.iloc[np.unique(units, return_index=True)[1]]
    strata = stratum_codes(first, within)
    in_order = first["case"].to_numpy()[np.argsort(strata, kind="stable")]
    rows, shuffles = samples.index.get_indexer(scored.index), []
    for number in range(n_shuffles):
        keys = np.random.default_rng([seed, number]).random(len(first))
        dealt, case = np.empty_like(in_order), samples["case"].to_numpy().copy()
        dealt[np.lexsort((keys, strata))] = in_order
        case[rows] = dealt[units]
        shuffles.append(pd.Series(case, samples.index, name="case"))
    return shuffles


def cross_fit(
    method: Method,
    samples: pd.DataFrame,
    runs: Sequence[tuple[Sequence[Split], Sequence[pd.Series]]],
) -> list[list[pd.DataFrame]]:
    """Run a method on several sets of folds, each with its own sets of labels.

    The labels are in the order of `samples`.

    Returns
    -------
    For each run and each set of labels, the age residuals of the scored samples, with a column
    per model. Each cohort's offset is set on its controls in the training folds.
    """
    tasks = [
        (run, start, fold, labels[start : start + LABELS_PER_TASK])
        for run, (folds, labels) in enumerate(runs)
        for start in range(0, len(labels), LABELS_PER_TASK)
        for fold in folds
    ]
    people = samples.filter(["age", "cohort", "shifts", "test"])
    done = map_tasks(
        partial(_run_fold, method, people),
        [task[2:] for task in tasks],
        bytes_each=getattr(method, "peak_bytes", 0),
    )
    parts: list[list[list[pd.DataFrame]]] = [[[] for _ in labels] for _, labels in runs]
    for (run, start, *_), residuals in zip(tasks, done, strict=True):
        for position, frame in enumerate(residuals, start):
            parts[run][position].append(frame)
    return [[pd.concat(frames) for frames in run] for run in parts]


def _run_fold(
    method: Method, samples: pd.DataFrame, task: tuple[Split, Sequence[pd.Series]]
) -> list[pd.DataFrame]:
    (training, scored), labels = task
    fit = method(training, scored)
    people = samples[samples["shifts"] | samples["test"]]
    age, cohorts = people[["age"]].to_numpy(dtype=float), stratum_codes(people, ["cohort"])
    is_anchor, rows = training.get_indexer(people.index) >= 0, people.index.get_indexer(scored)
    learners, scorable = (samples.index.get_indexer(ids) for ids in (training, people.index))
    results = []
    for case in map(np.asarray, labels):
        predicted = pd.DataFrame(fit(pd.Series(case[learners], training, name="case")))
        errors = aligned(predicted, people, "predicted age").to_numpy(dtype=float) - age
        residuals = less_offsets(errors, is_anchor & ~case[scorable], cohorts)
        results.append(pd.DataFrame(residuals[rows], scored, predicted.columns))
    return results


def less_offsets(errors: np.ndarray, controls: np.ndarray, cohorts: np.ndarray) -> np.ndarray:
    """Subtract the mean error of the controls of each sample's cohort, or else of all controls."""
    counted = controls[:, None] & ~np.isnan(errors)
    members = (cohorts == np.arange(cohorts.max() + 1)[:, None]).astype(float)
    sums, sizes = members @ np.where(counted, errors, 0), members @ counted
    overall = sums.sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    return errors - np.where(sizes > 0, sums / np.maximum(sizes, 1), overall)[cohorts]
