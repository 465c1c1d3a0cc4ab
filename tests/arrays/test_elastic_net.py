import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from clockbook.arrays.elastic_net import plant_shifts, twin_nets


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
