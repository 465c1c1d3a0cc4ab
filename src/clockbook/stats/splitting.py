"""Cross-validation folds that never part samples of one donor or one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clockbook.errors import Unsupported, check_number
from clockbook.stats.labels import aligned

MIN_TRAINING_GROUP = 3
MAX_AGE_FROM_BATCH = 0.1
"""Batches that explain more of the variance in age than this must be held out whole."""


@dataclass(frozen=True, eq=False)
class Folds:
    """Parts of a study to hold out in turn. scikit-learn takes it as ``cv``, in the same order.

    Attributes
    ----------
    number
        Each sample's fold, from 0; −1 for a sample that only ever trains.
    ties
        The columns, of ``batch`` and ``donor``, that are never on both sides of a split.
    seed
        Of the deal, and of whatever is trained on it.
    learns_from
        Marks the samples that may be trained on, if not all may. See `trained_on`.
    """

    number: pd.Series
    ties: pd.DataFrame
    seed: int = 0
    learns_from: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return int(self.number.max()) + 1

    def __repr__(self) -> str:
        return f"{len(self)} folds by {' and '.join(self.apart) or 'sample'}"

    @property
    def apart(self) -> tuple[str, ...]:
        """Which of batch and donor the folds keep apart."""
        return tuple(self.ties.columns)

    def held_out(self, *folds: int) -> NDArray[np.bool_]:
        """Mark the samples of some folds."""
        return np.isin(self.number.to_numpy(), folds)

    def training(self, *folds: int) -> NDArray[np.bool_]:
        """Mark the samples that are not in these folds, nor tied to one that is."""
        untied = self.untied(self.held_out(*folds))
        return untied if self.learns_from is None else untied & self.learns_from

    def trained_on(self, marked: pd.Series) -> "Folds":
        """Train only on some samples, such as the controls. The rest are still held out in turn."""
        marks = aligned(marked, self.number, "mark")
        return replace(self, learns_from=np.asarray(marks, dtype=bool))

    def untied(self, held_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Mark the samples that share nothing in `ties` with those marked."""
        tied = held_out.copy()
        for _, labels in self.ties.items():
            tied |= labels.isin(labels[held_out].dropna()).to_numpy()
        return ~tied

    def split(self, *_: object, **__: object) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the row positions of each fold's training and held-out samples."""
        for fold in range(len(self)):
            yield np.flatnonzero(self.training(fold)), np.flatnonzero(self.held_out(fold))

    def get_n_splits(self, *_: object, **__: object) -> int:
        """Count the folds."""
        return len(self)


def folds(samples: pd.DataFrame, *, n_folds: int = 5, seed: int = 0, nested: bool = True) -> Folds:
    """Deal samples into folds that keep each batch and each donor on one side of every split.

    Folds are alike in their cohorts and patients or, where there are no patients, in age. Where
    holding out batches would leave too little to train on, only donors are kept together.

    Parameters
    ----------
    samples
        With ``age`` and, if known, ``case``, ``cohort``, ``batch`` and ``donor``. Boolean
        ``shifts`` and ``test`` columns pick the samples to hold out; without them, all are.
    n_folds
        The most folds to make. There are fewer if there are fewer batches.
    nested
        Make sure that any two folds can be held out at once, as tuning inside the folds needs.

    Raises
    ------
    Unsupported
        If there are too few donors, or batches follow age and cannot be held out.
    """
    check_number("n_folds", n_folds, 2 + nested, 20, whole=True)
    roles = samples.filter(["shifts", "test"])
    scored = samples[roles.any(axis="columns")] if roles.shape[1] else samples
    has_patients = "case" in scored and scored["case"].any()
    groups = (False, True) if has_patients else ()
    if has_patients:
        strata = stratum_codes(scored, ["cohort", "case", "validation"])
    else:
        strata = pd.qcut(scored["age"], 4, labels=False, duplicates="drop").to_numpy()

    donor = ["donor"] if "donor" in scored and scored["donor"].notna().any() else []
    has_batches = "batch" in scored and scored["batch"].nunique() > 1
    for apart in [["batch", *donor], donor] if has_batches else [donor]:
        number = deal(independent_groups(scored[apart]), strata, n_folds=n_folds, seed=seed)
        number = pd.Series(number, scored.index, name="fold").reindex(samples.index, fill_value=-1)
        dealt = Folds(number, samples[apart], seed)
        left_out = list(combinations(range(len(dealt)), 1 + nested))
        trainings = (samples[dealt.training(*each)] for each in left_out)
        if left_out and all(_can_train(training, groups) for training in trainings):
            return dealt
        if not has_patients and (share := explained_by_batch(scored)) > MAX_AGE_FROM_BATCH:
            raise Unsupported(
                f"Age and batch cannot be told apart: batch explains {share:.0%} of the variance "
                "in age, and there are too few separate batches to hold them out whole."
            )
    who = f"patients and {MIN_TRAINING_GROUP} controls" if has_patients else "samples"
    raise Unsupported(f"It needs at least {MIN_TRAINING_GROUP} {who} to learn from in every fold.")


def _can_train(training: pd.DataFrame, groups: Sequence[bool]) -> bool:
    """Tell whether there are enough samples, and enough of each group to learn a disease from."""
    teachers = training[training["shifts"]] if "shifts" in training else training
    sizes = [len(training), *((teachers["case"] == group).sum() for group in groups)]
    return min(sizes) >= MIN_TRAINING_GROUP


def explained_by_batch(samples: pd.DataFrame, column: str = "age") -> float:
    """Give the share of a column's variance that batch explains beyond chance; NaN without any."""
    known = samples.filter([column, "batch"]).dropna()
    if "batch" not in known or not 1 < known["batch"].nunique() < len(known):
        return np.nan
    left = known[column] - known.groupby("batch")[column].transform("mean")
    variance = (left**2).sum() / (len(known) - known["batch"].nunique())
    return max(float(1 - variance / (known[column].var() or np.nan)), 0.0)


def stratum_codes(samples: pd.DataFrame, variables: Sequence[str]) -> np.ndarray:
    """Number the combinations of those variables that the samples have; a gap is a value too."""
    if columns := [name for name in variables if name in samples]:
        return samples.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()
    return np.zeros(len(samples), dtype=np.intp)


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


def deal(groups: np.ndarray, strata: np.ndarray, *, n_folds: int, seed: int) -> NDArray[np.intp]:
    """Give each group, large ones first, to the fold that has least of its strata.

    Parameters
    ----------
    groups
        For each sample, its group, numbered from 0. A group is never divided.
    strata
        For each sample, a label to spread evenly over the folds.

    Returns
    -------
    Each sample's fold, numbered from 0. There are fewer folds if there are fewer groups.
    """
    kinds = pd.factorize(strata, use_na_sentinel=False)[0]
    counts = np.zeros((groups.max() + 1, kinds.max() + 1))
    np.add.at(counts, (groups, kinds), 1)
    n_folds, rng = min(n_folds, len(counts)), np.random.default_rng(seed)
    sizes = counts.sum(axis=1)
    shares = counts / counts.sum(axis=0)
    # Jitter lets the seed reorder groups of similar size, not only those of equal size.
    order = np.argsort(-sizes * rng.uniform(0.5, 1.0, len(sizes)))
    filled = np.zeros((n_folds, counts.shape[1]))
    totals = np.zeros(n_folds)
    dealt = np.empty(len(counts), dtype=np.intp)
    for group in order:
        fold = np.lexsort((totals, filled @ shares[group]))[0]
        dealt[group] = fold
        filled[fold] += shares[group]
        totals[fold] += sizes[group]
    return dealt[groups]
