import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

import clockbook as cb
from clockbook.datasets.read_simulator import PLANTED_SETS, simulate_reads

CHAPTER = "heterogeneity_and_age"


def test_planted_loci_and_gene_sets_are_recovered_in_two_cohorts(
    run_chapter, tmp_path, write_study
):
    simulate_reads(tmp_path, seed=3, n_blood=44, n_stem_cells=12)
    entries = [
        {"name": "cells *2*", "samples": "stem_cells.csv"},
        {"name": "blood", "samples": "blood.csv"},
    ]
    study = write_study(sequencing=entries, genes="genes.bed", gene_sets="gene_sets.gmt")
    ran = run_chapter(CHAPTER, study=study, scores=["pdr", "mhl"])

    truth, clusters = pd.read_csv(tmp_path / "truth.csv"), ran.table("score_clusters_blood")
    planted = truth.query("kind != 'stable'")
    assert cb.reads.Regions(clusters).overlap(planted).mean() > 0.7
    assert cb.reads.Regions(planted).overlap(clusters).mean() > 0.85
    terms = ran.table("score_enrichment_blood")["term"].unique()
    assert set(terms[:2]) == set(PLANTED_SETS.values())
    second = pd.read_csv(*ran.out.glob("second_counts_*"))
    assert (second["n_agreeing"] / second["n_shared"]).min() > 0.8


def test_the_count_is_that_of_pandas(run_chapter, read_study):
    study, samples = read_study("disorder")
    ran = run_chapter(CHAPTER, study=study, scores=["pdr"])
    rho = cb.load_reads(study).matrix("pdr").corrwith(samples["age"], method="spearman")
    assert f"at {(rho.abs() >= 0.25).sum()} of 60 loci" in ran.takeaway
    assert "1 follow" in ran.takeaway


def test_conversion_that_goes_with_age_withholds_the_verdict(run_chapter, read_study):
    study, samples = read_study("conversion")
    ran = run_chapter(CHAPTER, study=study, scores=["pdr"])
    assert "conversion goes with age" in ran.takeaway
    assert "rises or falls" not in ran.takeaway
    quality = ran.table("sample_qc").set_index("sample")
    planted = 0.995 - 0.145 * (samples["age"] - 20) / 60
    np.testing.assert_allclose(quality["conversion"], planted, atol=0.03)
    assert (quality["flags"].eq("low conversion") == (quality["conversion"] < 0.95)).all()
    r = ran.table("score_quality_rrbs").set_index("measure").at["conversion", "r"]
    assert r == pytest.approx(pearsonr(quality["conversion"], samples["age"]).statistic)
    assert "person" not in ran.body


def test_batch_alone_gives_no_verdict(run_chapter, read_study):
    ran = run_chapter(CHAPTER, study=read_study("batch")[0], scores=["pdr"])
    assert "batch goes with age" in ran.takeaway
    assert "Within batches, 0 of the 2" in ran.takeaway
    counts = ran.table("score_counts_rrbs").iloc[0]
    assert counts["passing_by_chance"] == pytest.approx(counts["n_passing"], rel=0.3)


def test_scores_without_loci_are_passed_over(run_chapter, read_study):
    study = read_study("nothing", n=12, n_cpgs=1)[0]
    assert "FDRP rises or falls" in run_chapter(CHAPTER, study=study, strong_rho=1).takeaway
    assert "no locus has enough reads" in run_chapter(CHAPTER, study=study, scores=["pm"]).takeaway


@pytest.mark.parametrize("chapter", [CHAPTER, "heterogeneity_clocks"])
def test_counts_are_refused_before_they_are_read(
    run_chapter, people, count_study, monkeypatch, chapter
):
    samples = people(control=20)[["age"]]
    study = count_study(samples, pd.DataFrame(0.5, samples.index, [100, 200]))
    monkeypatch.delattr("clockbook.reads.loading.load_tracks")
    with pytest.raises(cb.Unsupported, match="needs reads"):
        run_chapter(chapter, study=study)
