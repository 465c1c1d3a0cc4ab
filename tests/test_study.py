import pytest

from clockbook.datasets.studies import open_study
from clockbook.errors import InputError
from clockbook.study import read_study, study_text

ENTRY = "arrays:\n  - name: clinic\n    betas: b.csv\n    samples: s.csv\n"

# As the first release wrote it. This text must open in every later one.
FORMAT_1 = """\
version: 1
title: Arthritis cohort
seed: 3
arrays:
  - name: clinic
    betas: b.csv
    samples: s.csv
    control: Normal
    columns: {age: Age at visit}
    roles: [audit, shifts, test]
    panel: blood
    scale: percent
sequencing:
  - {name: rrbs, samples: s.csv, age_unit: months, simulated: true}
clocks: [lin, b.csv]
chapters:
  mfss: {patience: 150}
"""


@pytest.fixture
def study(tmp_path):
    def read(text, encoding="utf-8"):
        for name in ("b.csv", "s.csv"):
            (tmp_path / name).write_text(name)
        (tmp_path / "study.yml").write_bytes(text.encode(encoding))
        return read_study(tmp_path / "study.yml")

    return read


def test_format_1_opens_whole_with_paths_beside_the_file(study, tmp_path):
    read = study(FORMAT_1)
    (clinic,), (rrbs,) = read.arrays, read.sequencing
    assert (read.title, read.seed) == ("Arthritis cohort", 3)
    assert (clinic.betas, clinic.samples) == (tmp_path / "b.csv", tmp_path / "s.csv")
    assert (clinic.control, clinic.columns) == ("Normal", {"age": "Age at visit"})
    assert (clinic.roles, clinic.panel, clinic.scale) == (
        ("audit", "shifts", "test"),
        "blood",
        "percent",
    )
    assert (rrbs.age_unit, rrbs.simulated) == ("months", True)
    assert read.clocks == ("lin", tmp_path / "b.csv")
    assert read.chapters == {"mfss": {"patience": "150"}}


def test_a_written_study_reads_back_the_same(study, tmp_path):
    first = study(FORMAT_1)
    assert study(study_text(first, tmp_path)) == first


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ENTRY, "utf-8-sig"),
        (ENTRY, "utf-16"),
        (ENTRY.replace("\n", "\r\n"), "utf-8"),
        (ENTRY.replace("arrays", "Arrays").replace("betas", "BETAS"), "utf-8"),
        ("\n\n" + ENTRY + "    control:\ngenes:\n", "utf-8"),
    ],
)
def test_a_study_as_people_save_it_reads_like_a_clean_one(study, text, encoding):
    assert study(text, encoding) == study(ENTRY)


@pytest.mark.parametrize("label", ["no", "0", "007", "1.10"])
def test_a_label_that_yaml_would_convert_stays_as_typed(study, label):
    assert study(f"{ENTRY}    control: {label}\n").arrays[0].control == label


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENTRY + "titel: x\n", "unknown setting 'titel'. Did you mean 'title'?"),
        (ENTRY + "    contrl: x\n", "arrays, entry 1: unknown setting 'contrl'. Did you mean"),
        (ENTRY.replace("b.csv", "gone.csv"), "gone.csv is not a file"),
        (ENTRY + "    geo: GSE1\n", "not both"),
        (ENTRY + "    roles: [tset]\n", "but it is 'tset'"),
        (ENTRY + ENTRY, "'arrays' is given twice"),
        (ENTRY + ENTRY.removeprefix("arrays:\n"), "two entries are named 'clinic'"),
        (ENTRY + "version: 2\n", "newer than this clockbook"),
        ("title: x\n", "names no data"),
        ("", "expected settings"),
        ("title: [", "not valid YAML"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_file(study, text, message):
    with pytest.raises(InputError) as error:
        study(text)
    assert message in str(error.value)
    assert "study.yml" in str(error.value)
    assert "\n" not in str(error.value)


def test_the_fingerprint_follows_content_but_not_the_title(study, tmp_path):
    before = study(ENTRY).fingerprint
    retitled = study(ENTRY + "title: Another\n")
    assert retitled.fingerprint == before
    (tmp_path / "b.csv").write_text("other")
    assert retitled.fingerprint != before


def test_a_misspelt_builtin_study_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'papers'"):
        open_study("paper")
