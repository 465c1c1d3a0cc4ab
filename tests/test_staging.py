import os
import shutil

import pytest

from clockbook import staging
from clockbook.errors import InputError
from clockbook.staging import check_writable, publishing


def publish(out, files, **options):
    with publishing(out, **options) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)


def contents(out):
    files = (p for p in out.rglob("*") if p.is_file() and ".clockbook" not in p.parts)
    return {path.relative_to(out).as_posix(): path.read_text() for path in files}


def test_only_unchanged_files_of_an_earlier_build_are_removed(tmp_path):
    names = ["results/old.csv", "results/edited.csv", "results/input.csv", "study.yml"]
    publish(tmp_path, dict.fromkeys(names, "built"))
    (tmp_path / "results/edited.csv").write_text("edited")
    (tmp_path / "results/notes.txt").write_text("mine")
    publish(tmp_path, {"results/new.csv": "new"}, inputs=[tmp_path / "results/input.csv"])
    assert contents(tmp_path) == {
        "results/edited.csv": "edited",
        "results/input.csv": "built",
        "results/new.csv": "new",
        "results/notes.txt": "mine",
        "study.yml": "built",
    }


def test_a_file_in_the_way_is_kept_and_named(tmp_path, caplog):
    for version in ("first", "second"):
        (tmp_path / "run.json").write_text(version)
        publish(tmp_path, {"run.json": "built"})
    assert contents(tmp_path) == {
        "run.json": "built",
        "run.yours-1.json": "first",
        "run.yours-2.json": "second",
    }
    assert "run.yours-2.json" in caplog.text


def test_a_failure_leaves_the_previous_report_whole(tmp_path):
    publish(tmp_path, {"run.json": "old"})
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path) as stage:
        (stage / "run.json").write_text("new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"run.json": "old"}


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path / "a/b"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_two_commands_share_a_folder(tmp_path):
    for version in ("first", "second"):
        publish(tmp_path, {"html/a": version, "run.json": version})
        publish(tmp_path, {"counts.tsv": version})
    assert contents(tmp_path) == dict.fromkeys(["html/a", "run.json", "counts.tsv"], "second")


def test_an_input_is_never_overwritten(tmp_path):
    old, inputs = {"a": "old", "results/clock.csv": "old"}, [tmp_path / "results/clock.csv"]
    publish(tmp_path, old)
    publish(tmp_path, old, inputs=inputs)
    with pytest.raises(InputError, match=r"clock\.csv is an input"):
        publish(tmp_path, dict.fromkeys(old, "new"), inputs=inputs)
    assert contents(tmp_path) == old


OLD = {"html/a": "old", "html/b": "old", "html/gone": "old"}
NEW = {"html/a": "new", "html/b": "new", "mine": "new"}


def stop_after(n_moves, monkeypatch):
    moves, move = iter(range(100)), shutil.move

    def stopping(source, target):
        move(source, target)
        if next(moves) == n_moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(shutil, "move", stopping)


@pytest.mark.parametrize("n_moves", range(7))
def test_ctrl_c_at_any_move_leaves_the_old_files(tmp_path, monkeypatch, n_moves):
    publish(tmp_path, OLD)
    (tmp_path / "mine").write_text("mine")
    stop_after(n_moves, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path, NEW)
    assert contents(tmp_path) == OLD | {"mine": "mine"}
    publish(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"mine.yours-1": "mine"}


def test_after_a_kill_no_file_of_ours_is_taken_for_the_users(tmp_path, monkeypatch):
    def killed(moves):
        move_all(moves[:2])
        shutil.copytree(tmp_path / "out", tmp_path / "killed")

    publish(tmp_path / "out", OLD)
    move_all = staging._move_all
    with monkeypatch.context() as patch:
        patch.setattr(staging, "_move_all", killed)
        publish(tmp_path / "out", NEW)
    publish(tmp_path / "killed", dict.fromkeys(NEW, "newer"))
    assert contents(tmp_path / "killed") == dict.fromkeys(NEW, "newer")


def test_a_folder_that_cannot_be_written_is_found_beforehand(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file where a folder is needed"):
        check_writable(tmp_path / "file/report")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root may write anywhere.
    with pytest.raises(InputError, match=r"read-only\. Choose another --out"):
        check_writable(tmp_path / "report")
