"""Chapters 8 and 9 on one cohort without roles, which is what most users bring."""

import re

import numpy as np
import pandas as pd
import pytest

from clockbook.arrays.cells import with_cell_fractions
from clockbook.arrays.cohort import load_cohort
from clockbook.arrays.methods import Rectification, Targeted
from clockbook.arrays.recipes import IR_MFSS, RECTIFIED, SHIFT_RANKED, Recipe
from clockbook.arrays.references import cell_reference
from clockbook.chapters import evaluated_text as text
from clockbook.chapters import held_out, targeted_clock
from clockbook.datasets.studies import open_study
from clockbook.errors import Unsupported
from clockbook.stats.cross_fit import plan_folds
from clockbook.stats.held_out import evaluate

QUICK = {"n_folds": 3, "n_repeats": 1, "n_shuffles": 2}


def simulate(n=240, *, direct=0.0, cells=0.0, batch=0.0):
    rng = np.random.default_rng(0)
    slide = np.arange(n) // 12
    case = rng.random(n) < np.where(slide % 2, 0.8, 0.2)
    sheet = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n).round(1),
            "group": np.where(case, "lupus", "control"),
            "batch": [f"slide{number}" for number in slide],
            "cell_gran": (rng.normal(0.6, 0.05, n) + 0.05 * cells * case).round(3),
        },
        index=[f"s{number:03}" for number in range(n)],
    )
    causes = [(sheet["age"] - 50) / 15, direct * case, sheet["cell_gran"] * 20 - 12]
    values = 0.01 * np.transpose([*causes, batch * (slide % 2)]) @ rng.normal(size=(4, 100))
    values += rng.normal(0.5, 0.02, values.shape)
    return pd.DataFrame(values, sheet.index, [f"cg{k:08}" for k in range(100)]), sheet


def write(folder, betas, sheet):
    folder.mkdir(exist_ok=True)
    betas.T.rename_axis("cpg").reset_index().to_parquet(folder / "betas.parquet")
    sheet.to_csv(folder / "samples.csv", index_label="sample")
    source = "{name: clinic, betas: betas.parquet, samples: samples.csv}"
    (folder / "study.yml").write_text(f"arrays: [{source}]")
    return open_study(folder / "study.yml", part="arrays")


def prose(*groups):
    words = " ".join(sentence for group in groups for sentence in group)
    assert not re.search(r"\bnan\b|GSE|not estimable", words)
    return words


@pytest.mark.parametrize(
    ("cause", "survives"),
    [
        ({"batch": 1.5}, ["plain"]),
        ({"cells": 1.5}, ["plain", "within_batch"]),
        ({"direct": 0.8}, ["plain", "within_batch", "cell_adjusted"]),
    ],
)
def test_each_kind_of_effect_survives_only_the_steps_that_it_should(tmp_path, cause, survives):
    panel = load_cohort(write(tmp_path, *simulate(600, **cause)))
    method = Rectification(panel, (SHIFT_RANKED,))
    if "batch" in cause:  # Controls from both runs would teach the clock to ignore the run.
        first_run = panel.samples["batch"].str[-1].astype(int) % 2 == 0
        panel.samples[["train", "validation"]] &= first_run.to_numpy()[:, None]
    effects = evaluate(method, panel.samples, n_folds=3, n_repeats=1, n_shuffles=0).effects
    effects = effects.loc[SHIFT_RANKED.name].loc[["plain", "within_batch", "cell_adjusted"]]
    assert list(effects.index[effects["d_low"] > 0]) == survives
    assert effects.drop(survives)["d"].abs().lt(0.2).all()


def test_the_models_of_a_fold_owe_nothing_to_the_people_held_out(tmp_path):
    betas, sheet = simulate(direct=0.5)
    panel = load_cohort(write(tmp_path / "a", betas, sheet))
    fold = plan_folds(panel.samples)[0][0]
    assert panel.samples.loc[fold.scored, ["train", "validation"]].any().all()
    spoiled = fold.scored[1:]
    betas.loc[spoiled] = np.random.default_rng(0).random((len(spoiled), 100))
    betas.loc[spoiled, betas.columns[::2]] = np.nan
    sheet.loc[spoiled, ["age", "cell_gran"]] = 99, 0.1
    other = load_cohort(write(tmp_path / "b", betas, sheet))
    for method in (
        lambda panel: Rectification(panel, (RECTIFIED,), n_candidates=60, nets=True),
        lambda panel: Targeted(panel, n_candidates=60),
    ):
        case = panel.samples.loc[fold.training, "case"]
        ages = [method(each)(fold.training, fold.scored)(case) for each in (panel, other)]
        pd.testing.assert_frame_equal(*(each.drop(spoiled) for each in ages))


@pytest.mark.parametrize("patience", [1, 3, 800])
def test_sharing_a_more_patient_search_changes_no_model(tmp_path, patience):
    panel = load_cohort(write(tmp_path, *simulate(direct=0.5)))
    hasty, everyone = Recipe("hasty", "", patience, True, True), panel.samples.index
    alone, shared = (
        Rectification(panel, recipes)(everyone, everyone)(panel.samples["case"])["hasty"]
        for recipes in [(hasty,), (hasty, IR_MFSS)]
    )
    assert shared.to_numpy() == pytest.approx(alone.to_numpy())


def test_both_chapters_report_a_direct_effect(tmp_path):
    study = write(tmp_path, *simulate(direct=0.6))
    paper = held_out.analyse(study, held_out.Parameters(**QUICK))
    ours = targeted_clock.analyse(study, targeted_clock.Parameters(**QUICK))
    assert list(paper.table.columns) == list(ours.table.columns)
    table = pd.concat([paper.table, ours.table]).set_index("model")
    assert table.index.is_unique
    assert set(table["cohort"]) == {"clinic"}
    assert table.loc["targeted", "cell_adjusted_d_low"] > table.loc["mfss", "cell_adjusted_d"]
    frontier = ours.panels[0].frontier.set_index("model")
    assert frontier.loc["rectified_mfss", "cohens_d"] == table.loc["rectified_mfss", "cohens_d"]
    words = prose(
        held_out.answer(paper),
        held_out.describe_panel(paper.panels[0]),
        held_out.describe_nets(paper.panels[0]),
        targeted_clock.answer(ours),
        targeted_clock.describe_frontier(ours.panels[0]),
        targeted_clock.describe_cells(ours.panels[0].tested),
    )
    assert "carry disease signal that the known cell fractions do not explain" in words
    assert "cannot rule out" not in words


def test_without_batches_or_cells_the_report_says_what_it_cannot_rule_out(tmp_path):
    betas, sheet = simulate()
    found = held_out.analyse(
        write(tmp_path, betas, sheet[["age", "group"]]), held_out.Parameters(**QUICK)
    )
    words = prose(held_out.answer(found), text.describe_design(found.panels[0]))
    assert "cannot rule out that patients and controls were processed apart" in words
    assert found.table[["within_batch_d", "cell_adjusted_d"]].isna().all(axis=None)


@pytest.mark.parametrize("n_batches", [1, 6])
def test_when_batch_and_group_coincide_the_effect_cannot_be_estimated(tmp_path, n_batches):
    betas, sheet = simulate()
    sheet["batch"] = sheet["group"] + (np.arange(len(sheet)) % n_batches).astype(str)
    study = write(tmp_path, betas, sheet)
    found = held_out.analyse(study, held_out.Parameters(**QUICK))
    assert "cannot be estimated" in held_out.answer(found)[0]
    prose(held_out.answer(found), held_out.describe_panel(found.panels[0]))
    assert found.table[["within_batch_d", "cohens_d_null_p"]].isna().all(axis=None)
    with pytest.raises(Unsupported, match="cannot be estimated"):
        targeted_clock.analyse(study, targeted_clock.Parameters(**QUICK))


@pytest.mark.parametrize("chapter", [held_out, targeted_clock])
@pytest.mark.parametrize(("n", "change"), [(20, {}), (60, {}), (60, {"group": "control"})])
def test_small_studies_are_left_out_with_what_they_would_need(tmp_path, chapter, n, change):
    betas, sheet = simulate(n)
    with pytest.raises(Unsupported, match="It needs at least"):
        chapter.analyse(write(tmp_path, betas, sheet.assign(**change)), chapter.Parameters())


def test_cell_fractions_come_from_the_sheet_or_else_from_the_betas(tmp_path):
    sheet, reference = simulate(24)[1], cell_reference("450k")
    mix = np.outer(sheet["cell_gran"], np.eye(6)[0]) + np.outer(
        1 - sheet["cell_gran"], np.eye(6)[3]
    )
    betas = pd.DataFrame(mix @ reference.T.to_numpy(), sheet.index, reference.index)
    given, estimated = (
        with_cell_fractions(load_cohort(write(tmp_path / name, betas, table))).samples
        for name, table in {"a": sheet, "b": sheet.drop(columns="cell_gran")}.items()
    )
    assert not given["cells_estimated"].any()
    assert estimated["cells_estimated"].all()
    assert estimated["cell_gran"].to_numpy() == pytest.approx(given["cell_gran"], abs=1e-4)


def test_the_targeted_clock_meets_its_mark_on_held_out_arthritis_slides(downloads):
    panel = load_cohort(open_study("papers", part="arrays")).panels()["age panel"]
    # Most of the validation cohort is left out, to keep this quick.
    samples = panel.samples
    panel = panel.subset(~samples["validation"] | (samples["validation"].cumsum() <= 20))
    found = evaluate(Targeted(panel), panel.samples, n_repeats=1, n_shuffles=0, seed=7)
    assert found.control_mae["targeted"] <= 4.0
    assert found.effects.loc[("targeted", "within_batch"), "d"] >= 0.55
