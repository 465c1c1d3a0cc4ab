import pandas as pd
import pytest

import clockbook as cb


def sheet(labels, ages=50):
    return pd.DataFrame({"donor": "a", "visit": labels, "age": ages})[::-1]


@pytest.mark.parametrize(
    "labels", [["1", "2", "10"], ["Baseline", "week 2", "Week 12"], ["pre", "post"], ["V-1", "V-2"]]
)
def test_names_give_the_order(labels):
    assert cb.stats.visit_order(sheet(labels)) == labels


def test_other_names_go_by_age_or_must_be_stated():
    labels = ["month 6", "year 1", "end"]
    assert cb.stats.visit_order(sheet(labels, [50.5, 51, 52])) == labels
    with pytest.raises(cb.Unsupported, match="order of the visits"):
        cb.stats.visit_order(sheet(labels))
    assert cb.stats.visit_order(sheet(labels), ["month 6", "end"]) == ["month 6", "end"]
    with pytest.raises(cb.InputError, match="No visit is called"):
        cb.stats.visit_order(sheet(labels), ["start"])
