"""Score one tile of the genome: every score, from one grouping of its reads."""

from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np

from clockbook.errors import InputError
from clockbook.reads.scores.mates import join_mates
from clockbook.reads.scores.patterns import group_reads, sum_by_site
from clockbook.reads.scores.quartets import quartet_scores
from clockbook.reads.scores.read_pairs import MAX_DEPTH, pair_scores
from clockbook.reads.scores.tables import Rows
from clockbook.reads.scores.tiles import Tile
from clockbook.reads.scores.within_reads import local_pairs, read_scores


@dataclass(frozen=True)
class Rules:
    """Which reads count at a site, and how. `heterogeneity` describes each."""

    min_depth: int = 10
    min_cpgs: int = 4
    min_overlap: int = 35
    lpmd_min: int = 2
    lpmd_max: int = 16
    unbiased: bool = False
    all_pairs: bool = False


class Targets(NamedTuple):
    """Regions as loci: their starts in order, and the furthest that any so far has reached."""

    start: np.ndarray
    reach: np.ndarray

    def touch(self, loci: np.ndarray) -> np.ndarray:
        """Mark the CpGs that have either base in a region."""
        begun = np.searchsorted(self.start, loci + 2)
        return (begun > 0) & (self.reach[begun - 1] > loci)


class TileScores(NamedTuple):
    """A tile's rows of each table, and its part in the figures for the whole file."""

    tables: dict[str, Rows]
    local_pairs: int
    differing_pairs: int
    deepest: int
    longest_bp: int


def score_tile(tile: Tile, rules: Rules, targets: Targets | None, cancelled: Event) -> TileScores:
    """Score the sites that the tile owns, or only those of them in ``targets``."""
    shapes = group_reads(join_mates(tile.reads))
    loci = shapes.loci
    owned = (loci >= tile.first) & (loci < tile.stop)
    if targets is not None:
        owned &= targets.touch(loci)
    depth = sum_by_site(shapes, shapes.depth)
    methylated = np.bincount(shapes.sites, shapes.methylated, len(loci)).astype(np.int64)
    if (deepest := int(depth[owned].max(initial=0))) > MAX_DEPTH:
        raise InputError(
            f"A CpG has {deepest:,} reads, above the limit of {MAX_DEPTH:,}. "
            "Leave it out with --regions, or subsample with samtools view -s."
        )
    deep = owned & (depth >= rules.min_depth)

    # First, since these may refuse the tile.
    pairs = pair_scores(
        shapes,
        depth,
        deep,
        min_overlap=rules.min_overlap,
        all_pairs=rules.all_pairs,
        cancelled=cancelled,
    )
    along = read_scores(shapes, deep, min_cpgs=rules.min_cpgs, min_depth=rules.min_depth)
    fours = quartet_scores(shapes, deep, min_depth=rules.min_depth, unbiased=rules.unbiased)
    tables = {
        "pdr": Rows(loci[along.sites], along.pdr, along.depth),
        "mhl": Rows(loci[along.sites], along.mhl, along.depth),
        "pm": Rows(loci[fours.sites], fours.pm, fours.depth),
        "me": Rows(loci[fours.sites], fours.me, fours.depth),
        "fdrp": Rows(loci[pairs.sites], pairs.fdrp, depth[pairs.sites]),
        "qfdrp": Rows(loci[pairs.sites], pairs.qfdrp, depth[pairs.sites]),
        "counts": Rows(loci[owned], methylated[owned], (depth - methylated)[owned]),
    }
    near, differing = local_pairs(shapes, owned, rules.lpmd_min, rules.lpmd_max)
    return TileScores(tables, near, differing, deepest, int(tile.reads.length.max(initial=0)))
