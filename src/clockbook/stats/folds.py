"""Cross-validation folds that never part samples of one donor or one batch."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clockbook.errors import Unsupported


def linked_groups(labels: pd.DataFrame) -> pd.Series:
    """Number the sets of samples that are tied together by a shared label.

    Ties are transitive: a donor measured in two batches joins those batches.

    Parameters
    ----------
    labels
        One row per sample and one column per kind of tie, such as batch and donor.
        A missing label ties its sample to nothing, and so does a table with no columns.

    Returns
    -------
    Group numbers from 0, in order of first appearance.
    """
    groups = pd.Series(np.arange(len(labels)))
    ties = [pd.factorize(labels[column])[0] for column in labels]
    while True:
        before = groups
        for codes in ties:
            groups = groups.groupby(codes).transform("min").where(codes >= 0, groups)
        groups = pd.Series(groups.to_numpy()[groups.to_numpy()])
        if groups.equals(before):
            return pd.Series(pd.factorize(groups)[0], index=labels.index, name="linked")


def independent_groups(samples: pd.DataFrame) -> NDArray[np.intp]:
    """Number the groups that share no batch or donor.

    Where repeated donors chain most batches into one group, the batches are the groups.
    """
    groups = linked_groups(samples.filter(["batch", "donor"]))
    if "batch" in samples and groups.value_counts(normalize=True).max() > 0.5:
        groups = linked_groups(samples[["batch"]])
    return groups.to_numpy()


def assign_folds(
    samples: pd.DataFrame,
    *,
    together: tuple[str, ...] = ("batch", "donor"),
    strata: pd.Series | None = None,
    n_folds: int = 5,
    seed: int = 0,
) -> pd.Series:
    """Deal samples into folds of similar size and make-up.

    Parameters
    ----------
    samples
        One row per sample.
    together
        Samples that share a value in any of these columns share a fold.
        Columns that `samples` lacks are ignored, so a plain table gives plain folds.
    strata
        A label per sample, such as patient or control, to spread evenly over the folds.
    n_folds
        The most folds to make. There are fewer when there are fewer linked groups.
    seed
        Seeds the deal.

    Returns
    -------
    Each sample's fold, numbered from 0. No fold is empty.
    """
    columns = [column for column in together if column in samples]
    groups = linked_groups(samples[columns]).to_numpy()
    n_groups = len(np.unique(groups))
    if n_groups < 2:
        ties = f" that share no {' or '.join(columns)}" if columns else ""
        raise Unsupported(f"Holding samples out needs at least two sets of samples{ties}.")
    kinds = np.zeros(len(samples), dtype=int)
    if strata is not None:
        kinds = pd.factorize(strata.reindex(samples.index), use_na_sentinel=False)[0]
    counts = np.zeros((n_groups, kinds.max() + 1))
    np.add.at(counts, (groups, kinds), 1)
    folds = _deal(counts, min(n_folds, n_groups), np.random.default_rng(seed))
    return pd.Series(folds[groups], index=samples.index, name="fold")


def splits(folds: pd.Series) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Yield the row positions of each fold's training and held-out samples.

    A list of these is what scikit-learn takes as ``cv``.
    """
    numbers = folds.to_numpy()
    for fold in np.unique(numbers):
        yield np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)


def _deal(counts: NDArray[np.float64], n_folds: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Give each group, large ones first, to the fold that has least of its strata."""
    sizes = counts.sum(axis=1)
    shares = counts / counts.sum(axis=0)
    # Jitter lets the seed reorder groups of similar size, not only those of equal size.
    order = np.argsort(-sizes * rng.uniform(0.5, 1.0, len(sizes)))
    filled = np.zeros((n_folds, counts.shape[1]))
    totals = np.zeros(n_folds)
    folds = np.empty(len(counts), dtype=np.intp)
    for group in order:
        fold = np.lexsort((totals, filled @ shares[group]))[0]
        folds[group] = fold
        filled[fold] += shares[group]
        totals[fold] += sizes[group]
    return folds
