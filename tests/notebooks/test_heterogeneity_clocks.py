import pytest

import clockbook as cb

CHAPTER, QUICK = "heterogeneity_clocks", {"scores": ["pdr", "fdrp"], "n_trees": 20, "n_repeats": 2}


def test_disorder_predicts_age_and_the_saved_forest_does_too(run_chapter, read_study, tmp_path):
    study, samples = read_study("disorder")
    ran = run_chapter(CHAPTER, study=study, max_loci=10, **QUICK)
    rows = ran.table("read_clocks").set_index("model")
    assert list(rows.index) == ["score_best", "score_elastic_net", "score_ridge", "pdr", "fdrp"]
    ages, row = ran.table("read_predictions").query("model == 'score_best'"), rows.iloc[0]
    first_deal = (ages["predicted"] - ages["age"]).abs().mean()
    assert first_deal in (pytest.approx(row["mae_min"]), pytest.approx(row["mae_max"]))
    assert "heterogeneity alone predicts age" in ran.takeaway
    assert f"error of {(row['mae_min'] + row['mae_max']) / 2:.1f} years" in ran.takeaway
    assert "cap of 10 binds for PDR" in ran.body
    again = cb.predict(tmp_path / "rrbs.csv", ran.out / "clock_rrbs_pdr.csv")
    assert again["pdr"].corr(samples["age"]) > 0.9


@pytest.mark.parametrize(
    ("kind", "said"),
    [("conversion", "conversion changes with age"), ("batch", "batch goes with age"), ("", "")],
)
def test_what_is_not_ageing_is_not_called_so(run_chapter, read_study, kind, said):
    ran = run_chapter(CHAPTER, study=read_study(kind)[0], **QUICK)
    assert "alone predicts age" not in ran.takeaway
    assert said in ran.takeaway
    assert ran.table("read_clocks")["beats_mean_age"].any() == (kind == "conversion")


def test_a_score_without_loci_is_never_named_the_best(run_chapter, read_study):
    study = read_study("mean", n_cpgs=1, depth=60)[0]
    ran = run_chapter(CHAPTER, study=study, **QUICK | {"strong_rho": 0.1})
    assert "PDR" not in ran.takeaway
    assert ran.table("read_clocks").set_index("model").at["pdr", "n_empty_folds"] == 10
    assert "nothing was learned" in run_chapter(CHAPTER, study=study, scores=["pdr"]).takeaway


@pytest.mark.parametrize("own_signal", [True, False])
def test_matrices_tell_disorder_from_the_mean(run_chapter, matrix_study, own_signal):
    study = matrix_study(own_signal=own_signal)[0]
    ran = run_chapter(CHAPTER, study=study, **QUICK)
    assert "heterogeneity alone predicts age" in ran.takeaway
    assert ("still beats guessing" in ran.takeaway) == own_signal
    assert "ME, tuned elastic net (ElasticNetCV)" in ran.body
    assert "| Tuned elastic net |" not in ran.body
    assert "another tissue" not in ran.takeaway + ran.body
    assert "methylation" in set(ran.table("read_clocks")["model"])
    if own_signal:
        assert "ME rises or falls" in run_chapter("heterogeneity_and_age", study=study).takeaway
        ran = run_chapter("minimal_clocks", study=study, **QUICK)
        assert {"minimal_methylation", "me_in_windows"} < set(ran.table("read_clocks")["model"])
        assert "clearly helps" in ran.takeaway
        with pytest.raises(cb.Unsupported, match="Windows need reads or counts"):
            run_chapter("window_clocks", study=study)
