from types import SimpleNamespace

import IPython
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from clockbook.errors import InputError
from clockbook.report import template
from clockbook.report.contents import shipped_chapters
from clockbook.report.parameters import (
    Parameter,
    check_running,
    convert,
    fill_cell,
    list_parameters,
    parse_cell,
)
from clockbook.study import Study

CELL = """\
study = "demo"
out = ""
fdr = 0.05  # the rate, in é # and more
n = 3
sizes = [
    100,
]  # in bases
adjust = []
label = "#1"
budget = None
exact = False"""


@pytest.fixture
def chapter(tmp_path, monkeypatch):
    cell = new_code_cell(CELL, metadata={"tags": ["parameters"]})
    nbformat.write(new_notebook(cells=[cell]), tmp_path / "01_toy.ipynb")
    monkeypatch.setattr(template, "NOTEBOOKS", tmp_path)
    return shipped_chapters()[0]


@pytest.fixture
def running(chapter, monkeypatch):
    def check(*cells, **settings):
        history = SimpleNamespace(input_hist_raw=["", *cells, "page = Page()"])
        shell = SimpleNamespace(history_manager=history, user_ns={})
        monkeypatch.setattr(IPython, "get_ipython", lambda: shell)
        return check_running("toy", Study(chapters={"toy": settings}))

    return check


def test_the_cell_gives_names_defaults_and_meanings(chapter):
    listed = {parameter.name: parameter for parameter in list_parameters(chapter.path)}
    assert listed["fdr"] == Parameter("fdr", 0.05, "the rate, in é # and more")
    assert listed["sizes"] == Parameter("sizes", [100], "in bases")
    assert listed["label"] == Parameter("label", "#1", "")


@pytest.mark.parametrize("value", ['a "b"\n\\ é 🧬', [1, 2.5], ["x"], None, True])
def test_a_value_written_into_the_cell_reads_back(value):
    filled = parse_cell(fill_cell(CELL, {"fdr": value, "sizes": value}))
    assert [p.default for p in filled if p.name in ("fdr", "sizes")] == [value, value]
    assert [p.meaning for p in filled] == [p.meaning for p in parse_cell(CELL)]


def test_text_takes_the_type_of_the_default(chapter):
    given = {"FDR": "1", "n": "1e3", "sizes": "250", "adjust": ["007"], "label": "1.10"}
    values = convert(chapter, given | {"budget": "4.5", "exact": "yes"}, source="s")
    assert repr(list(values.values())) == "[1.0, 1000, [250], ['007'], '1.10', 4.5, True]"
    assert convert(chapter, values, source="s") == values


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fdrs": "1"}, "unknown setting 'fdrs'. Did you mean 'fdr'?"),
        ({"out": "x"}, "unknown setting 'out'"),
        ({"n": "2.5"}, "n should be a whole number, not '2.5'"),
        ({"fdr": "nan"}, "fdr should be a number"),
        ({"sizes": ["1", "big"]}, "each item is a whole number"),
        ({"label": ["a"]}, "label should be text"),
    ],
)
def test_a_wrong_setting_is_refused(chapter, given, message):
    with pytest.raises(InputError, match=r"^s\.yml, chapter toy: ") as error:
        convert(chapter, given, source="s.yml")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [("fdrr = 0.1", "Did you mean 'fdr'"), ('exact = "false"', "true or"), ("n = True", "whole")],
)
def test_what_papermill_lets_pass_is_refused(running, line, message):
    with pytest.raises(InputError, match=message):
        running(CELL, f"# Parameters\n{line}\n")


def test_a_run_says_where_it_departs_from_the_study(running):
    filled = fill_cell(CELL, {"n": 9, "budget": 4})
    assert running(CELL, filled, n="9", budget="4") == []
    assert running(filled, "# Parameters\nfdr = 1\nbudget = 4.5\n", n="9", budget="4") == [
        "This run has budget = 4.5, where the study sets 4."
    ]
    assert running(CELL, n="9") == ["This run has n = 3, where the study sets 9."]


def test_outside_ipython_there_is_nothing_to_check():
    assert check_running("toy", Study(chapters={"toy": {"n": "9"}})) == []
