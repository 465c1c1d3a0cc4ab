import inspect
import json
import os
import pickle
import re
import signal
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

from clockbook import cli
from clockbook.errors import InputError
from clockbook.io.reads.counts import read_counts
from clockbook.reads.scores import engine
from clockbook.reads.scores.heterogeneity import heterogeneity
from clockbook.reads.scores.job import NoSitesError
from clockbook.reads.scores.tables import SCORES

INPUTS = ["amplicon", "capture", "mouse_chr19", "rrbs_29bp"]
EVERY_PATTERN = ["".join(states) for states in product("zZ", repeat=4)]


@pytest.fixture
def sam(tmp_path):
    """Write reads that all start at base 100 and have a CpG every ``step`` bases."""

    def write(patterns, *, step=10, mapq=42, n_duplicates=0):
        tags = ["".join(state.ljust(step, ".") for state in pattern) for pattern in patterns]
        lines = [
            f"r{k}\t{1024 * (k < n_duplicates)}\tchr1\t101\t{mapq}\t{len(tag)}M"
            f"\t*\t0\t0\t*\t*\tXM:Z:{tag}\tXG:Z:CT\n"
            for k, tag in enumerate(tags)
        ]
        (path := tmp_path / "reads.sam").write_text("@SQ\tSN:chr1\tLN:1000\n" + "".join(lines))
        return path

    return write


def assert_matches(table, path):
    keys = list(table.columns[:-2])
    expected = pd.read_csv(path, sep="\t", names=range(6), dtype={0: str})
    expected = expected.iloc[:, : len(keys) + 1].set_axis([*keys, "expected"], axis=1)
    both = table.astype({"chrom": str}).merge(expected, on=keys)
    assert len(both) == len(table) == len(expected)
    np.testing.assert_allclose(both["value"], both["expected"].astype(float), atol=1e-6)


@pytest.mark.parametrize("profile", ["default", "metheor"])
@pytest.mark.parametrize("name", INPUTS)
def test_real_files_match_the_reference_at_every_site(shared, name, profile):
    folder = shared / "expected" / "scores" / name
    result = heterogeneity(next(folder.glob("input.*")), profile=profile)
    for score in SCORES:
        assert_matches(result.table(score), folder / f"profile_{profile}" / f"{score}.tsv")
    if profile == "metheor":
        for score in ("pdr", "pm", "me"):
            assert_matches(result.table(score), folder / "metheor_program" / f"{score}.tsv")


def test_sixteen_patterns_give_the_values_worked_by_hand(sam):
    result = heterogeneity(sam(EVERY_PATTERN))
    by_hand = {"pdr": 0.875, "mhl": 0.1625, "pm": 0.9375, "me": 1, "fdrp": 1, "qfdrp": 8 / 15}
    for score, value in by_hand.items():
        assert result.table(score)["value"].to_numpy() == pytest.approx(value)
    assert result.lpmd == 0.5
    assert result.counts.iloc[0].tolist() == ["chr1", 100, 102, 8, 8]
    assert result.pm.iloc[0].tolist() == ["chr1", 100, 110, 120, 130, 0.9375, 16]


def test_unbiased_pm_is_the_chance_that_two_distinct_reads_differ(sam):
    result = heterogeneity(sam(["ZZZZ"] * 4 + ["zzzz"] * 6), unbiased=True)
    assert result.pm["value"].item() == pytest.approx(4 * 6 / 45)


def test_an_amplicon_at_50_000x_is_scored_on_every_pair(sam):
    result = heterogeneity(sam(EVERY_PATTERN * 3125))
    assert result.fdrp["depth"].eq(50_000).all()
    assert result.fdrp["value"].to_numpy() == pytest.approx(1 - 3124 / 49_999, abs=1e-12)
    assert result.qfdrp["value"].to_numpy() == pytest.approx(25_000 / 49_999, abs=1e-12)


def test_short_reads_give_no_fdrp_by_default_and_explained_zeros_as_in_metheor(sam):
    path = sam(EVERY_PATTERN, step=7)
    default, metheor = heterogeneity(path), heterogeneity(path, profile="metheor")
    assert default.fdrp.empty
    assert "none eligible" in str(default)
    assert "--min-overlap" in str(default)
    assert metheor.fdrp["value"].tolist() == [0] * 4
    assert "0 everywhere" in str(metheor)


def test_regions_choose_sites_and_leave_their_values_alone(sam, tmp_path):
    path = sam(EVERY_PATTERN)
    (bed := tmp_path / "regions.bed").write_text("1\t111\t120\nchr1\t130\t131\nchr9\t0\t999\n")
    chosen, whole = heterogeneity(path, regions=bed), heterogeneity(path)
    assert chosen.pdr.equals(whole.pdr.iloc[[1, 3]].reset_index(drop=True))
    assert chosen.pm.empty

    bed.write_text("chr9\t0\t999\n")
    with pytest.raises(InputError, match="no region on any chromosome"):
        heterogeneity(path, regions=bed)


def test_tables_on_disk_equal_those_in_memory(sam, tmp_path):
    path = sam(EVERY_PATTERN, step=7)
    in_memory = pickle.loads(pickle.dumps(heterogeneity(path)))
    in_memory.write(tmp_path / "later")
    streamed = heterogeneity(path, out=tmp_path / "streamed")
    files = {file.name: file.read_text() for file in (tmp_path / "streamed").glob("[!.]*")}

    assert files == {file.name: file.read_text() for file in (tmp_path / "later").glob("[!.]*")}
    assert files["fdrp.tsv"] == "chrom\tstart\tend\tvalue\tdepth\n"
    assert files["pm.tsv"].startswith("chrom\tcpg1\tcpg2\tcpg3\tcpg4\tvalue\tdepth\nchr1\t100\t")
    assert files["lpmd.tsv"] == "lpmd\n0.5\n"
    assert json.loads(files["summary.json"])["used"] == 16
    for name in (*SCORES, "counts"):
        pd.testing.assert_frame_equal(streamed.table(name), in_memory.table(name))


@pytest.mark.parametrize(
    ("patterns", "options", "message"),
    [
        ([], {}, "no reads"),
        (["ZZZZ"] * 9, {}, "depth of 9, not 10. Lower --min-depth"),
        (["ZZZZ"] * 10, {"mapq": 2}, "10 low mapping quality.*--min-mapq"),
        (["hhhh"] * 10, {}, "no read has a CpG call"),
        (["ZZ"] * 10, {}, "--min-cpgs or --min-overlap"),
    ],
)
def test_a_file_without_sites_names_the_cause(sam, tmp_path, patterns, options, message):
    with pytest.raises(NoSitesError, match=message):
        heterogeneity(sam(patterns, **options), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_our_own_counts_are_read_back(sam, tmp_path):
    written = heterogeneity(sam(EVERY_PATTERN[:11]), out=tmp_path / "out").counts
    read_back = read_counts(tmp_path / "out" / "counts.tsv")
    assert read_back.to_numpy().tolist() == written.drop(columns="end").to_numpy().tolist()


def test_duplicates_are_counted_in_the_message_and_can_be_kept(sam):
    path = sam(EVERY_PATTERN, n_duplicates=13)
    with pytest.raises(NoSitesError) as refusal:
        heterogeneity(path)
    for message in (str(refusal.value), str(heterogeneity(path, min_depth=2))):
        assert "13 of 16 reads are marked as duplicates" in message
        assert "--keep-duplicates" in message
    assert heterogeneity(path, keep_duplicates=True).pdr["depth"].tolist() == [16] * 4


def test_the_command_has_the_options_of_the_function(sam, tmp_path, capsys):
    assert cli.main(["heterogeneity", "--help"]) == 0
    shown = set(re.findall(r"--([\w-]+)", capsys.readouterr().out))
    _, *options = inspect.signature(heterogeneity).parameters
    assert shown >= {name.replace("_", "-") for name in options}
    command = ["heterogeneity", str(sam(EVERY_PATTERN))]
    assert cli.main(command) == 2
    assert "--out" in capsys.readouterr().err
    assert cli.main([*command, "--out", str(tmp_path / "out"), "--min-depth", "17"]) == 1
    assert "not 17" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("signal_number", "threads"), [(signal.SIGINT, 2), (signal.SIGTERM, 1)])
def test_a_signal_stops_a_long_comparison_and_leaves_nothing(sam, tmp_path, signal_number, threads):
    # No two reads call the same sites, so comparing them all takes many seconds.
    patterns = ["".join(sites) for sites in product("Z.", repeat=17)]
    script = """
import sys
from clockbook import cli
from clockbook.reads.scores import deep_pairs
compare, calls = deep_pairs._compare_lanes, []
def announce(*arguments):
    calls.append(None)
    if len(calls) == 2:
        print("comparing", flush=True)
    return compare(*arguments)
deep_pairs._compare_lanes = announce
sys.exit(cli.main(sys.argv[1:]))
"""
    options = [sam(patterns, step=3), "--out", tmp_path / "out", "--threads", str(threads)]
    command = [sys.executable, "-c", script, "heterogeneity", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"comparing\n"
            process.send_signal(signal_number)
            _, errors = process.communicate(timeout=20)
        finally:
            process.kill()
    assert (process.returncode, errors.count(b"\n")) == (130, 1)
    assert not (tmp_path / "out").exists()


def test_a_failed_run_leaves_earlier_tables_as_they_were(sam, tmp_path, monkeypatch):
    out = tmp_path / "out"
    heterogeneity(sam(EVERY_PATTERN), out=out)
    before = {file.name: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    monkeypatch.setattr(engine, "MAX_DEPTH", 20)
    with pytest.raises(InputError, match="above the limit"):
        heterogeneity(sam(EVERY_PATTERN * 2), out=out)
    assert {file.name: file.read_bytes() for file in out.rglob("*") if file.is_file()} == before


@pytest.mark.parametrize("streamed", [True, False])
def test_a_users_file_is_kept_and_our_own_are_replaced(sam, tmp_path, streamed):
    (out := tmp_path / "out").mkdir()
    (out / "counts.tsv").write_text("mine")
    for copies in (1, 2):
        path = sam(EVERY_PATTERN * copies)
        heterogeneity(path, out=out) if streamed else heterogeneity(path).write(out)
    assert [file.read_text() for file in out.glob("*yours*")] == ["mine"]
    assert set(read_counts(out / "counts.tsv")["methylated"]) == {16}


def test_an_input_is_never_overwritten(sam, tmp_path):
    (regions := tmp_path / "pdr.tsv").write_text("chr1\t0\t999\n")
    with pytest.raises(InputError, match="is an input"):
        heterogeneity(sam(EVERY_PATTERN), regions=regions, out=tmp_path)
    with pytest.raises(InputError, match="is an input"):
        heterogeneity(sam(EVERY_PATTERN), regions=regions).write(tmp_path)
    assert regions.read_text() == "chr1\t0\t999\n"


def test_a_read_only_folder_is_found_before_the_reads_are_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # No mode stops the superuser.
    with pytest.raises(InputError, match=r"read-only.*Choose another --out"):
        heterogeneity(tmp_path / "absent.bam", out=tmp_path / "out")


def test_a_file_in_place_of_the_output_folder_is_refused(sam):
    path = sam(EVERY_PATTERN)
    with pytest.raises(InputError, match="Choose another --out"):
        heterogeneity(path, out=path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": "meteor"}, "Did you mean 'metheor'"),
        ({"min_depth": 0}, "--min-depth"),
        ({"ignore_end": -1}, "--ignore-end must"),
        ({"lpmd_min": 9, "lpmd_max": 8}, "--lpmd-max"),
        ({"threads": 1.5}, "--threads"),
        ({"min_depth": True}, "--min-depth"),
        ({"keep_duplicates": "false"}, "True or False"),
        ({"unbiased": "no"}, "True or False"),
        ({"regions": ["chr1"]}, "--regions must be a path"),
    ],
)
def test_bad_options_are_named(sam, options, message):
    with pytest.raises(InputError, match=message):
        heterogeneity(sam(EVERY_PATTERN), **options)


def test_tracks_are_four_bare_columns_in_order_and_never_overlap(sam, tmp_path):
    # Two quartets open at base 100: the deeper one is all alike, and the other skips a CpG.
    heterogeneity(sam(["ZZZZZ"] * 12 + ["Z.ZZZ", "z.zzz"] * 5), out=tmp_path / "out")
    assert (
        tmp_path / "out" / "pm.bedGraph"
    ).read_text() == "chr1\t100\t102\t0.0\nchr1\t110\t112\t0.0\n"
    for score in ("pdr", "mhl", "fdrp", "qfdrp"):
        track = pd.read_table(tmp_path / "out" / f"{score}.bedGraph", header=None)
        table = pd.read_table(tmp_path / "out" / f"{score}.tsv")
        assert track.to_numpy().tolist() == table.iloc[:, :4].to_numpy().tolist()
        assert list(track[1]) == [100, 110, 120, 130, 140]
