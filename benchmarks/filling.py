"""The error of filling probes, on cohorts that the model never saw, and what denoising does.

It needs the downloads of the `papers` study. For the gaps of real arrays, set CLOCKBOOK_ARRAYS to
a folder with a list of probe names for each, such as epicv2.txt or epicv2.txt.xz.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Ratio
from clockbook.arrays.blood_cells import cell_fractions
from clockbook.clocks.blood_model import MAX_DISTANCE, BloodModel, blood_model
from clockbook.clocks.clock import Clock
from clockbook.clocks.denoised import DENOISED
from clockbook.clocks.published import published_clock
from clockbook.clocks.references import cell_reference
from clockbook.datasets.downloads import fetch
from clockbook.datasets.papers import DISEASES, read_composite
from clockbook.datasets.studies import load_replicates
from clockbook.io.matrix.blood import blood_medians
from clockbook.predicting import predict
from clockbook.stats.group_effects import effects

CLOCKS = ("horvath", "hannum", "phenoage", "adaptage")
SHARES = (0.05, 0.1, 0.15, 0.3, 0.5)

Trial = tuple[BloodModel, pd.DataFrame]


def array_probes() -> dict[str, set[str]]:
    folder = os.environ.get("CLOCKBOOK_ARRAYS")
    files = sorted(Path(folder).glob("*.txt*")) if folder else []
    names = {path.name.split(".")[0]: pd.read_csv(path, header=None)[0].tolist() for path in files}
    return {array: {name.split("_")[0] for name in each} for array, each in names.items()}


def random_gaps(clock: Clock, cpgs: pd.Index, share: float, rng: np.random.Generator) -> pd.Index:
    """Drop probes at random, the clock's and the others alike, until the clock lacks a share."""
    order = cpgs[rng.permutation(len(cpgs))]
    lost = pd.Series(clock.importance, clock.cpgs).reindex(order, fill_value=0).cumsum()
    return order[: (lost - share).abs().argmin() + 1]


def errors(clock: Clock, model: BloodModel, betas: pd.DataFrame, gaps: pd.Index) -> list[float]:
    """Give the mean absolute error with the model, and with the medians."""
    left, truth = betas.drop(columns=gaps), clock.apply(betas[clock.cpgs].to_numpy())
    filled = (each.reindex(columns=clock.cpgs) for each in (model.complete(left), left))
    ages = (clock.apply_complete(clock.filled(each.to_numpy())) for each in filled)
    return [np.abs(each - truth).mean() for each in ages]


def filling(
    title: str, trials: list[Trial], arrays: dict[str, set[str]], n_draws: int
) -> Iterator[Ratio]:
    cpgs, rng = trials[0][1].columns, np.random.default_rng(1)
    distances = pd.concat([model.distances(betas) for model, betas in trials])
    yield Ratio(
        f"{title}: taken for blood",
        100 * (distances <= MAX_DISTANCE).mean(),
        "%",
        detail=f"distance: median {distances.median():.1f}, largest {distances.max():.1f}",
    )
    for clock in map(published_clock, CLOCKS):
        if not clock.cpgs.isin(cpgs).all():
            continue
        cases = {
            f"{share:.0%} at random": [random_gaps(clock, cpgs, share, rng) for _ in range(n_draws)]
            for share in SHARES
        }
        cases |= {name: [cpgs[[cpg not in has for cpg in cpgs]]] for name, has in arrays.items()}
        for case, draws in cases.items():
            if not (share := np.mean([clock.missing_weight(clock.cpgs.isin(d)) for d in draws])):
                continue
            found = [errors(clock, *trial, gaps) for trial in trials for gaps in draws]
            model, medians = np.mean(found, axis=0)
            yield Ratio(
                f"{title}: {clock.label}, {case}",
                model / medians,
                at_most=0.5,
                detail=f"{model:.2f} against {medians:.2f} years; {share:.1%} of the weight",
            )


def cells(arrays: dict[str, set[str]]) -> Iterator[Ratio]:
    """Unmix simulated blood, in which each probe has noise and a bias of its own, SD 0.03 each."""
    rng = np.random.default_rng(2)
    for kind in ("450k", "epic"):
        profiles = cell_reference(kind)
        truth = rng.dirichlet([12, 1, 1, 3, 2, 1.5], 200)
        noise = rng.normal(0, 0.03, (200, len(profiles))) + rng.normal(0, 0.03, len(profiles))
        betas = (truth @ profiles.T + noise).clip(0.001, 1)
        whole = np.abs(cell_fractions(betas).to_numpy() - truth).mean()
        for name, has in arrays.items():
            found = cell_fractions(betas[[cpg for cpg in betas if cpg in has]]).to_numpy()
            yield Ratio(
                f"Simulated cell fractions, {kind} reference on {name}: mean error",
                100 * np.abs(found - truth).mean(),
                "points",
                detail=f"{100 * whole:.2f} with every probe",
            )


def denoising(betas: pd.DataFrame, samples: pd.DataFrame) -> Iterator[Ratio]:
    """Compare each denoised clock with its original: in 36 pairs of replicates, and in disease."""
    pairs = load_replicates("papers")
    age, donor = pairs.samples["age"], pairs.samples["donor"]
    # Patients lack PhenoAge's probes, so controls must too, or filling would pass for disease.
    shared, case = betas.dropna(axis="columns"), samples["group"] != "control"
    for name, original in DENOISED.items():
        scores = predict(pairs, [name, original])
        line = np.polyfit(age, scores, 1)
        people = (scores - np.outer(age, line[0])).groupby(donor)
        within, between = people.var().mean(), 2 * people.mean().var()
        icc = (between - within) / (between + within)
        gap, r = (people.max() - people.min()).median(), scores.corrwith(age)
        yield Ratio(
            f"{name}: median gap between replicates",
            gap[name] / gap[original],
            at_most=None if original == "hannum" else 0.5,
            detail=f"{gap[name]:.2f} against {gap[original]:.2f} years",
        )
        yield Ratio(f"{name}: ICC", icc[name], "", 0.9, detail=f"against {icc[original]:.2f}")
        yield Ratio(f"{name}: r with age", r[name], "", detail=f"against {r[original]:.3f}")
        if original == "phenoage":
            continue
        scores = predict(shared, [name, original], max_missing=1)
        for series, cohort in samples.assign(case=case).groupby("cohort"):
            shift = effects(scores.loc[cohort.index], cohort[["age", "case"]])["shift"].to_numpy()
            title = f"{name}: shift in {DISEASES[series]}"
            yield Ratio(title, shift[0], "years", detail=f"against {shift[1]:.2f}")


def run(scale: float, workdir: Path) -> Iterator[Ratio]:
    arrays, n_draws = array_probes(), max(round(20 * scale), 1)
    betas, samples = read_composite()
    controls = betas[samples["group"] == "control"]
    left_out = [
        (BloodModel.fit(controls.drop(cohort.index), blood_medians()), cohort)
        for _, cohort in controls.groupby(samples["cohort"])
    ]
    outside = pd.read_csv(fetch("clock_panel/GSE40279.csv"), index_col=0).filter(
        regex=r"^c[gh][\d.]"
    )
    yield from filling("Each cohort left out", left_out, arrays, n_draws)
    yield from filling("GSE40279", [(blood_model(), outside)], arrays, n_draws)
    yield from cells(arrays)
    yield from denoising(betas, samples)
