"""Overlaps and clusters of loci, given as tables of chrom, start and end."""

import numpy as np
import pandas as pd

from clockbook.errors import check_number


class Regions:
    """A set of stretches of the genome that loci can be tested against."""

    def __init__(self, loci: pd.DataFrame) -> None:
        ordered = loci.sort_values("start")
        self._by_chrom = {
            chrom: (part["start"].to_numpy(), part["end"].cummax().to_numpy())
            for chrom, part in ordered.groupby("chrom")
        }

    def touch(self, chrom: str, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Mark the loci of one chromosome that share a base with a region."""
        if chrom not in self._by_chrom:
            return np.zeros(len(start), dtype=bool)
        starts, furthest_end = self._by_chrom[chrom]
        begun = np.searchsorted(starts, end)
        return (begun > 0) & (furthest_end[begun - 1] > start)

    def overlap(self, loci: pd.DataFrame) -> np.ndarray:
        """Mark the loci that share a base with a region."""
        touched = np.zeros(len(loci), dtype=bool)
        start, end = loci["start"].to_numpy(), loci["end"].to_numpy()
        for chrom, rows in loci.groupby("chrom").indices.items():
            touched[rows] = self.touch(str(chrom), start[rows], end[rows])
        return touched


def number_clusters(loci: pd.DataFrame, *, gap_bp: int) -> pd.Series:
    """Number the runs of loci in which none is more than `gap_bp` from the last."""
    check_number("gap_bp", gap_bp, 0, whole=True)
    ordered = loci.sort_values(["chrom", "start"])
    reached = ordered.groupby("chrom")["end"].cummax().groupby(ordered["chrom"]).shift()
    return (~(ordered["start"] - reached <= gap_bp)).cumsum().reindex(loci.index)
