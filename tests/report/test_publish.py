import json

import pytest

from clockbook.report.publish import publishing


def publish(out, files, **options):
    with publishing(out, **options) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)


def contents(out):
    files = (p for p in out.rglob("*") if p.is_file() and ".clockbook" not in p.parts)
    return {path.relative_to(out).as_posix(): path.read_text() for path in files}


def notebook(source, **extras):
    return json.dumps({"cells": [{"source": [source], **extras}]})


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


def test_editing_a_notebook_counts_but_running_it_does_not(tmp_path):
    publish(tmp_path, {"a.ipynb": notebook("x"), "b.ipynb": notebook("x")})
    (tmp_path / "a.ipynb").write_text(notebook("x", execution_count=9))
    (tmp_path / "b.ipynb").write_text(notebook("mine"))
    publish(tmp_path, {"a.ipynb": notebook("y"), "b.ipynb": notebook("y")})
    assert contents(tmp_path) == {
        "a.ipynb": notebook("y"),
        "b.ipynb": notebook("y"),
        "b.yours-1.ipynb": notebook("mine"),
    }


def test_a_failure_leaves_the_previous_report_whole(tmp_path):
    publish(tmp_path, {"run.json": "old"})
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path) as stage:
        (stage / "run.json").write_text("new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"run.json": "old"}
