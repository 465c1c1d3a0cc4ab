from pathlib import Path

import pytest

from clockbook.errors import InputError
from clockbook.readers.samples import match_samples, read_samples


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (tmp_path / "sheet.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_samples(tmp_path / "sheet.csv", **options)

    return read


def column(name, cells):
    """The lines of a sheet that has one more column."""
    return [f"sample;age;{name}", *(f"s{i};50;{cell}" for i, cell in enumerate(cells))]


def test_usual_names_and_values_are_understood(read):
    sheet = read(
        "Our cohort",
        "Sample ID,AGE (years),Age at onset,Diagnosis,Gender,Plate,Subject_ID,Gran,NK,Bcell",
        ",years,years,,,,,%,%,%",
        "001,54 years,50,Healthy,female,1,p1,70,10,20",
        "002,61.5,40,ra,M,1.0,p2,60,15,25",
        "003,40y,,RA ,f,2,p3,,,",
        "004,33,,RA,,2,p3,50,25,25",
        "Total,188.5,,,,,,,,",
    )
    assert sheet.age_unit == "years"
    assert sheet.table.astype(object).fillna("-").to_dict("list") == {
        "age": [54, 61.5, 40, 33],
        "group": ["Healthy", "RA", "RA", "RA"],
        "case": [False, True, True, True],
        "sex": ["F", "M", "F", "-"],
        "batch": ["1", "1", "2", "2"],
        "donor": ["p1", "p2", "p3", "p3"],
        "cell_gran": [0.7, 0.6, "-", 0.5],
        "cell_nk": [0.1, 0.15, "-", 0.25],
        "cell_b": [0.2, 0.25, "-", 0.25],
        "Age at onset": [50, 40, "-", "-"],
    }
    assert sheet.table.index.tolist() == ["001", "002", "003", "004"]


def test_samples_without_an_age_or_a_group_are_listed(read):
    sheet = read("sample,age,group", "a,NA,RA", "b,50,", "c,60,control", "d,70,unknown")
    assert sheet.table.index.tolist() == ["c"]
    assert sheet.notes == (
        "Left out for having no age (1): a.",
        "Left out for having no group (2): b, d.",
    )


@pytest.mark.parametrize(
    ("name", "cells", "control", "case"),
    [
        ("group", ["Normal", "AD", "PD"], None, [False, True, True]),
        ("Sample_Group", ["RA", "HC"], None, [True, False]),
        ("group", ["healthy controls", "disease control", "CN"], None, [False, True, True]),
        ("case", ["0", "1.0"], None, [False, True]),
        ("disease", ["TRUE", "false"], None, [True, False]),
        ("status (1=control, 2=patient)", ["2", "1"], None, [True, False]),
        ("status (1=old, 2=young)", ["2", "1"], "2", [False, True]),
        ("RA?", ["case", "control"], None, [True, False]),
        ("group", ["Young", "old"], "young", [False, True]),
        ("diagnosis", ["None", "RA"], "none", [False, True]),
        ("arm", ["placebo", "drug"], "placebo", [False, True]),
        ("group", ["RA", "RA"], None, [True, True]),
        ("bmi class", ["normal", "obese"], None, [False, False]),
    ],
)
def test_controls_are_found_where_they_are_obvious_or_named(read, name, cells, control, case):
    assert read(*column(name, cells), control=control).table["case"].tolist() == case


@pytest.mark.parametrize(
    ("name", "cells", "options"),
    [
        ("group", ["A", "B"], {}),
        ("group", ["1", "2"], {}),
        ("group", ["0", "1", "2"], {}),
        ("primary diagnosis", ["AD", "PD"], {}),
        ("group", ["control", "RA"], {"control": "Normal"}),
        ("healthy", ["0", "1"], {"columns": {"group": "healthy"}}),
        ("is_control", ["yes", "no"], {}),
        ("diagnosis", ["RA", "", "RA", ""], {}),
    ],
)
def test_the_control_group_is_never_guessed(read, name, cells, options):
    with pytest.raises(InputError, match="--control"):
        read(*column(name, cells), **options)


def test_groups_can_be_ignored_and_ages_done_without(read):
    sheet = read(*column("group", ["young", "old"]), columns={"group": "none"})
    assert not sheet.table["case"].any() and sheet.notes == ()
    files = read("file", "a.bam", "b.bam", need_age=False).table
    assert files["file"].to_dict() == {"a.bam": "a.bam", "b.bam": "b.bam"}


@pytest.mark.parametrize(
    ("name", "cells", "asked", "ages", "unit"),
    [
        ("age", ["7", "700"], None, [7, 700], None),
        ("age_weeks", ["8", "12"], None, [8, 12], "weeks"),
        ("Age (months)", ["18", "6"], "years", [1.5, 0.5], "years"),
        ("age", ["18 mo", "2 years old"], None, [1.5, 2], "years"),
        ("age", ["54,5", "0"], "months", [54.5, 0], "months"),
    ],
)
def test_ages_carry_their_unit(read, name, cells, asked, ages, unit):
    sheet = read(f"id;{name}", f"a;{cells[0]}", f"b;{cells[1]}", age_unit=asked)
    assert (sheet.table["age"].tolist(), sheet.age_unit) == (pytest.approx(ages), unit)


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["sample,age"], {}, "no samples"),
        (["sample,age", "a,50", "a,51"], {}, "duplicate sample IDs in column 'sample': 'a'"),
        (["sample,age", "a,50", ",51"], {}, "line 3, column 'sample': the sample has no ID"),
        (["sample,age", "a,50", "b,50-59"], {}, "line 3, column 'age': '50-59' is not a number"),
        (["sample,age", "a,999"], {"age_unit": "years"}, "'999' is not a possible age"),
        (["sample,age", "a,-9"], {}, "'-9' is not a possible age"),
        (["sample,age", "a,6 months", "b,50"], {}, "'50' has no unit"),
        (["sample,age", "a,6 months", "b,50"], {"age_unit": "years"}, "'50' has no unit"),
        (["sample,age", "a,", "b,NA"], {}, "no sample has an age"),
        (["sample,Age at onset", "a,50"], {}, "no age column among 'Age at onset'"),
        (["age,sex", "50,F"], {}, "no sample IDs"),
        (["sample,age,slide", "a,50,2.00E+11"], {}, "spreadsheet has rounded"),
        (["sample,Alter", "a,50"], {"columns": {"age": "Altre"}}, "Did you mean 'Alter'"),
        (["sample,age", "a,50"], {"columns": {"agee": "age"}}, "Did you mean 'age'"),
        (["sample,age", "a,50"], {"control": "HC"}, "no column with the group 'HC'"),
        (["id,age,disease,status", "a,5,HC,RA", "b,6,RA,HC"], {}, "name different controls"),
    ],
)
def test_a_doubtful_sheet_gets_one_line(read, lines, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(*lines, **options)
    assert "\n" not in str(refusal.value)


def test_text_stays_as_typed(read):
    table = read(*column("group", ["control", "=<b>$x$ {y}"]), "../'a';50;control").table
    assert table["group"].to_dict() == {"s0": "control", "s1": "=<b>$x$ {y}", "../'a'": "control"}


def test_an_illumina_sheet_matches_a_matrix_by_barcode(read):
    sheet = read(
        "[Header],,,,",
        "Investigator Name,,,,",
        "[Data],,,,",
        "Sample_Name,Sample_Group,Sentrix_ID,Sentrix_Position,Age",
        "ann,,200100200300,R01C01,50",
        "bob,,200100200300,R02C01,60",
    )
    matrix = ["X200100200300_R02C01", "X200100200300_R01C01"]
    matched = match_samples(sheet.table.index, matrix, aliases=sheet.aliases)
    assert matched.to_dict() == {"ann": matrix[1], "bob": matrix[0]}
    assert sheet.table["batch"].tolist() == ["200100200300"] * 2


def test_a_sheet_is_found_in_an_r_workspace():
    table = read_samples(Path(__file__).parent / "data/workspace.RData").table
    assert table.to_dict("index") == {
        "2001_R01C01": {"age": 50, "group": "HC", "case": False},
        "007": {"age": 61, "group": "RA", "case": True},
    }


@pytest.mark.parametrize(
    ("name", "n_control", "n_case", "first_age"),
    [
        ("GSE125105_samples.csv.gz", 210, 489, 73),
        ("GSE42861_samples.csv.gz", 335, 354, 67),
        ("GSE55763_samples.csv.gz", 2711, 0, 57.9),
        ("GSE40279_header_first50lines.txt.gz", 656, 0, 67),
        ("GSE41169_trimmed_series_matrix.txt", 0, 5, 32),
        ("GSE87571_series_matrix.txt.gz", 729, 0, 72),
    ],
)
def test_real_geo_sheets_give_their_counts(shared, name, n_control, n_case, first_age):
    table = read_samples(shared / "formats/geo" / name).table
    assert ((~table["case"]).sum(), table["case"].sum()) == (n_control, n_case)
    assert table["age"].iloc[0] == first_age
    assert table.index.str.startswith("GSM").all() and "donor" not in table
