"""Score people with models that saw neither them, nor their batch, nor their donor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from clockbook.parallel import map_tasks
from clockbook.stats.splitting import folds, linked_groups, stratum_codes

# One task prepares a fold once and reuses it for this many sets of labels.
LABELS_PER_TASK = 100


class Method(Protocol):
    """Any way of getting clocks. It must be picklable to run on a cluster.

    A method that needs much memory can give a ``peak_bytes`` attribute, to run on fewer threads.
    """

    def __call__(self, training: pd.Index, scored: pd.Index) -> Callable[[pd.Series], pd.DataFrame]:
        """Do the work that needs no labels, and return a function that does the rest.

        That function takes the case status of the `training` samples. It returns predicted ages,
        with a column per model and a row for each sample with a ``shifts`` or ``test`` role. Rows
        that are not `scored` only set the offset, and should be out-of-fold if the method has that.
        """
        ...


@dataclass(frozen=True, eq=False)
class Fold:
    """Sample IDs to learn from, and to score."""

    training: pd.Index
    scored: pd.Index


def plan_folds(
    samples: pd.DataFrame, *, n_folds: int = 5, seed: int = 0
) -> tuple[list[Fold], tuple[str, ...]]:
    """List the `folds` by sample ID, and which of batch and donor they keep apart."""
    dealt, ids = folds(samples, n_folds=n_folds, seed=seed, nested=False), samples.index
    return [Fold(ids[training], ids[scored]) for training, scored in dealt.split()], dealt.apart


def fold_without(samples: pd.DataFrame, held_out: pd.Index, apart: Sequence[str]) -> Fold:
    """Train on whatever shares no value in the columns `apart` with the held-out samples."""
    tied = samples.index.isin(held_out)
    for column in apart:
        tied |= samples[column].isin(samples.loc[held_out, column].dropna()).to_numpy()
    return Fold(samples.index[~tied], held_out)


def shuffle_labels(
    samples: pd.DataFrame, folds: Sequence[Fold] = (), *, n_shuffles: int, seed: int
) -> list[pd.Series]:
    """Deal case status anew among the scored donors of each cohort, batch and fold.

    Whatever batch says about status stays true, so a method that learns batch still gains by it.
    Without folds, all samples take part.
    """
    folds = folds or [Fold(samples.index, samples.index)]
    scored = pd.concat(samples.loc[fold.scored].assign(fold=k) for k, fold in enumerate(folds))
    # A donor who is sampled both as patient and as control has two labels to give away.
    units = scored.assign(unit=linked_groups(scored.filter(["donor"])))
    units = stratum_codes(units, ["unit", "case"])
    first = scored.iloc[np.unique(units, return_index=True)[1]]
    strata = stratum_codes(first, ["cohort", "batch", "fold"])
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
    runs: Sequence[tuple[Sequence[Fold], Sequence[pd.Series]]],
) -> list[list[pd.DataFrame]]:
    """Run a method on several sets of folds, each with its own sets of labels.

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
    method: Method, samples: pd.DataFrame, task: tuple[Fold, Sequence[pd.Series]]
) -> list[pd.DataFrame]:
    fold, labels = task
    fit = method(fold.training, fold.scored)
    anchors = samples.loc[fold.training].query("shifts or test").index
    results = []
    for case in labels:
        predicted = fit(case.loc[fold.training])
        errors = predicted.sub(samples.loc[predicted.index, "age"], axis="index")
        controls = errors.loc[anchors[~case.loc[anchors]]]
        results.append(less_offsets(errors.loc[fold.scored], controls, samples["cohort"]))
    return results


def less_offsets(errors: pd.DataFrame, controls: pd.DataFrame, cohort: pd.Series) -> pd.DataFrame:
    """Subtract the mean error of the controls of each sample's cohort, or else of all controls."""
    if controls.empty:
        return errors
    offsets = controls.groupby(cohort.loc[controls.index]).mean().reindex(cohort.loc[errors.index])
    return errors - np.where(offsets.isna(), controls.mean(), offsets)
