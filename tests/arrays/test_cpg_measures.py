import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clockbook.arrays.cpg_measures import age_trends, cpg_statistics
from clockbook.errors import InputError


def cohort(seed, *, digits=12, dtype=np.float64):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(30, 90))
    values = rng.uniform(0.06, 1, (n, 8)).round(digits).astype(dtype)
    values[rng.random(values.shape) < 0.15] = np.nan
    betas = pd.DataFrame(values, index=[f"s{i}" for i in range(n)]).rename(columns="cg{:08}".format)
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
    betas = pd.DataFrame({"site1": [0.5, 0.5, np.nextafter(0.5, 1), np.nextafter(0.5, 1)]})
    case = pd.Series([False, False, True, True])
    assert cpg_statistics(betas, pd.Series([40] * 4), case)["u"].item() == 4


def test_what_cannot_be_measured_is_nan():
    betas, age, case = cohort(1)
    betas = pd.DataFrame({"site0": 0.1, "site1": np.nan, "site2": betas.iloc[:, 2].mask(case)})
    found = cpg_statistics(betas, age, case)
    assert found.loc["site0", ["sd", "slope", "p"]].tolist() == [0, 0, 1]
    assert found.loc[["site0", "site1"], ["r", "noise_r"]].isna().all(axis=None)
    assert found.loc[["site1", "site2"], "p"].isna().all()
    assert age_trends(betas, age * 0 + 45.1)["r"].isna().all()
    assert age_trends([], age).empty


def test_log_p_stays_finite_where_p_underflows():
    betas = pd.DataFrame({"site1": np.linspace(0, 1, 4000)})
    found = cpg_statistics(betas, betas["site1"], betas["site1"] > 0.5).iloc[0]
    assert found["p"] == 0 and 600 < found["log_p"] < 700


def test_percentages_and_a_transposed_matrix_are_read_as_a_file_would_be():
    betas, age, case = cohort(2)
    pd.testing.assert_frame_equal(
        cpg_statistics(100 * betas.T, age, case), cpg_statistics(betas, age, case)
    )
    with pytest.raises(InputError, match="M-values"):
        cpg_statistics([100 * betas], age, case)
    with pytest.raises(InputError, match="samples as rows"):
        age_trends(betas.T, age)


def test_a_missing_status_is_left_out_and_other_codes_are_refused():
    betas, age, case = cohort(3)
    found = cpg_statistics(betas, age, case.iloc[10:].reindex(case.index))
    pd.testing.assert_frame_equal(found, cpg_statistics(betas[10:], age, case))
    for wrong in (case + 1, case.map({True: "ill", False: "well"})):
        with pytest.raises(InputError, match="True for patients"):
            cpg_statistics(betas, age, wrong)
