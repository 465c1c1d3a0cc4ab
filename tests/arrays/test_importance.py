from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clockbook.arrays.cpg_measures import cpg_statistics
from clockbook.arrays.importance import importances, rank_correlations
from clockbook.clocks.clock import Clock
from clockbook.datasets.papers import read_composite


def test_per_cpg_statistics_equal_the_authors(shared, downloads):
    betas, samples = read_composite()
    statistics = cpg_statistics(betas, samples["age"], samples["group"] != "control")
    names = {"r": "r", "r2": "R2", "noise_r2": "het_rs", "importance": "importance"}
    for name in ["Horvath", "Hannum", "Pace", "PhenoAge", "AdaptAge"]:
        expected = pd.read_csv(shared / f"expected/figure1/{name}.csv", index_col="CpG")
        expected = expected[expected["Weight"] != 0]  # The authors rounded one weight away.
        found = importances(Clock(name, expected["Weight"]), statistics)
        columns = names if name.endswith("Age") else names | {"log_p": "log_p"}
        np.testing.assert_allclose(
            found[list(columns)], expected[list(columns.values())], rtol=0, atol=1e-6
        )


def test_importance_and_misalignment_by_hand():
    statistics = pd.DataFrame(
        {"slope": [1, 1, -1], "slope_se": [1, 4, 1], "sd": [1, 4, 1], "r": 0.5, "r2": 0.25}
    )
    clock = Clock("toy", pd.Series([4.0, -2.0, -2.0]))
    table = importances(clock, statistics)
    assert table["importance"].tolist() == [1, 0.125, 0.5]
    assert table["importance_sd"].tolist() == [0.5, 1, 0.25]
    assert table["misaligned"].tolist() == [False, True, False]
    falling = replace(clock, weights=-clock.weights, unit="kb")
    assert importances(falling, statistics)["misaligned"].tolist() == [False, True, False]


def test_rank_correlations_equal_scipys():
    columns = ["importance", "importance_sd", "r2", "noise_r2"]
    table = pd.DataFrame(np.random.default_rng(0).random((40, 4)).round(1), columns=columns)
    found = rank_correlations(table.assign(log_p=np.nan))
    assert len(found) == 4
    for row in found.itertuples():
        expected = stats.spearmanr(table[row.importance], table[row.measure])
        assert (row.rho, row.p) == pytest.approx(tuple(expected))
