import numpy as np
import pandas as pd
import pytest
import yaml

import clockbook as cb
from clockbook.clocks.references import cell_reference
from clockbook.datasets.files import write_cohort


@pytest.fixture
def load(tmp_path):
    """Write sources, each as its betas and its sheet, and load them as one cohort."""

    def write(**sources):
        entries = []
        for name, (betas, sheet) in sources.items():
            write_cohort(betas, sheet, tmp_path / f"{name}.parquet", tmp_path / f"{name}.csv")
            entries.append({"name": name, "betas": f"{name}.parquet", "samples": f"{name}.csv"})
        (tmp_path / "study.yml").write_text(yaml.safe_dump({"arrays": entries}))
        return cb.load_cohort(tmp_path)

    return write


def measure(people, prefix="s", seed=0):
    """Give an array for each of these people, numbered below 100, and a sheet of their ages."""
    rng = np.random.default_rng(0)
    age, genes = rng.uniform(20, 80, 100).round(1), rng.normal(0, 0.04, (100, 600))
    true = 0.5 + genes + np.outer(age - 50, rng.normal(0, 0.001, 600))
    noise = np.random.default_rng(seed).normal(0, 0.01, (len(people), 600))
    ids = [f"{prefix}{number:02}" for number in range(len(people))]
    betas = pd.DataFrame(true[people] + noise, ids, [f"cg9{number:07}" for number in range(600)])
    return betas, pd.DataFrame({"age": age[people]}, ids)


def donors(cohort):
    return sorted(
        list(ids) for ids in cohort.samples.groupby("donor").groups.values() if len(ids) > 1
    )


def test_unlinked_repeats_become_one_donor_on_one_side_of_the_split(load):
    cohort = load(a=measure([*range(30), 0, 1, 1]))
    assert donors(cohort) == [["s00", "s30"], ["s01", "s31", "s32"]]
    assert (cohort.samples.groupby("donor")[["train", "test"]].nunique() == 1).all(axis=None)
    assert any("s00, s30 match" in note and "one donor" in note for note in cohort.notes)


def test_a_repeat_is_found_in_a_source_that_was_normalised_differently(load):
    betas, sheet = measure([3, *range(50, 70)], "t", seed=1)
    shift = np.random.default_rng(2).normal(0, 0.05, 600)
    assert donors(load(a=measure(range(30)), b=(betas + shift, sheet))) == [["s03", "t00"]]


def test_neighbours_in_age_and_batch_are_not_repeats(load):
    rng, (betas, sheet) = np.random.default_rng(1), measure(range(40))
    betas[:] = 0.5 + np.outer(sheet["age"] - 50, rng.normal(0, 0.002, 600))
    betas += rng.normal(0, 0.001, betas.shape)
    assert "donor" not in load(a=(betas, sheet)).samples
    betas, sheet = measure(range(40))
    betas.iloc[:2] += rng.normal(0, 0.07, 600)
    assert "donor" not in load(b=(betas, sheet)).samples


def test_a_swap_is_flagged_and_merges_no_donors(load):
    betas, sheet = measure([*range(15), 1, 0, *range(2, 15)])
    sheet["donor"] = [f"d{number % 15}" for number in range(30)]
    cohort = load(a=(betas, sheet))
    assert cohort.samples["donor"].to_dict() == sheet["donor"].to_dict()
    matches = cb.arrays.sample_quality(cohort, {})["matches"].dropna()
    assert matches.to_dict() == {"s00": "s16", "s16": "s00", "s01": "s15", "s15": "s01"}
    assert sum("swap" in note for note in cohort.notes) == 2


def test_twins_with_several_visits_stay_two_donors(load):
    betas, sheet = measure([0, *range(14)] * 2)
    sheet["donor"] = [f"d{number % 15}" for number in range(30)]
    assert load(a=(betas, sheet)).samples["donor"].to_dict() == sheet["donor"].to_dict()


def test_two_donor_names_for_one_person_become_one(load):
    betas, sheet = measure([*range(20), 0])
    cohort = load(a=(betas, sheet.assign(donor="d" + sheet.index)))
    assert donors(cohort) == [["s00", "s20"]]


def test_each_kind_of_bad_array_gets_its_flag_and_no_other_array_does(load):
    rng, clock = np.random.default_rng(0), cb.find_clock("hannum")
    betas, sheet = measure(range(40))
    cells = cell_reference("450k")
    blood = rng.dirichlet(np.full(6, 50), 40) @ cells.to_numpy().T
    blood[2] = np.where(cells.index.isin(clock.cpgs), blood[2], 1 - blood[2])
    slopes = np.sign(clock.weights) / clock.weights.abs().sum()
    aged = 0.5 + np.outer(sheet["age"] - 50 + rng.normal(0, 2, 40), slopes)
    betas = betas.join(pd.DataFrame(blood, betas.index, cells.index))
    betas = betas.combine_first(pd.DataFrame(aged, betas.index, clock.cpgs))
    own = betas.columns[betas.columns.str.startswith("cg9")]
    betas.loc["s00", own[:200]] = np.nan
    betas.loc["s01", own] = rng.random(len(own))
    sheet.loc["s03", "age"] += 45
    cohort = load(a=(betas, sheet))
    quality = cb.arrays.sample_quality(cohort, {"hannum": clock})
    assert quality.query("flags != ''")["flags"].to_dict() == {
        "s00": "many missing values",
        "s01": "outlier",
        "s02": "outlier; unlike blood",
        "s03": "implausible age",
    }
    assert quality["missing"]["s00"] == pytest.approx(200 / betas.shape[1])


def test_a_check_that_cannot_be_made_is_not_passed(load):
    checks = cb.arrays.sample_checks(load(a=measure(range(3))), {})
    assert checks.columns[checks.notna().any()].tolist() == ["many missing values"]


def test_the_real_pairs_are_all_found_without_their_donors(load, downloads):
    known = cb.load_replicates("papers")
    found = load(a=(known.betas(known.cpgs), known.samples[["age"]]))
    assert len(donors(known)) == 36
    assert donors(found) == donors(known)
    assert "donor" not in cb.load_cohort("papers").samples
