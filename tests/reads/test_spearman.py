import numpy as np
import pytest
from scipy.stats import spearmanr

from clockbook.reads._spearman import spearman


@pytest.mark.parametrize("seed", range(3))
def test_equals_scipy_with_ties_gaps_and_subsets(seed):
    rng = np.random.default_rng(seed)
    values = (rng.integers(-3, 4, (40, 30)) / rng.integers(1, 4, (40, 30))).astype(np.float32)
    values[:, :5] = rng.normal(size=(40, 5))
    values[::2] *= -1  # also makes negative zeros, which must tie with zeros
    values[rng.random(values.shape) < 0.25] = np.nan
    age, subsets = rng.integers(20, 32, 40).astype(float), rng.random((5, 40)) < 0.7
    expected = [
        [
            spearmanr(locus[used], age[used]).statistic
            for locus in values.T
            for used in [s & (locus == locus)]
        ]
        for s in subsets
    ]
    np.testing.assert_allclose(spearman(values, age, subsets), expected, atol=1e-12)


def test_undefined_correlations_are_missing():
    nan = np.nan
    constant, absent, two, one_age = [1, 1, 1, 1], [nan] * 4, [nan, nan, 1, 2], [1, 2, 3, nan]
    values = np.array([constant, absent, two, one_age]).T
    assert np.isnan(spearman(values, np.array([5.0, 5, 5, 9]))).all()


def test_a_locus_does_not_depend_on_its_neighbours():
    rng = np.random.default_rng(0)
    values, age = rng.random((12, 2500)), rng.random(12)
    values[(rng.random((12, 500)) < 0.1).repeat(5, axis=1)] = np.nan  # runs with the same gaps
    np.testing.assert_array_equal(spearman(values, age)[:, ::-1], spearman(values[:, ::-1], age))


@pytest.mark.parametrize("n_samples", [256, 900], ids=["single precision", "double precision"])
def test_many_subsets_with_ages_of_their_own_equal_scipy(n_samples):
    rng = np.random.default_rng(0)
    age = rng.normal(size=n_samples).astype(np.float32)
    values = np.column_stack([age, -age, age.round(), rng.integers(0, 5, n_samples)])
    ages = np.array([age] * 20 + [rng.permutation(age), age, rng.permutation(age).round()])
    subsets = rng.random(ages.shape) < 0.7
    subsets[0] = True
    expected = [
        [spearmanr(locus[used], own[used]).statistic for locus in values.T]
        for own, used in zip(ages, subsets, strict=True)
    ]
    np.testing.assert_allclose(spearman(values, ages, subsets), expected, atol=1e-12)
