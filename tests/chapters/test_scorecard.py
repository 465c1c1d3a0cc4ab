import math

import pytest

from clockbook.chapters import scorecard


@pytest.mark.parametrize(
    ("printed", "value", "margin", "expected"),
    [
        ("-0.16", -0.156, math.nan, True),
        ("1.4", 1.46, math.nan, False),
        ("0.040", 0.042, math.nan, False),
        ("2.0e-4", 3.5e-4, math.nan, False),
        ("8.7e-16", 8.66e-16, math.nan, True),
        ("0.83", 0.75, 0.1, True),
        ("0.83", 0.59, 0.1, False),
        ("<1", 1.01, math.nan, False),
        (">0.8", 0.9, math.nan, True),
    ],
)
def test_agreement_is_judged_at_the_printed_precision(printed, value, margin, expected):
    assert scorecard.agrees(printed, value, margin) is expected


def test_verdicts_follow_our_values_and_stand_ins_test_nothing():
    ours = {
        "residuals/hannum/all/control_mean": 3.69,
        "residuals/horvath/all/control_mean": 1.46,
        "read_clocks/pdr/r2": 0.806,
    }
    table = scorecard.compare(scorecard.published(), ours, full_arrays=False).table
    tested = table[table["verdict"] != "not testable"]
    assert dict(zip(tested["quantity"], tested["verdict"], strict=True)) == {
        "Horvath: control mean": "differs",
        "Hannum: control mean": "reproduced",
    }
    assert (table["reason"].eq("") == table["verdict"].eq("reproduced")).all()
