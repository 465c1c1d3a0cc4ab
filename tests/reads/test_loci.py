"""Matrices of loci by samples: reading them, cohorts made of them, and clocks applied to them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clockbook as cb
from clockbook.errors import InputError
from clockbook.io.matrix.loci import names_loci, read_loci

VALUES = [[0.0, 0.5, 1.0], [0.25, np.nan, 0.0], [0.0, 0.75, 0.5]]
WRITERS = {
    "m.csv": pd.DataFrame.to_csv,
    "m.tsv.gz": lambda table, path: table.to_csv(path, sep="\t", na_rep="NA", index_label=False),
    "percent.csv": lambda table, path: (100 * table).to_csv(path, sep=";", decimal=","),
    "turned.csv": lambda table, path: table.T.to_csv(path),
    "m.parquet": pd.DataFrame.to_parquet,
    "turned.parquet": lambda table, path: table.T.to_parquet(path),
}


@pytest.mark.parametrize("file", WRITERS)
@pytest.mark.parametrize(
    ("name", "locus"),
    [
        ("chr1:{}00-920", ("chr1", 99, 920)),
        ("chr1:{},000-9,200", ("chr1", 999, 9200)),
        ("chr1:{}00", ("chr1", 99, 100)),
        ("1_{}00", ("1", 99, 100)),
        ("X:{}00-920", ("X", 99, 920)),
        ("chr2.{0}00.{0}00", ("chr2", 99, 100)),
        ("NC_000001.11:{}00", ("NC_000001.11", 99, 100)),
    ],
)
def test_every_naming_in_every_layout(tmp_path, file, name, locus):
    table = pd.DataFrame(VALUES, [name.format(n) for n in (1, 2, 3)], ["a", "b", "c"])
    WRITERS[file](table, tmp_path / file)
    found = read_loci(tmp_path / file, is_share=True)
    assert found.index[0] == locus
    assert list(found) == ["a", "b", "c"]
    np.testing.assert_array_equal(found, VALUES)


def test_samples_named_like_loci_stay_samples(tmp_path):
    (path := tmp_path / "m.csv").write_text("locus,1_1,1_2\nchr1:5,0.1,0.2\nchr1:9,0.3,0.4\n")
    assert list(read_loci(path)) == ["1_1", "1_2"]
    path.write_text("cpg,1_1,1_2\ncg00000029,0.1,0.2\ncg00000108,0.3,0.4\n")
    assert list(cb.read_betas(path).index) == ["1_1", "1_2"]
    path.write_text("sample,age,file\n1_1,30,a.cov\n1_2,40,b.cov\n")
    assert not names_loci(path)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("cg00000029,0.1,0.2\ncg00000108,0.1,0.2", "not a matrix of loci"),
        ("chr1:5,0.1,0.2\n1:5-5,0.1,0.2", "more than once"),
        ("chr1:9-5,0.1,0.2\nchr1:20,0.1,0.2", "no stretch"),
        ("chr1:5,0.1,-1\nchr1:9,0.1,0.2", "-1 at chr1:5"),
        ("chr1:5,0.1,30\nchr1:9,0.1,0.2", "above 1 in 1 of 2 samples"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, rows, said):
    (path := tmp_path / "m.csv").write_text(f"locus,a,b\n{rows}\n")
    with pytest.raises(InputError, match=said):
        read_loci(path, is_share=True)


def test_a_cohort_pairs_samples_by_id_and_notes_the_rest(matrix_study):
    study, tables = matrix_study()
    for name, table in tables.items():
        table["s03"], table["s04"] = table["s02"], [0.5] * 3 + [np.nan] * 9
        table = table.drop(columns="s00") if name == "me" else table.assign(stranger=0.5)
        table.iloc[::-1, ::-1].to_csv(Path(study).with_name(f"{name}.csv"))
    reads = cb.load_reads(study)
    assert list(reads.left_out.index) == ["s04"]
    for name, table in tables.items():
        expected = table.drop(columns=["s00", "s04"]).T
        np.testing.assert_allclose(reads.matrix(name), expected, rtol=1e-6)
    assert reads.samples.at["s02", "donor"] == reads.samples.at["s03", "donor"]
    assert all(word in " ".join(reads.notes) for word in ("s00", "stranger", "copies"))


def test_an_unknown_kind_of_matrix_is_refused(matrix_study):
    study = Path(matrix_study()[0])
    study.write_text(study.read_text().replace("methylation:", "methylaton:"))
    with pytest.raises(InputError, match="Did you mean 'methylation'"):
        cb.open_study(study)


def test_an_option_for_reads_is_refused_beside_matrices(matrix_study):
    study = Path(matrix_study()[0])
    study.write_text(f"{study.read_text()}  min_mapq: 20\n")
    with pytest.raises(InputError, match="already scored, so 'min_mapq' cannot apply"):
        cb.open_study(study)


def test_a_saved_clock_reads_a_matrix_or_counts_alike(matrix_study, tmp_path):
    study, tables = matrix_study()
    reads = cb.load_reads(study)
    loci = cb.reads.screen(reads, "methylation", cb.stats.folds(reads.samples))["methylation"]
    clock = cb.reads.cross_validate(cb.reads.WeightedRidge(), loci).to_clock("ridge")
    cb.save_clock(clock, file := tmp_path / "ridge.csv")
    level = tables["methylation"]
    expected = (
        clock.intercept + level.iloc[clock.loci["start"] // 1000].T @ clock.weights.to_numpy()
    )

    level.rename(index=lambda name: name[3:]).iloc[::-1].to_csv(tmp_path / "new.csv")
    np.testing.assert_allclose(cb.predict(tmp_path / "new.csv", file)["ridge"], expected, 1e-5)
    counts = (10_000 * level["s00"]).round().astype(int)
    (tmp_path / "s00.cov").write_text(
        "".join(
            f"chr1\t{1000 * n + 50}\t{1000 * n + 50}\t{k / 100}\t{k}\t{10_000 - k}\n"
            for n, k in enumerate(counts)
        )
    )
    age = cb.predict(tmp_path / "s00.cov", file).iat[0, 0]
    assert age == pytest.approx(expected["s00"], abs=0.05)


def test_what_the_mean_implies_is_fitted_on_training_samples_alone(matrix_study):
    study, tables = matrix_study()
    reads = cb.load_reads(study)
    loci = cb.reads.screen(reads, "me", cb.stats.folds(reads.samples))["me"]
    shortlist = cb.reads.beyond_mean(loci).real[0]
    inputs = shortlist.inputs((1,))
    row = shortlist.loci["start"].iloc[inputs.columns[0]] // 1000
    m, score = (tables[name].iloc[row].to_numpy() for name in ("methylation", "me"))
    own = inputs.training
    m = m.clip(m[own].min(), m[own].max())
    terms = np.c_[m**0, m, m**2, m * np.log2(m) + (1 - m) * np.log2(1 - m)]
    left = score - terms @ np.linalg.lstsq(terms[own], score[own])[0]
    expected = left.clip(left[own].min(), left[own].max())
    np.testing.assert_allclose(inputs.values[:, 0], expected, atol=1e-4)
