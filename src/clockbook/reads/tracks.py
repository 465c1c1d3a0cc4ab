"""One sample's scores and counts, computed once and kept in the cache.

A track is a 3 by n array of 32-bit words, sorted by chromosome and position, so that any stretch
of the genome can be mapped from disk. Its rows are start, end and value for a score, and start,
methylated and total for `COUNTS`.
"""

import json
import mmap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from clockbook.cache import cached_folder, code_digest
from clockbook.clocks.files import FURTHER_MEASURING, MEASURING
from clockbook.io.chromosomes import chromosome_key, keyed
from clockbook.io.reads.kinds import holds_reads
from clockbook.reads.measures import SCORE_LABELS, tiling_of
from clockbook.reads.regions import Regions

COUNTS = "counts"
BYTES_PER_SAMPLE = 500 * 2**20
"""About what scoring one sample takes, which bounds how many are scored at once."""


@dataclass(frozen=True)
class Scoring:
    """How read files are scored. The names are those of `clockbook.heterogeneity`."""

    min_depth: int = 10
    ignore_start: int = 0
    ignore_end: int = 0
    unbiased: bool = True
    reference: Path | None = None
    cpgs: Path | None = None
    regions: Path | None = None
    profile: Literal["default", "metheor"] = "default"
    min_cpgs: int = 4
    min_mapq: int = 10
    min_base_quality: int = 0
    min_overlap: int = 35
    ignore_start_r2: int | None = None
    ignore_end_r2: int | None = None
    keep_duplicates: bool = False

    def under(self, entry: Mapping[str, Any]) -> "Scoring":
        """Take the options that a study's entry gives. Trimming that is set here stays."""
        given = {key: entry[key] for key in vars(self) if entry.get(key) is not None}
        own = {key: bp for key in ("ignore_start", "ignore_end") if (bp := getattr(self, key))}
        return replace(self, **given | own)

    def measuring(self, min_coverage: int) -> dict[str, int]:
        """Give the whole numbers from which a clock restores these settings."""
        now, usual = (vars(s) | {"metheor": s.profile == "metheor"} for s in (self, Scoring()))
        now |= {"min_coverage": min_coverage, "join_strands": True}
        changed = [key for key in FURTHER_MEASURING if now[key] != usual.get(key, False)]
        return {key: int(now[key]) for key in (*MEASURING, *changed)}

    @classmethod
    def restore(cls, measuring: Mapping[str, int], **files: Path) -> "Scoring":
        """Undo `measuring`."""
        settings: dict[str, Any] = {**measuring, **files}
        for key in ("min_coverage", "join_strands"):
            settings.pop(key, None)
        for key in settings.keys() & {"unbiased", "keep_duplicates"}:
            settings[key] = bool(settings[key])
        return cls(profile="metheor" if settings.pop("metheor", 0) else "default", **settings)

    def regions_at(self, loci: pd.DataFrame) -> dict[str, str]:
        """Give the entry in which a clock keeps the regions that bear on its loci."""
        if self.regions is None or loci.empty:
            return {}
        from clockbook.io.annotation import read_regions

        regions = read_regions(self.regions)[["chrom", "start", "end"]]
        near = Regions(keyed(loci).assign(start=loci["start"] - 1, end=loci["end"] + 1))
        kept = regions[near.overlap(keyed(regions))]
        return {"within_regions": " ".join(f"{c}:{s}-{e}" for c, s, e in kept.to_numpy())}


@dataclass(frozen=True)
class Tracks:
    """The index of one sample's tracks.

    Attributes
    ----------
    folder
        Where they lie. Its name is a digest of the file, the settings and the code.
    spans
        By track and chromosome key, the columns that the chromosome takes up.
    names
        The file's own spelling of each chromosome key.
    depth
        Mean calls per covered CpG; None for a file that gives levels without counts.
    conversion
        The share of cytosines outside CpGs that were converted; None if the file does not show it.
    by_cpg
        Whether both strands are counted at the C of the top strand, and not each at its own base.
    """

    folder: Path
    spans: dict[str, dict[str, tuple[int, int]]]
    names: dict[str, str]
    depth: float | None
    conversion: float | None
    by_cpg: bool = True

    @classmethod
    def open(cls, folder: Path) -> "Tracks":
        """Open what `write_tracks` wrote."""
        return cls(folder, **json.loads((folder / "index.json").read_text()))

    @property
    def has_scores(self) -> bool:
        """Whether the sample has any heterogeneity score."""
        return any(map(self.has, SCORE_LABELS))

    def has(self, measure: str) -> bool:
        """Tell whether the sample's file could give a measure, even if no locus was covered."""
        return (COUNTS if tiling_of(measure) else measure) in self.spans

    def size(self, track: str, chrom: str | None = None) -> int:
        """Count a track's loci, on one chromosome or on all."""
        spans = self.spans[track]
        chosen = spans.values() if chrom is None else [spans.get(chrom, (0, 0))]
        return sum(last - first for first, last in chosen)

    def read(self, track: str, chrom: str, start: int = 0, stop: int = 2**32 - 1) -> np.ndarray:
        """Read the loci of one chromosome that begin in ``[start, stop)``."""
        if chrom not in self.spans[track]:
            return np.empty((3, 0), dtype=np.uint32)
        with (self.folder / track).open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        loci = np.frombuffer(mapped, dtype=np.uint32).reshape(3, -1)[
            :, slice(*self.spans[track][chrom])
        ]
        first, last = np.searchsorted(loci[0], np.array([start, stop], dtype=np.uint32))
        return loci[:, first:last].copy()


def load_tracks(path: Path, scoring: Scoring, *, join_strands: bool = True) -> Tracks:
    """Score a read file, or index a count file, unless the cache has it already."""
    if holds_reads(path):
        key: tuple[object, ...] = (path, scoring)

        def fill(folder: Path) -> None:
            write_tracks(folder, *_score(path, scoring))
    else:
        key = (path, scoring.regions, join_strands)

        def fill(folder: Path) -> None:
            from clockbook.io.reads.counts import read_counts

            counts = read_counts(path, join_strands=join_strands)
            write_tracks(folder, {COUNTS: _within(counts, scoring.regions)})

    return Tracks.open(cached_folder("samples", (code_digest(), *key), fill))


def _within(counts: pd.DataFrame, path: Path | None) -> pd.DataFrame:
    """Keep the rows that a BED file touches, as scoring reads does."""
    if path is None:
        return counts
    from clockbook.io.annotation import read_regions

    sites = keyed(counts).assign(end=counts["start"].astype(np.int64) + 1 + counts.attrs["by_cpg"])
    return counts[Regions(keyed(read_regions(path))).overlap(sites)]


def write_tracks(
    folder: Path, tables: Mapping[str, pd.DataFrame], conversion: float | None = None
) -> None:
    """Store tables as tracks.

    Parameters
    ----------
    folder
        An empty folder.
    tables
        `COUNTS` (chrom, start, methylated, unmethylated), and any scores (chrom, start, end,
        value). Counts of one position are added; of a score's repeats, the first is kept.
    """
    index: dict[str, Any] = {"spans": {}, "names": {}, "depth": None, "conversion": conversion}
    for track, table in tables.items():
        codes, names = pd.factorize(table["chrom"])
        index["names"] |= {chromosome_key(name): name for name in names}
        keys, merged = np.unique([chromosome_key(name) for name in names], return_inverse=True)
        arrange = _arrange_counts if track == COUNTS else _arrange_scores
        place = merged[codes].astype(np.int64) << 32 | table["start"].to_numpy(np.int64)
        place, rows = arrange(place, table)
        np.array([place & 0xFFFFFFFF, *rows], dtype=np.uint32).tofile(folder / track)
        edges = np.searchsorted(place >> 32, np.arange(len(keys) + 1)).tolist()
        index["spans"][track] = {key: edges[i : i + 2] for i, key in enumerate(keys.tolist())}
        if track == COUNTS:
            index["by_cpg"] = table.attrs.get("by_cpg", True)
        if track == COUNTS and table.attrs.get("counted", True):
            index["depth"] = float(rows[1].sum() / max(len(place), 1))
    (folder / "index.json").write_text(json.dumps(index))


def _arrange_counts(place: np.ndarray, table: pd.DataFrame) -> tuple[np.ndarray, list[np.ndarray]]:
    order = np.argsort(place, kind="stable")
    firsts = np.flatnonzero(np.diff(place[order], prepend=-1))
    methylated, unmethylated = (
        np.add.reduceat(table[column].to_numpy(np.int64)[order], firsts)
        for column in ("methylated", "unmethylated")
    )
    return place[order][firsts], [methylated, methylated + unmethylated]


def _arrange_scores(place: np.ndarray, table: pd.DataFrame) -> tuple[np.ndarray, list[np.ndarray]]:
    end = table["end"].to_numpy(np.int64)
    order = np.lexsort((end, place))
    order = order[(np.diff(place[order], prepend=-1) | np.diff(end[order], prepend=-1)) != 0]
    return place[order], [end[order], table["value"].to_numpy(np.float32)[order].view(np.uint32)]


def _score(path: Path, scoring: Scoring) -> tuple[dict[str, pd.DataFrame], float | None]:
    """Give a read file's tables, and its conversion rate."""
    from clockbook.reads.scores.heterogeneity import heterogeneity
    from clockbook.reads.scores.job import NoSitesError

    columns = ["chrom", "start", "end", "value", "methylated", "unmethylated"]
    nothing = dict.fromkeys([COUNTS, *SCORE_LABELS], pd.DataFrame(columns=columns))
    try:
        result = heterogeneity(path, threads=1, **asdict(scoring))
    except NoSitesError:
        # Reads too shallow for any score can still fill windows. If not, the cohort lists the
        # sample and goes on without it.
        with suppress(NoSitesError):
            lenient: dict[str, Any] = asdict(scoring) | {"min_depth": 2, "min_cpgs": 2}
            result = heterogeneity(path, threads=1, **lenient)
            return nothing | {COUNTS: result.counts}, result.summary.conversion_rate
        return nothing, None
    scores = {name: _as_spans(result.table(name)) for name in SCORE_LABELS}
    return {COUNTS: result.counts} | scores, result.summary.conversion_rate


def _as_spans(table: pd.DataFrame) -> pd.DataFrame:
    """Name a run of four CpGs by its two ends, the most deeply read run first."""
    if "cpg1" not in table:
        return table
    deepest = table.sort_values("depth", ascending=False, kind="stable")
    return deepest.assign(start=deepest["cpg1"], end=deepest["cpg4"] + 2)
