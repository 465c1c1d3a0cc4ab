"""The age filter: one pass over a cohort that shortlists loci for every training set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clockbook.cache import cached
from clockbook.reads.cohort import ReadCohort
from clockbook.reads.design import Design
from clockbook.reads.matrices import Block
from clockbook.reads.regions import Regions
from clockbook.reads.shortlist import Shortlist, joined, strongest
from clockbook.reads.spearman import spearman


@dataclass(frozen=True)
class Screen:
    """One measure's shortlist on the true ages, and on shuffled ones as a control.

    Attributes
    ----------
    n_loci
        Loci that met the coverage rule.
    n_passing
        Of those, the ones that reach the threshold on all samples, before any cap.
    """

    real: Shortlist
    shuffled: Shortlist
    n_loci: int
    n_passing: int

    def __iter__(self) -> Iterator[Shortlist]:
        return iter((self.real, self.shuffled))


@cached
def screen(
    cohort: ReadCohort,
    measures: Sequence[str],
    design: Design,
    *,
    min_rho: float,
    max_loci: int,
    within: Sequence[Shortlist] | None = None,
) -> dict[str, Screen]:
    """Correlate every locus with age in every training set, and keep the strongest.

    Parameters
    ----------
    cohort, measures, design
        What to screen, and the ages and folds to do it with.
    min_rho, max_loci
        Each training set keeps its `max_loci` strongest loci of those with |rho| ≥ `min_rho`.
    within
        A shortlist on the true ages and one on the shuffled. Each training set may then choose
        only loci that overlap its own choice there.
    """
    designs = (design, design.shuffled())
    limits = [_regions(shortlist) for shortlist in within] if within else [None, None]
    sieves = {
        measure: [_Sieve(d, min_rho, max_loci, r) for d, r in zip(designs, limits, strict=True)]
        for measure in measures
    }
    for block in cohort.blocks(measures):
        for sieve in sieves[block.measure]:
            sieve.add(block)
    return {
        measure: Screen(real.kept, shuffled.kept, real.n_loci, real.n_passing)
        for measure, (real, shuffled) in sieves.items()
    }


def _regions(shortlist: Shortlist) -> list[Regions]:
    return [Regions(shortlist.loci[strength > 0]) for strength in shortlist.strength]


class _Sieve:
    """The strongest loci seen so far, for each training set."""

    def __init__(
        self, design: Design, min_rho: float, max_loci: int, regions: list[Regions] | None
    ) -> None:
        self.min_rho, self.max_loci, self.regions = min_rho, max_loci, regions
        self.subsets = np.array([design.training(name) for name in design.training_sets])
        self.n_loci = self.n_passing = 0
        nowhere = np.empty(0, dtype=np.int64)
        empty = Block("", "", nowhere, nowhere, np.empty((len(design.age), 0), dtype=np.float32))
        self.kept = Shortlist(design, empty.loci(), empty.values, np.empty((len(self.subsets), 0)))

    def add(self, block: Block) -> None:
        allowed: np.ndarray | bool = True
        if self.regions:
            inside = np.array([r.touch(block.chrom, block.start, block.end) for r in self.regions])
            anywhere = np.any(inside, axis=0)
            block, allowed = block.take(anywhere), inside[:, anywhere]
        design = self.kept.design
        strength = np.abs(spearman(block.values, design.age, self.subsets))
        passing = (strength >= self.min_rho) & allowed
        self.n_loci += len(block.start)
        self.n_passing += int(passing[0].sum())
        strength = np.where(passing & (strength > self._weakest_kept()), strength, 0)
        strength = strongest(strength, self.max_loci)
        if (new := np.any(strength, axis=0)).any():
            block = block.take(new)
            both = joined(
                [self.kept, Shortlist(design, block.loci(), block.values, strength[:, new])]
            )
            self.kept = both.capped(self.max_loci)

    def _weakest_kept(self) -> np.ndarray:
        """Give the strength that a newcomer must beat in each set: zero until the set is full."""
        strength = self.kept.strength
        weakest = strength.min(axis=1, where=strength > 0, initial=1)
        return np.where(np.count_nonzero(strength, axis=1) < self.max_loci, 0, weakest)[:, None]
