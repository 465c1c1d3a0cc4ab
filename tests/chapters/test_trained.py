"""Chapters 5 to 7, and the recipes behind them, on a small study with planted effects."""

import re

import numpy as np
import pandas as pd
import pytest

from clockbook.arrays import cohort
from clockbook.arrays.coherence import coherence as split_shift
from clockbook.arrays.recipes import candidates, cohort_shifts
from clockbook.chapters import coherence, mfss, rectification, rectification_text
from clockbook.errors import InputError, Unsupported
from clockbook.study import read_study

CPGS = [f"cg9{number:07}" for number in range(60)]
SNP, GAPPY = "rs123456", "cg99999999"


def write_study(folder, *, n_controls=160, diseases=("arthritis",) * 120, more=""):
    rng = np.random.default_rng(0)
    groups = np.array(["control"] * n_controls + list(diseases))
    age, ids = rng.uniform(20, 80, len(groups)), [f"s{i:03}" for i in range(len(groups))]
    trend = np.outer(age - 50, rng.normal(0, 2e-3, len(CPGS)))
    shift = np.outer(groups != "control", rng.normal(0, 0.02, len(CPGS)))
    betas = pd.DataFrame(0.5 + trend + shift + rng.normal(0, 0.04, trend.shape), ids, CPGS)
    betas[SNP], betas[GAPPY] = age / 100, np.where(rng.random(len(age)) < 0.5, np.nan, age / 100)
    betas.clip(0, 1).T.to_csv(folder / "betas.csv")
    pd.DataFrame({"sample": ids, "age": age, "group": groups}).to_csv(folder / "s.csv", index=False)
    text = "arrays:\n- {name: clinic, betas: betas.csv, samples: s.csv}\n" + more
    (folder / "study.yml").write_text(text)
    return read_study(folder / "study.yml")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


def test_screening_in_blocks_ranks_on_training_controls_without_snps_or_gappy_probes(
    study, monkeypatch
):
    monkeypatch.setattr(cohort, "BLOCK_VALUES", 2000)
    people = cohort.load_cohort(study)
    train = people.with_role("train")
    r = train.betas(CPGS).corrwith(train.samples["age"]).abs()
    assert candidates(people, 25).tolist() == r.nlargest(25).index.tolist()


def test_mfss_is_judged_on_test_controls_and_says_what_genes_need(study):
    found = mfss.analyse(study, mfss.Parameters())
    (fit,) = found.panels
    controls = cohort.load_cohort(study).with_role("test")
    controls = controls.subset(~controls.samples["case"])
    for name, clock in [("mfss", fit.model.clock), ("elastic_net", fit.net)]:
        errors = clock.predict(controls.betas(CPGS)) - controls.samples["age"]
        assert fit.pooled.loc[name, "mae"] == pytest.approx(errors.abs().mean())
        assert errors.abs().mean() < 4
    assert f"{len(controls)} unseen controls" in mfss.answer(found)[0]
    assert "probe_genes" in fit.genes.describe("mFSS")[0]


def test_chosen_cpgs_get_their_genes(tmp_path):
    genes = pd.DataFrame({"cpg": CPGS, "gene": [f"G{cpg[-2:]}" for cpg in CPGS]})
    genes.to_csv(tmp_path / "genes.csv", index=False)
    study = write_study(tmp_path, more="probe_genes: genes.csv\n")
    annotated = mfss.analyse(study, mfss.Parameters(n_candidates=10)).panels[0].genes
    assert (annotated.cpgs["gene"] == "G" + annotated.cpgs.index.str[-2:]).all()
    assert "gene_sets" in annotated.describe("mFSS")[1]


def test_planted_shifts_exceed_shuffled_ones_and_the_toy_is_cured(study):
    found = coherence.analyse(study, coherence.Parameters())
    assert found.table["over_chance"].min() > 2
    assert found.example_shifts.iloc[0] > 0 > found.example_shifts.iloc[1]
    free, rectified = found.toy.coherences.values()
    assert free.cancelled > 0.9
    gaps = found.toy.residuals.groupby("case").mean().diff().iloc[1]
    assert gaps["rectified"] == pytest.approx(rectified.age_shift) == rectified.upward


def test_rectified_clocks_are_coherent_and_in_sample_results_are_marked(study):
    found = rectification.analyse(study, rectification.Parameters())
    (own,) = found.panels
    teachers = cohort.load_cohort(study).with_role("shifts")
    shifts = cohort_shifts(teachers, pd.Index(CPGS), "adjusted")
    for name in own.main:
        assert split_shift(own.models[name].model.clock.weights, shifts).downward == 0
    taught, tested = own.trials
    assert taught.effects["in_sample"].tolist() == [False, True, True]
    assert not tested.effects["in_sample"].any()
    assert tested.effects.loc["shift_ranked_mfss", "d_low"] > 0
    in_sample = taught.effects.loc[own.main, "cohens_d"]
    np.testing.assert_allclose(in_sample, own.held_out["in_sample_d"], atol=1e-6)
    headline, *rest = rectification_text.answer(found)
    assert f"{own.held_out['shifts_held_out_d'].iloc[0]:.2f} when they are held out" in headline
    assert not re.search(r"\bnan\b", " ".join(rest))


def test_several_diseases_are_pooled_for_ir_mfss_and_one_can_be_named(tmp_path):
    study = write_study(tmp_path, diseases=["gout"] * 70 + ["lupus"] * 50)
    (own,) = rectification.analyse(study, rectification.Parameters(disease="Lupus")).panels
    assert own.models["one_disease_rectified_mfss"].diseases == ("lupus",)
    assert own.models["ir_mfss"].diseases == ("gout", "lupus")
    with pytest.raises(InputError, match="Did you mean 'lupus'"):
        rectification.analyse(study, rectification.Parameters(disease="lupos"))


@pytest.mark.parametrize(
    ("chapter", "shape", "need"),
    [
        (mfss, {"n_controls": 10}, "20 controls to train on"),
        (coherence, {"diseases": ["gout"] * 3}, "160 controls and 3 patients"),
        (rectification, {"diseases": []}, "0 patients"),
    ],
)
def test_small_studies_are_told_what_a_chapter_needs(tmp_path, chapter, shape, need):
    with pytest.raises(Unsupported, match=need):
        chapter.analyse(write_study(tmp_path, **shape), chapter.Parameters())
