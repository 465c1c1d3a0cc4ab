"""A fitted forest as plain arrays, so that it can be saved as a table."""

from dataclasses import dataclass

import numpy as np

LEAF = -1


@dataclass(frozen=True)
class Trees:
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

    def is_sound(self, n_loci: int) -> bool:
        """Tell whether every walk down a tree stays in the table, and ends."""
        splits = np.flatnonzero(self.child != LEAF)
        child, locus = self.child[splits], self.locus[splits]
        sound = (splits < child) & (child + 1 < len(self.child)) & (locus >= 0) & (locus < n_loci)
        return bool(len(self.child) and sound.all())
