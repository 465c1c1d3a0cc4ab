import numpy as np
import pandas as pd
import pytest

from clockbook import load_cohort, predict
from clockbook.clocks.files import save_clock
from clockbook.clocks.published import AUDITED, PUBLISHED, published_clock
from clockbook.clocks.scoring import needed_cpgs
from clockbook.datasets.clocks import PAPER_MODELS, find_clock
from clockbook.errors import InputError
from clockbook.io.matrix.blood import blood_medians
from clockbook.study import ArraySource, Study


@pytest.fixture(scope="module")
def betas():
    medians = blood_medians().reindex(needed_cpgs(map(published_clock, PUBLISHED))).dropna()
    noise = np.random.default_rng(0).normal(0, 0.02, (4, len(medians)))
    return pd.DataFrame((noise + medians.to_numpy()).clip(0, 1), list("abcd"), medians.index)


def test_by_default_every_covered_clock_but_zhang_is_scored(betas):
    assert list(predict(betas)) == [name for name in PUBLISHED if name != "zhang2019"]


@pytest.mark.parametrize(
    "disguise",
    [lambda b: b.T, lambda b: 100 * b, lambda b: b.add_suffix("_TC21"), lambda b: b.iloc[:, ::-1]],
    ids=["transposed", "percent", "epic_v2", "reordered"],
)
def test_the_form_of_a_matrix_changes_no_score(betas, disguise):
    given = disguise(betas)
    before = given.copy()
    pd.testing.assert_frame_equal(predict(given, AUDITED), predict(betas, AUDITED))
    assert given.equals(before)


def test_what_is_filled_or_left_out_is_logged(betas, caplog):
    hannum = published_clock("hannum").weights.abs().sort_values().index
    given = betas[hannum[2:]].copy()
    given.loc["a", hannum[2]] = given.loc["d", hannum[30:]] = np.nan
    found = predict(given)
    assert found["hannum"].notna().tolist() == [True, True, True, False] and found.shape[1] == 1
    assert "hannum: filled 2 of its 71 CpGs in every sample and 1 scattered beta," in caplog.text
    assert "hannum: no score for 1 of 4 samples ('d')" in caplog.text
    assert "Left out damage: 1,08" in caplog.text


def test_a_named_clock_that_cannot_be_scored_is_an_error(betas):
    with pytest.raises(InputError, match=r"cannot be scored with damage: .* of its weight"):
        predict(betas[published_clock("hannum").cpgs], ["hannum", "damage"])
    with pytest.raises(InputError, match="covers no clock"):
        predict(pd.DataFrame({"cg1": [0.1, 0.9], "cg2": [0.5, 0.7]}, index=["a", "b"]))


def test_names_ignore_case_and_a_misspelling_gets_a_hint():
    assert find_clock("Skin-Blood").name == "skin_blood"
    with pytest.raises(InputError, match="Did you mean 'horvath'"):
        find_clock("horvat")


def test_two_clocks_of_one_name_keep_a_column_each(betas, tmp_path):
    (tmp_path / "hannum.csv").write_text(f"cpg,weight\nintercept,1\n{betas.columns[0]},2\n")
    save_clock(published_clock("hannum"), tmp_path / "copy.csv")
    found = predict(betas, ["hannum", tmp_path / "hannum.csv", tmp_path / "copy.csv"])
    assert list(found) == ["hannum", "hannum.csv"]
    np.testing.assert_allclose(found["hannum.csv"], 1 + 2 * betas.iloc[:, 0])


def test_a_study_scores_each_matrix_as_predict_does(betas, tmp_path):
    parts = {"whole": betas[:2], "thinned": betas[2:].T.drop(betas.columns[5::25]).T}
    for name, part in parts.items():
        part.T.to_csv(tmp_path / f"{name}.csv")
        (tmp_path / f"{name}.txt").write_text("sample,age\n{},30\n{},60\n".format(*part.index))
    sources = [
        ArraySource(name=name, betas=tmp_path / f"{name}.csv", samples=tmp_path / f"{name}.txt")
        for name in parts
    ]
    study = Study(arrays=sources, clocks=["lin", "horvath"])
    scores = predict(load_cohort(study))
    assert list(scores) == [*AUDITED, "lin"]
    expected = pd.concat(predict(part, list(scores)) for part in parts.values())
    np.testing.assert_allclose(scores, expected, atol=1e-3)  # A study keeps betas as float32.


@pytest.mark.parametrize("name", PAPER_MODELS)
def test_the_papers_models_apply_their_weights_to_reflected_betas(downloads, name):
    table = pd.read_excel(downloads / PAPER_MODELS[name][0], index_col="Feature", engine="openpyxl")
    rows, beta = table.drop("Intercept"), blood_medians()[table.index.drop("Intercept")]
    reflect = rows.get("Reflect", 0 * beta) == 1
    expected = beta.mask(reflect, 1 - beta) @ rows["Weight"] + table["Weight"]["Intercept"]
    assert predict(beta.to_frame(), name).iloc[0, 0] == pytest.approx(expected)
