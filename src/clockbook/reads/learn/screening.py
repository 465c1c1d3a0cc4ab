"""The age filter: one pass over a cohort that shortlists loci for every training set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from clockbook.cache import cached, fingerprint
from clockbook.errors import check_number
from clockbook.reads._spearman import spearman
from clockbook.reads.cohort import ReadCohort
from clockbook.reads.learn.nesting import ALL, Design, check_dealt, check_same
from clockbook.reads.learn.shortlist import Shortlist, joined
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
    sweep = _Pass(cohort, cohort.checked(measures), designs, min_rho, max_loci, limits)
    found = {measure: _recall(sweep, measure) for measure in sweep.measures}
    return {
        measure: Screen(cohort, tuple(kept[:n]), tuple(kept[n:]), *counts)
        for measure, (kept, counts) in found.items()
    }


_Found = tuple[list[Shortlist], tuple[int, int]]
"""For one measure: each design's shortlist, and the loci that are covered and that pass."""


@dataclass(frozen=True)
class _Pass:
    """One reading of a cohort for several measures, made when the cache first lacks one."""

    cohort: ReadCohort
    measures: Sequence[str]
    designs: Sequence[Design]
    min_rho: float
    max_loci: int
    within: Sequence[Shortlist]

    @property
    def fingerprint(self) -> str:
        """Leave out the measures, as each one's result is the same in any company."""
        return fingerprint((self.cohort, self.designs, self.min_rho, self.max_loci, self.within))

    @cached_property
    def found(self) -> dict[str, _Found]:
        designs, measures = self.designs, self.measures
        sets = [(design.age, own) for design in designs for own in design.training_sets.values()]
        ages, subsets = map(np.array, zip(*sets, strict=True))
        edges = np.cumsum([0, *(len(design.training_sets) for design in designs)])
        rows = [slice(*pair) for pair in pairwise(edges)]
        limits = _Limits(self.within) if self.within else None
        sieves = {m: [_Sieve(d, self.min_rho, self.max_loci) for d in designs] for m in measures}
        n_loci, n_passing = dict.fromkeys(measures, 0), dict.fromkeys(measures, 0)
        for block in self.cohort.blocks(measures):
            allowed = np.ones((1, len(block.start)), dtype=bool)
            if limits:
                block, allowed = limits.narrow(block)
            strength = spearman(block.values, ages, subsets)
            np.abs(strength, out=strength)
            if limits:
                strength[~allowed] = np.nan
            n_loci[block.measure] += int(allowed[rows[0]].any(axis=0).sum())
            n_passing[block.measure] += int((strength[0] >= self.min_rho).sum())
            for sieve, own in zip(sieves[block.measure], rows, strict=True):
                sieve.add(block, strength[own])
        return {
            measure: ([sieve.shortlist() for sieve in own], (n_loci[measure], n_passing[measure]))
            for measure, own in sieves.items()
        }


@cached
def _recall(sweep: _Pass, measure: str) -> _Found:
    return sweep.found[measure]


class _Limits:
    """Where each training set may choose: at the loci that it chose in another screen."""

    def __init__(self, within: Sequence[Shortlist]) -> None:
        self._anywhere = Regions(pd.concat(shortlist.loci for shortlist in within))
        self._each = [Regions(own.loci[row > 0]) for own in within for row in own.strength]

    def narrow(self, block: Block) -> tuple[Block, np.ndarray]:
        """Keep the loci that any set may choose, and mark those that each one may."""
        block = block.take(self._anywhere.touch(block.chrom, block.start, block.end))
        return block, np.array([r.touch(block.chrom, block.start, block.end) for r in self._each])


class _Sieve:
    """The strongest loci seen so far, for each training set of one design."""

    def __init__(self, design: Design, min_rho: float, max_loci: int) -> None:
        self._design, self._max_loci = design, max_loci
        n_sets, nowhere = len(design.training_sets), np.empty(0, dtype=np.int64)
        empty = Block("", "", nowhere, nowhere, np.empty((len(design.age), 0), dtype=np.float32))
        self._parts = [Shortlist(design, empty.loci(), empty.values, np.empty((n_sets, 0)))]
        self._bar = np.full((n_sets, 1), max(np.nextafter(min_rho, 0), 0))

    def add(self, block: Block, strength: np.ndarray) -> None:
        """Take the loci that beat some set's bar: the threshold, then a full set's weakest."""
        passing = strength > self._bar
        if not (new := np.any(passing, axis=0)).any():
            return
        block, strength = block.take(new), np.where(passing[:, new], strength[:, new], 0)
        self._parts.append(Shortlist(self._design, block.loci(), block.values, strength))
        # Capping copies every value, so it waits until the newcomers outnumber the rest.
        kept, *newcomers = (len(part.loci) for part in self._parts)
        if sum(newcomers) > max(kept, self._max_loci):
            self._parts = [self.shortlist()]
            strength = self._parts[0].strength
            weakest = strength.min(axis=1, where=strength > 0, initial=1)
            is_full = np.count_nonzero(strength, axis=1) == self._max_loci
            self._bar[is_full, 0] = weakest[is_full]

    def shortlist(self) -> Shortlist:
        return joined(self._parts).capped(self._max_loci)
