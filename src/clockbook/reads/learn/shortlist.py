"""The loci that each training set would choose, with their values: the input of every learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from clockbook.clocks.clock import Clock, Model
from clockbook.reads.learn.nesting import Design, LeftOut, Tuned


@dataclass(frozen=True)
class Inputs:
    """Some loci as one training set sees them.

    Attributes
    ----------
    columns
        Their places in the shortlist.
    values
        All samples by those loci, with gaps filled by `means` and held within `limits`.
    means
        Each locus's mean in the training set.
    limits
        Two rows: each locus's lowest and highest value there.
    training, held_out
        Mark the samples of the training set, and of the folds that it leaves out.
    """

    columns: np.ndarray
    values: np.ndarray
    means: np.ndarray
    limits: np.ndarray
    training: np.ndarray
    held_out: np.ndarray

    def take(self, places: np.ndarray) -> "Inputs":
        """Keep some of the loci."""
        return replace(
            self,
            columns=self.columns[places],
            values=self.values[:, places],
            means=self.means[places],
            limits=self.limits[:, places],
        )


@dataclass(frozen=True)
class Shortlist:
    """Loci chosen by at least one training set.

    Attributes
    ----------
    design
        The ages and folds that chose them.
    loci
        One row per locus: `measure`, `chrom`, `start`, `end`.
    values
        Samples by loci; NaN where a sample lacks coverage.
    strength
        Training sets by loci: |rho| in that set, or zero where the set did not choose the locus.
        The first set is all samples.
    """

    design: Design
    loci: pd.DataFrame
    values: np.ndarray
    strength: np.ndarray

    def chosen(self, left_out: LeftOut) -> np.ndarray:
        """List the loci that a training set chose, strongest first."""
        strength = self.strength[list(self.design.training_sets).index(left_out)]
        return np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]

    def inputs(self, left_out: LeftOut) -> Inputs:
        """Give the loci that a training set chose, filled with that set's means.

        Other samples are held within the set's range. A locus that barely varies can get a large
        weight, and one stray read would then move an age by decades.
        """
        columns, training = self.chosen(left_out), self.design.training_sets[left_out]
        values = self.values[:, columns].astype(float)
        seen = np.isfinite(values[training]).sum(axis=0)
        means = np.nansum(values[training], axis=0) / np.maximum(seen, 1)
        values = np.where(np.isnan(values), means, values)
        limits = np.array([values[training].min(axis=0), values[training].max(axis=0)])
        held_out = self.design.folds.held_out(*left_out)
        return Inputs(columns, values.clip(*limits), means, limits, training, held_out)

    def capped(self, max_loci: int) -> "Shortlist":
        """Keep each training set's `max_loci` strongest loci."""
        strength = strongest(self.strength, max_loci)
        keep = strength.any(axis=0)
        loci = self.loci[keep].reset_index(drop=True)
        return Shortlist(self.design, loci, self.values[:, keep], strength[:, keep])

    def leaked(self) -> "Shortlist":
        """Give every training set the loci chosen on all samples: the mistake, for showing it."""
        return replace(self, strength=np.broadcast_to(self.strength[0], self.strength.shape))

    def linear(
        self,
        inputs: Inputs,
        weights: np.ndarray,
        inner: np.ndarray,
        *,
        intercept: float | None = None,
        **setting: float,
    ) -> Tuned:
        """Make a clock of weights. A locus's importance is the spread of its term in training."""
        if intercept is None:
            intercept = self.design.age[inputs.training].mean() - inputs.means @ weights
        importance = np.abs(weights) * inputs.values[inputs.training].std(axis=0)
        clock = Clock("", pd.Series(weights), float(intercept), **self._about(inputs, importance))
        return Tuned(clock, inner, clock.apply_complete(inputs.values[inputs.held_out]), setting)

    def fitted(
        self,
        inputs: Inputs,
        model: Model,
        importance: np.ndarray,
        inner: np.ndarray,
        **setting: float,
    ) -> Tuned:
        """Make a clock of any other model that was fitted on `inputs`."""
        no_weights = pd.Series(np.full(len(importance), np.nan))
        clock = Clock("", no_weights, model=model, **self._about(inputs, importance))
        held_out = inputs.values[inputs.held_out]
        return Tuned(clock, inner, model.predict(held_out) if len(held_out) else inner[:0], setting)

    def _about(self, inputs: Inputs, importance: np.ndarray) -> dict[str, Any]:
        loci = self.loci.iloc[inputs.columns].reset_index(drop=True)
        low, high = inputs.limits
        loci = loci.assign(low=low, high=high, importance=importance / (importance.sum() or 1))
        return {"loci": loci, "means": pd.Series(inputs.means)}


def strongest(strength: np.ndarray, count: int) -> np.ndarray:
    """Zero all but the `count` largest entries of each row. Of equals, the first are kept."""
    if strength.shape[1] <= count:
        return strength
    cut = np.partition(strength, -count, axis=1)[:, [-count]]
    above, level = strength > cut, strength == cut
    room = count - above.sum(axis=1, keepdims=True)
    return np.where(above | (level & (level.cumsum(axis=1) <= room)), strength, 0)


def joined(shortlists: Sequence[Shortlist]) -> Shortlist:
    """Put shortlists of one design side by side."""
    return Shortlist(
        shortlists[0].design,
        pd.concat([part.loci for part in shortlists], ignore_index=True),
        np.hstack([part.values for part in shortlists]),
        np.hstack([part.strength for part in shortlists]),
    )
