import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress
from sklearn import metrics

from clockbook.stats.age_error import accuracy


def test_agrees_with_scipy_and_scikit_learn_after_matching_by_label():
    rng = np.random.default_rng(0)
    age = pd.Series(rng.uniform(20, 80, 50))
    predicted = 0.8 * age + rng.normal(5, 4, 50)
    found, line = accuracy(predicted, age[::-1]), linregress(age, predicted)
    assert (found.slope, found.intercept, found.r) == pytest.approx(line[:3])
    assert found.r2 == pytest.approx(metrics.r2_score(age, predicted))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(age, predicted))
    assert found.median_error == pytest.approx(metrics.median_absolute_error(age, predicted))
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(age, predicted))


def test_gaps_are_left_out_and_one_age_has_no_line():
    found = accuracy([41, 43, np.nan], [40, 40, 40])
    assert (found.n, found.bias) == (2, 2)
    assert np.isnan([found.r, found.r2, found.slope]).all()
    assert accuracy([], []).n == 0
