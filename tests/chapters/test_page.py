import base64
import re

import numpy as np
import pandas as pd
import pytest

from clockbook.chapters import page as page_module
from clockbook.chapters.contents import find_chapter
from clockbook.chapters.markup import cell_text
from clockbook.chapters.page import Page, open_chapter
from clockbook.errors import InputError
from clockbook.plots.style import subplots
from clockbook.study import Study

MARKUP = "=<script>$\\frac{$</script>"


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(page_module, "display", lambda data, **_: outputs.append(data))
    return outputs


@pytest.fixture
def page(tmp_path):
    return Page(find_chapter("residuals"), Study(builtin="demo"), None, tmp_path / "out")


def test_users_text_stays_text_in_pages_figures_and_tables(page, shown, tmp_path):
    figure, ax = subplots()
    ax.set_title(MARKUP)
    page.answer(MARKUP)
    page.figure(figure, "../../figure", MARKUP)
    page.table(pd.DataFrame({MARKUP: [MARKUP]}), "table", MARKUP)

    html = "".join(output.get("text/html", "") for output in shown)
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 5
    assert {path.parent for path in tmp_path.rglob("*.*")} == {tmp_path / "out"}
    csv = (tmp_path / "out/table.csv").read_text()
    assert not any(line.lstrip('"').startswith("=") for line in csv.splitlines())
    assert base64.b64decode(re.search('base64,(.*?)"', html)[1]).decode() == csv


def test_simulated_data_is_labelled_wherever_it_shows(page, shown, tmp_path):
    figure, _ = subplots()
    page.answer("Yes.")
    page.figure(figure, "figure", "A figure.")
    page.table(pd.DataFrame({"d": [0.5]}), "table", "A table.")
    assert sum("Simulated data." in output["text/plain"] for output in shown) == 3
    assert [text.get_text() for text in figure.texts] == ["Simulated data"]
    assert pd.read_csv(tmp_path / "out/table.csv")["simulated"].all()


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([-0.156, -0.001, np.nan], ["−0.16", "0.00", "–"]),
        ([3.5e-12, 0.34], ["3.5e-12", "0.34"]),
        ([1272, 903], ["1,272", "903"]),
        ([1272.0, np.nan], ["1,272", "–"]),
        ([True, False], ["yes", "no"]),
        (["a", None], ["a", "–"]),
    ],
)
def test_cells_are_written_for_reading(values, text):
    assert cell_text(pd.Series(values)).tolist() == text


@pytest.mark.parametrize(
    ("cell", "injected", "expected"), [(150, "", 40), (60, "", 60), (150, "patience = 150", 150)]
)
def test_the_study_sets_a_parameter_unless_the_notebook_does(monkeypatch, cell, injected, expected):
    study = Study(chapters={"mfss": {"patience": "40"}})
    monkeypatch.setattr(page_module, "open_study", lambda *_, **__: study)
    variables = {"study": "mine.yml", "patience": cell, "In": [f"# Parameters\n{injected}"]}
    assert open_chapter("mfss", variables).parameters.patience == expected


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("patiense", 5, "Did you mean 'patience'"), ("patience", "many", "valid integer")],
)
def test_a_bad_parameter_from_papermill_is_refused(name, value, message):
    variables = {"study": "demo", name: value, "In": [f"# Parameters\n{name} = {value!r}"]}
    with pytest.raises(InputError, match=message):
        open_chapter("mfss", variables)
