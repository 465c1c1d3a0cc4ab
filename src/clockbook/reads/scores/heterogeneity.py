"""Within-sample methylation heterogeneity: every score from one pass over a file of reads."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl

from clockbook.errors import InputError, suggest
from clockbook.io.chromosomes import chromosome_key
from clockbook.io.reads.call_streams import open_calls
from clockbook.io.reads.calls import CHROM_SHIFT, CallStream, Filters
from clockbook.parallel import n_workers
from clockbook.reads.scores.engine import Rules, Targets, TileScores, score_tile
from clockbook.reads.scores.summary import Summary, explain_no_sites, write_notes
from clockbook.reads.scores.tables import (
    COLUMNS,
    SCORES,
    append_rows,
    append_tsv,
    read_tsv,
    to_frame,
)
from clockbook.reads.scores.tiles import Tile, cut_tiles
from clockbook.staging import check_writable, publishing

__all__ = ["SCORES", "Heterogeneity", "NoSitesError", "heterogeneity"]

PROFILES = ("default", "metheor")
# Decoding takes most of the time and is serial, so more threads would add only memory.
_MAX_DEFAULT_THREADS = 4
_WAKE_SECONDS = 0.1


class NoSitesError(InputError):
    """A sound file in which no site passes for any score."""


def _table(name: str) -> property:
    return property(lambda self: self.table(name), doc=f"The table {name!r}.")


@dataclass(frozen=True)
class Heterogeneity:
    """The scores of one file, as pandas tables in genome order. Printing it gives the summary.

    Attributes
    ----------
    pdr, mhl, fdrp, qfdrp
        ``chrom``, ``start``, ``end``, ``value``, ``depth``: BED coordinates of the CpG, and the
        reads that count there. A table is empty when no site is eligible.
    pm, me
        ``chrom``, ``cpg1`` to ``cpg4``, ``value``, ``depth``.
    counts
        ``chrom``, ``start``, ``end``, ``methylated``, ``unmethylated`` for every covered CpG.
    """

    summary: Summary
    _source: dict[str, pl.DataFrame] | Path = field(repr=False)
    _inputs: tuple[Path, ...] = field(repr=False)

    pdr, mhl, pm, me, fdrp, qfdrp, counts = map(_table, COLUMNS)

    @property
    def lpmd(self) -> float | None:
        """The file's local pairwise methylation discordance; None if no pair is eligible."""
        return self.summary.lpmd

    def table(self, name: str) -> pd.DataFrame:
        """Give a score's table, or ``counts``, by name."""
        if name not in COLUMNS:
            raise InputError(f"There is no table {name!r}.{suggest(name, COLUMNS)}")
        frame = self._frame(name)
        names = pl.Enum(frame["chrom"].unique(maintain_order=True).cast(pl.String))
        table = frame.cast({"chrom": names}).to_pandas()
        return table.assign(chrom=table["chrom"].cat.as_unordered())

    def write(self, folder: str | Path) -> None:
        """Write the tables and tracks, with ``lpmd.tsv`` and ``summary.json``."""
        with publishing(Path(folder), inputs=self._inputs) as stage:
            for name in COLUMNS:
                append_rows(name, self._frame(name), stage)
            _write_summary(self.summary, stage)

    def _frame(self, name: str) -> pl.DataFrame:
        source = self._source
        return read_tsv(name, source) if isinstance(source, Path) else source[name]

    def __str__(self) -> str:
        return str(self.summary)


def heterogeneity(
    path: str | Path,
    *,
    out: str | Path | None = None,
    profile: Literal["default", "metheor"] = "default",
    reference: str | Path | None = None,
    cpgs: str | Path | None = None,
    regions: str | Path | None = None,
    min_depth: int = 10,
    min_cpgs: int = 4,
    min_mapq: int = 10,
    min_base_quality: int = 0,
    min_overlap: int = 35,
    lpmd_min: int = 2,
    lpmd_max: int = 16,
    ignore_start: int = 0,
    ignore_end: int = 0,
    ignore_start_r2: int | None = None,
    ignore_end_r2: int | None = None,
    keep_duplicates: bool = False,
    unbiased: bool = False,
    threads: int | None = None,
) -> Heterogeneity:
    """Score PDR, MHL, PM, ME, FDRP, qFDRP and LPMD, and count methylation, in one pass.

    Parameters
    ----------
    path
        A BAM, CRAM, SAM, mHap or pat file, in any order.
    out
        A folder to write the tables to as they are scored, so that they never fill memory.
        A file of yours that is in the way is kept under a new name.
    profile
        "metheor" never joins mates, and divides FDRP and qFDRP by all pairs, as Metheor does.
    reference
        The genome as FASTA, for CRAM and for alignments without XM tags.
    cpgs
        The CpG list of an mHap or pat file.
    regions
        A BED file. Only CpGs in it are reported; their values do not change.
    min_depth
        Reads that must count at a site.
    min_cpgs
        Calls that a read needs to count toward PDR and MHL.
    min_mapq
        The lowest mapping quality to use. 255, unknown, always passes.
    min_base_quality
        The lowest Phred score at which a base gives a call. A read without scores passes.
    min_overlap
        Bases by which two reads must overlap to count toward FDRP and qFDRP.
    lpmd_min
        The shortest distance between two calls that LPMD compares, in bases.
    lpmd_max
        The longest such distance.
    ignore_start
        Bases at the 5' end of each read that give no call.
    ignore_end
        The same at the 3' end.
    ignore_start_r2
        Replaces ignore_start for second mates.
    ignore_end_r2
        Replaces ignore_end for second mates.
    keep_duplicates
        Use reads that are marked as duplicates. In amplicons and RRBS, distinct molecules share
        their ends, and marking by position removes most of them.
    unbiased
        Multiply PM by n / (n - 1), which frees its expectation from the depth n.
    threads
        Threads that score; by default the cores at hand, up to 4. Results do not depend on it.

    Raises
    ------
    InputError
        The file or an option cannot be used; `NoSitesError` if no site passes for any score.
    """
    for name, file in {
        "out": out,
        "reference": reference,
        "cpgs": cpgs,
        "regions": regions,
    }.items():
        if not isinstance(file, str | PathLike | None):
            raise InputError(f"--{name} must be a path, not a {type(file).__name__}.")
    if not isinstance(path, str | PathLike):
        raise InputError(f"Give the path of one file of reads, not a {type(path).__name__}.")
    if profile not in PROFILES:
        raise InputError(f"There is no profile {profile!r}.{suggest(str(profile), PROFILES)}")
    second_mate = (
        ignore_start if ignore_start_r2 is None else ignore_start_r2,
        ignore_end if ignore_end_r2 is None else ignore_end_r2,
    )
    threads = min(n_workers(), _MAX_DEFAULT_THREADS) if threads is None else threads
    _at_least(0, min_mapq=min_mapq, min_overlap=min_overlap, ignore_start=ignore_start)
    _at_least(
        0, ignore_end=ignore_end, ignore_start_r2=second_mate[0], ignore_end_r2=second_mate[1]
    )
    _at_least(0, min_base_quality=min_base_quality)
    _at_least(1, min_cpgs=min_cpgs, lpmd_min=lpmd_min, threads=threads)
    _true_or_false(keep_duplicates=keep_duplicates, unbiased=unbiased)
    _at_least(2 if unbiased else 1, min_depth=min_depth)
    _at_least(lpmd_min, lpmd_max=lpmd_max)

    if out is not None:
        check_writable(Path(out))
    inputs = tuple(Path(file).absolute() for file in (path, reference, cpgs, regions) if file)

    joined = profile == "default"
    filters = Filters(
        min_mapq,
        joined,
        (ignore_start, ignore_end),
        second_mate,
        bool(keep_duplicates),
        min_base_quality,
    )
    stream = open_calls(Path(path), filters, reference=_path(reference), cpgs=_path(cpgs))
    overlap = min_overlap if stream.has_spans else 0
    rules = Rules(min_depth, min_cpgs, overlap, lpmd_min, lpmd_max, bool(unbiased), not joined)
    targets = None if regions is None else _read_targets(Path(regions), stream.chromosomes)
    job = _Job(Path(path), profile, stream, rules, targets, threads)

    if out is None:
        parts: dict[str, list[pl.DataFrame]] = {name: [] for name in COLUMNS}
        summary = job.run(lambda name, frame: parts[name].append(frame))
        return Heterogeneity(summary, {name: pl.concat(parts[name]) for name in COLUMNS}, inputs)
    with publishing(Path(out), inputs=inputs) as stage:
        summary = job.run(partial(append_rows, folder=stage), stage)
        _write_summary(summary, stage)
    return Heterogeneity(summary, Path(out).absolute(), inputs)


@dataclass(frozen=True)
class _Job:
    path: Path
    profile: str
    stream: CallStream
    rules: Rules
    targets: Targets | None
    threads: int

    def run(
        self, keep: Callable[[str, pl.DataFrame], None], scratch: Path | None = None
    ) -> Summary:
        """Hand each tile's rows to ``keep``, in genome order."""
        chromosomes = pl.Series(self.stream.chromosomes, dtype=pl.Enum(self.stream.chromosomes))
        sites = dict.fromkeys(COLUMNS, 0)
        pairs = differing = deepest = longest_bp = 0
        with closing(self._score(cut_tiles(self.stream.batches, scratch=scratch))) as tiles:
            for scored in tiles:
                for name, rows in scored.tables.items():
                    keep(name, to_frame(name, rows, chromosomes))
                    sites[name] += len(rows.loci)
                pairs, differing = pairs + scored.local_pairs, differing + scored.differing_pairs
                deepest = max(deepest, scored.deepest)
                longest_bp = max(longest_bp, scored.longest_bp)

        tally = self.stream.tally
        if not any(sites[name] for name in SCORES):
            in_regions = self.targets is not None
            cause = explain_no_sites(tally, deepest, self.rules.min_depth, in_regions=in_regions)
            raise NoSitesError(f"No site in {self.path} can be scored: {cause}")
        return Summary(
            profile=self.profile,
            seen=tally.seen,
            used=tally.used,
            skipped=dict(sorted(tally.skipped.items())),
            conversion_rate=tally.conversion_rate,
            sites=sites,
            lpmd=differing / pairs if pairs else None,
            notes=write_notes(
                tally, sites, self.rules, has_spans=self.stream.has_spans, longest_bp=longest_bp
            ),
        )

    def _score(self, tiles: Iterable[Tile]) -> Generator[TileScores]:
        """Score tiles side by side, loading no more of them than there are threads."""
        running: deque[Future[TileScores]] = deque()
        cancelled = Event()
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                for tile in tiles:
                    running.append(
                        pool.submit(score_tile, tile, self.rules, self.targets, cancelled)
                    )
                    if len(running) >= self.threads:
                        yield _result(running.popleft())
                yield from map(_result, running)
            finally:
                cancelled.set()


def _result(future: Future[TileScores]) -> TileScores:
    # Once polars is imported, Ctrl-C no longer wakes a wait that has no timeout.
    while not future.done():
        wait([future], _WAKE_SECONDS)
    return future.result()


def _at_least(lowest: int, **options: int) -> None:
    for name, value in options.items():
        is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
        if not is_whole or not lowest <= value < 2**31:
            option = "--" + name.replace("_", "-")
            raise InputError(f"{option} must be a whole number from {lowest} up, not {value!r}.")


def _true_or_false(**options: bool) -> None:
    for name, value in options.items():
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {value!r}.")


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)


def _read_targets(path: Path, chromosomes: list[str]) -> Targets:
    from clockbook.io.annotation import read_regions

    regions = read_regions(path)
    numbers = {chromosome_key(name): number for number, name in enumerate(chromosomes)}
    chrom = regions["chrom"].map(chromosome_key).map(numbers).dropna().astype(np.int64)
    if chrom.empty:
        raise InputError(
            f"{path} has no region on any chromosome of the reads, such as {chromosomes[0]}. "
            "Give --regions a BED file from the same genome."
        )
    places = regions.loc[chrom.index, ["start", "end"]].to_numpy(np.int64)
    loci = (chrom.to_numpy()[:, None] << CHROM_SHIFT) + places.clip(0, 2**31)
    start, end = loci[np.argsort(loci[:, 0])].T
    return Targets(start.copy(), np.maximum.accumulate(end))


def _write_summary(summary: Summary, folder: Path) -> None:
    lpmd = pl.DataFrame({"lpmd": [summary.lpmd]}, {"lpmd": pl.Float64}).drop_nulls()
    append_tsv(lpmd, folder / "lpmd.tsv")
    text = json.dumps(asdict(summary), indent=2)
    (folder / "summary.json").write_text(text + "\n", encoding="utf-8")
