"""The loci that each training set would choose, with their values: the input of every learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clockbook.reads.clock import Forest, Linear, ReadClock
from clockbook.reads.design import ALL, Design, LeftOut, Tuned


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
    training
        Marks the samples of the training set.
    """

    columns: np.ndarray
    values: np.ndarray
    means: np.ndarray
    limits: np.ndarray
    training: np.ndarray

    def take(self, places: np.ndarray) -> "Inputs":
        """Keep some of the loci."""
        values, limits = self.values[:, places], self.limits[:, places]
        return Inputs(self.columns[places], values, self.means[places], limits, self.training)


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
    """

    design: Design
    loci: pd.DataFrame
    values: np.ndarray
    strength: np.ndarray

    def chosen(self, left_out: LeftOut) -> np.ndarray:
        """List the loci that a training set chose, strongest first."""
        strength = self.strength[self.design.training_sets.index(left_out)]
        return np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]

    def inputs(self, left_out: LeftOut, *, limited: bool = True) -> Inputs:
        """Give the loci that a training set chose, filled with that set's means.

        Unless `limited` is off, other samples are held within the set's range. A locus that barely
        varies can get a large weight, and one stray read would then move an age by decades.
        """
        columns, training = self.chosen(left_out), self.design.training(left_out)
        values = self.values[:, columns].astype(float)
        seen = np.isfinite(values[training]).sum(axis=0)
        means = np.nansum(values[training], axis=0) / np.maximum(seen, 1)
        values = np.where(np.isnan(values), means, values)
        limits = np.array([values[training].min(axis=0), values[training].max(axis=0)])
        if not limited:
            limits[:] = [[-np.inf], [np.inf]]
        return Inputs(columns, values.clip(*limits), means, limits, training)

    def capped(self, max_loci: int) -> "Shortlist":
        """Keep each training set's `max_loci` strongest loci."""
        strength = strongest(self.strength, max_loci)
        keep = strength.any(axis=0)
        loci = self.loci[keep].reset_index(drop=True)
        return Shortlist(self.design, loci, self.values[:, keep], strength[:, keep])

    def leaked(self) -> "Shortlist":
        """Give every training set the loci chosen on all samples: the mistake, for showing it."""
        on_all = self.strength[self.design.training_sets.index(ALL)]
        return replace(self, strength=np.broadcast_to(on_all, self.strength.shape))

    def tuned(
        self,
        inputs: Inputs,
        model: Linear | Forest,
        *,
        importance: np.ndarray,
        inner: np.ndarray,
        setting: dict[str, float],
    ) -> Tuned:
        """Make a clock of a model fitted on `inputs`, and predict the fold that they leave out."""
        loci = self.loci.iloc[inputs.columns].reset_index(drop=True)
        loci = loci.assign(mean=inputs.means, low=inputs.limits[0], high=inputs.limits[1])
        loci["importance"] = importance / (importance.sum() or 1)
        clock = ReadClock(loci, model, setting)
        held_out = self.values[np.ix_(~inputs.training, inputs.columns)]
        return Tuned(clock, inner, clock.predict(held_out))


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
