import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import clockbook as cb
from clockbook.datasets.papers import mouse_source
from clockbook.errors import InputError
from clockbook.reads.matrices import values_at
from clockbook.reads.tracks import Scoring, load_tracks
from clockbook.study import SequencingSource

# Two CpGs, at bases 100 and 110: 3 of 4 calls on the top strand, and 1 of 4 on the bottom one.
SAM = "@SQ\tSN:chr1\tLN:1000\n" + "".join(
    f"r{k}\t0\tchr1\t100\t42\t12M\t*\t0\t0\t*\t*\tXM:Z:{tag}\tXG:Z:{strand}\n"
    for k, (tag, strand) in enumerate(
        [(f"{z}.........Z.", "CT") for z in "ZZZz"] + [(f".{z}.........Z", "GA") for z in "Zzzz"]
    )
)
CGMAP = "".join(
    f"chr1\t{base}\t{position}\tCG\tCG\t{n / 4}\t{n}\t4\n"
    for base, position, n in [("C", 100, 3), ("G", 101, 1), ("C", 110, 4), ("G", 111, 4)]
)
COVERAGE = "1\t100\t100\t50\t4\t4\n1\t111\t111\t100\t8\t0\n"
TABLES = [
    "name,weight\n(Intercept),2\nchr1:100,10\nchr1:111,-3\n",
    "intercept,2\n1_100,10\n1_111,-3\n",
    "Chr,Pos,Coef\nintercept,,2\nchr1,100,10\nchr1,111,-3\n",
    "# intercept: 2\nchrom,start,end,weight\nchr1,90,105,10\nchr1,110,111,-3\n",
    "# intercept: 2\nchrom,start,end,weight\nchr1,100,100,10\nchr1,111,111,-3\n",
    "# scale: percent\nname,weight\nintercept,2\nchr1:100,0.1\nchr1:111,-0.03\n",
    "name\tcoefficient\n(Intercept)\t0.5\nchr1_100\t0.05\nchr1_111\t-0.015\na\t2\nc\t1\n",
]


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_stranded_counts_give_the_windows_of_their_reads(write):
    windows = pd.DataFrame(
        {"measure": "window_100", "chrom": "1", "start": [0, 100], "end": [100, 200]}
    )
    for name, text in {"a.sam": SAM, "a.cgmap": CGMAP}.items():
        sample = load_tracks(write(name, text), Scoring())
        assert list(values_at(sample, windows, min_coverage=8)) == [0.5, 1]


@pytest.mark.parametrize("table", TABLES)
def test_every_table_gives_one_age_on_reads_and_counts(write, tmp_path, table):
    clock = cb.load_clock(write("clock.csv", table))
    cb.save_clock(clock, tmp_path / "saved.csv")
    for text in (SAM, CGMAP, COVERAGE):
        ages = cb.predict(write("sample.txt", text), [clock, tmp_path / "saved.csv"])
        np.testing.assert_allclose(ages, 2 + 10 * 0.5 - 3)


def test_a_gap_takes_the_tables_mean_or_else_that_of_the_other_samples(write, caplog):
    clock, gap = write("clock.csv", TABLES[0]), write("b.cov", "1\t100\t100\t100\t8\t0\n")
    write("a.cov", COVERAGE)
    sheet = write("sheet.csv", "sample,file\na,a.cov\nb,b.cov\n")
    assert list(cb.predict(sheet, clock)["clock"]) == [4, 9]
    assert "mean of the other samples" in caplog.text
    with pytest.raises(InputError, match=r"No sample covers.*chr1:111"):
        cb.predict(gap, clock)
    clock = write("clock.csv", "name,weight,mean\nintercept,2,\nchr1:100,10,0\nchr1:111,-3,0.5\n")
    assert cb.predict(gap, clock).iloc[0, 0] == 10.5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLES[0] + "chr1:100,1\n", "line 5.*twice"),
        (TABLES[0] + "ELOVL2,1\n", "line 5.*neither a position"),
        (TABLES[0] + "chr1:0,1\n", "line 5.*counts from 1"),
        (TABLES[2] + "chr1,,1\n", "line 5"),
        ("chrom,start,weight\nchr1,100,1\n", "'position', counted from 1"),
        ("# scale: logit\n" + TABLES[0], "scale must be"),
    ],
)
def test_a_bad_table_is_refused(write, table, message):
    with pytest.raises(InputError, match=message):
        cb.load_clock(write("clock.csv", table))


@pytest.mark.parametrize("clock", ["horvath", None])
def test_an_array_clock_on_sequencing_says_what_is_wrong(write, clock):
    files = {"a.sam": SAM, "a.cov": COVERAGE, "sheet.csv": "sample,file\na,a.cov\n"}
    for name, text in files.items():
        with pytest.raises(InputError, match=r"is sequencing data.*for arrays"):
            cb.predict(write(name, text), clock)
    with pytest.raises(InputError, match=r"cannot be scored|covers no clock"):
        cb.predict(
            write("betas.csv", "id,a,b,c\ncg00000029,0,0.5,1\ncg00000108,0.1,0.2,0.9\n"), clock
        )


def test_timeseq_matches_its_authors_script(shared, downloads, tmp_path):
    expected = pd.read_csv(shared / "expected" / "timeseq_predictions.csv", index_col=0)
    # The authors fill gaps from the mice that they kept.
    pd.read_csv(mouse_source().samples, index_col=0).loc[expected.index].to_csv(tmp_path / "a.csv")
    ages = cb.predict(tmp_path / "a.csv", "timeseq_blood")["timeseq_blood"]
    np.testing.assert_allclose(ages[expected.index], expected["PredictedAge"], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "text", [SAM.replace("\t0\tchr1", "\t1024\tchr1"), CGMAP], ids=["sam", "cgmap"]
)
def test_a_cohort_takes_the_options_of_one_file_and_its_clocks_keep_them(write, tmp_path, text):
    sample = write("a.txt", text)
    write("sheet.csv", "sample,age,file\na,30,a.txt\n")
    write("panel.bed", "1\t100\t105\nchr2\t0\t9\n")  # the G of the first CpG
    options = "regions: panel.bed, keep_duplicates: yes, ignore_end_r2: 2, profile: metheor"
    study = write("study.yml", f"sequencing: [{{name: a, samples: sheet.csv, {options}}}]")
    reads = cb.load_reads(study, min_coverage=4)
    assert reads.matrix("window_250").to_numpy().tolist() == [[0.5]]

    clock = cb.load_clock(write("clock.csv", "chrom,start,end,weight\nchr1,0,250,10\n"))
    kept = {"measuring": reads.measuring, "provenance": reads.scoring.regions_at(clock.loci)}
    cb.save_clock(replace(clock, **kept), tmp_path / "saved.csv")
    saved = cb.load_clock(tmp_path / "saved.csv")
    assert Scoring.restore(saved.measuring) == replace(reads.scoring, regions=None)
    assert cb.predict(sample, saved).iloc[0, 0] == 5


def test_scoring_has_every_option_that_bears_on_a_cohort():
    others = {"path", "out", "threads", "lpmd_min", "lpmd_max"}
    assert set(inspect.signature(cb.heterogeneity).parameters) - others == set(vars(Scoring()))
    assert set(vars(Scoring())) - set(SequencingSource.model_fields) == {"min_depth"}
