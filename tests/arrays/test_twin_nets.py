import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet

from clockbook.arrays.elastic_net import twin_nets
from clockbook.errors import InputError


def plant_shifts(*, like_ageing, seed, n_samples=1000, n_cpgs=100):
    """CpGs that follow age equally well, with shifts from 0 to 0.16."""
    rng = np.random.default_rng(seed)
    age = np.tile(rng.uniform(20, 80, n_samples // 2), 2)
    case = np.repeat([False, True], n_samples // 2)
    slopes = 0.0008 * rng.choice([-1, 1], n_cpgs)
    agrees = 1 if like_ageing else rng.choice([-1, 1], n_cpgs)
    shifts = np.linspace(0, 0.16, n_cpgs) * np.sign(slopes) * agrees
    noise = rng.normal(0, 0.08, (len(age), n_cpgs))
    betas = 0.5 + np.outer(age - 50, slopes) + np.outer(case, shifts) + noise
    return pd.DataFrame(betas.clip(0, 1)), pd.DataFrame({"age": age, "case": case})


def fit(betas, samples, **settings):
    return twin_nets(betas, samples, **({"alphas": [0.01], "l1_ratios": [0.5]} | settings))


def test_weights_are_scikit_learns():
    betas, samples = plant_shifts(like_ageing=True, seed=0, n_samples=200, n_cpgs=30)
    nets = fit(betas, samples, alphas=[0.01, 0.1], l1_ratios=[0.5, 0.9])
    for (l1_ratio, alpha), rows in nets.weights.groupby(["l1_ratio", "alpha"]):
        model = ElasticNet(alpha=alpha, l1_ratio=l1_ratio, tol=1e-10, max_iter=10**5)
        expected = model.fit(betas, samples["age"]).coef_
        np.testing.assert_allclose(rows["weight"], expected, atol=0.05)  # They reach about 20.


@pytest.mark.parametrize("seed", range(2))
def test_only_shifts_that_add_up_cost_their_cpgs_weight(seed):
    adding, cancelling = (
        fit(*plant_shifts(like_ageing=like, seed=seed)).summary.iloc[0] for like in (True, False)
    )
    assert adding["kept_high"] < 0.5 and adding["age_shift"] < adding["twin_age_shift"] / 5
    assert cancelling["weight_kept"] == pytest.approx(1, abs=0.1)


def test_shuffled_labels_show_no_selection():
    betas, samples = plant_shifts(like_ageing=True, seed=0)
    samples["case"] = np.random.default_rng(0).permutation(samples["case"])
    row = fit(betas, samples).summary.iloc[0]
    assert row["kept_low"] < 1 < row["kept_high"]


def test_rows_are_matched_by_label_and_a_missing_status_is_left_out():
    betas, samples = plant_shifts(like_ageing=True, seed=0, n_samples=100, n_cpgs=20)
    careless = samples.assign(case=samples["case"].mask(samples.index < 5))[::-1]
    pd.testing.assert_frame_equal(fit(betas, careless).summary, fit(betas[5:], samples).summary)


@pytest.mark.parametrize("settings", [{"alphas": []}, {"alphas": [0]}, {"l1_ratios": [50]}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        fit(*plant_shifts(like_ageing=True, seed=0, n_samples=40, n_cpgs=5), **settings)
