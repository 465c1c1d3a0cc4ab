import pandas as pd
import pytest
from scipy import stats

import clockbook as cb


def test_the_correlations_are_scipys(run_chapter, people, array_study, tmp_path):
    samples = people(control=40, arthritis=20)
    ran = run_chapter("cpg_selection", study=array_study(samples))
    controls = samples[samples["group"] == "control"]
    betas = pd.read_csv(tmp_path / "betas.csv", index_col=0)[controls.index]
    lines = pd.DataFrame(
        {"r2": line.rvalue**2, "se": line.stderr, "sd": row.std()}
        for _, row in betas.iterrows()
        for line in [stats.linregress(controls["age"], row)]
    )
    size = cb.find_clock("hannum").weights[betas.index].abs().to_numpy()
    low, high = sorted(
        stats.spearmanr(importance, lines["r2"]).statistic
        for importance in (size / lines["se"], size * lines["sd"])
    )
    assert f"follows age (ρ = {low:.2f} to {high:.2f})".replace("-", "−") in ran.takeaway
    assert "In Hannum" in ran.takeaway
    assert "carry 0% of the weight" in ran.takeaway  # Each CpG was made to age as its weight does.


def test_without_patients_nothing_is_said_of_disease(run_chapter, people, array_study):
    ran = run_chapter("cpg_selection", study=array_study(people(control=30, progeria=1)))
    assert "patients" not in ran.takeaway and "progeria" not in ran.body


@pytest.mark.parametrize("change", [lambda s: s.head(7), lambda s: s.assign(age=45.0)])
def test_too_few_controls_or_ages_are_refused(change, run_chapter, people, array_study):
    with pytest.raises(cb.Unsupported, match="10 controls, of three or more ages"):
        run_chapter("cpg_selection", study=array_study(change(people(control=30))))


def test_misalignment_is_as_reported(run_chapter, downloads):
    table = run_chapter("cpg_selection", study="papers").table("cpg_selection").head(4)
    shares = (100 * table[["misaligned_cpgs", "misaligned_weight"]]).round(1)
    assert shares.to_numpy().tolist() == [[45.9, 39.1], [23.9, 11.2], [40, 40.8], [53.8, 21.3]]
