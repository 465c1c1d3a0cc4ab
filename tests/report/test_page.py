import html
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import clockbook as cb
from clockbook.report.prose import Prose
from clockbook.study import Study


@pytest.fixture
def shown(monkeypatch):
    texts = []
    monkeypatch.setattr(
        "clockbook.report.page.display", lambda data, **_: texts.append(data["text/markdown"])
    )
    return texts


@pytest.mark.parametrize(
    ("template", "value", "text"),
    [
        ("{x}", -0.001, "0.00"),
        ("{x}", 2175, "2,175"),
        ("{x:+.1f}", -3.14, "−3.1"),
        ("{x:.0%}", 0.256, "26%"),
        ("{x:.1f}", np.nan, "not estimable"),
        ("{x:p}", 3.2e-8, "3e-08"),
        ("{x:list}", ["a", "b", "c"], "a, b and c"),
        ("{x:or}", pd.Series(["a", "b"]), "a or b"),
        ("{x:list}", [], "none"),
        ("{x:range.1f}", [3, np.nan, -1], "−1.0 to 3.0"),
        ("{x:range.1f}", [1.01, 1.02], "1.0"),
        ("{x:count locus/loci}", 1200, "1,200 loci"),
        ("{x:count CpG}", 1, "1 CpG"),
    ],
)
def test_formats(template, value, text):
    assert Prose().format(template, x=value) == text


@settings(derandomize=True, max_examples=300)
@given(st.text("ab1 .)(-+=%*_`[]<>{}|~&#:$\\!/\n", min_size=1).filter(str.strip))
def test_any_value_stays_text(value):
    page = MarkdownIt("gfm-like", {"linkify": False}).render(Prose().format("{x}", x=value))
    text = re.fullmatch(r"<p>([^<]*)</p>\n", page.replace("<span>$</span>", "$"))
    assert html.unescape(text[1]) == " ".join(value.split())


def test_a_table_shows_its_templates_and_saves_every_column(shown, tmp_path):
    frame = pd.DataFrame({"name": ["=a|b", "c"], "d": [0.123, np.nan], "none": np.nan})
    columns = {"Name": "{name}", "d": "{d:+.1f}", "None": "{none}"}
    cb.report.Page("mine", Study(), out=tmp_path).table(frame, "../t", "Caption.", columns)
    assert shown == [
        "**Table 1.** Caption. [CSV](../results/_t.csv)",
        "| Name | d |\n| :-- | --: |\n| \\=a\\|b | +0.1 |\n| c | – |",
    ]
    assert (tmp_path / "_t.csv").read_text() == "name,d,none\n'=a|b,0.123,\nc,,\n"


def test_rows_about_few_people_are_neither_shown_nor_linked(shown, tmp_path):
    frame = pd.DataFrame({"group": ["many", "few"], "n": [5, 4], "age": [50, 61]})
    cb.report.Page("mine", Study(), out=tmp_path).table(frame, "groups", "Groups.")
    assert "61" not in "".join(shown)
    assert "CSV" not in "".join(shown)
    assert len(pd.read_csv(tmp_path / "groups.csv")) == 2


def test_simulated_data_is_labelled_in_text_and_files(shown, tmp_path):
    cb.report.Page("mine", Study(builtin="demo"), out=tmp_path).table(
        pd.DataFrame({"a": [1]}), "t", ""
    )
    assert all("Simulated data." in text for text in shown[:2])
    assert pd.read_csv(tmp_path / "t.csv")["simulated"].all()
