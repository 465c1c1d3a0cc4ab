"""Grow a random forest (Breiman 2001) in one compiled call.

A chapter grows tens of thousands of trees on about a hundred samples each. At that size
scikit-learn spends its time setting each tree up; the trees grown here are the same.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from clockbook.clocks.trees import LEAF, Trees


@dataclass(frozen=True)
class Grown:
    """Unpruned trees, with each node's number of samples and its fall in squared error."""

    forest: Trees
    size: np.ndarray
    gain: np.ndarray

    def pruned(self, min_split: int) -> Trees:
        """Give the forest that splits no node of fewer than `min_split` distinct samples."""
        full = self.forest
        splits = (full.child != LEAF) & (self.size >= min_split)
        # Sizes fall down a tree, so a node is reached just when its parent is still split.
        reached = np.ones(len(splits), dtype=bool)
        cut = full.child[(full.child != LEAF) & ~splits]
        reached[cut] = reached[cut + 1] = False
        place = np.cumsum(reached) - 1
        return Trees(
            np.where(splits, full.locus, LEAF)[reached],
            np.where(splits, full.threshold, 0)[reached],
            np.where(splits, place[full.child], LEAF)[reached],
            full.age[reached],
        )

    def importance(self, min_split: int, n_loci: int) -> np.ndarray:
        """Sum each locus's fall in squared error over the pruned forest."""
        splits = (self.forest.child != LEAF) & (self.size >= min_split)
        return np.bincount(self.forest.locus[splits], self.gain[splits], minlength=n_loci)


def grow(
    X: np.ndarray, y: np.ndarray, draws: np.ndarray, *, n_tried: int, min_split: int, seed: int
) -> Grown:
    """Grow one regression tree per row of `draws`.

    Parameters
    ----------
    X, y
        Complete values, samples by loci, and ages.
    draws
        Trees by samples: how often the tree's bootstrap drew the sample.
    n_tried
        Loci tried at each split, drawn from those that vary in the node.
    min_split
        Nodes of fewer distinct samples are not split.
    seed
        Seeds the draws of loci.
    """
    columns = np.ascontiguousarray(X.T, dtype=float)
    order = np.argsort(columns, axis=1, kind="stable").astype(np.uint32)
    capacity = 2 * np.count_nonzero(draws)
    locus, child, size = np.full((3, capacity), LEAF)
    threshold, age, gain = np.zeros((3, capacity))
    rng = np.random.default_rng(seed)
    nodes = (locus, threshold, child, age, size, gain)
    n = _grow(columns, order, y.astype(float), draws.astype(float), n_tried, min_split, rng, *nodes)
    return Grown(Trees(locus[:n], threshold[:n], child[:n], age[:n]), size[:n], gain[:n])


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    columns: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    draws: np.ndarray,
    n_tried: int,
    min_split: int,
    rng: np.random.Generator,
    locus: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    age: np.ndarray,
    size: np.ndarray,
    gain: np.ndarray,
) -> int:
    """Fill the node arrays, each tree breadth first, and return the number of nodes."""
    n_loci, n_samples = columns.shape
    pool = np.arange(n_loci)
    node_of = np.empty(n_samples, dtype=np.int64)
    # Unsigned, so that no look-up is checked for a negative place.
    members = np.empty(n_samples + 1, dtype=np.uint32)
    excess = np.empty(n_samples)
    node = n_nodes = 0
    for weight in draws:
        for sample in range(n_samples):
            node_of[sample] = n_nodes if weight[sample] else LEAF
        n_nodes += 1
        while node < n_nodes:
            total = mass = 0.0
            size[node] = 0
            youngest, oldest = np.inf, -np.inf
            for sample in range(n_samples):
                if node_of[sample] == node:
                    size[node] += 1
                    mass += weight[sample]
                    total += weight[sample] * y[sample]
                    youngest, oldest = min(youngest, y[sample]), max(oldest, y[sample])
            age[node] = total / mass
            for sample in range(n_samples):
                excess[sample] = weight[sample] * (y[sample] - age[node])
            drawn = tried = 0
            splits = size[node] >= min_split and youngest < oldest
            while splits and tried < n_tried and drawn < n_loci:
                pick = drawn + int(rng.random() * (n_loci - drawn))
                candidate = pool[pick]
                pool[pick], pool[drawn] = pool[drawn], candidate
                drawn += 1
                values, count = columns[candidate], np.uint64(0)
                for sample in order[candidate]:
                    members[count] = sample
                    count += np.uint64(node_of[sample] == node)
                last = size[node] - 1
                tried += values[members[0]] < values[members[last]]
                left_mass = left_excess = 0.0
                for i in range(last):
                    sample = members[i]
                    left_mass += weight[sample]
                    left_excess += excess[sample]
                    fall = left_excess * left_excess * mass / (left_mass * (mass - left_mass))
                    if fall > gain[node] and values[sample] < values[members[i + 1]]:
                        gain[node], locus[node] = fall, candidate
                        threshold[node] = _between(values[sample], values[members[i + 1]])
            if locus[node] != LEAF:
                child[node] = n_nodes
                for sample in range(n_samples):
                    if node_of[sample] == node:
                        node_of[sample] = n_nodes + (columns[locus[node], sample] > threshold[node])
                n_nodes += 2
            node += 1
    return n_nodes


@njit(cache=True, nogil=True)
def _between(low: float, high: float) -> float:
    """Give the midpoint, unless rounding would put it on `high` and leave one side empty."""
    middle = (low + high) / 2
    return middle if middle < high else low
