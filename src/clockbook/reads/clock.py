"""A trained clock over genomic loci: plain arrays, so that it can be saved as a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

LEAF = -1


@dataclass(frozen=True)
class Linear:
    """An intercept and one weight per locus."""

    intercept: float
    weights: np.ndarray

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Predict from complete values, samples by loci."""
        return self.intercept + values @ self.weights


@dataclass(frozen=True)
class Forest:
    """Regression trees, as one entry per node.

    A node sends a sample to node `child` if its value at `locus` is at most `threshold`, and to
    the node after that otherwise. A leaf has `LEAF` as its child and predicts its `age`.
    Children come after their parent, and the nodes that have no parent are the roots.
    """

    locus: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    age: np.ndarray

    @property
    def roots(self) -> np.ndarray:
        """The first node of each tree."""
        is_root = np.ones(len(self.child), dtype=bool)
        left = self.child[self.child != LEAF]
        is_root[left] = is_root[left + 1] = False
        return np.flatnonzero(is_root)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Average the trees over complete values, samples by loci."""
        roots = self.roots
        nodes = np.tile(roots, len(values))
        walking = np.arange(len(nodes))
        while len(walking := walking[self.child[nodes[walking]] != LEAF]):
            at = nodes[walking]
            above = values[walking // len(roots), self.locus[at]] > self.threshold[at]
            nodes[walking] = self.child[at] + above
        return self.age[nodes].reshape(len(values), len(roots)).mean(axis=1)


@dataclass(frozen=True)
class ReadClock:
    """A model of age and the loci that it reads.

    Attributes
    ----------
    loci
        One row per input: `measure` (a score, or a window size), `chrom`, `start` and `end` in
        BED coordinates; `mean`, `low` and `high` in training; and `importance`, which sums to one.
    model
        What turns those inputs into an age.
    setting
        The tuned settings, by name.
    """

    loci: pd.DataFrame
    model: Linear | Forest
    setting: dict[str, float]

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Predict ages from samples by loci.

        A gap counts as the locus's training mean, and a value beyond its training range as the
        nearer end of that range.
        """
        mean, low, high = self.loci[["mean", "low", "high"]].to_numpy().T
        return self.model.predict(np.where(np.isnan(values), mean, values).clip(low, high))

    def coverage(self, values: np.ndarray) -> np.ndarray:
        """Give the share of the clock, by importance, that each sample has values for."""
        return 1 - np.isnan(values) @ self.loci["importance"].to_numpy()
