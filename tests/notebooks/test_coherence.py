import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import clockbook as cb


def add(folder, shifts):
    """Add samples by CpGs to the betas of a study, and give the result."""
    betas = pd.read_csv(folder / "betas.csv", index_col=0).T + shifts
    betas.T.to_csv(folder / "betas.csv")
    return betas


def test_planted_shifts_cancel_as_regressions_say(run_chapter, people, array_study, tmp_path):
    samples = people(**{"control": 30, "*odd* {name}": 30, "progeria": 1})
    study, clock = array_study(samples), cb.find_clock("hannum")
    case = samples["group"] != "control"
    betas = add(tmp_path, np.outer(case, np.resize([0.03, -0.03], 71)))
    ran = run_chapter("coherence", study=study)

    data = samples.assign(case=case).query("group != 'progeria'")
    terms = clock.weights * [
        smf.ols("beta ~ age + case", data.assign(beta=betas[cpg])).fit().params["case[T.True]"]
        for cpg in clock.cpgs
    ]
    row = ran.table("coherence").set_index("clock").loc["hannum"]
    assert row["cancelled"] == pytest.approx(1 - abs(terms.sum()) / terms.abs().sum(), abs=1e-5)
    assert f"In *odd* {{name}}, some CpGs of Hannum add +{terms.clip(0).sum():.2f}" in ran.takeaway
    assert "progeria" not in ran.body
    free, rectified = ran.table("toy_cancellation")["cancelled"]
    assert free > 0.5 and rectified == pytest.approx(0)


@pytest.mark.parametrize("plates", [False, True])
def test_noise_or_batch_is_not_called_a_signal(plates, run_chapter, people, array_study):
    samples = people(control=30, arthritis=30)
    if plates:
        samples["plate"] = samples["group"].map({"control": "P1", "arthritis": "P2"})
    study = array_study(samples, 10 * plates * (samples["group"] != "control"))
    assert "may be only noise or batch" in run_chapter("coherence", study=study).takeaway


def test_diseases_that_share_only_cell_mix(run_chapter, people, array_study, tmp_path):
    samples, rng = people(control=80, first=30, second=30), np.random.default_rng(1)
    gran = 0.5 + 0.1 * (samples["group"] != "control") + rng.normal(0, 0.05, 140)
    nk = rng.uniform(0.05, 0.1, 140)
    study = array_study(samples.assign(Gran=gran, NK=nk, CD4T=1 - gran - nk))
    add(tmp_path, np.outer(gran - 0.5, rng.normal(0, 0.3, 71)))
    ran = run_chapter("coherence", study=study)
    (row,) = ran.table("shift_correlations").itertuples()
    assert row.r_before > 0.9 and abs(row.r_after) < 0.2
    assert f"correlate at r = {row.r_before:.2f}" in ran.takeaway
    assert "share little else" in ran.takeaway


def test_shared_controls_do_not_relate_two_diseases(run_chapter, people, array_study, tmp_path):
    samples = people(control=20, first=60, second=60)
    study = array_study(samples)
    add(tmp_path, np.random.default_rng(1).normal(0, 0.05, (140, 71)))
    ran = run_chapter("coherence", study=study)
    # Against the same 20 controls, r would be about 0.75.
    assert abs(ran.table("shift_correlations")["r_before"].item()) < 0.3
    assert "how much of that is cell mix is not known" in ran.takeaway


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.assign(group="control"),
        lambda s: s.assign(cohort=s["group"]),
        lambda s: s.assign(age=np.where(s["group"] == "control", 30, 60)),
    ],
)
def test_groups_that_cannot_be_compared_are_refused(change, run_chapter, people, array_study):
    with pytest.raises(cb.Unsupported, match="It needs"):
        run_chapter("coherence", study=array_study(change(people(control=20, ill=20))))
