import functools
import hashlib
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from clockbook import cache
from clockbook.errors import InputError
from clockbook.study import Study


def test_a_result_is_reused_until_a_file_changes(tmp_path):
    calls = []

    @cache.cached
    def read(path):
        calls.append(path)
        return path.read_text()

    path = tmp_path / "input.txt"
    path.write_text("one")
    assert [read(path), read(path), len(calls)] == ["one", "one", 1]
    path.write_text("two")
    assert read(path) == "two"


@pytest.mark.skipif(os.name != "posix", reason="needs the time of the last change of status")
def test_a_change_is_seen_even_if_size_and_date_are_put_back(tmp_path):
    path = tmp_path / "input.txt"
    path.write_text("one")
    cache.file_digest(path)
    stat = path.stat()
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert cache.file_digest(path) == hashlib.sha256(b"two").hexdigest()


def test_different_values_have_different_fingerprints():
    long = np.zeros(5000)
    changed = long.copy()
    changed[2500] = 1
    values = [1, "1", [1], {"a": 1}, {"a": 2}, long, changed, pd.Series(long), pd.Series(changed)]
    assert len({cache.fingerprint(value) for value in values}) == len(values)


def test_a_failure_leaves_no_entry():
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached_folder("test", "interrupted", fail)
    assert list(cache.cached_folder("test", "interrupted", lambda folder: None).iterdir()) == []


def test_two_processes_fill_an_entry_once(tmp_path):
    script = f"""
import time
from clockbook.cache import cached_folder

def fill(folder):
    with open({str(tmp_path / "calls")!r}, "a") as calls:
        calls.write("x")
    time.sleep(0.5)
    (folder / "result").write_text("whole")

print((cached_folder("test", "shared", fill) / "result").read_text())
"""
    command = [sys.executable, "-c", script]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == ["whole\n"] * 2
    assert (tmp_path / "calls").read_text() == "x"


def test_the_code_digest_follows_code_and_data_but_not_the_place(tmp_path, monkeypatch):
    def digest(name, **changes):
        (tmp_path / name / "b/data").mkdir(parents=True)
        files = {"code": "a.py", "data": "b/data/weights.csv", "other": "b/a.pyc"}
        for kind, file in files.items():
            (tmp_path / name / file).write_text(changes.get(kind, ""))
        monkeypatch.setattr(cache, "PACKAGE", tmp_path / name)
        return cache.code_digest.__wrapped__()

    assert digest("plain") == digest("moved", other="x")
    assert len({digest("a"), digest("b", code="x"), digest("c", data="x")}) == 3


def mixed_table():
    return pd.DataFrame(
        {
            "age": [1.0, np.nan],
            "text": ["a", None],
            "kind": pd.Categorical(["x", "y"]),
            "count": pd.array([1, None], dtype="Int64"),
            "day": pd.to_datetime(["2020-01-01", None]),
        },
        index=pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]),
    )


def test_tables_and_estimators_are_known_by_value():
    def values():
        table, x = mixed_table(), np.arange(6.0).reshape(3, 2)
        return [
            *(table, table[::-1], table.fillna({"text": "nan"}), table.fillna({"count": 0})),
            *(table.rename(columns={"age": "years"}), table.rename_axis(["p", "q"])),
            *(x, x.T, x.astype("float32"), pd.DataFrame(x), pd.DataFrame(x, index=[2, 1, 0])),
            *(Ridge(), Ridge(alpha=2), Ridge().fit(x, [1, 2, 3]), Ridge().fit(x, [3, 2, 1])),
            *(make_pipeline(FunctionTransformer(f), Ridge()) for f in (np.mean, np.median)),
            *({"a": 1, "b": 2}, {"b": 2, "a": 1}, range(3), functools.partial(max, 1)),
        ]

    first = [cache.fingerprint(value) for value in values()]
    assert first == [cache.fingerprint(value) for value in values()]
    assert len(set(first)) == len(first)


def test_layout_in_memory_does_not_matter():
    x = np.arange(12.0).reshape(3, 4)
    assert cache.fingerprint(x) == cache.fingerprint(np.asfortranarray(x))
    assert cache.fingerprint(x[0, ::2]) == cache.fingerprint(np.array([0.0, 2.0]))
    by_column = pd.concat([pd.Series(column) for column in x.T], axis="columns")
    assert cache.fingerprint(pd.DataFrame(x)) == cache.fingerprint(by_column)


class OwnRidge(Ridge):
    pass


@functools.wraps(np.mean)
def disguised(x):
    return 0


@pytest.mark.parametrize(
    "argument",
    [
        lambda x: x,
        disguised,
        OwnRidge,
        {"learners": [OwnRidge()]},
        OwnRidge().fit,
        make_pipeline(FunctionTransformer(mixed_table), Ridge()),
        functools.partial(mixed_table),
        pd.Series([mixed_table]),
        np.frompyfunc(disguised, 1, 1),
        (number for number in range(3)),
    ],
)
def test_a_call_with_code_from_elsewhere_stores_nothing(argument, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOCKBOOK_CACHE", str(tmp_path))
    calls = iter(range(2))
    count = cache.cached(lambda argument: next(calls))
    assert [count(argument), count(argument)] == [0, 1]
    assert list(tmp_path.iterdir()) == []


def test_how_arguments_are_passed_and_where_a_file_lies_do_not_matter(tmp_path):
    calls = iter(range(3))
    count = cache.cached(lambda path, n=1: next(calls))
    for name in "ab":
        (tmp_path / name).write_text("same")
    assert [count(tmp_path / "a"), count(n=1, path=tmp_path / "b")] == [0, 0]


@pytest.mark.parametrize("wrap", [lambda path: path, lambda path: Study(genes=path)])
def test_nothing_is_stored_if_an_input_is_saved_meanwhile(tmp_path, wrap):
    path, edits = tmp_path / "sheet.csv", ["edited"]

    @cache.cached
    def read(source):
        if edits:
            path.write_text(edits.pop())
        return path.read_text()

    path.write_text("old")
    with pytest.raises(InputError, match=r"sheet\.csv changed while"):
        read(wrap(path))
    path.write_text("old")
    assert read(wrap(path)) == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_others_cannot_enter_the_cache_even_where_it_was_open(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOCKBOOK_CACHE", str(tmp_path))
    for folder in (tmp_path, tmp_path / "old"):
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
    for kind in ("old", "new"):
        assert cache.cached_folder(kind, 1, str).parent.stat().st_mode & 0o777 == 0o700
    assert tmp_path.stat().st_mode & 0o777 == 0o755


def test_a_cache_that_cannot_be_written_names_the_fix(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CLOCKBOOK_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(InputError, match="Set CLOCKBOOK_CACHE"):
        cache.cached_folder("test", 1, str)
