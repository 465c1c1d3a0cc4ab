"""Per-CpG statistics against scipy, and the published clocks against biolearn."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import mannwhitneyu

from benchmarks import audit_peer
from benchmarks.measure import Ratio, timed
from benchmarks.peers import peer_programs
from clockbook.arrays.cpg_measures import cpg_statistics
from clockbook.clocks.published import AUDITED
from clockbook.datasets.clocks import find_clock
from clockbook.io.matrix.blood import blood_medians
from clockbook.predicting import predict

N_SCIPY_CPGS = 10_000
N_450K_PROBES = 485_577


def run(scale: float, workdir: Path) -> list[Ratio]:
    return [*_statistics(round(485_000 * scale)), *_clocks(max(round(500 * scale), 2), workdir)]


def _statistics(n_cpgs: int, n_samples: int = 2000) -> list[Ratio]:
    betas = audit_peer.noisy_betas(blood_medians().iloc[:n_cpgs], n_samples, np.float32).T
    rng = np.random.default_rng(1)
    age = pd.Series(rng.uniform(20, 90, n_samples), betas.index)
    case = pd.Series(rng.random(n_samples) < 0.5, betas.index)
    some = betas.iloc[:, :N_SCIPY_CPGS]
    # Each CpG's values lie together, which is the layout that scipy is fastest on.
    groups = [np.ascontiguousarray(some[rows].to_numpy().T) for rows in (case, ~case)]
    expected = mannwhitneyu(*groups, axis=1).pvalue
    np.testing.assert_allclose(cpg_statistics(some, age, case)["p"], expected, rtol=1e-4)

    ours = timed(lambda: cpg_statistics(betas, age, case), repeats=2)
    theirs = timed(lambda: mannwhitneyu(*groups, axis=1), repeats=2).cpu * n_cpgs / some.shape[1]
    size = f"{n_cpgs:,} CpGs × {n_samples:,} samples"
    return [
        Ratio(
            "Three per-CpG statistics vs scipy's mannwhitneyu alone",
            theirs / ours.cpu,
            at_least=10,
            detail=f"{size}: {ours.cpu:.1f} s vs {theirs:.0f} s",
        ),
        Ratio("Their memory beyond the input", ours.peak_mb, "MB", at_most=1000, detail=size),
    ]


def _clocks(n_samples: int, workdir: Path) -> list[Ratio]:
    medians = blood_medians()
    snps = [f"rs{number}" for number in range(N_450K_PROBES - len(medians))]
    medians = pd.concat([medians, pd.Series(0.5, snps)])
    betas = audit_peer.noisy_betas(medians, n_samples)
    # Memory comes from the first call, which also loads the clocks.
    first, ours = (timed(lambda: predict(betas, AUDITED), repeats=n) for n in (1, 3))
    size = f"{n_samples} samples × {len(medians):,} probes"
    ratios = [
        Ratio(
            "Seven clocks, memory beyond the input", first.peak_mb, "MB", at_most=300, detail=size
        )
    ]
    python = peer_programs("biolearn", workdir) / "python"
    medians.to_csv(workdir / "medians.csv")
    arguments = [workdir / "medians.csv", str(n_samples), workdir / "biolearn.csv"]
    printed = subprocess.check_output([python, "-P", audit_peer.__file__, *arguments])
    theirs, their_others = map(float, printed.split())
    sheet = workdir / "people.csv"
    audit_peer.people(betas.columns).to_csv(sheet)
    every = timed(lambda: predict(betas, "all", samples=sheet), repeats=2)
    scores = predict(betas, "all", samples=sheet)
    expected = _as_published(pd.read_csv(workdir / "biolearn.csv", index_col=0))
    # biolearn rounds the intercepts of Horvath, PedBE and Knight.
    tolerance = pd.Series({"horvath": 0.02, "pedbe": 0.06, "knight": 0.03})
    gaps = (scores[expected.columns] - expected).abs().max(skipna=False)
    np.testing.assert_array_less(gaps, tolerance.reindex(gaps.index, fill_value=1e-4), str(gaps))
    speed = Ratio(
        "Seven clocks vs biolearn's six linear ones",
        theirs / ours.cpu,
        at_least=20,
        detail=f"{size}: {ours.cpu:.2f} s ({first.cpu:.2f} s on the first call) vs {theirs:.1f} s",
    )
    speed_of_all = Ratio(
        f"`--clock all`, {scores.shape[1]} clocks, vs biolearn on {expected.shape[1]} of them",
        (theirs + their_others) / every.cpu,
        at_least=20,
        detail=f"{size}: {every.cpu:.2f} s vs {theirs + their_others:.0f} s",
    )
    return [speed, *ratios, speed_of_all]


def _as_published(scores: pd.DataFrame) -> pd.DataFrame:
    """Undo biolearn's days, its logistic scale and the sign of DNAmTL's intercept."""
    logistic = ["bmi", "body_fat", "cholesterol", "hdl", "ldl"]
    return scores.assign(
        bohlin=scores["bohlin"] / 7,
        dnamtl=scores["dnamtl"] + 2 * find_clock("dnamtl").intercept,
        **logit(scores[logistic]),
    )
