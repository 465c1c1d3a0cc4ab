import gzip

import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io import text
from clockbook.io.sheet.samples import read_samples

CPGS = [f"cg{number:08}" for number in range(12)]
PEOPLE = pd.DataFrame({"age": [31, 64], "group": ["control", "RA"]}, index=["a", "b"])
WIDE = PEOPLE.assign(**dict.fromkeys(CPGS, 0.5))
EXPECTED = {
    "a": {"age": 31, "group": "control", "case": False},
    "b": {"age": 64, "group": "RA", "case": True},
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "named": lambda frame, path: frame.to_csv(path, index_label="ID_REF", sep="\t"),
    "r": lambda frame, path: frame.to_csv(path, index_label=False, sep=" "),
    "xlsx": lambda frame, path: frame.to_excel(path),
    "parquet": lambda frame, path: frame.astype(str).to_parquet(path),
}


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("frame", [WIDE, WIDE.T], ids=["beside", "above"])
def test_a_matrix_with_ages_is_its_own_sheet(tmp_path, frame, form):
    WRITERS[form](frame, tmp_path / f"betas.{form}")
    assert read_samples(tmp_path / f"betas.{form}").table.to_dict("index") == EXPECTED


def test_titles_annotation_and_p_values_are_not_samples(tmp_path):
    (tmp_path / "betas.csv").write_text(
        "Our betas,,,,,\nAge,,31,,64,\ncpg,chr,a,Detection Pval,b,Detection Pval\n"
        "group,,control,,RA,\nrs123,1,0.5,0,0.5,0\ncg00000029,16,0.4,0,0.6,0\n"
    )
    assert read_samples(tmp_path / "betas.csv").table.to_dict("index") == EXPECTED


def test_the_rows_of_betas_are_not_read(tmp_path):
    content = WIDE.T.to_csv() + "cg99999999,0.5,0.5\n" * 500_000
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(content.encode(), 1)[:-20])
    assert read_samples(tmp_path / "cut.csv.gz").table.to_dict("index") == EXPECTED


def test_the_columns_of_betas_are_not_held(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 200)
    WIDE.to_csv(tmp_path / "betas.csv")
    assert (tmp_path / "betas.csv").stat().st_size > 200
    assert read_samples(tmp_path / "betas.csv").table.to_dict("index") == EXPECTED


@pytest.mark.parametrize("frame", [WIDE[CPGS], WIDE[CPGS].T], ids=["beside", "above"])
def test_a_matrix_without_ages_asks_for_a_sheet(tmp_path, frame):
    frame.to_csv(tmp_path / "betas.csv")
    with pytest.raises(InputError, match=r"no age column.*sample sheet"):
        read_samples(tmp_path / "betas.csv")


def test_a_sheet_may_mention_probes_and_have_ids_like_them(tmp_path):
    (tmp_path / "sheet.csv").write_text("id,age,cg05575921\nCG1,50,0.8\nRS2,60,0.6\n")
    table = read_samples(tmp_path / "sheet.csv").table
    assert table["cg05575921"].to_dict() == {"CG1": 0.8, "RS2": 0.6}


def test_probe_names_may_come_last_and_annotation_fill_every_row(tmp_path):
    (tmp_path / "betas.csv").write_text(
        "a,note,b,cpg\n31,ok,64,age\ncontrol,ok,RA,group\n0.4,ok,0.6,cg00000029\n"
    )
    assert read_samples(tmp_path / "betas.csv").table.to_dict("index") == EXPECTED


def test_a_probe_in_a_sheets_cell_does_not_make_it_a_matrix(tmp_path):
    (tmp_path / "sheet.csv").write_text("id,age,worst probe\n1,50,cg00000029\n")
    assert read_samples(tmp_path / "sheet.csv").table["age"].to_dict() == {"1": 50}
