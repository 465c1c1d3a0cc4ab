"""The sentences and headings of the chapter on heterogeneity and age."""

import numpy as np
import pandas as pd

from clockbook.chapters.heterogeneity_and_age import AgeEffects, Findings
from clockbook.chapters.phrases import count, listing, number, percent
from clockbook.chapters.sequencing import describe, enrichment_sentence, missing_annotation
from clockbook.reads.survey import DIRECTIONS, HELD_OUT, IN_SAMPLE, SHUFFLED

SIGNIFICANT = 0.05

TREND_COLUMNS = {
    "score": "Score",
    "direction": "Loci",
    "linear_r2": "Line R²",
    "quadratic_r2": "Parabola R²",
    "curvature_p": "p, parabola against line",
    "in_sample_r2": "Parabola R², in sample",
    "shuffled_r2": "In sample, ages shuffled",
}


def count_columns(found: Findings) -> dict[str, str]:
    """Give the headings of the table of counts."""
    weak, strong = f"{found.min_rho:g}", f"{found.strong_rho:g}"
    return {
        "score": "Score",
        "n_loci": "Loci",
        "n_rising": f"ρ ≥ {weak}",
        "n_falling": f"ρ ≤ −{weak}",
        "passing_by_chance": "Either, by chance",
        "n_strong": f"|ρ| ≥ {strong}",
        "strong_by_chance": "By chance",
        "depth_rho": "ρ of mean score with depth",
    }


def cluster_columns(effects: AgeEffects) -> dict[str, str]:
    """Give the headings of the table of clusters."""
    return {
        "chrom": "Chromosome",
        "start": "Start",
        "width_bp": "Width (bp)",
        "n_loci": "Loci",
        "rho": "Strongest ρ",
        "scores": "Scores",
    } | effects.studied.gene_columns


def trend_table(effects: AgeEffects) -> pd.DataFrame:
    """Put each held-out trend beside its in-sample and shuffled counterparts."""
    held_out, in_sample, shuffled = (
        effects.trends[effects.trends["choice"] == choice].reset_index(drop=True)
        for choice in (HELD_OUT, IN_SAMPLE, SHUFFLED)
    )
    return held_out.drop(columns="choice").assign(
        in_sample_r2=in_sample["quadratic_r2"], shuffled_r2=shuffled["quadratic_r2"]
    )


def answer(found: Findings) -> list[str]:
    """Answer for the first cohort."""
    effects = found.cohorts[0]
    return [*count_sentences(effects, found), *trend_sentences(effects)[:2]]


def count_sentences(effects: AgeEffects, found: Findings) -> list[str]:
    """Say how many loci follow age, beside the number that chance gives."""
    counts, about = effects.counts, effects.studied.about
    if not counts["n_loci"].any():
        return [f"In {about}, no locus has enough reads in enough samples to be scored."]
    row = counts[counts["n_loci"] > 0].iloc[0]
    most = counts["strong_by_chance"].max()
    by_chance = f"up to {number(most, 0)}" if most >= 1 else "fewer than one"
    strong = (
        f"At |ρ| ≥ {found.strong_rho:g}, the scores have between {counts['n_strong'].min():,} and "
        f"{counts['n_strong'].max():,} loci each, where chance gives {by_chance}."
    )
    return [
        f"In {about}, {row.score} reaches |ρ| ≥ {found.min_rho:g} with age at {row.n_passing:,} of "
        f"{count(row.n_loci, 'locus', 'loci')}, where chance alone gives about "
        f"{number(row.passing_by_chance, 0)}.",
        strong
        if counts["n_strong"].any()
        else f"No locus of any score reaches |ρ| ≥ {found.strong_rho:g}.",
    ]


def depth_sentence(effects: AgeEffects) -> str:
    """Say whether depth could pose as age."""
    if not np.isfinite(rho := effects.depth_age_rho):
        return ""
    clear = abs(rho) * np.sqrt(len(effects.studied.cohort.samples) - 1) > 1.96
    return f"Sequencing depth has a ρ of {number(rho)} with age" + (
        ", so some of these loci may follow depth and not age."
        if clear
        else ", which is within chance."
    )


def trend_sentences(effects: AgeEffects) -> list[str]:
    """Say which mean scores follow age in held-out samples, and whether they bend."""
    trends = trend_table(effects)
    if trends["in_sample_r2"].isna().all():
        return [f"In {effects.studied.name}, no mean over passing loci can be fitted."]
    n_samples = len(effects.studied.cohort.samples)
    # The bar is set high, since folds share their training samples and there are several means.
    holds = trends[
        trends["r"] * trends["direction"].map(DIRECTIONS) * np.sqrt(n_samples - 1) > 2.58
    ]
    bent = holds[holds["curvature_p"] < SIGNIFICANT]
    slowing = bent[bent["old_slope"].abs() < bent["young_slope"].abs()]
    shape = (
        f"A parabola fits better than a line for {len(bent)} of those, and in {len(slowing)} the "
        "change slows with age."
        if len(bent)
        else "A parabola fits none of those clearly better than a line."
    )
    if trends["curvature_p"].isna().all():
        shape = "Telling a parabola from a line would need more than two ages."
    return [
        f"Of the {len(trends)} means over rising or falling loci, {len(holds)} still follow age in "
        "samples that had no part in choosing the loci.",
        shape if len(holds) else "",
        f"The parabolas' median R² is {number(trends['quadratic_r2'].median())} there, and "
        f"{number(trends['in_sample_r2'].median())} when the loci are chosen on the same samples; "
        f"chosen that way, shuffled ages give {number(trends['shuffled_r2'].median())}.",
    ]


def cluster_sentences(effects: AgeEffects, found: Findings) -> list[str]:
    """Say how the strong loci gather, and near which genes."""
    clusters = effects.clusters
    if clusters.empty:
        return [
            f"In {effects.studied.name}, no locus reaches |ρ| ≥ {found.strong_rho:g}, so there are "
            "no clusters."
        ]
    several = clusters["scores"].str.contains(",").mean()
    genes = clusters["gene"].dropna().drop_duplicates()
    return [
        f"In {effects.studied.name}, the strong loci fall into {count(len(clusters), 'cluster')}, "
        f"with a median width of {number(clusters['width_bp'].median(), 0)} bp; "
        f"more than one score finds {percent(several)} of them.",
        f"Their nearest genes, strongest first, are {listing(genes, most=6)}."
        if len(genes)
        else "",
    ]


def enrichment_sentences(effects: AgeEffects) -> list[str]:
    """Say which gene sets the rising and the falling loci favour."""
    if missing := missing_annotation(effects.studied):
        return [missing]
    table = effects.enrichment
    return [
        enrichment_sentence(table[table["direction"] == way], f"the genes where a score is {way}")
        for way in DIRECTIONS
    ]


def leading_sets(effects: AgeEffects) -> pd.DataFrame:
    """List each gene set once, named with the score and direction of its smallest p."""
    best = effects.enrichment.drop_duplicates("term")
    return best.assign(term=best["score"] + ", " + best["direction"] + ": " + best["term"])


def no_second_sentence(found: Findings) -> str:
    """Say so if there is no second cohort."""
    if len(found.cohorts) > 1:
        return ""
    return "This study has one cohort with reads. Add another under 'sequencing' to compare them."


def second_sentences(effects: AgeEffects, found: Findings) -> list[str]:
    """Sum up a further cohort, and say whether the first one's strong loci hold in it."""
    sentences = count_sentences(effects, found)
    if effects.studied.is_second:
        sentences = [*describe(effects.studied), *sentences, *trend_sentences(effects)]
    return [*sentences, _agreement(effects, found)]


def _agreement(effects: AgeEffects, found: Findings) -> str:
    shared, agreeing = effects.counts[["n_shared", "n_agreeing"]].sum()
    first = found.cohorts[0].studied.name
    if not shared:
        return f"No strong locus of {first} is measured here."
    return (
        f"Of the {shared:,} strong loci of {first} that are measured here, counted once per score, "
        f"{percent(agreeing / shared)} move the same way; chance gives half."
    )
