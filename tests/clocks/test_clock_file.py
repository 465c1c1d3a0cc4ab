import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from clockbook.clocks.clock import Clock
from clockbook.clocks.files import load_clock, save_clock
from clockbook.clocks.published import published_clock
from clockbook.errors import InputError
from clockbook.io.matrix.blood import blood_medians

FORMAT_1 = """\
# format: clockbook clock 1
# kind: array
# name: mine
# label: My clock
# unit: years
# transform: horvath
# normalisation: none
# trained on: 12 people, 5%2C =1
cpg,weight,mean
intercept,0.5,
cg00000029,2,0.25
ch.2.30415474F,-1,0.75
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "weights.csv").write_text(text, encoding=encoding)
        return tmp_path / "weights.csv"

    return write


def test_format_1_opens_in_every_release(write):
    clock = load_clock(write(FORMAT_1))
    assert (clock.name, clock.label) == ("mine", "My clock")
    assert clock.provenance == {"trained on": "12 people, 5, =1"}
    assert clock.apply(clock.means.to_numpy()) == pytest.approx(21 * 0.25 + 20)


@pytest.mark.parametrize("n_cpgs", [0, 1, 50])
def test_a_saved_clock_comes_back_to_the_last_digit(tmp_path, n_cpgs):
    rng = np.random.default_rng(n_cpgs)
    cpgs = pd.Index([f"cg{number:08}" for number in range(n_cpgs)], dtype="str")
    weights = pd.Series(rng.normal(size=n_cpgs) * 10.0 ** rng.integers(-9, 9, n_cpgs), cpgs)
    clock = Clock("trained", weights, rng.normal(), pd.Series(rng.random(n_cpgs), cpgs))
    save_clock(clock, tmp_path / "clock.csv")
    assert load_clock(tmp_path / "clock.csv").fingerprint == clock.fingerprint


@pytest.mark.parametrize("text", ["a\n# transform: none", ' "x",=1+1; @y,', "50%25 é", "a\tb "])
def test_text_in_the_header_stays_text(tmp_path, text):
    clock = replace(published_clock("skin_blood"), label=text, provenance={"kind": text})
    save_clock(clock, tmp_path / "clock.csv")
    loaded = load_clock(tmp_path / "clock.csv")
    assert (loaded.label, loaded.transform) == (text, "horvath")
    assert list(loaded.provenance.values()) == [text]
    rows = csv.reader((tmp_path / "clock.csv").read_text(encoding="utf-8").splitlines())
    assert not any(cell.strip().startswith(("=", "@")) for row in rows for cell in row)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_clock_survives_a_spreadsheet(tmp_path, write, separator, quoting):
    rows = [[*row, "", ""][:3] for row in csv.reader(FORMAT_1.splitlines())]
    with (tmp_path / "again.csv").open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows)
    again, clock = load_clock(tmp_path / "again.csv"), load_clock(write(FORMAT_1))
    assert replace(again, provenance=clock.provenance).fingerprint == clock.fingerprint


@pytest.mark.parametrize(
    "text",
    [
        "cpg,weight\nintercept,3\ncg00000029,1.5\ncg00000108,-2\n",
        '"","s0"\n"(Intercept)",3\n"cg00000029",1.5\n"cg00000108",-2\n',
        '"s1"\n"(Intercept)" 3\n"cg00000029" 1.5\n"cg00000108" -2\n',
        "Table S1\n\nCpG;Chr;Coefficient\nCG00000029;1;1,5\ncg00000108;2;-2\nINTERCEPT;;3\n",
        "cg00000029,1.5\ncg00000108,-2\nintercept,3\n",
        ",site,b\n0,const,3\n1,cg00000029,1.5\n2,cg00000108,-2\n",
        "# intercept: 3\nprobe,coef\ncg00000029_TC21,1\ncg00000029_TC22,0.5\ncg00000108_BC11,-2\n",
        "Feature,Weight,Reflect\ncg00000029,1.5,0\ncg00000108,2,TRUE\nIntercept,1,\nSource: us,,\n",
    ],
)
def test_weight_tables_as_people_write_them(write, text):
    clock = load_clock(write(text))
    assert (clock.name, clock.intercept) == ("weights", 3)
    assert clock.weights.to_dict() == {"cg00000029": 1.5, "cg00000108": -2}
    assert clock.means.to_dict() == blood_medians()[clock.cpgs].to_dict()


@pytest.mark.parametrize(
    ("start", "unit"),
    [("", "arbitrary units"), ("# unit: years\n", "years"), ("# transform: horvath\n", "years")],
)
def test_a_table_is_taken_for_an_age_clock_only_if_blood_gets_an_age(write, start, unit):
    assert load_clock(write(f"{start}cpg,weight\nintercept,0.2\ncg00000029,1\n")).unit == unit


def test_a_table_without_an_intercept_says_so(write, caplog):
    assert load_clock(write("cpg,weight\ncg1,1\n")).intercept == 0
    assert "no row called 'intercept'" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FORMAT_1.replace("clock 1", "clock 2"), "Upgrade"),
        (FORMAT_1.replace("array", "read_linear"), "not a whole clock"),
        (FORMAT_1.replace("horvath", "horvat"), "Did you mean 'horvath'"),
        (FORMAT_1.replace("none", "dunedinpace"), "does not cover"),
        (FORMAT_1.replace("0.25", "25"), "line 11: a mean beta"),
        ("cpg,weight\ncg1,1\nage,2\n", "line 3: 'age' has a weight"),
        ("cpg,weight\ncg1,1\ncg1,2\n", "listed twice"),
        ("cpg,weight\ncg1,1\ncg2,\n", "has no weight"),
        ("cpg,weight\ncg1,1\ncg2,high\n", "not a number"),
        ("cpg,a,b\ncg1,1,3\ncg2,2,4\n", "several columns"),
        ("sample,age\na,1\nb,2\n", "no column of probe names"),
        ("", "empty"),
    ],
)
def test_a_doubtful_table_is_refused_in_one_line(write, text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_clock(write(text))
    assert "weights.csv" in str(refusal.value) and "\n" not in str(refusal.value)
