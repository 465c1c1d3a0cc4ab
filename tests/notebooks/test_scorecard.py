"""The scorecard needs the papers' data, so its verdicts are checked in the stored edition."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clockbook as cb

RESULTS = Path(__file__).parents[2] / "book" / "results"


def test_no_other_study_gets_a_verdict_on_the_papers(run_chapter):
    with pytest.raises(cb.Unsupported, match="papers"):
        run_chapter("scorecard", study="demo")


def test_only_numbers_from_the_same_people_are_reproduced_or_differ():
    card = pd.concat(
        pd.read_csv(RESULTS / f"scorecard_{section}.csv", dtype=str)
        for section in cb.published_values()["section"].unique()
    ).merge(cb.published_values()[["quantity", "basis"]], validate="1:1")
    judged = card["verdict"].isin(["reproduced", "differs"])
    assert judged.equals((card["basis"] == "same") & card["ours"].notna())

    numbers = card.loc[judged, ["published", "ours"]].replace("−", "-", regex=True).astype(float)
    is_close = np.isclose(numbers["ours"], numbers["published"], rtol=0.02, atol=0.051)
    assert is_close[card.loc[judged, "verdict"] == "reproduced"].all()
    assert set(card.query("verdict == 'differs'")["quantity"].str[:7]) == {"Horvath", "Dunedin"}
