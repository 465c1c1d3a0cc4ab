import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import clockbook as cb
from clockbook.report.plan import checked_outline, plan


def levels(looks):
    values = 0.5 + np.outer(looks - 50, np.resize([0.004, -0.004], 12))
    return pd.DataFrame(values, looks.index, 1000 * np.arange(1, 13))


def test_a_planted_shift_is_found_by_clocks_that_saw_no_patient(run_chapter, count_study, people):
    sheet = people(control=30, progeria=14)
    ill = sheet["group"] == "progeria"
    sheet.loc[ill, "age"] = 20 + (sheet["age"] - 20) / 2
    sheet.loc[sheet.index[~ill][0], "group"] = None
    study = count_study(sheet, levels(sheet["age"] + 15 * ill), depth=400)
    ran = run_chapter("read_groups", study=study, n_repeats=1)

    ages = ran.table("read_predictions").set_index("sample")
    assert sorted(ages.index) == sorted(sheet.index)
    data = ages.assign(ill=1 * ill)[sheet["group"].notna()]
    fit = smf.ols("predicted ~ ill + age + C(fold)", data).fit()
    (row,) = ran.table("read_effects").itertuples()
    assert row.shift == pytest.approx(fit.params["ill"], rel=1e-4)
    assert row.shift == pytest.approx(15, abs=2)
    assert "**progeria**, in rrbs: older than controls" in ran.takeaway
    (design,) = ran.variables["loci"]["window_250"].designs
    assert not any(rows[ill.to_numpy()].any() for rows in design.training_sets.values())


def test_deals_are_averaged_and_a_shallower_group_is_a_doubt(run_chapter, count_study, people):
    sheet = people(control=30, progeria=14)
    ill = sheet["group"] == "progeria"
    methylation = levels(sheet["age"] + 15 * ill)
    depth = np.random.default_rng(0).integers(380, 420, len(sheet)) - 100 * ill
    ran = run_chapter("read_groups", study=count_study(sheet, methylation, depth=depth))

    ages, shifts = ran.variables["fits"]["controls_window_250"].predictions, []
    for number, deal in enumerate(ran.variables["deals"]):
        data = sheet.assign(ill=1 * ill, predicted=ages[number], fold=deal.number)
        shifts.append(smf.ols("predicted ~ ill + age + C(fold)", data).fit().params["ill"])
    row = ran.table("read_effects").iloc[0]
    assert len(set(shifts)) == 3
    expected = [np.mean(shifts), min(shifts), max(shifts)]
    assert row[["shift", "shift_min", "shift_max"]].tolist() == pytest.approx(expected, rel=1e-4)

    gap = smf.ols("depth ~ ill + age", data.assign(depth=depth)).fit().params["ill"]
    checks = ran.table("read_group_quality_rrbs").set_index("measure")
    assert checks.loc["depth", "shift"] == pytest.approx(gap, rel=1e-4)
    assert "Not ruled out: batch and depth." in ran.takeaway


def test_a_clock_that_tells_no_age_gives_no_verdict(run_chapter, count_study, people):
    sheet = people(control=20, ill=8)
    ran = run_chapter("read_groups", study=count_study(sheet, levels(sheet["age"] * 0 + 50)))
    assert "no verdict, as no clock clearly tells" in ran.takeaway


def test_unclear_groups_cost_only_this_chapter(count_study, people, write_study):
    sheet = people(chow=4, fasted=4)
    study = count_study(sheet, levels(sheet["age"]))
    runs, left_out = plan(study, checked_outline(study))
    assert "window_clocks" in [run.chapter.name for run in runs]
    assert "--control" in next(o.left_out for o in left_out if o.chapter.name == "read_groups")

    entry = {"name": "rrbs", "samples": "reads.csv", "control": "chow"}
    assert cb.load_reads(write_study(sequencing=[entry])).with_groups().samples["case"].sum() == 4
    study = write_study(sequencing=[entry], adjust=["weight"])
    with pytest.raises(cb.InputError, match="'adjust' names 'weight'"):
        plan(study, checked_outline(study))
