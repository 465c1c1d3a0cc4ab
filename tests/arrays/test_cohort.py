import numpy as np
import pandas as pd
import pytest

from clockbook import load_cohort
from clockbook.arrays import cohort as cohort_module
from clockbook.arrays.roles import complete_roles
from clockbook.errors import InputError
from clockbook.study import ArraySource, Study

CPGS = [f"cg{number:08}" for number in range(12)]


def people(n, prefix="s"):
    return pd.DataFrame(
        {
            "age": np.linspace(20, 80, n),
            "group": np.where(np.arange(n) // 2 % 2, "arthritis", "control"),
            "donor": [f"{prefix}-donor{number // 2}" for number in range(n)],
        },
        index=pd.Index([f"{prefix}{number:03}" for number in range(n)], name="sample"),
    )


def write(folder, name, sheet, *, ids=None, cpgs=CPGS, **settings):
    ids = sheet.index if ids is None else ids
    values = np.random.default_rng(len(ids)).random((len(ids), len(cpgs))).round(3)
    betas = pd.DataFrame(values, index=ids, columns=cpgs)
    files = {"betas": folder / f"{name}_betas.csv", "samples": folder / f"{name}.csv"}
    betas.T.to_csv(files["betas"], index_label="cpg")
    sheet.to_csv(files["samples"])
    return ArraySource(name=name, **files, **settings), betas


def test_samples_are_matched_by_id_and_strays_are_listed(tmp_path):
    sheet = people(10)
    source, betas = write(tmp_path, "a", sheet, ids=[*sheet.index[:0:-1], "extra"])
    cohort = load_cohort(Study(arrays=[source]))
    np.testing.assert_allclose(cohort.betas(CPGS), betas.loc[cohort.samples.index], atol=1e-6)
    assert list(cohort.samples.index) == list(sheet.index[1:])
    assert "s000" in " ".join(cohort.notes)
    assert "extra" in " ".join(cohort.notes)


def test_no_matching_sample_names_both_files(tmp_path):
    source, _ = write(tmp_path, "a", people(4), ids=list("wxyz"))
    with pytest.raises(InputError, match=r"a\.csv.*a_betas\.csv"):
        load_cohort(Study(arrays=[source]))


def test_sources_with_other_cpgs_and_the_same_ids_stay_apart(tmp_path, monkeypatch):
    first, first_betas = write(tmp_path, "a", people(6), cpgs=CPGS[:9])
    second, second_betas = write(tmp_path, "b", people(8), cpgs=CPGS[:2:-1])
    cohort = load_cohort(Study(arrays=[first, second]))
    assert list(cohort.cpgs) == CPGS[3:9]
    betas = cohort.betas(CPGS)
    np.testing.assert_allclose(
        betas.loc["a/s001"], first_betas.loc["s001"].reindex(CPGS), atol=1e-6
    )
    np.testing.assert_allclose(
        betas.loc["b/s001"], second_betas.loc["s001"].reindex(CPGS), atol=1e-6
    )
    monkeypatch.setattr(cohort_module, "BLOCK_VALUES", 60)
    pd.testing.assert_frame_equal(pd.concat(cohort.blocks(), axis="columns"), betas[CPGS[3:9]])


@pytest.mark.parametrize("seed", range(3))
def test_one_cohort_is_split_by_donor_whatever_the_order_of_its_sheet(tmp_path, seed):
    sheet = people(200)
    samples, shuffled = (
        load_cohort(Study(arrays=[write(tmp_path, "a", rows)[0]], seed=seed)).samples
        for rows in (sheet, sheet.sample(frac=1, random_state=seed))
    )
    pd.testing.assert_frame_equal(samples, shuffled)
    assert samples[["train", "validation", "shifts", "test"]].sum().tolist() == [50, 20, 140, 60]
    parts = samples.groupby("donor")[["train", "validation", "test"]].any()
    assert parts.sum(axis="columns").max() == 1
    assert not (samples["test"] & samples["shifts"]).any()
    assert not (samples["case"] & (samples["train"] | samples["validation"])).any()


@pytest.mark.parametrize(("without", "who"), [([], "Donors"), (["donor"], "Samples")])
def test_the_note_says_what_was_split(tmp_path, without, who):
    source = write(tmp_path, "a", people(40).drop(columns=without))[0]
    assert f"a: {who} were split at random" in load_cohort(Study(arrays=[source])).notes[-1]


def test_unsaid_roles_are_filled_in():
    assert complete_roles({"a": ["train"], "b": []}) == {
        "a": {"train", "validation"},
        "b": {"audit", "shifts", "test"},
    }


def test_a_donor_in_two_entries_stays_on_one_side(tmp_path):
    first = people(80).assign(group="control")
    again = first.set_axis(first.index + "-again")
    train, _ = write(tmp_path, "a", first, roles=["train", "validation"])
    test, _ = write(tmp_path, "b", again, roles=["test"])
    samples = load_cohort(Study(arrays=[train, test])).samples
    parts = samples.groupby("donor")[["train", "validation", "test"]].any()
    assert parts.sum().tolist() == [20, 8, 12]
    assert (parts.sum(axis="columns") == 1).all()


def test_a_sheet_keeps_its_own_columns_and_small_groups_can_be_left_out(tmp_path):
    sheet = people(40).assign(BMI=np.linspace(18, 30, 40))
    sheet.loc[sheet.index[:8], "group"] = "rare"  # Four donors, twice each.
    cohort = load_cohort(Study(arrays=[write(tmp_path, "a", sheet)[0]]))
    assert cohort.samples["BMI"].tolist() == pytest.approx(sheet["BMI"].tolist())
    assert cohort.without_small_groups().samples.index.equals(sheet.index[8:])
