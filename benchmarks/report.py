"""Whole reports: the demo from a cold start, an unchanged rerun, and a full-size array."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import Cost, Ratio, run_command
from clockbook.datasets.array_simulator import (
    Disease,
    simulate_betas,
    simulate_methylome,
    simulate_people,
)

CLOCKBOOK = [sys.executable, "-m", "clockbook"]
N_CPGS, N_SAMPLES = 865_000, 2_000
ROWS_PER_BLOCK = 5_000
CELL_TEXT = np.array([f",{value / 1000:.3f}" for value in range(1000)], dtype="S6")


def run(scale: float, workdir: Path) -> list[Ratio]:
    help_seconds = min(run_command([*CLOCKBOOK, "--help"]).wall for _ in range(5))
    return [
        Ratio("`clockbook --help`", help_seconds, "s", at_most=0.3),
        *_demo(workdir),
        *_full_array(scale, workdir),
    ]


def _demo(workdir: Path) -> list[Ratio]:
    with tempfile.TemporaryDirectory(dir=workdir) as scratch:
        env = {"CLOCKBOOK_CACHE": f"{scratch}/cache", "NUMBA_CACHE_DIR": f"{scratch}/numba"}
        command = [*CLOCKBOOK, "build", "demo", "--out", f"{scratch}/report"]
        first, again = (run_command(command, env=env) for _ in range(2))
    return [
        Ratio("Demo, first build", first.wall, "s", at_most=180, detail="nothing compiled yet"),
        Ratio(
            "Demo, rerun over first build",
            again.wall / first.wall,
            at_most=0.2,
            detail=f"{again.wall:.1f} s",
        ),
    ]


def _full_array(scale: float, workdir: Path) -> list[Ratio]:
    n_cpgs = round(N_CPGS * scale)
    full, tenth = (_report(n_cpgs, n, workdir) for n in (N_SAMPLES, N_SAMPLES // 10))
    return [
        Ratio(
            f"Report on {n_cpgs:,} CpGs by {N_SAMPLES:,} samples of text, memory",
            full.peak_mb / 1000,
            "GB",
            at_most=8,
            detail=f"{full.wall:.0f} s; all processes together",
        ),
        Ratio(
            "The same at a tenth of the samples, time",
            tenth.wall / full.wall,
            detail=f"{tenth.wall:.0f} s",
        ),
        Ratio(
            "The same at a tenth of the samples, memory",
            tenth.peak_mb / full.peak_mb,
            detail=f"{tenth.peak_mb / 1000:.1f} GB",
        ),
    ]


def _report(n_cpgs: int, n_samples: int, workdir: Path) -> Cost:
    betas = workdir / f"report_{n_cpgs}x{n_samples}.csv"
    sheet = betas.with_suffix(".samples.csv")
    if not sheet.exists():
        _write_cohort(betas, sheet, n_cpgs, n_samples)
    with tempfile.TemporaryDirectory(dir=workdir) as scratch:
        files = ["--betas", betas, "--samples", sheet, "--out", f"{scratch}/report"]
        return run_command(
            [*CLOCKBOOK, "build", *files], env={"CLOCKBOOK_CACHE": f"{scratch}/cache"}
        )


def _write_cohort(betas: Path, sheet: Path, n_cpgs: int, n_samples: int) -> None:
    """Write simulated blood, padded to the size of an array with CpGs that are only noise."""
    rng = np.random.default_rng(1)
    people = simulate_people("site", n_samples, disease=Disease("ill", granulocytes=1.2), rng=rng)
    direct = (people["group"] == "ill").astype(float)
    blood = simulate_betas(simulate_methylome(rng), people, direct=direct, rng=rng).T

    def lines(names: list[str], thousandths: np.ndarray) -> list[bytes]:
        rows = zip(names, CELL_TEXT[thousandths], strict=True)
        return [name.encode() + cells.tobytes() + b"\n" for name, cells in rows]

    with betas.open("wb") as file:
        file.write(",".join(["cpg", *people.index]).encode() + b"\n")
        file.writelines(lines(list(blood.index), (blood.to_numpy() * 1000).round().astype(int)))
        for start in range(len(blood), n_cpgs, ROWS_PER_BLOCK):
            names = [f"cg9{row:07}" for row in range(start, min(start + ROWS_PER_BLOCK, n_cpgs))]
            level = rng.integers(0, 850, (len(names), 1), dtype=np.int16)
            noise = rng.integers(0, 150, (len(names), n_samples), dtype=np.int16)
            file.writelines(lines(names, level + noise))
    people.to_csv(sheet, index_label="sample")
