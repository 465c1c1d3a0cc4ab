"""Chapter 10: what do the five heterogeneity scores measure?"""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt

from clockbook.cache import cached
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, listing, number, percent
from clockbook.errors import Unsupported
from clockbook.readers.call_streams import open_calls
from clockbook.readers.calls import Filters
from clockbook.readers.read_files import holds_reads
from clockbook.reads.cohort import read_sheet
from clockbook.reads.engine import Rules
from clockbook.reads.heterogeneity import NoSitesError, heterogeneity
from clockbook.reads.measures import SCORE_LABELS
from clockbook.reads.score_behaviour import (
    EXAMPLES,
    UNBIASED_PM,
    depth_bias,
    score_patterns,
    scores_by_site,
)
from clockbook.reads.score_tables import SCORES
from clockbook.reads.summary import Summary
from clockbook.reads.tiles import cut_tiles
from clockbook.study import Study

MOST_SITES = 200_000
MIN_SITES_TO_CORRELATE = 10
SITES_TO_THIN = 2_000
# Small files are thinned many times over, and large ones once.
READS_TO_THIN = 200_000
MOST_THINNINGS = 10


class Parameters(ChapterParameters):
    """Reads that a site needs, bases to ignore at read ends, and the depth to thin from."""

    min_depth: Annotated[int, Field(ge=2)] = 10
    ignore_start: NonNegativeInt = 0
    ignore_end: NonNegativeInt = 0
    full_depth: Annotated[int, Field(ge=4)] = 20


@dataclass(frozen=True)
class Example:
    """The file that the chapter scores, with what it takes to read it."""

    path: Path
    label: str
    simulated: bool
    reference: Path | None = None
    cpgs: Path | None = None


@dataclass(frozen=True)
class ReadScores:
    """The chapter's results.

    Attributes
    ----------
    examples
        Mean methylation and scores of the constructed sets of reads.
    sites
        Every score, ``mean`` and ``depth`` at up to `MOST_SITES` CpGs of the file.
    rho
        Spearman correlations between the columns of ``sites``.
    overview
        By score: sites in the whole file, and quartiles.
    bias
        See `depth_bias`; empty if the file has too few deep sites.
    """

    label: str
    simulated: bool
    parameters: Parameters
    summary: Summary
    examples: pd.DataFrame
    sites: pd.DataFrame
    rho: pd.DataFrame
    overview: pd.DataFrame
    bias: pd.DataFrame


def analyse(study: Study, parameters: Parameters) -> ReadScores:
    """Score the study's example reads, or else the first read file in its sheets."""
    return _analyse(_choose_example(study), parameters, study.seed)


def _choose_example(study: Study) -> Example:
    if path := study.example_reads:
        reference = next((s.reference for s in study.sequencing if s.reference), None)
        cpgs = next((s.cpgs for s in study.sequencing if s.cpgs), None)
        label = "the real mouse sample" if study.is_about_papers else path.name
        return Example(path, label, study.example_simulated, reference, cpgs)
    for source in study.sequencing:
        for sample, path in read_sheet(source).table["file"].items():
            if holds_reads(path):
                label = f"sample {sample}"
                return Example(path, label, source.simulated, source.reference, source.cpgs)
    raise Unsupported("It needs a file of reads (BAM, SAM or mHap); counts keep no patterns.")


@cached
def _analyse(example: Example, parameters: Parameters, seed: int) -> ReadScores:
    options = parameters.model_dump(exclude={"full_depth"})
    files: dict[str, Any] = {"reference": example.reference, "cpgs": example.cpgs}
    with TemporaryDirectory() as folder:
        try:
            found = heterogeneity(example.path, out=folder, **files, **options)
        except NoSitesError as error:
            raise Unsupported(
                f"It needs CpGs with {parameters.min_depth} usable reads, and finds none in "
                f"{example.label}. Lower min_depth, or name a deeper file as example_reads."
            ) from error
        sites = scores_by_site(found, min_depth=parameters.min_depth, most=MOST_SITES, seed=seed)
    ends = parameters.ignore_start, parameters.ignore_end
    stream = open_calls(
        example.path, Filters(ignore_first_mate=ends, ignore_second_mate=ends), **files
    )
    bias = depth_bias(
        cut_tiles(stream.batches),
        Rules(min_depth=parameters.full_depth, min_overlap=Rules.min_overlap * stream.has_spans),
        n_sites=SITES_TO_THIN,
        repeats=int(np.clip(READS_TO_THIN // found.summary.used, 1, MOST_THINNINGS)),
        seed=seed,
    )
    return ReadScores(
        label=example.label,
        simulated=example.simulated,
        parameters=parameters,
        summary=found.summary,
        examples=score_patterns(EXAMPLES),
        sites=sites,
        rho=sites[[*SCORES, "mean", "depth"]].corr("spearman", min_periods=MIN_SITES_TO_CORRELATE),
        overview=_overview(sites, found.summary),
        bias=bias,
    )


def _overview(sites: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    quartiles = sites[list(SCORES)].quantile([0.25, 0.5, 0.75]).T
    table = quartiles.set_axis(["lower_quartile", "median", "upper_quartile"], axis=1)
    table.insert(0, "n_sites", pd.Series(summary.sites))
    return table.rename(SCORE_LABELS).rename_axis("score")


def answer(found: ReadScores) -> list[str]:
    """Say what the scores see that the mean does not, how far they agree, and what depth does."""
    pdr = found.examples["pdr"]
    return [
        f"The scores see what the mean hides: half-methylated samples can have a PDR as low as "
        f"{number(pdr.min(), 0)} or as high as {number(pdr.max(), 0)}.",
        "PDR and MHL describe the order of states along each molecule; PM, FDRP and qFDRP "
        "describe how molecules differ from each other.",
        _agreement(found),
        _loss_at_low_depth(found),
    ]


def _agreement(found: ReadScores) -> str:
    five = [name for name in SCORES if name != "me"]
    rho = found.rho.loc[five, five].rename(index=SCORE_LABELS, columns=SCORE_LABELS)
    pairs = pd.Series(rho.where(~np.tri(len(five), dtype=bool)).stack()).dropna().sort_values()
    if len(pairs) < 2:
        return ""
    low, high = (f"{number(pairs.iloc[k])} ({listing(pairs.index[k])})" for k in (0, -1))
    return f"In {found.label}, their correlations with each other run from {low} to {high}."


def _at_min_depth(found: ReadScores) -> pd.DataFrame:
    """Pick for each score the step of thinned depth that is nearest to ``min_depth``."""
    bias = found.bias[found.bias["full"] > 0]
    distance = (bias["depth"] - found.parameters.min_depth).abs()
    return bias.loc[distance.groupby(bias["score"]).idxmin()].set_index("score")


def _loss_at_low_depth(found: ReadScores) -> str:
    rows = _at_min_depth(found).drop(UNBIASED_PM, errors="ignore")
    if rows.empty:
        return ""
    change = rows["bias"] / rows["full"]
    name = str(change.abs().idxmax())
    among = "" if len(rows) == len(SCORES) else " of the scores with enough deep sites"
    return (
        f"Depth alone moves {SCORE_LABELS[name]} the most{among}: thinned to about "
        f"{number(rows['depth'][name], 0)} reads, the same sites score "
        f"{percent(abs(change[name]), 1)} {'lower' if change[name] < 0 else 'higher'}."
    )


def describe_examples(found: ReadScores) -> list[str]:
    """Point out which scores tell which of the constructed sets apart."""

    def blind(one: str, other: str) -> str:
        scores = found.examples[list(SCORES)].rename(columns=SCORE_LABELS)
        return listing(scores.columns[np.isclose(scores.loc[one], scores.loc[other])])

    def zero(example: str) -> str:
        return listing(
            SCORE_LABELS[name] for name in SCORES if found.examples.at[example, name] == 0
        )

    return [
        f"When every read has the same pattern, {zero('One pattern')} are 0, however mixed that "
        "pattern is.",
        f"A mixture of two orderly cell types leaves {zero('Two cell types')} at 0.",
        f"{blind('Two cell types', 'Two alternations')} cannot tell that mixture from two "
        "alternating patterns.",
    ]


def describe_file(found: ReadScores) -> list[str]:
    """Account for the file's reads."""
    summary = found.summary
    skipped = listing(f"{n:,} ({reason})" for reason, n in summary.skipped.items())
    rate, lpmd = summary.conversion_rate, summary.lpmd
    return [
        f"Of {count(summary.seen, 'read')} in {found.label}, "
        + (
            f"{summary.used:,} were used. Those skipped number {skipped}."
            if summary.skipped
            else "all were used."
        ),
        f"They cover {count(summary.sites['counts'], 'CpG')}.",
        "" if rate is None else f"Outside CpGs, {percent(rate, 1)} of cytosines were converted.",
        "" if lpmd is None else f"LPMD, one number for the file, is {number(lpmd, 3)}.",
        *summary.notes,
    ]


def describe_relations(found: ReadScores) -> list[str]:
    """Say which score follows the mean, and which follows depth."""
    sentences = []
    for column, words in (("mean", "mean methylation"), ("depth", "depth")):
        if len(rho := found.rho.loc[list(SCORES), column].dropna()):
            name = str(rho.abs().idxmax())
            sentences.append(
                f"{SCORE_LABELS[name]} has the strongest rank correlation with {words} "
                f"(ρ = {number(rho[name])})."
            )
    return sentences or ["Too few sites have scores that vary for any correlation."]


def describe_depth(found: ReadScores) -> list[str]:
    """Give each score's change at the lowest depth that is reported."""
    rows = _at_min_depth(found)
    if rows.empty:
        return [
            f"Too few varied sites have {found.parameters.full_depth} reads to measure the effect "
            "of depth in this file."
        ]
    labels = SCORE_LABELS | {UNBIASED_PM: "unbiased PM"}
    changes = [
        f"{number(100 * rows['bias'][name] / rows['full'][name], 1, signed=True)}% for {label}"
        for name, label in labels.items()
        if name in rows.index
    ]
    return [
        f"At about {number(rows['depth'].median(), 0)} reads, the mean score differs from its "
        f"full-depth value by {listing(changes)}."
    ]
