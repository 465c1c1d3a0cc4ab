from pathlib import Path

import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io.sample_ids import match_samples
from clockbook.io.sheet.samples import read_samples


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
        ("group", ["healthy", "unhealthy", "controlled asthma"], None, [False, True, True]),
        ("Sample_Group", ["RA", "HC"], None, [True, False]),
        ("group", ["healthy controls", "HC", "RA"], None, [False, False, True]),
        ("group", ["CN", "AD"], None, [False, True]),
        ("group", ["\x1b[32mcontrol\x1b[0m", "control", "AD"], None, [False, False, True]),
        ("group", ["age-matched controls", "RA"], None, [False, True]),
        ("group", ["control", "disease control"], "control", [False, True]),
        ("group", ["ctrl A", "ctrl B", "RA"], ["ctrl A", "Ctrl B"], [False, False, True]),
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
        ("group", ["control", "OldControl", "MS"], {}),
        ("group", ["1", "2"], {}),
        ("group", ["0", "1", "2"], {}),
        ("primary diagnosis", ["AD", "PD"], {}),
        ("group", ["control", "RA"], {"control": "Normal"}),
        ("healthy", ["0", "1"], {"columns": {"group": "healthy"}}),
        ("is_control", ["yes", "no"], {}),
        ("diagnosis", ["RA", "", "RA", ""], {}),
        ("group", ["control", "ctrl2", "RA"], {}),
        ("group", ["healthy", "healthy twin", "RA"], {}),
        ("group", ["control", "CN", "RA"], {}),
        ("group", ["control", "matched control", "RA"], {}),
        ("group", ["poor control", "diabetes"], {}),
        ("group", ["ctrl A", "ctrl B", "RA"], {"control": ["ctrl A", "crtl B"]}),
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
        (["sample,age", "a,50"], {"age_unit": "month"}, "Did you mean 'months'"),
        (["id,age,age unit", "a,5,moons"], {}, "line 2, column 'age unit': 'moons' is not a unit"),
        (["id,age,age unit", "a,5,weeks", "b,6,"], {}, "'6' has no unit"),
        (["id,age,donor", "a,5,P-01", "b,6,P1"], {}, "'P-01', 'P1' may be one donor or two"),
        (["sample,age", "a,50"], {"control": "HC"}, "no column with the group 'HC'"),
        (
            ["id,age,disease,status", "a,5,HC,RA", "b,6,RA,HC"],
            {},
            "group, among 'disease', 'status'",
        ),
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


@pytest.mark.parametrize(
    ("role", "headings", "rows"),
    [
        ("group", "diagnosis,status", ["MS,0", "MS,1", "well,0", "well,1"]),
        ("group", "main diagnosis,arm", ["MS,control", "MS,drug", "not MS,control", "not MS,drug"]),
        ("group", "group,diagnosis", ["control,MS", "drug,MS", "control,healthy", "drug,healthy"]),
        ("group", "kidney disease,MS", ["no,yes", "yes,yes", "no,no", "yes,no"]),
        ("group", "Group,Condition", ["fit,healthy", "held,healthy", "fit,MS", "held,MS"]),
        ("group", "status", ["ok", "ok"]),
        ("batch", "batch,plate", ["1,A", "1,B", "2,A", "2,B"]),
        ("donor", "subject_id,patient_id", ["1,A", "1,B", "2,A", "2,B"]),
    ],
)
def test_rival_columns_are_named_with_the_option(read, role, headings, rows):
    lines = [f"id,age,{headings}", *(f"s{i},50,{row}" for i, row in enumerate(rows))]
    with pytest.raises(InputError, match=f"--column {role}=NAME") as refusal:
        read(*lines)
    assert all(repr(name) in str(refusal.value) for name in headings.split(","))
    assert role not in read(*lines, columns={role: "none"}).columns


@pytest.mark.parametrize(
    ("role", "headings", "rows", "chosen"),
    [
        ("group", "case,diagnosis", ["0,healthy", "1,MS", "1,RA"], "diagnosis"),
        ("group", "diagnosis,status", ["healthy,pass", "MS,pass", "MS,fail"], "diagnosis"),
        ("group", "group,treatment", ["control,drug", "MS,control", "MS,drug"], "group"),
        ("group", "status,disease type", ["control,", "case,early", "case,late"], "status"),
        ("group", "case,medicated", ["0,no", "1,no", "1,yes"], "case"),
        ("batch", "plate,slide", ["A,1", "A,2", "B,3"], "slide"),
        ("batch", "batch,chip", ["all,1", "all,1", "ALL,2"], "chip"),
        ("batch", "flowcell", ["HX1", "HX1", "HX2"], "flowcell"),
    ],
)
def test_columns_with_one_reading_need_no_option(read, role, headings, rows, chosen):
    sheet = read(f"id,age,{headings}", *(f"s{i},50,{row}" for i, row in enumerate(rows)))
    assert sheet.columns[role] == chosen


@pytest.mark.parametrize(
    "headings", ["Age,Age at sampling", "Age at death,Age at entry", "age_years,age_months"]
)
def test_two_ages_are_asked_about(read, headings):
    lines = f"id,{headings}", "a,70,6", "b,80,11"
    with pytest.raises(InputError, match="--column age=NAME") as refusal:
        read(*lines)
    assert all(repr(name) in str(refusal.value) for name in headings.split(","))
    assert read(*lines, columns={"age": headings.split(",")[1]}).table["age"].tolist() == [6, 11]


def test_one_age_in_two_units_is_one_reading(read):
    assert read("id,age_months,age", "a,30,2", "b,66,5").table["age"].tolist() == [2, 5]


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("Age next birthday", "years"),
        ("Age [mths]", "months"),
        ("AgeWeeks", "weeks"),
        ("age.in.days", "days"),
        ("Months of age", "months"),
        ("Age at visit (month)", "months"),
        ("age_at_visit_wk", "weeks"),
        ("Age on collection day", None),
        ("Aged", None),
    ],
)
def test_a_heading_states_a_unit_only_in_so_many_words(read, heading, unit):
    assert read(f"id,{heading}", "a,20", columns={"age": heading}).age_unit == unit


def test_a_column_may_give_each_age_its_unit(read):
    sheet = read("id,age,Units", "a,6,Months", "b,3,yrs", "c,,", "d,730.5,days")
    assert sheet.table["age"].to_dict() == pytest.approx({"a": 0.5, "b": 3, "d": 2})
    assert read("id,age,unit", "a,6,ICU").table["unit"].tolist() == ["ICU"]


@pytest.mark.parametrize(
    ("headings", "row", "fractions"),
    [
        ("cell_purity,cell_passage", "96,4", {}),
        ("Neut,Lymph,Mono", "3.9,1.8,0.4", {}),
        ("cell_gran", "0.6", {}),
        ("Neut,Lymph,Neut %,Lymph %", "3.9,1.8,70,30", {"neu": 0.7, "lymph": 0.3}),
        ("Gran,Neu,Eos,B", "0.7,0.6,0.1,0.3", {"neu": 0.6, "eos": 0.1, "b": 0.3}),
        ("cell_gran,cell_b,cell_passage", "75,25,3", {"gran": 0.75, "b": 0.25}),
        ("cell_gran,cell_b,cell_treg", "0.7,0.2,0.1", {"gran": 0.7, "b": 0.2, "treg": 0.1}),
    ],
)
def test_cell_fractions_name_cell_types_and_sum_to_one(read, headings, row, fractions):
    cells = read(f"id,age,{headings}", f"a,50,{row}").table.filter(regex="^cell_").loc["a"]
    assert cells.to_dict() == pytest.approx({f"cell_{name}": x for name, x in fractions.items()})


def test_a_fraction_that_is_named_needs_no_others(read):
    sheet = read("id,age,PMN", "a,50,60", columns={"cell_gran": "PMN"})
    assert sheet.table["cell_gran"].tolist() == [0.6]


def test_barcodes_win_over_a_batch_that_never_changes(read):
    sheet = read("id,age,batch", "20010020_R01C01,50,x", "20010021_R01C01,60,x")
    assert sheet.table["batch"].tolist() == ["20010020", "20010021"]


def test_a_donor_is_one_donor_however_typed(read):
    table = read(*column("donor", ["Ab 1", "AB  1", "012", "12", "12.0", "120", "NA"])).table
    assert table["donor"].fillna("-").tolist() == ["Ab 1", "Ab 1", "012", "012", "012", "120", "-"]


def test_only_the_last_rows_can_be_totals_and_they_are_listed(read):
    sheet = read("id,age", "Sum,40", "b,50", "Average,45", "Made in March,")
    assert sheet.table.index.tolist() == ["Sum", "b"]
    assert "row of totals (1): Average." in sheet.notes[0]


def test_geo_characteristics_are_unpacked_from_a_table(read):
    sheet = read(
        "geo_accession,characteristics_ch1,characteristics_ch1.1,characteristics_ch1.2",
        "GSM7,age (months): 30,diagnosis: cancer-free control,blood",
        "GSM8,diagnosis: cancer,Age (months): 41,blood",
    )
    assert sheet.age_unit == "months"
    assert sheet.table.drop(columns="group").to_dict("list") == {
        "age": [30, 41],
        "case": [False, True],
        "characteristics_ch1.2": ["blood", "blood"],
    }


def test_own_columns_are_kept_and_never_pass_for_standard_ones(read):
    sheet = read(
        "id;age;Gender;BMI;alcohol;code;split;sheet_split;group;cell_line",
        "a;50;f;22,5;None;007;x;1;young;HeLa",
        "b;60;m;NA;light;12;y;2;old;",
        columns={"group": "none"},
    )
    expected = {
        "sex": ["F", "M"],
        "BMI": [22.5, None],
        "alcohol": ["None", "light"],
        "code": ["007", "12"],
        "sheet_sheet_split": ["x", "y"],
        "sheet_split": [1.0, 2.0],
        "sheet_group": ["young", "old"],
        "sheet_cell_line": ["HeLa", None],
    }
    pd.testing.assert_frame_equal(
        sheet.table.iloc[:, 3:], pd.DataFrame(expected, index=sheet.table.index)
    )


def test_what_was_understood_is_described_without_ids(read):
    sheet = read("Sample ID,Age (weeks),dx", "ann,5,MS", "bob,6,HC", "cy,7,MS", "di,,HC")
    assert sheet.columns == {"sample": "Sample ID", "age": "Age (weeks)", "group": "dx"}
    assert sheet.describe().splitlines() == [
        "Columns: sample from 'Sample ID', age from 'Age (weeks)', group from 'dx'.",
        "Ages: in weeks.",
        "Groups: 1 'HC' (controls), 2 'MS'.",
    ]


def test_a_sheet_without_groups_is_not_described_as_controls(read):
    sheet = read("sample,age", "ann,5", "bob,6")
    assert sheet.describe().splitlines()[-1] == "Samples: 2, not divided into groups."


@pytest.mark.parametrize("heading", ["conversion", "flags"])
def test_own_columns_make_way_for_quality_checks(read, heading):
    table = read(*column(heading, ["kit A", "kit B"])).table
    assert heading not in table and table[f"sheet_{heading}"].tolist() == ["kit A", "kit B"]
