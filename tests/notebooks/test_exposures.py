from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import yaml

import clockbook as cb
from clockbook.cli import main
from clockbook.parallel import WORKERS_VARIABLE
from clockbook.report.plan import checked_outline, plan


@pytest.fixture
def sheet(people):
    samples, rng = people(control=100, arthritis=60), np.random.default_rng(3)
    return samples.assign(
        **{"Pack years": rng.gamma(2, 5, 160).round(1)},
        Gender=rng.choice(["f", "m"], 160),
        drinks=rng.choice(["never", "daily", "weekly *"], 160, p=[0.2, 0.5, 0.3]),
        batch=rng.choice(list("abcd"), 160),
    )


def with_columns(study, **columns):
    settings = yaml.safe_load(Path(study).read_text())
    settings["arrays"][0]["columns"] = columns
    Path(study).write_text(yaml.safe_dump(settings))
    return study


def scored(study):
    cohort = cb.load_cohort(study)
    return cohort.samples.join(cb.predict(cohort, ["hannum"]))


def test_exposures_and_survival_equal_statsmodels(run_chapter, array_study, sheet):
    rng, years = np.random.default_rng(4), 0.5 * sheet["Pack years"]
    death = rng.exponential(30 * np.exp(-0.25 * years))
    sheet = sheet.assign(months=death.clip(max=12), died=np.where(death < 12, "Yes", "no"))
    study = array_study(sheet, years, exposures=["pack_years", "drinks"], adjust=["Gender"])
    ran = run_chapter("exposures", study=with_columns(study, time="months", event="died"))

    data, found = scored(study), ran.table("exposures").query("clock == 'hannum'")
    fit = smf.ols("hannum ~ pack_years + age + group + sex + batch", data).fit()
    dose = found.set_index("term").loc["pack_years"]
    assert dose["shift"] == pytest.approx(fit.params["pack_years"], rel=1e-5)
    assert dose["shift_low"] < 0.5 < dose["shift_high"]
    assert set(found["contrast"]) == {"per unit", "daily against never", "weekly * against never"}
    assert "**pack_years:** goes with higher scores on Hannum." in ran.takeaway
    assert "daily against never:** no clear link" in ran.takeaway

    ahead = data["hannum"] - smf.ols("hannum ~ age", data[~data["case"]]).fit().predict(data)
    data["z"], given = ahead / ahead.std(), {"status": "event", "strata": "batch", "ties": "efron"}
    cox = smf.phreg("time ~ age + group + sex + z", data, **given).fit()
    row = ran.table("survival").set_index("clock").loc["hannum"]
    expected = np.exp([cox.params[-1], *cox.conf_int()[-1]])
    assert row[["hazard_ratio", "low", "high"]].tolist() == pytest.approx(expected, rel=1e-4)
    assert "risk rises with acceleration on Hannum" in ran.takeaway


def test_survival_counts_donors_once_and_batch_fools_nothing(run_chapter, array_study, people):
    rng, once = np.random.default_rng(5), people(cancer=80)
    plate = np.arange(80) // 20
    once = once.assign(donor=once.index, batch=plate, t=rng.exponential(4.0**-plate), dead=1)
    sheet = pd.concat([once, once.rename(index=lambda name: f"{name}b")])
    study = array_study(sheet, 5 * sheet["batch"])
    ran = run_chapter("exposures", study=with_columns(study, time="t", event="dead"))
    assert ran.table("survival")["n"].max() == 80
    assert "**Survival:** no clear link" in ran.takeaway

    followed = ran.variables["followed"]
    nulls = (followed["batch"].astype(int) + rng.normal(size=80) for _ in range(30))
    z = np.array([np.divide(*ran.variables["cox"](values, followed)) for values in nulls])
    assert 0.65 < z.std() < 1.35


def test_a_hazard_ratio_that_changes_with_time_is_named(run_chapter, array_study, people):
    rng, sheet = np.random.default_rng(6), people(control=400)
    ahead = rng.normal(size=400)
    first_year = rng.exponential(1.5 * np.exp(-1.5 * ahead))
    sheet = sheet.assign(t=np.where(first_year < 1, first_year, 1 + rng.exponential(size=400)))
    study = array_study(sheet.assign(dead=1), 10 * ahead)
    ran = run_chapter("exposures", study=with_columns(study, time="t", event="dead"))
    row = ran.table("survival").set_index("clock").loc["hannum"]
    assert np.log(row[["early", "late"]].astype(float)).tolist() == pytest.approx([1.4, 0], abs=0.3)
    assert "For Hannum, the hazard ratio changes with time." in ran.takeaway


@pytest.mark.parametrize("key", ["adjust", "exposures"])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("drnks", "no column of the sheet.*drinks"),
        ("same", "the same for every sample"),
        ("sparse", "empty for 150 of 160"),
        ("mixed", "holds numbers, but also.*<5"),
        ("code", "160 labels"),
    ],
)
def test_a_useless_column_is_named(array_study, sheet, key, name, message):
    sheet = sheet.assign(same=1, sparse=sheet["age"].head(10), code="x" + sheet.index)
    sheet["mixed"] = ["<5", *sheet["age"].iloc[1:]]
    with pytest.raises(cb.InputError, match=message):
        cb.load_cohort(array_study(sheet, **{key: [name]}))


def test_the_command_stops_before_any_chapter(array_study, sheet, tmp_path, capsys):
    array_study(sheet)
    files = [f"--{name}={tmp_path / name}.csv" for name in ("betas", "samples")]
    for options, message in [
        (["--adjust", "gender", "bmi"], "'adjust' names 'bmi'"),
        (["--exposure", "bmi"], "'exposures' names 'bmi'"),
        (["--adjust", "cells"], "no cell fractions"),
        (["--column", "time=Pack years"], "--column event=NAME"),
        (["--column", "time=Pack years", "--column", "event=drinks"], "Write 1 if it did"),
    ]:
        assert main(["build", *files, "--out", str(tmp_path / "out"), *options]) == 1
        assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out" / "html").exists()


def test_chapters_without_their_columns_start_no_kernel(array_study, sheet):
    study = array_study(sheet)
    reasons = {each.chapter.name: each.left_out for each in plan(study, checked_outline(study))[1]}
    assert "--exposure" in reasons["exposures"]
    assert "'visit'" in reasons["changes"]


def test_a_covariate_reaches_published_and_trained_clocks(
    run_chapter, array_study, sheet, monkeypatch
):
    monkeypatch.setenv(WORKERS_VARIABLE, "1")
    sheet["Pack years"] += 12 * (sheet["group"] == "arthritis")
    study = array_study(sheet, 0.6 * sheet["Pack years"], adjust=["pack_years"])
    data = scored(study)
    fit = smf.ols("hannum ~ case + pack_years + age + batch", data).fit()
    row = run_chapter("residuals", study=study).table("effects").set_index("clock").loc["hannum"]
    assert row["shift"] == pytest.approx(fit.params["case[T.True]"], rel=1e-4)

    def hannum(training, scoring):
        return lambda labels: data[["hannum"]]

    cohort, quick = cb.load_cohort(study), {"n_repeats": 1, "n_shuffles": 0}
    adjusted = cb.evaluate(hannum, cohort, **quick)
    plain = cb.evaluate(hannum, cohort, adjust=[], **quick).table.iloc[0]
    assert adjusted.table["cohens_d"].item() == plain["cohens_d"]
    assert plain["d"] > 1 > 0.4 > abs(adjusted.table["d"].item())
    assert adjusted.by_disease.query("main")["d"].item() == pytest.approx(
        adjusted.table["d"].item()
    )
