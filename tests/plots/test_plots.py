import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import clockbook as cb
from clockbook.plots.export import export


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_the_noted_error_is_that_of_the_controls_matched_by_label():
    age = pd.Series(np.arange(12.0), list("abcdefghijkl"))
    predicted = (age + np.where(age < 6, 1, 30))[::-1]
    ax = cb.plots.predictions(predicted, age, age >= 6, unit="months")
    assert ax.texts[0].get_text() == "r = 1.00\nMAE = 1.0\nn = 6"
    assert ax.get_xlabel() == "Age (months)"
    assert ax.get_xlim() == ax.get_ylim()


def test_one_age_gives_no_correlation():
    ax = cb.plots.predictions(pd.Series([41.0, 43]), pd.Series([40.0, 40]))
    assert ax.texts[0].get_text() == "MAE = 2.0\nn = 2"


def test_a_group_of_four_is_not_drawn():
    x = pd.Series(np.arange(20.0))
    assert len(cb.plots.scatter(x, x, x < 4).collections[-1].get_offsets()) == 16


def test_intervals_lie_in_their_own_rows():
    table = pd.DataFrame({"clock": ["b", "a"], "d": [1, 2], "d_low": [0, 1.5], "d_high": [2, 3]})
    ax = cb.plots.intervals(table, "d", rows="clock")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "a"]
    assert np.array(ax.collections[0].get_segments()).tolist() == [
        [[0, 0], [2, 0]],
        [[1.5, 1], [3, 1]],
    ]


def test_drawing_and_saving_leave_matplotlibs_settings_alone(tmp_path):
    pyplot.figure()  # Starts the backend.
    before = dict(mpl.rcParams)
    (ax,) = cb.plots.panels(["$a^$ and $"]).values()
    cb.plots.curves(pd.DataFrame({"$b^$": [1, 2]}), ax=ax)
    export(ax, tmp_path / "figure.png", simulated=True)
    assert dict(mpl.rcParams) == before
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".pdf", ".png"]
