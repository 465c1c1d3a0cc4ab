"""The age filter: one pass over a cohort that shortlists loci for every training set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clockbook.cache import cached
from clockbook.errors import check_number
from clockbook.reads._spearman import spearman
from clockbook.reads.cohort import ReadCohort
from clockbook.reads.learn.nesting import ALL, Design, check_dealt, check_same
from clockbook.reads.learn.shortlist import Shortlist, joined, strongest
from clockbook.reads.matrices import Block
from clockbook.reads.regions import Regions
from clockbook.stats.splitting import Folds

MAX_LOCI = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Screen:
    """The loci that each training set chose. Add two to offer a learner both.

    Attributes
    ----------
    real, shuffled
        For each deal of the folds, the choices on the true ages and on shuffled ones.
    n_loci
        Loci that met the coverage rule.
    n_passing
        Of those, the ones that reach the threshold on all samples, before any cap.
    """

    cohort: ReadCohort
    real: tuple[Shortlist, ...]
    shuffled: tuple[Shortlist, ...]
    n_loci: int
    n_passing: int

    def __repr__(self) -> str:
        return f"{self.n_passing:,} of {self.n_loci:,} loci pass the age filter"

    def __add__(self, other: "Screen") -> "Screen":
        check_same(self.designs, other.designs)
        real, shuffled = (
            tuple(map(joined, zip(own, others, strict=True)))
            for own, others in zip(self.sides, other.sides, strict=True)
        )
        counts = self.n_loci + other.n_loci, self.n_passing + other.n_passing
        return Screen(self.cohort, real, shuffled, *counts)

    @property
    def designs(self) -> list[Design]:
        """The ages and folds of each deal."""
        return [shortlist.design for shortlist in self.real]

    @property
    def sides(self) -> tuple[tuple[Shortlist, ...], tuple[Shortlist, ...]]:
        """The real choices, then the shuffled ones."""
        return self.real, self.shuffled

    @property
    def loci(self) -> pd.DataFrame:
        """The loci chosen on all samples, strongest first, with their |ρ| as ``strength``."""
        first = self.real[0]
        loci = first.loci.assign(strength=first.strength[0])
        return loci.iloc[first.chosen(ALL)].reset_index(drop=True)

    def leaked(self) -> "Screen":
        """Give every training set the loci chosen on all samples: the mistake, for showing it."""
        real, shuffled = (tuple(each.leaked() for each in side) for side in self.sides)
        return replace(self, real=real, shuffled=shuffled)


def screen(
    cohort: ReadCohort,
    measures: str | Sequence[str],
    folds: Folds | Sequence[Folds],
    *,
    min_rho: float = 0.25,
    max_loci: int = 1000,
    within: Screen | None = None,
) -> dict[str, Screen]:
    """Correlate every locus with age in every training set, and keep the strongest.

    The genome is read once, a stretch at a time, however many window sizes there are.

    Parameters
    ----------
    measures
        Scores, such as ``"pdr"``, and windows, such as ``"window_250"``, or ``"window_100_20"``
        for 100 bp sliding by 20.
    folds
        From `clockbook.stats.folds`; or several deals of them, to average over.
    min_rho, max_loci
        Each training set keeps its `max_loci` strongest loci of those with |ρ| ≥ `min_rho`.
    within
        Another screen on the same folds. Each training set may then choose only loci that overlap
        its own choice there.

    Returns
    -------
    A screen for each measure.
    """
    check_number("min_rho", min_rho, 0, 1)
    check_number("max_loci", max_loci, 1, MAX_LOCI, whole=True)
    deals = [folds] if isinstance(folds, Folds) else list(folds)
    check_dealt(deals, cohort.samples.index)
    real = [Design(cohort.age.to_numpy(dtype=float), deal) for deal in deals]
    designs, n = [*real, *(design.shuffled() for design in real)], len(deals)
    if within:
        check_same(real, within.designs)
    limits = [*within.real, *within.shuffled] if within else []
    found = _sift(cohort, cohort.checked(measures), designs, min_rho, max_loci, limits)
    return {
        measure: Screen(cohort, tuple(kept[:n]), tuple(kept[n:]), *counts)
        for measure, (kept, counts) in found.items()
    }


@cached
def _sift(
    cohort: ReadCohort,
    measures: Sequence[str],
    designs: Sequence[Design],
    min_rho: float,
    max_loci: int,
    within: Sequence[Shortlist],
) -> dict[str, tuple[list[Shortlist], tuple[int, int]]]:
    limits = [_regions(shortlist) for shortlist in within] or [[] for _ in designs]
    sieves = {
        measure: [_Sieve(d, min_rho, max_loci, r) for d, r in zip(designs, limits, strict=True)]
        for measure in measures
    }
    for block in cohort.blocks(measures):
        for sieve in sieves[block.measure]:
            sieve.add(block)
    return {
        measure: ([sieve.kept for sieve in own], (own[0].n_loci, own[0].n_passing))
        for measure, own in sieves.items()
    }


def _regions(shortlist: Shortlist) -> list[Regions]:
    return [Regions(shortlist.loci[strength > 0]) for strength in shortlist.strength]


class _Sieve:
    """The strongest loci seen so far, for each training set."""

    def __init__(
        self, design: Design, min_rho: float, max_loci: int, regions: list[Regions]
    ) -> None:
        self.min_rho, self.max_loci, self.regions = min_rho, max_loci, regions
        self.subsets = np.array([*design.training_sets.values()])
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
