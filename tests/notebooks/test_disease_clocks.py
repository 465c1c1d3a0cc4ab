"""Chapters 7 to 9, which follow the same clocks from training to their held-out test."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import clockbook as cb

QUICK = {"n_folds": 3, "n_repeats": 1, "n_shuffles": 0}


@pytest.fixture
def blood_study(tmp_path, write_study):
    """Write a study in which each sample's `shift` and granulocytes move 40 ageing CpGs."""

    def write(samples, shift=0.0):
        rng = np.random.default_rng(0)
        cells = samples.reindex(columns=["cell_gran"])["cell_gran"].fillna(0.6)
        causes = np.transpose([(samples["age"] - 50) / 10, shift + 0 * cells, 30 * (cells - 0.6)])
        betas = 0.5 + 0.01 * causes @ rng.normal(size=(3, 40))
        betas += rng.normal(0, 0.015, betas.shape)
        cpgs = [f"cg{number:08}" for number in range(40)]
        pd.DataFrame(betas, samples.index, cpgs).T.to_csv(tmp_path / "betas.csv")
        samples.to_csv(tmp_path / "samples.csv")
        entry = {"name": "clinic", "betas": "betas.csv", "samples": "samples.csv"}
        return write_study(arrays=[entry])

    return write


def ill(samples):
    return samples["group"] != "control"


def d_at_equal_age(residuals, sheet):
    data = sheet.assign(r=residuals)
    pooled_sd = smf.ols("r ~ case", data).fit().scale ** 0.5
    return smf.ols("r ~ case + age", data).fit().params["case[T.True]"] / pooled_sd


def test_two_diseases_have_one_model_and_one_held_out_figure_in_chapters_7_and_8(
    run_chapter, people, blood_study
):
    samples = people(**{"control": 120, "lupus *|x": 50, "gout": 50})
    study = blood_study(samples, 2 * ill(samples))
    first = run_chapter("rectification", study=study, n_repeats=1)
    second = run_chapter("held_out", study=study, n_repeats=1, n_shuffles=0)
    residuals, sheet = second.variables["found"].residuals[0], second.variables["people"]
    d = {name: d_at_equal_age(residuals[name], sheet) for name in ("ir_mfss", "mfss")}
    mae = residuals.loc[~sheet["case"], "ir_mfss"].abs().mean()
    for ran in (first, second):
        assert "IR-mFSS" in ran.takeaway
        assert f" is {d['ir_mfss']:.2f}" in ran.takeaway
        assert f"{d['mfss']:z.2f} for Basic mFSS".replace("-", "−") in ran.takeaway
        assert f"error in controls is {mae:.1f} years" in ran.takeaway
    trained_on = first.variables["samples"].query("train and not case").index
    training_error = first.variables["errors"].loc[trained_on, "ir_mfss"].abs().mean()
    assert f"{training_error:.1f}" != f"{mae:.1f}"
    assert "older in gout and lupus *|x" in second.takeaway
    assert "Not ruled out: batch and cell mix" in second.takeaway
    assert "The folds are by sample" in second.body
    assert second.table("transfer")["unseen_d"].notna().all()

    saved = cb.load_clock(first.out / "clock_ir_mfss.csv")
    controls = first.variables["controls"]
    assert saved.predict(controls).mean() == pytest.approx(samples["age"][~ill(samples)].mean())
    shifts = pd.Series(first.variables["fitted"]["ir_mfss"][0].shifts_, controls.columns)
    assert (saved.weights * shifts).min() > 0


def test_the_one_disease_clocks_are_in_sample_only_for_the_disease_that_is_named(
    run_chapter, people, blood_study
):
    samples = people(control=120, lupus=50, gout=30)
    samples["cohort"] = np.where(samples["group"] == "gout", "west", "east")
    samples.loc[samples.index[~ill(samples)][:40], "cohort"] = "west"
    study = blood_study(samples, 2 * ill(samples))
    ran = run_chapter("rectification", study=study, n_repeats=1, disease="Gout")
    own = ran.table("rectified_effects").query("model == 'one_disease_rectified_mfss'")
    assert own.groupby("disease")["in_sample"].any()[["gout", "lupus"]].tolist() == [True, False]
    with pytest.raises(cb.InputError, match="one of gout, lupus"):
        run_chapter("rectification", study=study, disease="flu")


def test_older_patients_without_a_disease_effect_are_not_called_old(
    run_chapter, people, blood_study
):
    samples = people(control=120, ill=80)
    samples["age"] += 15 * ill(samples)
    study = blood_study(samples)
    ran = run_chapter("held_out", study=study, **QUICK)
    assert "at equal age, Rectified mFSS does not clearly make" in ran.takeaway
    assert ran.table("held_out").set_index("model").loc["mean_age", "cohens_d"] < -0.5
    ran = run_chapter("rectification", study=study, n_repeats=1)
    tested = ran.variables["tested"]
    d = d_at_equal_age(tested.residuals[0]["rectified_mfss"], tested.samples)
    assert f"at equal age, the d of Rectified mFSS is {d:z.2f}".replace("-", "−") in ran.takeaway
    assert "So it makes patients look older" not in ran.takeaway


def test_a_gap_that_is_only_granulocytes_is_named_and_the_rivals_are_recalled(
    run_chapter, people, blood_study, monkeypatch
):
    samples = people(control=130, ill=90).assign(batch=[f"slide{k // 11}" for k in range(220)])
    samples["cell_gran"] = np.random.default_rng(1).normal(0.6, 0.04, 220) + 0.06 * ill(samples)
    samples["cell_lymph"] = 1 - samples["cell_gran"]
    study, settings = blood_study(samples), QUICK | {"n_shuffles": 3}
    rivals = run_chapter("held_out", study=study, **settings).table("held_out").set_index("model")
    monkeypatch.setattr("clockbook.models._label_free.NestedModels", None)
    ran = run_chapter("targeted_clock", study=study, **settings)
    frontier = ran.table("frontier").set_index("model")
    ours, count = frontier.loc["targeted"], frontier.loc["age_plus_cells"]
    assert frontier.loc[rivals.index, "d"].tolist() == rivals["d"].tolist()
    assert 0 < ours["d_low"] < count["d"]
    assert f"{count['d']:.2f} for that clock plus the granulocyte fraction" in ran.takeaway
    assert "At equal cell mix no " in ran.takeaway
    assert "in cohorts that it trained on" in ran.takeaway
    assert "Shuffled freely | Shuffled within batches" in ran.body
    assert cb.load_clock(ran.out / "clock_targeted.csv").ages


def test_a_budget_that_age_alone_exceeds_is_said_to(run_chapter, people, blood_study):
    samples = people(control=100, ill=40)
    study = blood_study(samples, 1.0 * ill(samples))
    ran = run_chapter("targeted_clock", study=study, budget=0.5, **QUICK)
    assert "nothing to spend on disease" in ran.takeaway


def test_groups_on_slides_of_their_own_are_compared_slide_by_slide(
    run_chapter, people, blood_study
):
    samples = people(control=120, ill=80)
    samples["batch"] = samples["group"] + (samples.groupby("group").cumcount() // 10).astype(str)
    ran = run_chapter("targeted_clock", study=blood_study(samples, 1.0 * ill(samples)), **QUICK)
    assert "at equal age, the targeted clock makes patients look older" in ran.takeaway


def test_where_batch_is_group_there_is_no_verdict(run_chapter, people, blood_study):
    samples = people(control=100, ill=40)
    study = blood_study(samples.assign(batch=samples["group"]), 2 * ill(samples))
    assert "No verdict" in run_chapter("rectification", study=study, n_repeats=1).takeaway
    assert "No verdict" in run_chapter("held_out", study=study, **QUICK).takeaway
    with pytest.raises(cb.Unsupported, match="batch alone"):
        run_chapter("targeted_clock", study=study, **QUICK)


def test_with_too_few_controls_to_hold_out_chapter_7_gives_no_verdict(
    run_chapter, people, blood_study
):
    samples = people(control=44, ill=20)
    ran = run_chapter("rectification", study=blood_study(samples, 2 * ill(samples)))
    assert "only a held-out test can give one" in ran.takeaway


@pytest.mark.parametrize("chapter", ["rectification", "held_out", "targeted_clock"])
@pytest.mark.parametrize("n_ill", [0, 3])
def test_without_enough_patients_the_chapters_are_left_out(
    run_chapter, people, blood_study, chapter, n_ill
):
    with pytest.raises(cb.Unsupported, match="10 patients"):
        run_chapter(chapter, study=blood_study(people(control=80, ill=n_ill)))


def test_cell_fractions_of_one_cohort_give_a_verdict_on_its_disease_alone(
    run_chapter, people, blood_study
):
    samples = people(control=140, lupus=50, gout=50)
    samples["cohort"] = np.where(samples["group"] == "gout", "west", "east")
    samples.loc[samples.index[~ill(samples)][:70], "cohort"] = "west"
    cells = pd.Series(np.random.default_rng(1).normal(0.6, 0.04, 240), samples.index)
    known = cells.where(samples["cohort"] == "west")
    study = blood_study(samples.assign(cell_gran=known, cell_lymph=1 - known), 2 * ill(samples))
    ran = run_chapter("targeted_clock", study=study, **QUICK)
    assert "at equal cell mix, which is known in gout, a gap remains in gout" in ran.takeaway
