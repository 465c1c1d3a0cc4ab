import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clockbook.errors import InputError
from clockbook.io.tables import find_column, read_table, to_numbers, write_csv

EXPECTED = {"id": ["007", "b"], "age": ["54", "61"], "note": ["a b", ""]}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_table(tmp_path / "table.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "id,age,note\n007,54,a b\nb,61,\n",
        "id\tage\tnote\r007\t54\ta b\rb\t61",
        "sep=;\nid;age;note;\n007;54;a b;\n\n;;;\nb;61;;\n",
        'id age note\n007   54 "a b"\nb 61 ""\n',
        'id, age, note\n"007", "54", "a b"\nb , 61 , \n',
        "My cohort, as of March\nExported by:,me\n\nid,age,note\n007,54,a b\nb,61,\n",
        "Cohort,,\nid,age,note\n007,54,a b\nid,age,note\nb,61,\n",
        "[Header],,\nDate,today,x\n[Data],,\nid,age,note\n007,54,a b\nb,61,\n[Other]\n1,2,3\n",
        "id,age,note\n007,54,a b,\nb,61,,\n",
    ],
)
def test_every_way_of_saving_gives_the_same_table(read, text):
    assert read(text, expect=["ID"]).to_dict("list") == EXPECTED


def test_a_title_is_told_by_its_width_alone(read):
    assert read("Cohort\n\nid,age,note\n007,54,a b\nb,61,\n").to_dict("list") == EXPECTED


def test_rows_are_indexed_by_their_line(read):
    table = read('# made today\nid,note\n\na,"two\nlines"\nb,x\n', comment="#")
    assert table["note"].to_dict() == {4: "two\nlines", 6: "x"}


def test_expected_names_tell_the_header_from_a_title_as_wide(read):
    table = read("Exported,today\nCpG,Weight\ncg1,2\n", expect=["cpg", "weight"])
    assert table.to_dict("list") == {"CpG": ["cg1"], "Weight": ["2"]}
    assert find_column(table, ["coefficient", "weight"]) == "Weight"
    assert find_column(table, ["age"]) is None


@pytest.mark.parametrize("header", ['"age"', '"" "age"'])
def test_row_names_without_a_heading_are_a_column(read, header):
    assert read(f'{header}\n"a" 54\n"b" 61\n', expect=["age"]).to_dict("list") == {
        "Unnamed: 0": ["a", "b"],
        "age": ["54", "61"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n ,\n", "is empty"),
        ("id,age\na,1\nb,2,5\nc,3\n", "line 3: 3 fields, but the header has 2"),
        ('id,age\na,1\n"b,2\nc,3\n', "line 3: a quote opens and never closes"),
        ("id,age,age\na,1,2\n", "two columns named 'age'"),
        ("<!DOCTYPE html><html>", "a web page"),
        ("PAR1\x15 and no more", "cannot be read as Parquet"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, expect=["id", "age"])


def test_the_right_sheet_of_a_workbook_is_read_with_every_digit(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("people")
    for row in [[], ["id", "weight", "group"], [200100200300, 1.2345678901e-8, "RA"], ["b", 2.0]]:
        sheet.append(row)
    sheet.merge_cells("C3:C4")
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx", expect=["id"]).to_dict("index") == {
        3: {"id": "200100200300", "weight": "1.2345678901e-08", "group": "RA"},
        4: {"id": "b", "weight": "2", "group": "RA"},
    }
    book.copy_worksheet(sheet)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="several tables"):
        read_table(tmp_path / "book.xlsx", expect=["id"])


def test_parquet_keeps_its_index(tmp_path):
    pd.DataFrame({"age": [54, None]}, pd.Index(["a", "b"], name="id")).to_parquet(tmp_path / "t")
    assert read_table(tmp_path / "t").to_dict("list") == {"id": ["a", "b"], "age": ["54", ""]}


def test_numbers_may_have_decimal_commas_and_gaps(read):
    column = read("id;x\na;1,5\nb;N/A\nc;−2e1\nd;1,234\n")["x"]
    np.testing.assert_array_equal(to_numbers(column, "f"), [1.5, np.nan, -20, 1.234])


@pytest.mark.parametrize(
    ("cell", "message"), [("1,234", "thousands"), ("1_2", "not a number"), ("inf", "not finite")]
)
def test_a_doubtful_number_is_refused_by_line_and_value(read, cell, message):
    with pytest.raises(InputError, match=f"f, line 3, column 'x': '{cell}' .*{message}"):
        to_numbers(read(f"id;x\na;7\nb;{cell}\n")["x"], "f")


def test_formulas_are_guarded_and_numbers_are_not():
    frame = pd.DataFrame(
        {"=head": pd.Categorical(["@a", "-", "-1.5"]), "x": [-1.0, 2, 3]},
        index=pd.Index(["=1+1", " +A1", "a\r=b"], name="sample"),
    )
    before, stream = frame.copy(), io.StringIO()
    write_csv(frame, stream, index=True)
    assert list(csv.reader(io.StringIO(stream.getvalue()))) == [
        ["sample", "'=head", "x"],
        ["'=1+1", "'@a", "-1.0"],
        ["' +A1", "-", "2.0"],
        ["a\n=b", "-1.5", "3.0"],
    ]
    pd.testing.assert_frame_equal(frame, before)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("=+-@'\",{}$<a1 é", min_size=1).map(str.strip), min_size=1, max_size=4))
def test_text_comes_back_as_it_was_written(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_csv(pd.DataFrame({"n": range(len(names)), "name": names}), path)
    assert read_table(path, expect=["name"])["name"].tolist() == names
