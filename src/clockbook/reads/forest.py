"""Random-forest clocks, tuned by nested cross-validation."""

from itertools import product

import numpy as np

from clockbook.reads.design import Design, LeftOut, Nested, Tuned
from clockbook.reads.shortlist import Inputs, Shortlist
from clockbook.reads.trees import Grown, grow

SHARES_TRIED = (0.1, 0.33)
"""Shares of the loci to try at each split."""
MIN_SPLITS = (20, 10, 5)
"""Fewest samples in a node that is split. One grown forest gives all of them, by pruning."""


def forest_clock(shortlist: Shortlist, *, n_trees: int) -> Nested:
    """Build a random forest on a shortlist. A training set with no locus predicts its mean age."""
    design = shortlist.design
    settings = list(product(SHARES_TRIED, MIN_SPLITS))
    inputs = {left_out: shortlist.inputs(left_out) for left_out in design.training_sets}
    grown = {
        (left_out, share): _grow(inputs[left_out], design, share, n_trees)
        for left_out, share in product(inputs, SHARES_TRIED)
    }

    def predict(left_out: LeftOut, samples: np.ndarray) -> np.ndarray:
        values = inputs[left_out].values[samples]
        forests = (grown[left_out, share].pruned(min_split) for share, min_split in settings)
        return np.array([forest.predict(values) for forest in forests])

    def tune(outer: LeftOut) -> Tuned:
        inner = design.cross_validate(outer, predict)
        best = design.squared_error(outer, inner).argmin()
        share, min_split = settings[best]
        trees = grown[outer, share]
        return shortlist.tuned(
            inputs[outer],
            trees.pruned(min_split),
            importance=trees.importance(min_split, len(inputs[outer].columns)),
            inner=inner[best],
            setting={"share_tried": share, "min_split": min_split},
        )

    return Nested(design, {outer: tune(outer) for outer in design.outer_sets})


def _grow(inputs: Inputs, design: Design, share: float, n_trees: int) -> Grown:
    X, y = inputs.values[inputs.training], design.age[inputs.training]
    n_samples, n_loci = X.shape
    if n_loci:
        chances = np.full(n_samples, 1 / n_samples)
        draws = np.random.default_rng(design.seed).multinomial(n_samples, chances, size=n_trees)
    else:
        draws = np.ones((1, n_samples))
    n_tried = max(1, round(share * n_loci))
    return grow(X, y, draws, n_tried=n_tried, min_split=min(MIN_SPLITS), seed=design.seed)
