import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clockbook.arrays.cpg_measures import age_trends, cpg_statistics, mann_whitney
from clockbook.errors import InputError


def cohort(seed, *, digits=12, dtype=np.float64):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(30, 90))
    values = rng.uniform(-0.02, 1.02, (n, 8)).round(digits).astype(dtype)
    values[rng.random(values.shape) < 0.15] = np.nan
    betas = pd.DataFrame(values, index=[f"s{i}" for i in range(n)]).add_prefix("cg")
    age = pd.Series(rng.uniform(20, 90, n), betas.index)
    return betas, age, pd.Series(rng.random(n) < 0.4, betas.index)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("digits", [1, 2, 12])
def test_statistics_equal_scipys_with_gaps_and_ties(digits, dtype):
    betas, age, case = cohort(digits, digits=digits, dtype=dtype)
    found = cpg_statistics(betas, age, case)
    for cpg, column in betas.astype(float).items():
        controls, patients = column[~case].dropna(), column[case].dropna()
        years = age[controls.index]
        line = stats.linregress(years, controls)
        noise = stats.linregress(years, (controls - line.intercept - line.slope * years).abs())
        test = stats.mannwhitneyu(patients, controls, method="asymptotic")
        expected = {
            "n": len(controls),
            "sd": controls.std(),
            "slope": line.slope,
            "intercept": line.intercept,
            "slope_se": line.stderr,
            "r": line.rvalue,
            "noise_r": noise.rvalue,
            "u": test.statistic,
            "p": test.pvalue,
        }
        assert found.loc[cpg, list(expected)].to_dict() == pytest.approx(expected, rel=1e-8)


def test_blocks_and_the_order_of_samples_change_nothing():
    betas, age, case = cohort(0)
    blocks = (betas.iloc[::-1, :3], betas.iloc[:, 3:])
    pd.testing.assert_frame_equal(
        cpg_statistics(iter(blocks), age.sort_values(), case), cpg_statistics(betas, age, case)
    )


def test_neighbouring_floats_are_not_ties():
    betas = pd.DataFrame({"cg1": [0.5, 0.5, np.nextafter(0.5, 1), np.nextafter(0.5, 1)]})
    assert mann_whitney(betas, pd.Series([False, False, True, True]))["u"].item() == 4


def test_what_cannot_be_measured_is_nan():
    betas, age, case = cohort(1)
    betas = betas.assign(cg0=0.1, cg1=np.nan, cg2=betas["cg2"].mask(case))
    found = cpg_statistics(betas, age, case)
    assert found.loc["cg0", ["sd", "slope", "p"]].tolist() == [0, 0, 1]
    assert found.loc[["cg0", "cg1"], ["r", "noise_r"]].isna().all(axis=None)
    assert found.loc[["cg1", "cg2"], "p"].isna().all()
    assert age_trends(betas, age * 0 + 45.1)["r"].isna().all()
    assert age_trends([], age).empty


def test_log_p_stays_finite_where_p_underflows():
    betas = pd.DataFrame({"cg1": np.linspace(0, 1, 4000)})
    found = mann_whitney(betas, betas["cg1"] > 0.5).iloc[0]
    assert found["p"] == 0 and 600 < found["log_p"] < 700


def test_other_scales_and_a_transposed_matrix_are_refused():
    betas, age, case = cohort(2)
    with pytest.raises(InputError, match="M-values"):
        mann_whitney(100 * betas, case)
    with pytest.raises(InputError, match="samples by CpGs"):
        age_trends(betas.T, age)
