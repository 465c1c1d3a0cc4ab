import numpy as np
import pandas as pd
import pytest

import clockbook as cb

CHAPTER = "minimal_clocks"
QUICK = {"scores": ["pdr", "fdrp"], "compared_bp": [250], "n_trees": 20, "n_repeats": 1}


@pytest.fixture
def counts(people, count_study):
    """A study of 30 lone CpGs, the first of which follows age."""
    samples = people(control=40)[["age"]]
    levels = pd.DataFrame(0.5, samples.index, 10_000 * np.arange(1, 31) + 10)
    levels[10_010] = samples["age"] / 100
    return count_study(samples, levels, depth=200)


def test_counts_give_the_planted_panel_and_no_combination(run_chapter, counts):
    ran = run_chapter(CHAPTER, study=counts, **QUICK)
    assert list(ran.table("read_clocks")["model"]) == [
        "minimal_best",
        "minimal_100_20",
        "minimal_250",
    ]
    ages = ran.table("read_predictions").query("model == 'minimal_best'")
    assert f"error of {(ages['predicted'] - ages['age']).abs().mean():.1f} years" in ran.takeaway
    assert "cannot be tested without reads" in ran.takeaway
    assert "nothing is combined" in ran.body
    assert "cap of 1,000 does not bind" in ran.body
    first = ran.table("minimal_panel_rrbs").iloc[0]
    assert first["start"] <= 10_009 < first["end"]
    assert (first["n_folds"], first["weight"]) == (5, pytest.approx(100, rel=0.2))
    assert (ran.out / "panel_rrbs_minimal_best.bed").exists()


def test_the_verdict_speaks_of_the_chosen_panel(run_chapter, counts, monkeypatch):
    def without_skill(fits):
        reads = next(iter(fits.values() if isinstance(fits, dict) else fits)).cohort
        deal = cb.stats.folds(reads.samples)
        (loci,) = cb.reads.screen(reads, "window_250", deal, min_rho=0).values()
        real = loci.real[0].capped(30)
        real.strength[:, real.loci["start"] < 20_000] = 0
        return cb.reads.cross_validate(
            cb.reads.Lasso(), cb.reads.Screen(reads, (real,), loci.shuffled, 0, 0)
        )

    monkeypatch.setattr(cb.reads, "best_of", without_skill)
    ran = run_chapter(CHAPTER, study=counts, **QUICK)
    assert list(ran.table("read_clocks")["beats_mean_age"]) == [False, True, True]
    assert "the panel chosen in training" in ran.takeaway
    assert "no panel" not in ran.takeaway.lower()


def test_without_windows_nothing_is_learned_or_saved(run_chapter, read_study):
    ran = run_chapter(CHAPTER, study=read_study("")[0], min_rho=1, strong_rho=1, **QUICK)
    assert "nothing was learned" in ran.takeaway
    assert "saved" not in ran.body
    assert not list(ran.out.glob("clock_*"))


def test_scores_add_the_disorder_that_windows_miss(run_chapter, read_study):
    ran = run_chapter(CHAPTER, study=read_study("disorder")[0], **QUICK)
    assert "does not clearly predict age" in ran.takeaway
    assert "clearly helps" in ran.takeaway
    rows = ran.table("read_clocks").set_index("model")
    assert rows.index.is_unique
    assert not {"pdr", "window_100_20", "window_elastic_net"} & set(rows.index)
    assert rows.at["combined", "r2"] > 0.8


def test_conversion_gets_no_credit(run_chapter, read_study):
    ran = run_chapter(CHAPTER, study=read_study("conversion")[0], **QUICK)
    assert "conversion changes with age" in ran.takeaway
    assert "helps" not in ran.takeaway


def test_one_cpg_in_a_read_names_no_best_score(run_chapter, read_study):
    ran = run_chapter(CHAPTER, study=read_study("mean", n_cpgs=1)[0], **QUICK)
    assert ran.table("read_clocks").set_index("model").at["pdr_in_windows", "n_loci"] == 0
    assert "PDR" not in ran.takeaway


def test_reads_too_shallow_to_score_still_give_a_panel_and_a_conversion(run_chapter, read_study):
    ran = run_chapter(CHAPTER, study=read_study("mean", depth=6)[0], **QUICK)
    assert ran.table("read_clocks").set_index("model").at["minimal_best", "r2"] > 0.5
    assert "No score has a strong locus" in ran.takeaway
    assert ran.variables["samples"]["conversion"].mean() == pytest.approx(0.995, abs=0.003)
