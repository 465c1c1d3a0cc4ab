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


def errors(clocks: list[Clock], trial: Trial, gaps: np.ndarray) -> np.ndarray:
    """Give each clock's mean absolute error with the model and with medians, and its share lost."""
    model, betas = trial
    completed, rows = model.complete(betas.loc[:, ~gaps]).to_numpy(), []
    for clock in clocks:
        own = betas.columns.get_indexer(clock.cpgs)
        values = betas.to_numpy()[:, own]
        ways = completed[:, model.cpgs.get_indexer(clock.cpgs)], np.where(gaps[own], np.nan, values)
        changes = (clock.apply_complete(clock.filled(way)) - clock.apply(values) for way in ways)
        rows.append([*(np.abs(each).mean() for each in changes), clock.missing_weight(gaps[own])])
    return np.array(rows)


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
    clocks = [clock for clock in map(published_clock, CLOCKS) if clock.cpgs.isin(cpgs).all()]
    cases = {f"{share:.0%} at random": rng.random((n_draws, len(cpgs))) < share for share in SHARES}
    cases |= {name: np.array([[cpg not in has for cpg in cpgs]]) for name, has in arrays.items()}
    for case, draws in cases.items():
        found = np.mean([errors(clocks, trial, gaps) for trial in trials for gaps in draws], axis=0)
        for clock, (model, medians, share) in zip(clocks, found, strict=True):
            if share:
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
    controls = betas[samples["group"] == "control"].copy()
    left_out = [
        (BloodModel.fit(controls.drop(cohort.index), blood_medians()), cohort.copy())
        for _, cohort in controls.groupby(samples["cohort"])
    ]
    outside = pd.read_csv(fetch("clock_panel/GSE40279.csv"), index_col=0).filter(
        regex=r"^c[gh][\d.]"
    )
    yield from filling("Each cohort left out", left_out, arrays, n_draws)
    yield from filling("GSE40279", [(blood_model(), outside.copy())], arrays, n_draws)
    yield from cells(arrays)
    yield from denoising(betas, samples)
