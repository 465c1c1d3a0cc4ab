"""One pass over a file of reads: its tiles scored side by side, and the tables that result."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import polars as pl

from clockbook.errors import InputError, suggest
from clockbook.io.chromosomes import chromosome_key
from clockbook.io.reads.calls import CHROM_SHIFT, CallStream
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
from clockbook.staging import publishing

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


@dataclass(frozen=True)
class Job:
    """An open file of reads, and how to score it."""

    path: Path
    profile: str
    stream: CallStream
    rules: Rules
    targets: Targets | None
    threads: int

    def run(self, out: Path | None, inputs: tuple[Path, ...]) -> Heterogeneity:
        """Score the file, into memory or into the folder ``out``. No input is overwritten."""
        if out is None:
            parts: dict[str, list[pl.DataFrame]] = {name: [] for name in COLUMNS}
            summary = self._collect(lambda name, frame: parts[name].append(frame))
            tables = {name: pl.concat(parts[name]) for name in COLUMNS}
            return Heterogeneity(summary, tables, inputs)
        with publishing(out, inputs=inputs) as stage:
            summary = self._collect(partial(append_rows, folder=stage), stage)
            _write_summary(summary, stage)
        return Heterogeneity(summary, out.absolute(), inputs)

    def _collect(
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


def read_targets(path: Path, chromosomes: list[str]) -> Targets:
    """Read a BED file as loci on the chromosomes of the reads."""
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
