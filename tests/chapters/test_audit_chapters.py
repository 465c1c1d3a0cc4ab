"""Chapters 1 to 4 on the real composite, and on studies too small or lopsided for them."""

import re

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from clockbook.arrays.clock import MAX_MISSING_WEIGHT
from clockbook.arrays.cohort import load_cohort
from clockbook.arrays.published import published_clock
from clockbook.chapters import cohorts, cpg_selection, elastic_net, residuals
from clockbook.datasets.papers import read_composite
from clockbook.datasets.studies import open_study
from clockbook.errors import Unsupported
from clockbook.study import ArraySource, Study


def analyse(chapter, study):
    return chapter.analyse(study, chapter.Parameters())


@pytest.fixture(scope="module")
def papers(downloads):
    return open_study("papers", part="arrays")


@pytest.mark.parametrize(
    ("clock", "published"),
    [
        ("horvath", "-15.0 17.9 1.46 -1.3 -0.156 3.5e-04"),
        ("hannum", "-7.1 14.5 3.7 0.2 0.04 0.34"),
        ("phenoage", "-18.3 9.8 -4.3"),
        ("adaptage", "-33.4 27.7 -2.8"),
        ("pace_raw_sum", "- - 0.82 0.075 0.38"),  # The paper rounded the weights: 0.822.
    ],
)
def test_table_1_is_reproduced_to_its_last_digit(papers, clock, published):
    row = analyse(residuals, papers).pooled.set_index("clock").loc[clock]
    columns = ["ipr_low", "ipr_high", "control_mean", "shift", "cohens_d", "p"]
    for column, text in zip(columns, published.split(), strict=False):
        if text != "-":
            style = ".1e" if "e" in text else f".{len(text.split('.')[1])}f"
            assert format(row[column], style) == text


def test_the_adjusted_effect_is_statsmodels(papers):
    betas, samples = read_composite()
    data = samples.assign(
        residual=published_clock("hannum").predict(betas) - samples["age"],
        case=(samples["group"] != "control").astype(float),
    )
    model = ols("residual ~ case + age + cohort", data).fit()
    differ = ols("residual ~ case * cohort + age", data).fit().compare_f_test(model)[1]
    row = analyse(residuals, papers).pooled.set_index("clock").loc["hannum"]
    assert row[["adjusted_shift", "ols_p", "cohorts_differ_p"]].tolist() == pytest.approx(
        [model.params["case"], model.pvalues["case"], differ], rel=1e-4
    )


def test_the_effect_within_slides_is_statsmodels(papers):
    cohort = load_cohort(papers).with_role("audit")
    cohort = cohort.subset(cohort.samples["cohort"] == "GSE42861")
    clock = published_clock("horvath")
    data = cohort.samples.assign(predicted=clock.predict(cohort.betas(clock.cpgs)))
    expected = ols("predicted ~ case + age + batch", data).fit().params["case[T.True]"]
    effects = analyse(residuals, papers).effects.set_index(["cohort", "clock"])
    assert effects["within_batch_shift"]["GSE42861", "horvath"] == pytest.approx(expected)


def test_filling_at_the_limit_costs_about_half_the_spread_of_healthy_people(papers):
    limit = analyse(cohorts, papers).filling.set_index("share").loc[MAX_MISSING_WEIGHT]
    assert len(limit) == 4 and (limit["median"] < 0.6 * limit["residual_sd"]).all()
    assert (limit["zero"] > 2 * limit["median"]).all()


def test_misalignment_is_as_reported(papers):
    table = analyse(cpg_selection, papers).clocks.set_index("clock").iloc[:4]
    shares = 100 * table[["misaligned_cpgs", "misaligned_weight"]]
    assert shares.round(1).to_numpy().tolist() == [
        [45.9, 39.1],
        [23.9, 11.2],
        [40, 40.8],
        [53.8, 21.3],
    ]


def small_study(folder, change, *, years_older=0):
    """Write 48 people on Hannum's CpGs, after `change` has edited their sheet."""
    rng, clock = np.random.default_rng(0), published_clock("hannum")
    sheet = pd.DataFrame({"age": rng.uniform(20, 80, 48), "group": ["control", "ill"] * 24})
    sheet = change(sheet.set_index("s" + sheet.index.astype(str)))
    years = sheet["age"] - 50 + years_older * (sheet["group"] == "ill")
    trend = np.outer(years, clock.weights / (clock.weights**2).sum())
    values = clock.means.to_numpy() + trend + rng.normal(0, 0.04, trend.shape)
    pd.DataFrame(values, sheet.index, clock.cpgs).clip(0, 1).T.to_csv(folder / "betas.csv")
    sheet.to_csv(folder / "samples.csv", index_label="sample")
    files = {"betas": folder / "betas.csv", "samples": folder / "samples.csv"}
    return Study(arrays=[ArraySource(name="small", **files)])


@pytest.mark.parametrize(("years", "side"), [(8, "higher"), (-8, "lower")])
def test_a_planted_shift_is_found_with_its_direction(tmp_path, years, side):
    found = analyse(residuals, small_study(tmp_path, lambda sheet: sheet, years_older=years))
    assert found.pooled["adjusted_shift"].item() == pytest.approx(years, abs=2)
    assert f"Patients score {side} on Hannum." in residuals.answer(found)


def test_patients_from_a_cohort_of_their_own_get_no_verdict(tmp_path):
    study = small_study(tmp_path, lambda sheet: sheet.assign(cohort=sheet["group"]), years_older=8)
    assert "cannot tell disease from cohort" in residuals.answer(analyse(residuals, study))[0]
    assert "confounded with cohort" in " ".join(cohorts.answer(analyse(cohorts, study)))


LOPSIDED = {
    "seven people": (lambda s: s.head(7), {cohorts, residuals}),
    "one patient": (lambda s: s.drop(s.index[3::2]), {cohorts, cpg_selection, residuals}),
    "no patients": (lambda s: s.assign(group="control"), {cohorts, cpg_selection, residuals}),
    "one age": (lambda s: s.assign(age=45.0), {cohorts, residuals}),
    "one control": (lambda s: s.drop(s.index[2::2]), {cohorts}),
    "one person": (lambda s: s.head(1), {cohorts}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", LOPSIDED)
def test_a_lopsided_study_gets_what_can_be_said(tmp_path, name):
    change, supported = LOPSIDED[name]
    study = small_study(tmp_path, change)
    for chapter in {cohorts, cpg_selection, elastic_net, residuals} - supported:
        with pytest.raises(Unsupported, match="It needs"):
            analyse(chapter, study)
    for chapter in supported:
        found = analyse(chapter, study)
        writers = [f for key, f in vars(chapter).items() if key.startswith(("answer", "describe"))]
        assert not re.search(r"\b(nan|inf|estimable)\b", str([write(found) for write in writers]))
