"""What is left of a score once each locus's own mean methylation is accounted for."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.io.chromosomes import keyed_places
from clockbook.reads.learn.nesting import LeftOut
from clockbook.reads.learn.screening import Screen
from clockbook.reads.learn.shortlist import Inputs, Shortlist
from clockbook.reads.measures import METHYLATION, SCORE_LABELS


def beyond_mean(loci: Screen) -> Screen:
    """Replace each score by its departure from what the locus's mean methylation implies.

    In each training set, a locus's score is regressed on its mean m, on m², and on the entropy of
    a single CpG with that mean. Loci that the cohort's ``methylation`` matrix lacks are dropped.
    The result is for `cross_validate`; its clocks cannot be applied to new samples.
    """
    if not all(each.loci["measure"].isin(SCORE_LABELS).all() for each in loci.real):
        raise InputError("Give a screen of heterogeneity scores, such as 'me'.")
    means = loci.cohort.matrix(METHYLATION)
    measured = keyed_places(pd.DataFrame(list(means.columns), columns=["chrom", "start", "end"]))

    def paired(own: Shortlist) -> Shortlist:
        columns = measured.get_indexer(keyed_places(own.loci))
        kept = columns >= 0
        named = own.loci[kept].assign(measure=lambda table: table["measure"] + "_beyond_mean")
        values = own.values[:, kept], own.strength[:, kept], means.to_numpy()[:, columns[kept]]
        return _Residuals(own.design, named.reset_index(drop=True), *values)

    real, shuffled = (tuple(map(paired, side)) for side in loci.sides)
    return replace(loci, real=real, shuffled=shuffled)


@dataclass(frozen=True)
class _Residuals(Shortlist):
    """A shortlist with each locus's mean methylation beside its score, samples by loci."""

    level: np.ndarray

    def inputs(self, left_out: LeftOut) -> Inputs:
        from scipy.special import entr

        chosen, training = self.chosen(left_out), self.design.training_sets[left_out]
        score, m = (each[:, chosen].T.astype(float) for each in (self.values, self.level))
        fitted = np.isfinite(score + m) & training
        # A curve is not to be trusted beyond the means that it was fitted on.
        low = m.min(axis=1, where=fitted, initial=1, keepdims=True)
        m = m.clip(low, m.max(axis=1, where=fitted, initial=0, keepdims=True))
        terms = np.stack([np.ones_like(m), m, m**2, entr(m) + entr(1 - m)], axis=-1)
        inverse = np.linalg.pinv(np.where(fitted[..., None], terms, 0), 1e-10)
        implied = terms @ (inverse @ np.where(fitted, score, 0)[..., None])
        residuals = np.full(self.values.shape, np.nan)
        # Rounding error follows the mean, and a learner would scale it up to a signal.
        residuals[:, chosen] = (score - implied[..., 0]).T.round(5)
        return Shortlist(self.design, self.loci, residuals, self.strength).inputs(left_out)
