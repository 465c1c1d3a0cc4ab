import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet

import clockbook as cb

SETTINGS = {"alphas": [0.01], "l1_ratios": [0.5], "min_r": 0, "max_r": 1}


def test_cpgs_that_the_disease_ages_lose_weight(run_chapter, people, array_study, tmp_path):
    samples = people(control=100, arthritis=100)
    study = array_study(samples)
    betas = pd.read_csv(tmp_path / "betas.csv", index_col=0).T
    signs = np.sign(cb.find_clock("hannum").weights[:8])
    betas[signs.index] += np.outer(samples["group"] != "control", 0.1 * signs)
    betas.T.to_csv(tmp_path / "betas.csv")
    ran = run_chapter("elastic_net", study=study, **SETTINGS)

    net = ElasticNet(alpha=0.01, l1_ratio=0.5, tol=1e-10, max_iter=10**5).fit(betas, samples["age"])
    weights = ran.table("elastic_net_weights").set_index("cpg")["weight"]
    np.testing.assert_allclose(weights[betas.columns], net.coef_, atol=0.05)
    assert "less weight, at 1 of 1 setting tried" in ran.takeaway


def test_without_a_shift_there_is_no_sign(run_chapter, people, array_study):
    ran = run_chapter("elastic_net", study=array_study(people(control=50, ill=50)), **SETTINGS)
    assert "no clear sign" in ran.takeaway
    adding, cancelling = ran.table("elastic_net_planted")["weight_kept"]
    assert adding < 0.5 and cancelling == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.assign(group="control"), "20 patients"),
        (lambda s: s.assign(cohort=s["group"]), "holds both"),
        (lambda s: s.assign(age=45.0), "20 CpGs"),
    ],
)
def test_a_lopsided_study_is_refused(change, message, run_chapter, people, array_study):
    with pytest.raises(cb.Unsupported, match=message):
        run_chapter("elastic_net", study=array_study(change(people(control=24, ill=24))))
