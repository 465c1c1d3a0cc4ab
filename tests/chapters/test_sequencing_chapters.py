"""Chapters 11 to 14 on planted effects, on real mice, and where there is nothing to find."""

import re

import pandas as pd
import pytest

from clockbook.chapters import heterogeneity_and_age as trends
from clockbook.chapters import heterogeneity_and_age_text as text
from clockbook.chapters import heterogeneity_clocks as forests
from clockbook.chapters import minimal_clocks as minimal
from clockbook.chapters import read_clocks
from clockbook.chapters import window_clocks as windows
from clockbook.datasets.papers import mouse_source
from clockbook.datasets.read_simulator import PLANTED_SETS, simulate_reads
from clockbook.datasets.studies import open_study
from clockbook.errors import Unsupported
from clockbook.reads.cohort import load_read_cohort
from clockbook.reads.predict import predict_reads
from clockbook.reads.regions import Regions
from clockbook.reads.spearman import spearman
from clockbook.reads.tracks import Scoring
from clockbook.study import Study

QUICK = {"scores": ["pdr"], "n_trees": 20}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reads")
    simulate_reads(folder, seed=3, n_blood=44, n_stem_cells=12)
    (folder / "study.yml").write_text(
        "sequencing:\n- {name: cells, samples: stem_cells.csv, simulated: true}\n"
        "- {name: blood, samples: blood.csv, simulated: true}\n"
        "genes: genes.bed\ngene_sets: gene_sets.gmt\n"
    )
    return folder


@pytest.fixture(scope="module")
def study(folder):
    return open_study(folder / "study.yml")


@pytest.fixture(scope="module")
def truth(folder):
    return pd.read_csv(folder / "truth.csv")


@pytest.fixture(scope="module")
def effects(study):
    return trends.analyse(study, trends.Parameters(scores=["pdr", "mhl"]))


def test_planted_loci_and_gene_sets_are_recovered(effects, truth):
    (blood,), (cells,) = effects.main, effects.second
    planted = truth[truth["kind"] != "stable"]
    assert Regions(blood.clusters).overlap(planted).mean() > 0.7
    assert Regions(planted).overlap(blood.clusters).mean() > 0.85
    assert set(blood.enrichment["term"].drop_duplicates().head(2)) == set(PLANTED_SETS.values())
    assert (cells.counts["n_agreeing"] / cells.counts["n_shared"]).min() > 0.8
    assert "simulated" in text.answer(effects)[0]


def test_pdr_finds_the_disorder_that_window_means_miss(effects, truth):
    studied = effects.cohorts[0].studied

    def found(measure, kind):
        matrix = studied.cohort.matrix(measure)
        strong = abs(spearman(matrix.to_numpy(), studied.design.age)[0]) >= 0.5
        loci = matrix.columns[strong].to_frame(index=False)
        return Regions(loci).overlap(truth[truth["kind"] == kind]).mean()

    assert found("pdr", "disorder") > 0.7
    assert found("window_250", "disorder") < 0.05
    assert found("window_250", "mean") > 0.7


def test_a_saved_forest_predicts_a_second_cohort_from_its_reads(study, folder, tmp_path):
    found = forests.analyse(study, forests.Parameters(**QUICK))
    assert list(found.table["cohort"]) == ["blood"]
    assert found.table.at[0, "r2"] > 0.7
    assert "cells" in found.passed_over[0]
    read_clocks.save_clocks(found.cohorts[0].models.values(), tmp_path.joinpath)
    ages = predict_reads(folder / "stem_cells.csv", tmp_path / "clock_blood_pdr.csv")
    assert ages["pdr"].corr(pd.read_csv(folder / "stem_cells.csv", index_col=0)["age"]) > 0.7


def test_minimal_and_combined_clocks(study, truth):
    found = minimal.analyse(study, minimal.Parameters(compared_bp=[], **QUICK))
    (clocks,), table = found.cohorts, found.table.set_index("model")
    assert (table.loc[["minimal_best", "pdr_in_windows", "combined"], "r2"] > 0.6).all()
    assert table["shuffled_r2"].max() < 0.2
    assert Regions(truth[truth["kind"] == "mean"]).overlap(clocks.panel)[0]
    assert clocks.combinations.n_unseen > clocks.combinations.n_strong / 2


def test_when_no_locus_passes_the_chapters_say_so(study, tmp_path):
    none = {"scores": ["pdr"], "min_rho": 1, "strong_rho": 1}
    surveyed = trends.analyse(study, trends.Parameters(**none))
    grown = forests.analyse(study, forests.Parameters(strong_rho=1, **QUICK))
    swept = windows.analyse(study, windows.Parameters(min_rho=1, window_bp=[], compared_bp=[]))
    shrunk = minimal.analyse(study, minimal.Parameters(compared_bp=[], **none))
    answers = [text.answer(surveyed), forests.answer(grown), windows.answer(swept)]
    for sentences in [*answers, minimal.answer(shrunk)]:
        said = " ".join(sentences)
        assert re.search(r"\b[Nn]o (locus|window|panel)", said)
        assert not re.search(r"\bnan\b", said)
    assert read_clocks.save_clocks(shrunk.cohorts[0].all_models, tmp_path.joinpath) == ""


def test_reads_too_shallow_to_score_still_give_windows(study):
    cohort = load_read_cohort(study.sequencing[0], scoring=Scoring(min_depth=10_000))
    assert cohort.left_out.empty
    assert cohort.matrix("pdr").empty
    usual = load_read_cohort(study.sequencing[0])
    pd.testing.assert_frame_equal(cohort.matrix("window_250"), usual.matrix("window_250"))


def test_too_few_samples_are_unsupported(study):
    small = study.model_copy(update={"sequencing": study.sequencing[:1]})
    with pytest.raises(Unsupported, match=r"at least 15 samples.*12 samples"):
        windows.analyse(small, windows.Parameters())


def test_real_mice(downloads):
    study = Study(sequencing=(mouse_source().model_copy(update={"genes": None}),))
    parameters = windows.Parameters(window_bp=[150, 1000, 5000], compared_bp=[])
    (clocks,) = windows.analyse(study, parameters).cohorts
    assert len(clocks.studied.cohort.left_out) == 6
    assert clocks.chosen.row["r2"] >= 0.75
    assert clocks.chosen.row["unit"] == "months"
    assert clocks.table["shuffled_r2"].max() < 0.1
    assert clocks.leak.set_index(["ages", "loci"]).at[("shuffled", "all samples"), "r2"] > 0.25
    with pytest.raises(Unsupported, match="needs reads"):
        forests.analyse(study, forests.Parameters())
