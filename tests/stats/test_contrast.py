import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower

from clockbook.stats.effect_sizes import contrast, detectable_d, q_values, size_label


def test_a_small_case_by_hand():
    found = contrast([1, 2, 3, 4, 5, 6, np.nan], [0, 0, 0, 1, 1, 1, 1])
    assert (found.n_control, found.n_case, found.shift, found.pooled_sd) == (3, 3, 3, 1)
    assert (found.cohens_d, found.label) == (3, "huge")


@pytest.mark.parametrize("seed", range(5))
def test_p_is_welchs(seed):
    rng = np.random.default_rng(seed)
    controls, patients = rng.normal(0, 1, 8), rng.normal(1, 3, 40)
    found = contrast([*controls, *patients], [False] * 8 + [True] * 40)
    assert found.p == pytest.approx(stats.ttest_ind(controls, patients, equal_var=False).pvalue)


def test_the_interval_covers_the_true_d_95_times_in_100():
    rng, case = np.random.default_rng(0), np.arange(60) < 20
    found = [contrast(rng.normal(0.8 * case), case) for _ in range(1500)]
    assert np.mean([each.d_low < 0.8 < each.d_high for each in found]) == pytest.approx(
        0.95, abs=0.02
    )


def test_series_are_matched_by_label():
    values = pd.Series([1.0, 2, 5, 7], list("abcd"))
    case = pd.Series([True, True, False, False], list("dcba"))
    assert contrast(values, case).shift == 4.5


@pytest.mark.parametrize("case", [[0, 0, 0, 0], [0, 0, 0, 1]])
def test_too_few_patients_give_no_effect_and_no_error(case):
    found = contrast([1, 2, 3, 4], case)
    assert np.isnan(found.cohens_d) and found.label == ""


def test_labels_follow_sawilowsky():
    sizes = [0.004, -0.19, 0.2, 0.5, -0.796, 1.2, 2]
    names = ["negligible", "very small", "small", "medium", "large", "very large", "huge"]
    assert list(map(size_label, sizes)) == names


def test_the_detectable_d_has_80_percent_power():
    power = TTestIndPower().power(detectable_d(30, 90), nobs1=30, ratio=3, alpha=0.05)
    assert power == pytest.approx(0.8, abs=1e-4)


def test_q_values_count_only_the_tests_that_were_made():
    q = q_values(pd.Series([0.01, np.nan, 0.04]))
    np.testing.assert_allclose(q, [0.02, np.nan, 0.04])
