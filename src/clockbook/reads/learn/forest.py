"""Random-forest clocks, tuned by nested cross-validation."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from clockbook.errors import check_number
from clockbook.reads.learn._grow import Grown, grow
from clockbook.reads.learn.nesting import Design, LeftOut, Nested, Tuned
from clockbook.reads.learn.shortlist import Inputs, Shortlist

SHARES_TRIED = (0.1, 0.33)
"""Shares of the loci to try at each split."""
MIN_SPLITS = (20, 10, 5)
"""Fewest samples in a node that is split. One grown forest gives all of them, by pruning."""


@dataclass(frozen=True)
class Forest:
    """A random forest, with the loci tried at a split and the depth tuned in each training set."""

    n_trees: int = 100

    def nest(self, shortlist: Shortlist) -> Nested:
        """Build a clock in each outer set. One with no locus predicts its mean age."""
        check_number("n_trees", self.n_trees, 1, 2_000, whole=True)
        return _nest(shortlist, self.n_trees)


def _nest(shortlist: Shortlist, n_trees: int) -> Nested:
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
        importance = trees.importance(min_split, len(inputs[outer].columns))
        setting = {"share_tried": share, "min_split": min_split}
        model = trees.pruned(min_split)
        return shortlist.fitted(inputs[outer], model, importance, inner[best], **setting)

    return Nested(design, {outer: tune(outer) for outer in design.outer_sets})


def _grow(inputs: Inputs, design: Design, share: float, n_trees: int) -> Grown:
    X, y = inputs.values[inputs.training], design.age[inputs.training]
    n_samples, n_loci = X.shape
    if n_loci:
        chances = np.full(n_samples, 1 / n_samples)
        draws = np.random.default_rng(design.folds.seed).multinomial(
            n_samples, chances, size=n_trees
        )
    else:
        draws = np.ones((1, n_samples))
    n_tried = max(1, round(share * n_loci))
    return grow(X, y, draws, n_tried=n_tried, min_split=min(MIN_SPLITS), seed=design.folds.seed)
