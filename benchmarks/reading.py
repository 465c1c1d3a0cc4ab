"""Reading a gzipped matrix of 485,000 CpGs by 300 samples, against ``pandas.read_csv``."""

import gzip
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.measure import Cost, Ratio, run_command, timed
from clockbook.io.matrix.betas import read_betas
from clockbook.io.matrix.blood import blood_medians
from clockbook.io.matrix.numbers import COMPILE_AFTER, NumberParser

N_CPGS, N_SAMPLES = 485_000, 300
DECIMALS = 6


def run(scale: float, workdir: Path) -> list[Ratio]:
    """Scale the number of samples: every clock needs its CpGs, whatever the size."""
    n_samples = max(round(N_SAMPLES * scale), 2)
    path = workdir / f"betas_{N_CPGS}x{n_samples}.csv.gz"
    if not path.exists():
        write_matrix(path, n_samples)
    predict = [Path(sys.executable).with_name("clockbook"), "predict", path]
    peer = timed(lambda: pd.read_csv(path, index_col=0))
    scored = min((run_command(predict) for _ in range(2)), key=lambda cost: cost.wall)
    with (
        tempfile.TemporaryDirectory(dir=workdir) as cache,
        patch.dict(os.environ, CLOCKBOOK_CACHE=cache),
    ):
        first = timed(lambda: read_betas(path))
        second = timed(lambda: read_betas(path), repeats=3)
        scanned = timed(lambda: read_betas(path).to_numpy().sum(), repeats=3)
    size = f"{N_CPGS:,} × {n_samples}"
    return [
        _speed(f"`clockbook predict`, {size} gzipped, start-up included", scored, peer, 2.5),
        Ratio("`clockbook predict`, peak memory", scored.peak_mb, "MB", at_most=1000),
        _speed("Whole matrix, first read", first, peer, 2),
        _speed("Whole matrix, second read", second, peer, 50),
        _speed("Whole matrix, second read and a pass over every value", scanned, peer, None),
        _parser_against_polars(DECIMALS),
        _parser_against_polars(17),
    ]


def _parser_against_polars(decimals: int) -> Ratio:
    """Parse one batch of lines, as the reader does, and require the same floats from both."""
    values = np.random.default_rng(0).random((3000, N_SAMPLES))
    table = pl.DataFrame(values, orient="row")
    text = table.write_csv(include_header=False, float_precision=decimals)
    lines = text.splitlines(keepends=True)
    parser = NumberParser(table.columns, range(N_SAMPLES), ",", "benchmark", COMPILE_AFTER)

    def with_kernel() -> np.ndarray:
        return parser.parse(lines, range(len(lines)))

    def with_polars() -> np.ndarray:
        batch = "".join(lines).encode()
        return pl.read_csv(batch, has_header=False, schema=table.schema).to_numpy(order="c")

    np.testing.assert_array_equal(with_kernel(), with_polars())
    ours, peer = timed(with_kernel, repeats=5), timed(with_polars, repeats=5)
    return Ratio(
        f"The number parser over polars, {decimals} decimals",
        peer.cpu / ours.cpu,
        detail=f"{values.size:,} values: {1e3 * ours.cpu:.0f} ms of CPU against "
        f"{1e3 * peer.cpu:.0f} ms, and the same floats",
    )


def _speed(name: str, ours: Cost, peer: Cost, target: float | None) -> Ratio:
    detail = (
        f"{ours.wall:.2f} s ({ours.cpu:.2f} s of CPU) against "
        f"{peer.wall:.1f} s ({peer.cpu:.1f} s) for `pandas.read_csv`"
    )
    return Ratio(name, peer.wall / ours.wall, at_least=target, detail=detail)


def write_matrix(path: Path, n_samples: int) -> None:
    """Write noisy copies of the blood reference, with one value in a thousand missing."""
    rng = np.random.default_rng(0)
    medians = blood_medians().iloc[:N_CPGS].clip(0.01, 0.99)
    samples = [f"S{number:04}" for number in range(n_samples)]
    partial = path.with_suffix(".partial")
    with gzip.open(partial, "wb", compresslevel=6) as file:
        for start in range(0, len(medians), 10_000):
            block = medians.iloc[start : start + 10_000]
            logits = np.log(block / (1 - block)).to_numpy()[:, None]
            betas = 1 / (1 + np.exp(-rng.normal(logits, 0.3, (len(block), n_samples))))
            betas[rng.random(betas.shape) < 0.001] = np.nan
            table = pl.DataFrame(betas, schema=samples, orient="row", nan_to_null=True)
            table.insert_column(0, pl.Series("cpg", block.index.tolist()))
            text = table.write_csv(
                include_header=start == 0, float_precision=DECIMALS, null_value="NA"
            )
            file.write(text.encode())
    partial.rename(path)
