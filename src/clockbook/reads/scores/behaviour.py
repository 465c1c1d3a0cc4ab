"""How the scores behave: on constructed patterns, beside each other, and as depth falls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from clockbook.cache import cached
from clockbook.errors import InputError, Unsupported, check_number
from clockbook.io.reads.call_streams import open_calls
from clockbook.io.reads.calls import Filters, Reads, bounds_of, take
from clockbook.io.reads.kinds import holds_reads
from clockbook.reads.scores.engine import Rules, score_tile
from clockbook.reads.scores.heterogeneity import heterogeneity
from clockbook.reads.scores.job import Heterogeneity, NoSitesError
from clockbook.reads.scores.mates import join_mates
from clockbook.reads.scores.summary import Summary
from clockbook.reads.scores.tables import SCORES
from clockbook.reads.scores.tiles import Tile, cut_tiles
from clockbook.reads.sources import read_sheet
from clockbook.study import Study

UNBIASED_PM = "pm_unbiased"

_EXAMPLE_SPACING_BP = 10
# Thinned depths are pooled from each of these up to the next.
_DEPTH_STEPS = np.array([2, 3, 4, 6, 8, 10, 13, 16, 20, 30, 45, 70, 100])
_KEPT_SHARES = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8)
_TYPICAL_DEPTH = 50
_MIN_SITES_PER_STEP = 10


@dataclass(frozen=True)
class ReadFile:
    """A file of reads, with what it takes to read it. `clockbook.heterogeneity` has the terms."""

    path: Path
    reference: Path | None = None
    cpgs: Path | None = None
    ignore_start: int = 0
    ignore_end: int = 0
    simulated: bool = False


def example_file(study: Study, *, ignore_start: int = 0, ignore_end: int = 0) -> ReadFile:
    """Give the study's ``example_reads``, or else the first file of reads in its sheets."""
    check_number("ignore_start", ignore_start, 0, whole=True)
    check_number("ignore_end", ignore_end, 0, whole=True)
    ends = ignore_start, ignore_end
    if path := study.example_reads:
        reference = next((s.reference for s in study.sequencing if s.reference), None)
        cpgs = next((s.cpgs for s in study.sequencing if s.cpgs), None)
        return ReadFile(path, reference, cpgs, *ends)
    for source in study.sequencing:
        for path in filter(holds_reads, read_sheet(source).table.get("file", [])):
            return ReadFile(path, source.reference, source.cpgs, *ends, source.simulated)
    raise Unsupported("It needs a file of reads (BAM, SAM or mHap); counts keep no patterns.")


def score_patterns(examples: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Score sets of reads on the same CpGs, each read written as 0s and 1s, with the engine.

    Returns
    -------
    A row for each set: its mean methylation, and each score's mean over its sites.
    """
    rows = {}
    for name, patterns in examples.items():
        if (
            len(patterns) < 2
            or len(set(map(len, patterns))) > 1
            or set("".join(patterns)) - {*"01"}
        ):
            raise InputError(f"Give {name!r} two or more reads of one length, as 0s and 1s.")
        states = np.array([list(pattern) for pattern in patterns], np.int32)
        n_reads, n_cpgs = states.shape
        reads = Reads(
            start=np.zeros(n_reads, np.int64),
            length=np.full(n_reads, n_cpgs * _EXAMPLE_SPACING_BP, np.int32),
            mate=np.zeros(n_reads, np.uint64),
            weight=np.ones(n_reads, np.int32),
            bounds=bounds_of(np.full(n_reads, n_cpgs)),
            calls=(states + 2 * _EXAMPLE_SPACING_BP * np.arange(n_cpgs, dtype=np.int32)).ravel(),
        )
        tile = Tile(0, int(reads.length[0]), reads)
        tables = score_tile(tile, Rules(min_depth=2, min_overlap=0), None, Event()).tables
        rows[name] = {"mean": states.mean()} | {
            s: pd.Series(tables[s].value).mean() for s in SCORES
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("example")


@cached
def scores_by_site(
    file: ReadFile, *, min_depth: int = 10, most: int = 200_000, seed: int = 0
) -> tuple[pd.DataFrame, Summary]:
    """Put every score beside ``mean`` methylation and ``depth``, for up to `most` random CpGs.

    A quartet stands at its first CpG; of several that open there, the deepest. A score that a
    CpG lacks is NaN.

    Returns
    -------
    Those CpGs, and the summary of the whole file.
    """
    check_number("min_depth", min_depth, 2, whole=True)
    check_number("most", most, 1, whole=True)
    options: dict[str, Any] = {
        key: value for key, value in vars(file).items() if key != "simulated"
    }
    with TemporaryDirectory() as folder:  # A whole genome's tables would fill memory.
        try:
            found = heterogeneity(**options, out=folder, min_depth=min_depth)
        except NoSitesError:
            raise Unsupported(
                f"It needs CpGs with {min_depth} usable reads, and the file has none. "
                "Lower min_depth, or name a deeper file as example_reads."
            ) from None
        return _side_by_side(found, min_depth, most, seed), found.summary


def _side_by_side(found: Heterogeneity, min_depth: int, most: int, seed: int) -> pd.DataFrame:
    counts = found.counts.assign(depth=lambda table: table.methylated + table.unmethylated)
    counts = counts[counts["depth"] >= min_depth]
    counts = counts.sample(min(most, len(counts)), random_state=seed).sort_index()
    sites = counts[["chrom", "start", "depth"]].assign(mean=counts.methylated / counts["depth"])
    for name in SCORES:
        table = found.table(name).rename(columns={"cpg1": "start", "value": name})
        table = table[table["start"].isin(sites["start"])]
        table = table.sort_values("depth", kind="stable").drop_duplicates(
            ["chrom", "start"], keep="last"
        )
        sites = sites.merge(table[["chrom", "start", name]], how="left", on=["chrom", "start"])
    return sites.drop(columns=["chrom", "start"])


@cached
def depth_bias(
    file: ReadFile, *, full_depth: int = 20, n_sites: int = 2000, repeats: int = 1, seed: int = 0
) -> pd.DataFrame:
    """Thin the molecules at random, and compare each deep site with itself.

    Parameters
    ----------
    full_depth, n_sites
        The file is read from the left until it has given `n_sites` sites of this depth.
    repeats
        Thinnings at each of several rates.

    Returns
    -------
    A row for each ``score`` (with ``pm_unbiased``) and step of thinned ``depth``: the mean
    ``thinned`` and ``full`` value at the same sites, their difference ``bias``, and ``n_sites``.
    Steps with too few sites are left out.
    """
    check_number("full_depth", full_depth, 4, whole=True)
    check_number("repeats", repeats, 1, whole=True)
    ends = file.ignore_start, file.ignore_end
    filters = Filters(ignore_first_mate=ends, ignore_second_mate=ends)
    stream = open_calls(file.path, filters, reference=file.reference, cpgs=file.cpgs)
    rules = Rules(min_depth=full_depth, min_overlap=Rules.min_overlap * stream.has_spans)
    rng, parts, n_found = np.random.default_rng(seed), [], 0
    for tile in cut_tiles(stream.batches):
        # Mates are joined first, so that thinning keeps or drops them together.
        tile = tile._replace(reads=join_mates(tile.reads))
        full = _all_scores(tile, rules)
        if (n_deep := max(map(len, full.values()))) == 0:
            continue
        # Amplicons are thinned harder, to reach the depths at which the scores move.
        typical = pd.concat(full.values())["depth"].median()
        for share in np.array(_KEPT_SHARES * repeats) * min(_TYPICAL_DEPTH / typical, 1):
            thinned = _all_scores(_thin(tile, share, rng), replace(rules, min_depth=2))
            parts += [_compare(full[name], thinned[name]).assign(score=name) for name in full]
        if (n_found := n_found + n_deep) >= n_sites:
            break
    return _pool(parts)


def _thin(tile: Tile, share: float, rng: np.random.Generator) -> Tile:
    weight = rng.binomial(tile.reads.weight, share).astype(np.int32)
    return tile._replace(reads=take(tile.reads._replace(weight=weight), np.flatnonzero(weight)))


def _all_scores(tile: Tile, rules: Rules) -> dict[str, pd.DataFrame]:
    """Give each score's values and depths, under one number for each site or quartet."""
    tables = score_tile(tile, rules, None, Event()).tables
    frames = {}
    for name in SCORES:
        loci, value, depth = tables[name]
        site = (
            loci
            if loci.ndim == 1
            else pd.util.hash_pandas_object(pd.DataFrame(loci), index=False).to_numpy(np.int64)
        )
        frames[name] = pd.DataFrame({"value": value, "depth": depth}, site)
    pm = frames["pm"]
    return frames | {UNBIASED_PM: pm.assign(value=pm["value"] * pm["depth"] / (pm["depth"] - 1))}


def _compare(full: pd.DataFrame, thinned: pd.DataFrame) -> pd.DataFrame:
    both = thinned.join(full["value"].rename("full"), how="inner")
    return both.rename(columns={"value": "thinned"}).rename_axis("site").reset_index()


def _pool(parts: list[pd.DataFrame]) -> pd.DataFrame:
    columns = ["score", "depth", "thinned", "full", "bias", "n_sites"]
    if not parts:
        return pd.DataFrame(columns=columns, dtype=float).astype({"score": str})
    draws = pd.concat(parts, ignore_index=True)
    step = np.searchsorted(_DEPTH_STEPS, draws["depth"], side="right")
    pooled = draws.groupby(["score", step]).agg(
        depth=("depth", "mean"),
        thinned=("thinned", "mean"),
        full=("full", "mean"),
        n_sites=("site", "nunique"),
    )
    pooled = pooled[pooled["n_sites"] >= _MIN_SITES_PER_STEP].reset_index("score")
    return pooled.assign(bias=pooled["thinned"] - pooled["full"])[columns].reset_index(drop=True)
