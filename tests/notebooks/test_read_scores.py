import numpy as np
import pytest

import clockbook as cb


@pytest.fixture
def one_file(people, read_sheet, write_study):
    """A study of one sample whose CpGs are methylated independently."""

    def write(n_amplicons, simulated=False, **options):
        entry = read_sheet(people(control=1)[["age"]], np.ones((1, n_amplicons)), **options)
        return write_study(sequencing=[entry | {"simulated": simulated}])

    return write


@pytest.mark.parametrize(("n_amplicons", "depth"), [(60, 100), (12, 3000)])
def test_thinning_finds_the_bias_of_pm_and_none_elsewhere(
    run_chapter, one_file, n_amplicons, depth
):
    ran = run_chapter("read_scores", study=one_file(n_amplicons, depth=depth))
    bias = ran.table("read_score_depth_bias").query("5 <= depth <= 15").groupby("score")
    pm = bias.get_group("pm")
    assert pm["thinned"].to_numpy() == pytest.approx((1 - 1 / pm["depth"]) * 15 / 16, abs=0.01)
    assert bias["bias"].mean()[["pm_unbiased", "pdr", "fdrp", "qfdrp"]].abs().max() < 0.015
    assert "moves ME the most" in ran.takeaway
    assert "person" not in ran.body + ran.takeaway
    assert "simulated" not in ran.table("read_score_overview")

    examples = ran.table("read_score_examples")
    assert examples["simulated"].all()
    assert examples["pdr"].tolist() == [1, 0, 1, 0.875]
    assert examples["mhl"].tolist() == pytest.approx([(1 / 2 + 2 / 3) / 10, 0.5, 0.05, 0.1625])


@pytest.mark.parametrize("options", [{"depth": 12}, {"mean": 0, "conversion": 1}, {"n_cpgs": 1}])
def test_a_tiny_or_uniform_file_gets_no_verdict_on_depth(run_chapter, one_file, options):
    ran = run_chapter("read_scores", study=one_file(2, simulated=True, **options))
    assert "depth alone" not in ran.takeaway
    assert "Too few varied sites" in ran.body


def test_shallow_reads_are_refused_without_naming_the_sample(run_chapter, one_file):
    with pytest.raises(cb.Unsupported, match="10 usable reads") as refusal:
        run_chapter("read_scores", study=one_file(3, depth=4))
    assert "person" not in str(refusal.value)


def test_patterns_that_are_not_reads_are_refused():
    with pytest.raises(cb.InputError, match="of one length, as 0s and 1s"):
        cb.reads.score_patterns({"ragged": ["110", "1100"]})
