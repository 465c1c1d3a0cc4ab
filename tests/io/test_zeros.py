import numpy as np
import pandas as pd
import pytest

from clockbook.io.matrix import zeros
from clockbook.io.matrix.betas import tidy_betas

SCALES = {"beta": lambda b: b, "percent": lambda b: 100 * b, "m": lambda b: np.log2(b / (1 - b))}


def sequenced(betas, depth, seed=0):
    rng = np.random.default_rng(seed)
    reads = 1 + rng.negative_binomial(3, 3 / (2 + depth), betas.shape)
    return pd.DataFrame(rng.binomial(reads, betas) / reads, betas.index, betas.columns)


def assert_same(betas, expected):
    np.testing.assert_allclose(betas, expected[betas.columns], rtol=1e-6)


@pytest.mark.parametrize("scale", SCALES)
def test_zeros_written_for_gaps_are_gaps(read, blood, scale):
    gappy = blood.mask(np.random.default_rng(1).random(blood.shape) < 0.03)
    gappy.loc["a"] = np.nan
    betas = read(SCALES[scale](gappy).fillna(0))
    assert_same(betas, gappy)
    assert "zeros as missing" in betas.attrs["notes"][0]


def test_one_zero_is_judged_by_its_probe_even_far_down_the_file(blood):
    late = blood.iloc[:, 600:].mean()
    blood.loc["b", [late.idxmin(), late.idxmax()]] = 0
    expected = blood.copy()
    expected.loc["b", late.idxmax()] = np.nan
    assert_same(tidy_betas(blood), expected)
    assert_same(tidy_betas(blood.add_suffix("_TC21"), cpgs=late.index), expected)


@pytest.mark.parametrize("depth", [1, 5, 30, 300])
def test_the_zeros_of_sequencing_are_left_alone(read, blood, depth):
    shares = sequenced(blood, depth)
    betas = read(shares)
    assert (shares == 0).any(axis=None) and betas.attrs["notes"] == ()
    assert_same(betas, shares)


def test_zeros_at_the_floor_of_an_array_are_kept_wherever_they_fall(blood):
    usual = blood.mean()
    blood[usual.idxmin()] = 0.0
    blood[(usual - 0.3).abs().idxmin()] = [0.3, 0.1, 0.02, 0]
    blood.loc["a", usual.iloc[:500].idxmax()] = 0.0
    assert_same(tidy_betas(blood), blood)


def test_one_sample_may_write_its_gaps_as_zeros(blood):
    many = pd.concat([blood] * 20, ignore_index=True)
    many.iloc[7, ::10] = np.nan
    assert_same(tidy_betas(many.fillna(0)), many)


def test_an_empty_sample_among_sequenced_ones_is_missing(blood):
    shares = sequenced(blood, 10)
    shares.loc["c"] = np.nan
    assert_same(tidy_betas(shares.fillna(0)), shares)


def test_zeros_at_loci_with_no_usual_value_are_left_alone(blood):
    shares = sequenced(blood, 5).set_axis([f"chr1:{i}" for i in range(800)], axis="columns")
    assert_same(tidy_betas(shares), shares)


def test_a_matrix_without_zeros_never_loads_the_medians(blood, monkeypatch):
    monkeypatch.delattr(zeros, "usual_betas")
    assert_same(tidy_betas(blood), blood)
