import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io.matrix import frames as matrix_frames
from clockbook.io.matrix import layout as matrix_layout
from clockbook.io.matrix import numbers, probes
from clockbook.io.matrix import streaming as matrix_text
from clockbook.io.matrix.betas import read_betas, tidy_betas
from clockbook.io.matrix.store import open_betas

DATA = Path(__file__).parent / "data"
CPGS = ["cg00000029", "cg00000108", "ch.2.30415474F"]
EXPECTED = pd.DataFrame(
    [[0.1, 0.2, np.nan], [0.4, 0.5, 0.6]],
    index=pd.Index(["2001_R01C01", "007"], name="sample"),
    columns=pd.Index(CPGS, name="cpg"),
    dtype="float32",
)
# <A> and <B> stand for the samples; <1>, <2> and <3> for the probes.
TEXTS = {
    "plain": "cpg,<A>,<B>\n<1>,0.1,0.4\n<2>,0.2,0.5\n<3>,NA,0.6\n",
    "no final line end": ",<A>,<B>\r\n<1>,.1,4e-1\r\n<2>,0.2,0.5\r\n<3>,,0.6",
    "R, spaces": '"<A>" "<B>"\n"<1>" 0.1 0.4\n"<2>" 0.2 0.5\n"<3>" NA 0.6\n',
    "aligned": "     <A>  <B>\n<1>  0.1  0.4 \n<2>  0.2  0.5\n<3>  NaN  0.6\n",
    "R through Excel": "<A>,<B>,\n<1>,0.1,0.4\n<2>,0.2,0.5\n<3>,#N/A,0.6\n",
    "R, row numbers": "ID_REF\t<A>\t<B>\n1\t<1>\t0.1\t0.4\n2\t<2>\t0.2\t0.5\n3\t<3>\tnull\t0.6\n",
    "decimal commas": "\ufeff;<A>;<B>\n<1>;0,1;0,4\n;;\n<2>;0,2;0,5\n\n<3>;n/a;0,6\n",
    "titles": "Betas for <1>\nBy:,me\n,RA,HC\nCpG,<A>,<B>\nage,54,61\n"
    "<1>,0.1,0.4\n<2>,0.2,0.5\n<3>,.,0.6\nTotal,0.3,1.5\n",
    "trailing separator": "cpg,<A>,<B>\n<1>,0.1,0.4,\n<2>,0.2,0.5,\n<3>,,0.6,\n",
    "annotation": 'chr,<A>,what,<B>,probe\n1,0.1,"a,b",0.4,<1>\n2,0.2,,0.5,<2>\nX,,c,0.6,<3>\n',
    "case": "CPG,<A>,<B>\nCG00000029,0.1,0.4\n Cg00000108 ,0.2,0.5\nCH.2.30415474f,na,0.6\n",
    "invisible padding": "cpg,<A>,<B>\n<1>\0,0.1,0.4\n<2>\xa0,0.2,0.5\n\ufeff<3>,NA,0.6\n",
    "detection": "ID_REF\t<A>\tDetection Pval\t<B>\tDetection Pval\n"
    "<1>\t0.1\t0\t0.4\t0.01\n<2>\t0.2\t0\t0.5\tNA\n<3>\t0.3\t0.2\t0.6\t1e-9\n",
    "detection by name": "cpg,<A>,<B>,<B>_DetectionPval,<A>_DetectionPval\n"
    "<1>,0.1,0.4,0,0\n<2>,0.2,0.5,0,0\n<3>,0.3,0.6,0,0.2\n",
    "GenomeStudio": "[Header]\nGSGX Version\t1.9\n[Sample Methylation Profile]\n"
    "TargetID\t<A>.AVG_Beta\t<A>.Signal_A\t<B>.AVG_Beta\t<B>.Avg_NBEADS_A\n"
    "<1>\t0.1\t900\t0.4\t9\n<2>\t0.2\t800\t0.5\t9\n<3>\t\t700\t0.6\t9\n",
    "series matrix": '!Series_title\t"On <1>"\n!Sample_title\t"x"\t"y"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"<A>"\t"<B>"\n"<1>"\t0.1\t0.4\n"<2>"\t0.2\t0.5\n'
    '"<3>"\tnull\t0.6\n!series_matrix_table_end\n',
    "header repeated": "cpg,<A>,<B>\n<1>,0.1,0.4\n\ncpg,<A>,<B>\n<2>,0.2,0.5\n<3>,,0.6\n",
    "R's header repeated": "<A> <B>\n<1> 0.1 0.4\n<A> <B>\n<2> 0.2 0.5\n<3> NA 0.6\n",
    "remarks": "cpg,<A>,<B>\n<1>,0.1,0.4\nPart 2\n<2>,0.2,0.5\n<3>,,0.6\nslide,x1,x2\n",
    "side by side": "cpg,<A>,cpg,<B>\n<1>,0.1,<1>,0.4\n<2>,0.2,<2>,0.5\n<3>,,<3>,0.6\n",
    "samples in rows, header repeated": "id,<1>,<2>,<3>\n<A>,0.1,0.2,\n"
    "id,<1>,<2>,<3>\n<B>,0.4,0.5,0.6\n",
    "samples in rows": "Title\n\n,<1>,<2>,<3>\n<A>,0.1,0.2,\n\n<B>,0.4,0.5,0.6\n",
    "samples in rows, R": "<1> <2> <3>\n<A> 0.1 0.2 NA\n<B> 0.4 0.5 0.6\n",
    "samples in rows, IDs last": "<1>,<2>,<3>,\n0.1,0.2,,<A>\n0.4,0.5,0.6,<B>\n",
    "samples in rows, with ages": ",age,Sample_ID,<1>,<2>,<3>\n1,54,<A>,0.1,0.2,\n"
    "2,61,<B>,0.4,0.5,0.6\n3,57,Mean,0.2,0.3,0.6\n",
}
WRITERS = {
    "csv.gz": pd.DataFrame.to_csv,
    "xlsx": pd.DataFrame.to_excel,
    "parquet": pd.DataFrame.to_parquet,
}


@pytest.fixture
def save(tmp_path):
    def save(text):
        for mark, name in zip("AB123", [*EXPECTED.index, *CPGS], strict=True):
            text = text.replace(f"<{mark}>", name)
        (tmp_path / "betas.csv").write_bytes(text.encode())
        return tmp_path / "betas.csv"

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(matrix_text, "BATCH_CHARACTERS", 5000)
    monkeypatch.setattr(matrix_text, "SPOOL_BYTES", 100)
    monkeypatch.setattr(matrix_text, "BAND_VALUES", 700)
    monkeypatch.setattr(matrix_frames, "BLOCK_VALUES", 700)


def random_betas(n_cpgs=40, n_samples=4):
    rng = np.random.default_rng(0)
    values = rng.beta(0.5, 0.5, (n_samples, n_cpgs)).clip(0.001, 0.999).round(6)
    values[rng.random(values.shape) < 0.02] = np.nan
    samples = pd.Index([f"S{i}" for i in range(n_samples)], name="sample")
    return pd.DataFrame(values, samples, pd.Index([f"cg{i:08}" for i in range(n_cpgs)], name="cpg"))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("form", TEXTS)
def test_every_way_of_saving_gives_the_same_matrix(save, monkeypatch, form, compiled):
    monkeypatch.setattr(numbers, "COMPILE_AFTER", 0 if compiled else 10**9)
    pd.testing.assert_frame_equal(read_betas(save(TEXTS[form])), EXPECTED)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("transpose", [False, True])
def test_formats_agree_whole_in_part_and_through_the_store(
    tmp_path, small_blocks, suffix, transpose
):
    betas, path = random_betas(700, 3), tmp_path / f"betas.{suffix}"
    WRITERS[suffix]((betas.T if transpose else betas).rename_axis(None), path)
    pd.testing.assert_frame_equal(read_betas(path), betas.astype("float32"))
    pd.testing.assert_frame_equal(open_betas(path).select(betas.columns), betas.astype("float32"))
    chosen = read_betas(path, cpgs=["cg00000690", "cg99999999", "cg00000002"])
    pd.testing.assert_frame_equal(chosen, betas.iloc[:, [2, 690]], check_exact=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["betas.rds", "workspace.RData"])
def test_what_r_saves_is_read(name):
    pd.testing.assert_frame_equal(read_betas(DATA / name), EXPECTED)


def test_what_is_ignored_or_masked_is_said(save):
    def notes(form):
        return read_betas(save(TEXTS[form])).attrs["notes"]

    assert notes("plain") == notes("series matrix") == ()
    assert notes("titles") == ("Ignored 2 rows without betas: 'age', 'Total'.",)
    assert notes("annotation") == ("Ignored 2 columns without betas: 'chr', 'what'.",)
    assert notes("detection") == ("Masked 1 value with a detection p-value above 0.01.",)


def test_percent_signs_are_read(save):
    betas = read_betas(save("cpg,<A>,<B>\n<1>,10.5%,40\n<2>,20 %,50\n"))
    np.testing.assert_allclose(betas, [[0.105, 0.2], [0.4, 0.5]], rtol=1e-6)
    assert betas.attrs["notes"] == ("The values are percentages, and were divided by 100.",)


def test_epic_v2_replicates_are_averaged_over_their_values(save):
    path = save(
        "Name,IlmnID,<A>,<B>\n<1>,<1>_TC21,0.1,0.3\n<2>,<2>_BC11,0.2,0.5\n"
        "<1>,<1>_TC22,NA,0.5\n<3>,<3>_TO110,NA,0.6\n"
    )
    betas, store = read_betas(path), open_betas(path)
    pd.testing.assert_frame_equal(betas, EXPECTED)
    pd.testing.assert_frame_equal(store.select(store.cpgs), EXPECTED)
    assert betas.attrs["epic_v2"] and store.epic_v2
    assert store.notes == betas.attrs["notes"]
    assert "replicate probes of 1 CpG." in store.notes[-1]
    assert read_betas(path, cpgs=CPGS[:1]).to_numpy().ravel() == pytest.approx([0.1, 0.4])


@pytest.mark.parametrize("cpgs", [CPGS[1], {CPGS[1]}, pd.Index(CPGS[1:2]), iter(CPGS[1:2])])
def test_a_wanted_cpg_may_come_alone_or_in_any_collection(save, cpgs):
    chosen = read_betas(save(EXPECTED.T.to_csv()), cpgs=cpgs)
    assert chosen.to_dict("list") == {CPGS[1]: [0.2, 0.5]}


def test_a_store_takes_a_lone_name_for_one_cpg(save):
    chosen = open_betas(save(EXPECTED.T.to_csv())).select(CPGS[1])
    pd.testing.assert_frame_equal(chosen, EXPECTED[CPGS[1:2]])


def test_one_sample_without_a_header_is_named_by_its_file(save):
    betas = read_betas(save("<1>\t0.1\n<2>\t0.2\n"))
    assert betas.loc["betas"].tolist() == pytest.approx([0.1, 0.2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("sample,age\na,54\n", "not a beta matrix"),
        ("<1>,0.1,0.2\n<2>,0.1,0.2\n", "no header"),
        (",<1>,<2>,<3>\n", "no betas"),
        ("<1>,<2>,<3>\n0.1,0.2,0.3\n", "no column of sample IDs"),
        (",<1>,<2>\n0,0.1,0.2\n1,0.1,0.2\n2,0.1,0.2\n", "no column of sample IDs"),
        ("cpg,a,a\nage,5,6\n<1>,0.1,0.2\n", "duplicate sample IDs: 'a'"),
        (",<1>,<2>\na,0.1,0.2\na,0.1,0.2\n", "duplicate sample IDs: 'a'"),
        (",<1>,<2>\na,0.1,0.2\n,0.1,0.2\n", "sample number 2 has no ID"),
        ("cpg,a,,b\n<1>,0.1,0.2,0.3\n", "sample number 2 has no ID"),
        ("cpg,a\n<1>,0.1\n<1>,0.2\n", "more than once: 'cg00000029'"),
        ("cpg,a,b\n<1>,0.1,0.2\n\n<2>,0.1,low\n", "line 4, column 'b': 'low' is not a number"),
        ("cpg,a,b\n<1>,0.1,0.2\n<2>,0.1\n", "line 3: 2 fields, but the header has 3"),
        ("cpg,a,b\n<1>,0,1,0,2\n<2>,0,1,0,2\n", "fields, but the header has 3"),
        ("a,b\n<1>,0.1,\n<2>,0.1,\n", "could belong to either column"),
        ("cpg,a,b\n<1>,0.1,0.2\n<2>,0.1,7\n", "cg00000108 is 7 in sample 'b'"),
        ("cpg,Detection Pval,a\n<1>,0,0.2\n", "of no clear sample"),
        (TEXTS["series matrix"].removesuffix("!series_matrix_table_end\n"), "before the end"),
        ("IDAT\x03\0\0\0", "minfi or SeSAMe"),
    ],
)
def test_an_ambiguous_or_broken_matrix_gets_one_line(save, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_betas(save(text))
    assert "betas.csv" in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_cut_file_is_refused_even_if_the_wanted_probes_are_whole(tmp_path, compress):
    (tmp_path / "cut").write_bytes(compress(random_betas(900).T.to_csv().encode())[:-20])
    with pytest.raises(InputError, match="cut short"):
        read_betas(tmp_path / "cut", cpgs=["cg00000001"])


def test_a_pickle_is_never_opened(tmp_path):
    EXPECTED.to_pickle(tmp_path / "betas.pkl")
    with pytest.raises(InputError, match="pickle"):
        read_betas(tmp_path / "betas.pkl")


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("module", "limit"), [(matrix_layout, "SAMPLES"), (probes, "PROBES")])
def test_a_matrix_past_a_limit_is_refused(save, monkeypatch, module, limit, transpose):
    monkeypatch.setattr(module, f"MAX_{limit}", 1)
    with pytest.raises(InputError, match=f"more than 1 {limit.lower()}"):
        read_betas(save((EXPECTED.T if transpose else EXPECTED).to_csv()))


@pytest.mark.parametrize("ids", [list("abcd"), [3, 1, 2, 7]])
def test_a_tidy_frame_is_not_copied_and_is_read_as_any_other(ids):
    frame = random_betas().set_axis(ids)
    tidy, long_way = tidy_betas(frame), tidy_betas(frame, cpgs=frame.columns)
    pd.testing.assert_frame_equal(tidy, long_way)
    assert np.shares_memory(tidy, frame) and tidy.attrs == long_way.attrs and not frame.attrs
    tidy.iloc[0, 0] = 7
    assert frame.iloc[0, 0] != 7
    with pytest.raises(InputError, match="duplicate sample IDs"):
        tidy_betas(frame.iloc[[0, 0]])


def test_a_frame_keeps_its_precision_and_ids_and_is_left_untouched():
    betas = random_betas().set_axis(pd.RangeIndex(4, name="sample"))
    percent = 100 * betas
    for frame in (percent, percent.T, percent.astype("Float64")):
        before = frame.copy()
        tidy = tidy_betas(frame)
        pd.testing.assert_frame_equal(tidy, betas, check_index_type=False, check_like=True)
        pd.testing.assert_frame_equal(frame, before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("transpose", [False, True])
def test_a_frame_from_read_csv_is_taken_quietly(save, transpose):
    betas = random_betas(120, 110)
    frame = pd.read_csv(save((betas.T if transpose else betas).to_csv()), index_col=0)
    pd.testing.assert_frame_equal(tidy_betas(frame), betas)


@pytest.mark.parametrize("transpose", [False, True])
def test_a_frame_with_nothing_in_it_is_refused(transpose):
    for frame in (pd.DataFrame(), EXPECTED.iloc[:0], EXPECTED.iloc[:, :0]):
        with pytest.raises(InputError):
            tidy_betas(frame.T if transpose else frame)


def test_real_files_equal_what_pandas_reads(shared):
    path = shared / "formats/GSE42861_500x50.csv.gz"
    np.testing.assert_allclose(read_betas(path), pd.read_csv(path, index_col=0).T, rtol=1e-7)
    path = shared / "formats/geo/GSE41169_trimmed_series_matrix.txt"
    expected = pd.read_csv(path, sep="\t", comment="!", index_col=0).T
    pd.testing.assert_frame_equal(read_betas(path), expected, check_dtype=False, check_names=False)
    with pytest.raises(InputError, match="supplementary file"):
        read_betas(shared / "formats/geo/GSE87571_series_matrix.txt.gz")
