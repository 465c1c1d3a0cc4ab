"""Where does heterogeneity change with age?"""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt, model_validator

from clockbook.cache import cached
from clockbook.chapters.sequencing import (
    PAPER_SCORES,
    Scores,
    SequencingParameters,
    Share,
    Studied,
    choose_cohorts,
)
from clockbook.readers.chromosomes import chromosome_key
from clockbook.reads.measures import label
from clockbook.reads.regions import number_clusters
from clockbook.reads.spearman import spearman
from clockbook.reads.survey import DIRECTIONS, HELD_OUT, Survey, fit_trend, survey
from clockbook.study import Study

MIN_SAMPLES = 10
RHO_EDGES = np.linspace(-1, 1, 51)


class Parameters(SequencingParameters):
    """The scores, the two thresholds on |rho|, and the gap that ends a cluster."""

    scores: Scores = PAPER_SCORES
    min_rho: Share = 0.25
    strong_rho: Share = 0.5
    cluster_gap_bp: PositiveInt = 300

    @model_validator(mode="after")
    def _thresholds_rise(self) -> Self:
        if self.strong_rho < self.min_rho:
            raise ValueError("strong_rho must be at least min_rho.")
        return self


@dataclass(frozen=True)
class AgeEffects:
    """One cohort's scores against age. Scores go by their labels.

    Attributes
    ----------
    counts
        By score: loci covered, passing each threshold, and expected to by chance; the
        correlation of a sample's mean score with its depth; and agreement with the first cohort.
    histogram
        Loci by `score` and bin of `rho`: `observed`, and `shuffled`.
    means
        Samples by (score, choice, direction): the mean score of the passing loci.
    trends
        The line and the parabola through each of those means.
    clusters
        Runs of strong loci, of any score, with their nearest genes.
    overlap
        Scores by scores: the nearest genes of strong loci, or else clusters, that both have.
    enrichment
        Gene sets by score and direction.
    """

    studied: Studied
    counts: pd.DataFrame
    histogram: pd.DataFrame
    means: pd.DataFrame
    trends: pd.DataFrame
    clusters: pd.DataFrame
    overlap: pd.DataFrame
    enrichment: pd.DataFrame
    depth_age_rho: float

    @property
    def held_out(self) -> pd.DataFrame:
        """Samples by (score, direction): the means over loci that the other folds chose."""
        return self.means.xs(HELD_OUT, axis=1, level="choice")


@dataclass(frozen=True)
class Findings:
    """Every cohort with reads, largest first, and why any other was passed over."""

    cohorts: tuple[AgeEffects, ...]
    passed_over: tuple[str, ...]
    min_rho: float
    strong_rho: float

    @property
    def main(self) -> list[AgeEffects]:
        """The cohorts that are reported in full."""
        return [effects for effects in self.cohorts if not effects.studied.is_second]

    @property
    def second(self) -> list[AgeEffects]:
        """The small cohorts, which only check the trends."""
        return [effects for effects in self.cohorts if effects.studied.is_second]


@cached
def analyse(study: Study, parameters: Parameters) -> Findings:
    """Correlate every score with age in each cohort with reads."""
    chosen = choose_cohorts(
        study, parameters, need_reads=True, min_samples=MIN_SAMPLES, keep_second=True
    )
    first, strong = examine(chosen.used[0], parameters)
    others = [examine(studied, parameters, strong)[0] for studied in chosen.used[1:]]
    return Findings((first, *others), chosen.passed_over, parameters.min_rho, parameters.strong_rho)


def examine(
    studied: Studied, parameters: Parameters, earlier: pd.DataFrame | None = None
) -> tuple[AgeEffects, pd.DataFrame]:
    """Survey one cohort, and list its strong loci. `earlier` are those of another cohort."""
    cohort, design = studied.cohort, studied.design
    thresholds = (parameters.min_rho, parameters.strong_rho)
    depth = cohort.samples["depth"].to_numpy()
    counts, histogram, means, strong, enrichment = [], [], {}, [], []
    for score in parameters.scores:
        found, name = survey(cohort, score, design, thresholds), label(score)
        loci = studied.with_genes(found.loci).assign(score=name)
        counts.append(
            {"score": name, **_count(found, *thresholds), "depth_rho": _rho(found.overall, depth)}
            | ({} if earlier is None else _agreement(earlier[earlier["score"] == name], loci))
        )
        histogram.append(_histogram(loci).assign(score=name))
        means[name] = found.means.set_axis(cohort.samples.index)
        strong.append(loci[loci["rho"].abs() >= parameters.strong_rho].astype({"chrom": str}))
        for direction, sign in DIRECTIONS.items():
            passing = loci.loc[sign * loci["rho"] >= parameters.min_rho, "gene"]
            table = studied.enriched(passing, loci["gene"])
            enrichment.append(table.assign(score=name, direction=direction))
    by_sample = pd.concat(means, axis=1, names=["score", "choice", "direction"])
    trends = [asdict(fit_trend(mean.to_numpy(), design.age)) for _, mean in by_sample.items()]
    top = pd.concat(strong, ignore_index=True)
    top["cluster"] = number_clusters(top, gap_bp=parameters.cluster_gap_bp)
    effects = AgeEffects(
        studied,
        pd.DataFrame(counts),
        pd.concat(histogram, ignore_index=True),
        by_sample,
        pd.DataFrame(trends, index=by_sample.columns).reset_index(),
        _clusters(top),
        _overlap(top, "gene" if studied.source.genes else "cluster", list(means)),
        pd.concat(enrichment).sort_values("p", kind="stable", ignore_index=True),
        _rho(depth, design.age),
    )
    return effects, top


def _rho(first: np.ndarray, second: np.ndarray) -> float:
    return float(spearman(first[:, None], second)[0, 0])


def _count(found: Survey, weak: float, strong: float) -> dict[str, float]:
    rho = found.loci["rho"]
    return {
        "n_loci": len(rho),
        "n_rising": (rho >= weak).sum(),
        "n_falling": (rho <= -weak).sum(),
        "n_passing": (rho.abs() >= weak).sum(),
        "passing_by_chance": found.by_chance[weak],
        "n_strong": (rho.abs() >= strong).sum(),
        "strong_by_chance": found.by_chance[strong],
    }


def _histogram(loci: pd.DataFrame) -> pd.DataFrame:
    observed, shuffled = (np.histogram(loci[key], RHO_EDGES)[0] for key in ("rho", "shuffled_rho"))
    centres = (RHO_EDGES[1:] + RHO_EDGES[:-1]) / 2
    return pd.DataFrame({"rho": centres, "observed": observed, "shuffled": shuffled})


def _agreement(earlier: pd.DataFrame, loci: pd.DataFrame) -> dict[str, float]:
    """Count the earlier cohort's strong loci that are measured here, and those of the same sign."""
    here = loci[loci["start"].isin(earlier["start"])].dropna(subset="rho")
    there, here = (
        t.assign(chrom=t["chrom"].astype(str).map(chromosome_key)) for t in (earlier, here)
    )
    both = there.astype({"chrom": str}).merge(
        here.astype({"chrom": str}), on=["chrom", "start", "end"]
    )
    return {"n_shared": len(both), "n_agreeing": (both["rho_x"] * both["rho_y"] > 0).sum()}


def _clusters(strong: pd.DataFrame) -> pd.DataFrame:
    by_strength = strong.sort_values("rho", key=np.abs, ascending=False, kind="stable")
    clusters = by_strength.groupby("cluster", sort=False).agg(
        chrom=("chrom", "first"),
        start=("start", "min"),
        end=("end", "max"),
        n_loci=("start", "nunique"),
        rho=("rho", "first"),
        gene=("gene", "first"),
        distance_bp=("distance_bp", "first"),
        scores=("score", lambda names: ", ".join(dict.fromkeys(names))),
    )
    return clusters.assign(width_bp=clusters["end"] - clusters["start"]).reset_index(drop=True)


def _overlap(strong: pd.DataFrame, unit: str, scores: list[str]) -> pd.DataFrame:
    has = {score: set(strong.loc[strong["score"] == score, unit].dropna()) for score in scores}
    shared = [[len(has[one] & has[other]) for other in scores] for one in scores]
    return pd.DataFrame(shared, index=pd.Index(scores, name="score"), columns=scores)
