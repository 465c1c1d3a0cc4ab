"""Count files to matrices, shortlists and predictions."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import clockbook as cb
from clockbook import load_clock, predict_reads, save_clock
from clockbook.datasets.papers import mouse_source
from clockbook.errors import InputError
from clockbook.io.reads import counts
from clockbook.reads import Regions, cross_validate, matrices, number_clusters, screen
from clockbook.reads._spearman import spearman
from clockbook.reads.measures import Tiling, label, tiling_of
from clockbook.reads.tracks import Scoring, Tracks, load_tracks, write_tracks
from clockbook.study import SequencingSource, Study

N_SAMPLES = 20


def draw_sites(age, rng):
    start = np.tile(np.random.default_rng(0).choice(6000, 150, replace=False), 2)
    level = np.where(start < 1500, age / 100, 0.5)
    total = rng.integers(1, 14, len(start))
    methylated = rng.binomial(total, level)
    sites = pd.DataFrame({"chrom": np.repeat(["chr2", "chr10"], 150), "start": start})
    return sites.assign(methylated=methylated, total=total)[rng.random(len(start)) < 0.9]


def write_sites(sites, path):
    position, m, n = sites["start"] + 1, sites["methylated"], sites["total"]
    rows = pd.concat([sites["chrom"], position, position, 100 * m / n, m, n - m], axis=1)
    rows.to_csv(path, sep="\t", header=False, index=False)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("counts"), np.random.default_rng(1)
    sheet = pd.DataFrame({"sample": [f"s{i:02}" for i in range(N_SAMPLES)]})
    sheet = sheet.assign(age=np.linspace(10, 90, N_SAMPLES), file=sheet["sample"] + ".cov")
    sites = {row.sample: draw_sites(row.age, rng) for row in sheet.itertuples()}
    for sample, table in sites.items():
        write_sites(table, folder / f"{sample}.cov")
    return folder, sheet, sites


def load(folder, sheet, **options):
    sheet.to_csv(folder / "sheet.csv", index=False)
    source = SequencingSource(name="test", samples=folder / "sheet.csv")
    return cb.load_reads(Study(sequencing=[source]), **options)


def with_sample(data, name, sites):
    folder, sheet, _ = data
    write_sites(sites, folder / f"{name}.cov")
    return pd.concat([sheet, pd.DataFrame([{"sample": name, "age": 50, "file": f"{name}.cov"}])])


@pytest.fixture(scope="module")
def cohort(data):
    return load(*data[:2])


def plain_windows(sites, size, step):
    everyone = pd.concat(sites, names=["sample"]).reset_index(level=0)
    columns = {}
    for chrom, own in everyone.groupby("chrom"):
        seen = set()
        for start in range(0, 6000, step):
            inside = own[own["start"].between(start, start + size - 1)]
            if len(inside) and (content := frozenset(inside["start"])) not in seen:
                seen.add(content)
                sums = inside.groupby("sample")[["methylated", "total"]].sum().query("total >= 10")
                if len(sums) >= 0.8 * N_SAMPLES:
                    columns[chrom, start, start + size] = sums["methylated"] / sums["total"]
    return pd.DataFrame(columns).sort_index()


@pytest.mark.parametrize(("size", "step"), [(250, 250), (100, 40)])
def test_windows_equal_a_plain_calculation_at_any_block_size(data, cohort, monkeypatch, size, step):
    expected = plain_windows(data[2], size, step)
    assert expected.isna().any().any()
    for block_values in (2**22, 500):
        monkeypatch.setattr(matrices, "BLOCK_VALUES", block_values)
        found = cohort.matrix(f"window_{size}_{step}")
        assert list(found.columns) == list(expected.columns)
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_window_sums_survive_wrapping_around():
    deep = np.array([np.arange(6) * 100, [10**9] * 6, [2 * 10**9] * 6], dtype=np.uint32)
    sums = matrices.RunningCounts.join([deep])
    assert sums.means(np.array([0, 400]), np.array([100, 600]), 10).tolist() == [[0.5, 0.5]]


def test_scores_join_by_locus_and_a_gap_is_not_zero(tmp_path):
    def sample(name, rows):
        (tmp_path / name).mkdir()
        table = pd.DataFrame(rows, columns=["chrom", "start", "end", "value"])
        write_tracks(tmp_path / name, {"pm": table})
        return Tracks.open(tmp_path / name)

    samples = [
        sample("a", [("chr1", 50, 70, 0.5), ("chr1", 10, 30, 0.0), ("chr1", 10, 40, 0.75)]),
        sample("b", [("1", 10, 30, 0.25), ("1", 90, 99, 1.0)]),
        sample("c", [("chr1", 50, 70, 1.0), ("chr2", 10, 30, 0.5)]),
    ]
    (block,) = matrices.blocks(samples, ["pm"], min_coverage=10, min_share=0.6)
    assert block.loci().to_numpy().tolist() == [["pm", "chr1", 10, 30], ["pm", "chr1", 50, 70]]
    np.testing.assert_array_equal(block.values, [[0, 0.5], [0.25, np.nan], [np.nan, 1]])
    looked_up = [matrices.values_at(one, block.loci(), min_coverage=10) for one in samples]
    np.testing.assert_array_equal(looked_up, block.values)


@pytest.mark.parametrize("seed", range(3))
def test_scores_join_as_pandas_joins_them(tmp_path, seed):
    rng, samples, columns = np.random.default_rng(seed), [], []
    for number, size in enumerate([40, 1, 90, 25, 60]):
        start = rng.integers(0, 30, size) + 2**30
        table = pd.DataFrame(
            {"chrom": "chr1", "start": start, "end": start + rng.integers(1, 4, size)}
        )
        table = table.drop_duplicates().assign(value=lambda t: rng.random(len(t), np.float32))
        (folder := tmp_path / str(number)).mkdir()
        write_tracks(folder, {"pm": table})
        samples.append(Tracks.open(folder))
        columns.append(table.set_index(["start", "end"])["value"])
    expected = pd.concat(columns, axis=1).sort_index().dropna(thresh=2)
    (block,) = matrices.blocks(samples, ["pm"], min_coverage=10, min_share=0.4)
    assert list(zip(block.start, block.end, strict=True)) == list(expected.index)
    np.testing.assert_array_equal(block.values, expected.T)


def test_one_added_sample_costs_one_sample(data, cohort, monkeypatch):
    read = []
    original = counts.read_counts
    monkeypatch.setattr(counts, "read_counts", lambda p, **_: read.append(p.name) or original(p))
    sheet = with_sample(data, "new", draw_sites(50, np.random.default_rng(5)))
    assert len(load(data[0], sheet).samples) == N_SAMPLES + 1
    assert read == ["new.cov"]


def test_the_order_of_the_sheet_changes_nothing(data, cohort):
    assert load(data[0], data[1][::-1]).fingerprint == cohort.fingerprint


@pytest.mark.parametrize(
    "spoil",
    [lambda s: s.head(40), lambda s: s.head(0), lambda s: s.assign(start=s["start"] + 10**6)],
    ids=["thin", "empty", "another build"],
)
def test_a_sample_without_the_cohorts_loci_is_left_out(data, spoil):
    found = load(data[0], with_sample(data, "bad", spoil(data[2]["s00"])))
    assert list(found.left_out.index) == ["bad"]
    assert len(found.samples) == len(found.tracks) == N_SAMPLES
    flags = cb.reads.sample_quality(found)["flags"]
    assert flags[flags != ""].to_dict() == {"bad": "left out for low coverage"}


def test_mixed_chromosome_names_are_matched_and_reported(data):
    bare = data[2]["s00"].assign(chrom=lambda s: s["chrom"].str[3:])
    found = load(data[0], with_sample(data, "bare", bare))
    matrix = found.matrix("window_250")
    np.testing.assert_array_equal(matrix.loc["bare"], matrix.loc["s00"])
    assert set(matrix.columns.unique("chrom")) == {"chr2", "chr10"}
    assert any("chr1" in note and "'bare'" in note for note in found.notes)


def test_copies_of_one_file_share_a_fold(data):
    found = load(data[0], with_sample(data, "copy", data[2]["s03"]))
    fold = cb.stats.folds(found.samples).number
    assert fold["copy"] == fold["s03"]
    assert any("identical" in note for note in found.notes)


def test_the_sheets_age_unit_is_carried(data):
    assert load(data[0], data[1].rename(columns={"age": "Age (weeks)"})).unit == "weeks"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.drop(columns="file"), "no 'file' column"),
        (lambda s: s.replace("s01.cov", "gone.cov"), "'gone.cov'"),
        (lambda s: s.replace("s01.cov", ""), "no file for 's01'"),
        (lambda s: s.replace("s01.cov", "./s02.cov"), "more than one sample"),
    ],
)
def test_bad_sheets_are_refused(data, spoil, message):
    with pytest.raises(InputError, match=message):
        load(data[0], spoil(data[1]))


def test_the_streamed_screen_keeps_what_the_whole_matrix_would(cohort, monkeypatch):
    matrix, folds = cohort.matrix("window_100_20"), cb.stats.folds(cohort.samples)
    monkeypatch.setattr(matrices, "BLOCK_VALUES", 500)
    found = screen(cohort, ["window_100_20"], folds, min_rho=0.3, max_loci=25)["window_100_20"]
    for loci in (*found.real, *found.shuffled):
        for name, rows in loci.design.training_sets.items():
            rho = np.abs(spearman(matrix.to_numpy()[rows], loci.design.age[rows])[0])
            best = [i for i in np.argsort(-rho, kind="stable")[:25] if rho[i] >= 0.3]
            np.testing.assert_array_equal(loci.values[:, loci.chosen(name)], matrix.iloc[:, best])
    assert found.n_loci == matrix.shape[1]


def test_a_measure_that_was_screened_with_others_is_not_read_again(cohort, monkeypatch):
    folds = cb.stats.folds(cohort.samples)
    among = screen(cohort, ["window_100_20", "window_9000"], folds)["window_100_20"]
    monkeypatch.delattr(type(cohort), "blocks")
    alone = screen(cohort, "window_100_20", folds)["window_100_20"]
    pd.testing.assert_frame_equal(alone.loci, among.loci)
    with pytest.raises(AttributeError, match="blocks"):
        screen(cohort, "window_100_20", folds, min_rho=0.26)


def test_a_screen_within_another_keeps_to_each_sets_own_regions(cohort):
    deals = [cb.stats.folds(cohort.samples, seed=seed) for seed in range(2)]
    (wide,) = screen(cohort, "window_500", deals, min_rho=0, max_loci=2).values()
    (found,) = screen(cohort, "window_100", deals, min_rho=0, max_loci=99, within=wide).values()
    for pair in zip(found.real + found.shuffled, wide.real + wide.shuffled, strict=True):
        for name in pair[0].design.training_sets:
            inner, outer = (s.loci.iloc[s.chosen(name)] for s in pair)
            assert len(inner)
            assert Regions(outer).overlap(inner).all()


def test_screens_add_up_only_on_the_same_folds(cohort):
    deal, other_deal = (cb.stats.folds(cohort.samples, seed=seed) for seed in range(2))
    small, large = screen(cohort, ["window_100", "window_500"], deal, max_loci=3).values()
    assert (small + large).loci["measure"].value_counts().tolist() == [3, 3]
    (other,) = screen(cohort, "window_500", other_deal).values()
    for mix in (
        lambda: small + other,
        lambda: screen(cohort, "window_100", deal, within=other),
        lambda: cb.reads.best_of(cross_validate(Ridge(), loci) for loci in (small, other)),
    ):
        with pytest.raises(InputError, match="the same folds"):
            mix()


def test_counts_have_windows_and_no_scores(cohort):
    assert cohort.has("window_250")
    assert cohort.scores_among(["PDR"]) == []
    assert cohort.samples["conversion"].isna().all()
    assert not cb.reads.quality_against_age(cohort).at["conversion", "goes_with_age"]
    with pytest.raises(cb.Unsupported, match="needs reads"):
        cohort.matrix("pdr")
    with pytest.raises(InputError, match="Did you mean 'pdr'"):
        cohort.scores_among(["pdrr"])


def test_regions_and_clusters():
    loci = pd.DataFrame({"chrom": list("aaab"), "start": [0, 10, 500, 0], "end": [100, 20, 502, 2]})
    probes = pd.DataFrame(
        {"chrom": list("aaac"), "start": [99, 100, 490, 0], "end": [101, 102, 500, 9]}
    )
    assert list(Regions(loci).overlap(probes)) == [True, False, False, False]
    assert list(number_clusters(loci, gap_bp=399)) == [1, 1, 2, 3]
    assert list(number_clusters(loci, gap_bp=400)) == [1, 1, 1, 2]


def test_measures():
    assert tiling_of("window_100_20") == Tiling(100, 20)
    assert tiling_of("window_20_100") is tiling_of("pdr") is None
    assert [label("window_9000"), label("qfdrp")] == ["9,000 bp", "qFDRP"]


@pytest.fixture(scope="module")
def clocks(data, cohort):
    folds = cb.stats.folds(cohort.samples)
    (loci,) = screen(cohort, "window_100_20", folds, min_rho=0.3, max_loci=40).values()
    learners = {"linear": cb.reads.Lasso(), "forest": cb.reads.Forest(n_trees=5), "ridge": Ridge()}
    trained = {name: cross_validate(own, loci).to_clock(name) for name, own in learners.items()}
    for name, clock in trained.items():
        save_clock(replace(clock, unit="weeks"), data[0] / f"{name}.csv")
    return trained


def test_saved_clocks_predict_what_the_trained_ones_do(data, cohort, clocks):
    folder, sheet, _ = data
    sheet.drop(columns="age").to_csv(folder / "new.csv", index=False)
    found = predict_reads(folder / "new.csv", [folder / f"{name}.csv" for name in clocks])
    matrix = cohort.matrix("window_100_20")
    for name, clock in clocks.items():
        values = matrix[pd.MultiIndex.from_frame(clock.loci[["chrom", "start", "end"]])]
        scored = found[name].notna()
        assert scored.mean() > 0.9
        np.testing.assert_allclose(found[name][scored], clock.apply(values[scored].to_numpy()))
    alone = predict_reads(folder / "s04.cov", folder / "linear.csv")
    assert alone.at["s04", "linear"] == pytest.approx(found.at["s04", "linear"])


def test_a_sample_that_lacks_the_clock_gets_no_age(data, clocks, caplog):
    folder = data[0]
    sheet = with_sample(data, "far", data[2]["s00"].assign(chrom="chr3"))
    sheet.to_csv(folder / "new.csv", index=False)
    with caplog.at_level(logging.WARNING):
        ages = predict_reads(folder / "new.csv", folder / "linear.csv")["linear"]
    assert np.isnan(ages["far"])
    assert "'far'" in caplog.text and "weeks" in caplog.text
    with pytest.raises(InputError, match="genome build"):
        predict_reads(folder / "far.cov", folder / "linear.csv")


def test_a_stray_locus_is_clipped_but_a_sample_largely_outside_gets_no_age(data, clocks, caplog):
    folder, clock = data[0], clocks["ridge"]
    middle = data[2]["s10"].assign(total=100, methylated=50)
    locus = clock.loci.query("high < 0.99").iloc[0]
    inside = middle["chrom"].eq(locus.chrom) & middle["start"].between(locus.start, locus.end - 1)
    write_sites(middle.assign(methylated=50 + 50 * inside), folder / "stray.cov")
    write_sites(middle.assign(methylated=0), folder / "beyond.cov")
    (folder / "new.csv").write_text("sample,file\nstray,stray.cov\nbeyond,beyond.cov\n")
    ages = predict_reads(folder / "new.csv", clock)["ridge"]

    values = matrices.values_at(
        load_tracks(folder / "stray.cov", Scoring()), clock.loci, min_coverage=10
    )
    assert values[locus.name] == 1
    held = pd.Series(values).fillna(clock.means).clip(clock.loci["low"], clock.loci["high"])
    assert ages["stray"] == pytest.approx(clock.intercept + held @ clock.weights)
    assert np.isnan(ages["beyond"])
    assert "no age for 'beyond', which lie largely outside the range" in caplog.text
    assert "(ages 10 to 90 years)" in caplog.text
    assert "trained on" not in caplog.text
    with pytest.raises(InputError, match="can give no age: the samples lie largely outside"):
        predict_reads(folder / "beyond.cov", clock)


def test_ages_far_beyond_training_get_no_age_and_ordinary_ones_do(tmp_path):
    rng, ages = np.random.default_rng(0), [*np.linspace(20, 60, 30), *range(25, 56), 80, 95]
    sheet = pd.DataFrame({"sample": [f"s{n:02}" for n in range(len(ages))], "age": ages})
    sheet["file"] = sheet["sample"] + ".cov"
    sites = pd.DataFrame({"chrom": "chr1", "start": 1000 * np.arange(20), "total": 100})
    for row in sheet.itertuples():
        write_sites(
            sites.assign(methylated=rng.binomial(100, row.age / 100, 20)), tmp_path / row.file
        )
    cohort = load(tmp_path, sheet[:30])
    (loci,) = screen(cohort, "window_100", cb.stats.folds(cohort.samples)).values()
    sheet[30:].to_csv(tmp_path / "new.csv", index=False)
    found = predict_reads(
        tmp_path / "new.csv", cross_validate(cb.reads.Lasso(), loci).to_clock("a")
    )
    assert list(found["a"].isna()) == [age > 60 for age in ages[30:]]


def test_predicting_the_training_samples_says_so_under_any_name(data, clocks, caplog):
    (data[0] / "renamed.cov").write_bytes((data[0] / "s04.cov").read_bytes())
    predict_reads(data[0] / "renamed.cov", data[0] / "linear.csv")
    assert "trained on 1 of these samples" in caplog.text
    assert "read_predictions.csv" in caplog.text


def test_a_heterogeneity_clock_refuses_counts(data, clocks, tmp_path):
    saved = load_clock(data[0] / "forest.csv")
    save_clock(replace(saved, loci=saved.loci.assign(measure="pdr")), tmp_path / "pdr.csv")
    with pytest.raises(InputError, match="needs reads"):
        predict_reads(data[0] / "s00.cov", tmp_path / "pdr.csv")


FIRST_FORMAT = """# format: clockbook clock 1
# kind: read_forest
# name: stump
# unit: months
# min_coverage: 10
# min_depth: 10
# ignore_start: 0
# ignore_end: 0
# unbiased: 1
# n_loci: 1
# n_rows: 4
measure,chrom,start,end,mean,low,high,importance,locus,threshold,child,age
window_100,chr1,0,100,0.4,0,1,1,,,,
,,,,,,,,0,0.5,1,15
,,,,,,,,-1,0,-1,10
,,,,,,,,-1,0,-1,20
"""


def test_the_first_format_stays_readable(tmp_path):
    (tmp_path / "clock.csv").write_text(FIRST_FORMAT)
    clock = load_clock(tmp_path / "clock.csv")
    assert list(clock.apply_complete(clock.filled(np.array([[0.5], [0.6], [np.nan]])))) == [
        10,
        20,
        10,
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",,,,,,,,-1,0,-1,20\n", "", "3 of its 4 rows"),
        ("0,0.5,1,15", "0,0.5,0,15", "do not form trees"),
        ("0,0.5,1,15", "7,0.5,1,15", "do not form trees"),
        ("0.4,0,1", ",0,1", "empty cell"),
        ("window_100", "entropy", "Unknown score 'entropy'"),
    ],
)
def test_a_damaged_clock_is_refused(data, tmp_path, old, new, message):
    (tmp_path / "clock.csv").write_text(FIRST_FORMAT.replace(old, new))
    with pytest.raises(InputError, match=message):
        predict_reads(data[0] / "s00.cov", tmp_path / "clock.csv")


def test_a_bed_panel_holds_the_whole_clock(clocks, tmp_path):
    clock = clocks["linear"]
    cb.reads.write_panel(clock, tmp_path / "panel.bed")
    formula, *_ = (tmp_path / "panel.bed").read_text().splitlines()
    panel = pd.read_table(tmp_path / "panel.bed", skiprows=1)
    assert list(panel) == ["#chrom", "start", "end", "name", "score", "strand"]
    assert panel["score"].between(0, 1000).all()
    panel = (
        panel["name"].str.extract(r"^\.;weight=(?P<weight>.+);mean=(?P<mean>.+);low").astype(float)
    )
    at_means = float(formula.split()[3]) + panel["weight"] @ panel["mean"]
    assert at_means == pytest.approx(50)  # the cohort's mean age


def test_real_mice(downloads):
    study = Study(sequencing=[mouse_source().model_copy(update={"genes": None})])
    mice = cb.load_reads(study)
    assert (len(mice), len(mice.left_out), mice.unit) == (75, 6, "months")
    (loci,) = screen(mice, "window_150", cb.stats.folds(mice.samples)).values()
    fits = {
        "full": cross_validate(cb.reads.Lasso(), loci),
        "minimal": cross_validate(cb.reads.MinimalLasso(), loci),
    }
    table = cb.reads.accuracy_table(fits)
    assert table["r2"].min() > 0.75
    assert table["shuffled_r2"].max() < 0.1
    assert table["n_loci"].is_monotonic_decreasing
