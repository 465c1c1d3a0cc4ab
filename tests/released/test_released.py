"""What users stored with a release, and what its manual taught, keep working.

Each folder holds simulated files as that release wrote them. Never regenerate one.
"""

import inspect
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pandas as pd
import pytest

import clockbook as cb
from clockbook.reads.tracks import Scoring

STORED = Path(__file__).parent / "0.1.0"
SIGNATURES = [line.split() for line in (STORED / "signatures.txt").read_text().splitlines()]


def stored(name):
    return pd.read_csv(STORED / name, index_col="sample")


def test_an_array_clock_gives_the_same_ages():
    ages = cb.predict(STORED / "betas.csv", STORED / "array_clock.csv")
    pd.testing.assert_frame_equal(ages, stored("array_predictions.csv"), rtol=1e-12)


def test_a_window_clock_and_a_forest_give_the_same_ages():
    clocks = [STORED / "window_clock.csv", STORED / "forest_clock.csv"]
    ages = cb.predict_reads(STORED / "reads.csv", clocks)
    pd.testing.assert_frame_equal(ages, stored("read_predictions.csv"), rtol=1e-12)


def test_a_window_clock_gives_the_same_ages_on_counts_with_cpgs_on_its_edges():
    ages = cb.predict_reads(STORED / "counts.csv", STORED / "window_clock.csv")
    pd.testing.assert_frame_equal(ages, stored("count_predictions.csv"), rtol=1e-12)


def test_a_clock_joins_strands_only_if_its_file_says_so(tmp_path):
    old = cb.load_clock(STORED / "window_clock.csv")
    cb.save_clock(old, tmp_path / "again.csv")
    cb.save_clock(replace(old, measuring=Scoring().measuring(10)), tmp_path / "new.csv")
    before = stored("count_predictions.csv")["window_250"]
    again, new = (
        cb.predict_reads(STORED / "counts.csv", tmp_path / name)["window_250"] - before
        for name in ("again.csv", "new.csv")
    )
    assert again.abs().max() < 1e-9
    assert (new.abs() > 1e-9).to_dict() == {"report": True, "methylkit": True, "coverage": False}


def test_a_study_file_opens_whole():
    study = cb.open_study(STORED / "study.yml")
    samples = cb.load_cohort(study).samples
    assert (study.title, study.seed) == ("Simulated study", 7)
    assert study.clocks == ("lin", STORED / "array_clock.csv")
    assert study.sequencing[0].age_unit == "months"
    assert samples["age"].tolist() == stored("samples.csv")["Alter"].tolist()
    assert samples["case"].tolist() == [False, True] * 4


@pytest.mark.parametrize("line", SIGNATURES, ids=lambda line: line[0])
def test_a_documented_call_still_binds(line):
    """In the list, * marks a keyword-only parameter and = one that has a default."""
    name, *old = line
    signature = inspect.signature(attrgetter(name)(cb))
    own = ["self"] if "." in name else []
    positional = [word.rstrip("=") for word in old if not word.startswith("*")]
    assert list(signature.parameters)[len(own) :][: len(positional)] == positional
    signature.bind(*own, **{word.strip("*="): None for word in old})
    signature.bind(*own, **{word.lstrip("*"): None for word in old if not word.endswith("=")})
