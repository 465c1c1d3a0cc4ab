import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from clockbook import (
    InputError,
    find_clock,
    list_clocks,
    load_cohort,
    predict,
    read_samples,
    save_clock,
)
from clockbook.cli import main
from clockbook.clocks import published
from clockbook.clocks.published import PUBLISHED, published_names
from clockbook.clocks.scoring import needed_cpgs
from clockbook.datasets.clocks import PAPER_MODELS, shipped_clocks
from clockbook.study import ArraySource, Study
from tests.clocks.outside_scores import PEOPLE, SCORES, simulated_betas

EXPECTED = pd.read_csv(SCORES, index_col="clock")


@pytest.fixture(scope="module")
def betas():
    return simulated_betas(needed_cpgs(shipped_clocks()))


@pytest.fixture
def sheet(tmp_path):
    def write(people=PEOPLE):
        people.to_csv(tmp_path / "sheet.csv", index_label="sample")
        return tmp_path / "sheet.csv"

    return write


def test_all_clocks_equal_omniage(betas, sheet):
    scores = predict(betas, "all", samples=sheet(PEOPLE[::-1]))
    np.testing.assert_allclose(scores[EXPECTED.index].T, EXPECTED, rtol=0, atol=1e-4)
    assert set(published_names()) - set(PUBLISHED) < set(EXPECTED.index)
    assert set(published_names()) - set(scores) == {"zhang2019"} and scores.shape[1] >= 40


def test_the_default_clocks_do_not_load_the_others(betas):
    published._more_clocks.cache_clear()
    assert set(predict(betas)) < set(PUBLISHED)
    assert published._more_clocks.cache_info().misses == 0


def test_all_leaves_out_what_is_not_covered_unless_it_is_named(betas, caplog):
    panel = betas.loc[find_clock("pedbe").cpgs]
    own = replace(find_clock("pedbe"), name="own")
    assert list(predict(panel, ["ALL", own])) == ["pedbe", "own"]
    assert "Left out knight" in caplog.text
    with pytest.raises(InputError, match="cannot be scored with knight"):
        predict(panel, ["all", "knight"])


def test_grimage_takes_ages_in_years_whatever_the_sheet_has(betas, sheet):
    months = pd.DataFrame({"age (months)": PEOPLE["age"] * 12, "Gender": ["female", "Male"] * 2})
    scores = predict(betas, "grimage", samples=read_samples(sheet(months)))
    np.testing.assert_allclose(scores["grimage"], EXPECTED.loc["grimage"], atol=1e-4)


def test_the_command_and_a_cohort_give_grimage_their_sheet(betas, sheet, tmp_path, capsys):
    matrix, samples = tmp_path / "betas.csv", sheet(PEOPLE[::-1])
    betas.loc[find_clock("grimage").cpgs].to_csv(matrix)
    assert main(["predict", str(matrix), "--clock", "grimage", "--samples", str(samples)]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="sample")
    cohort = load_cohort(Study(arrays=[ArraySource(name="one", betas=matrix, samples=samples)]))
    for scores in (printed, predict(cohort, "grimage")):
        np.testing.assert_allclose(
            scores["grimage"][PEOPLE.index], EXPECTED.loc["grimage"], atol=1e-4
        )


def test_grimage_has_no_score_for_a_sample_without_age_or_sex(betas, sheet, caplog):
    people = PEOPLE.assign(sex=["F", None, "F", "M"]).drop("d")
    scores = predict(betas, "grimage2", samples=sheet(people))["grimage2"]
    assert scores.isna().tolist() == [False, True, False, True]
    assert "no score for 2 of 4 samples" in caplog.text


@pytest.mark.parametrize("people", [PEOPLE.assign(sex=[0, 1, 0, 1]), PEOPLE[["age"]]])
def test_grimage_never_guesses_sex(betas, sheet, people):
    with pytest.raises(InputError, match="sex as F or M"):
        predict(betas, "grimage", samples=sheet(people))


def test_grimage_is_never_scored_or_saved_without_its_covariates(betas, tmp_path):
    clock = find_clock("grimage")
    with pytest.raises(InputError, match="--samples"):
        clock.predict(betas)
    with pytest.raises(InputError, match="age and sex"):
        clock.apply(clock.means.to_numpy())
    with pytest.raises(InputError, match="age and sex"):
        save_clock(clock, tmp_path / "grimage.csv")


def test_the_command_lists_every_clock_with_its_terms(capsys):
    assert main(["clocks"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="name")
    assert (
        table.loc[[*published_names(), *PAPER_MODELS]].drop(columns="needs").notna().all(axis=None)
    )
    assert table.index[table["needs"].notna()].tolist() == ["grimage", "grimage2"]
    assert table.loc[["horvath", "hannum"], "terms"].str.contains("patent").all()
    assert (table.loc[["grimage", "grimage2", "crp"], "terms"] == "Research use only").all()


def test_the_catalogue_is_up_to_date():
    table = list_clocks()
    for clock in shipped_clocks():
        about = {"label": clock.label, "unit": clock.unit, "n_cpgs": len(clock.cpgs)}
        about |= clock.provenance
        assert table.loc[clock.name, list(about)].to_dict() == about


def test_listed_coverage_is_the_share_of_weight_in_the_manifest(shared):
    probes = set(pd.read_csv(shared / "arrays/msa.txt.xz", header=None)[0])
    listed = list_clocks()["coverage_msa"]
    for clock in shipped_clocks():
        size = clock.weights.abs()
        on_array = size[[cpg in probes for cpg in clock.cpgs]].sum() / size.sum()
        assert listed[clock.name] == pytest.approx(on_array, abs=1e-4)
