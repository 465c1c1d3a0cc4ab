import hashlib
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from clockbook import cache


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


def test_code_digest_follows_imports_and_nothing_else(tmp_path, monkeypatch):
    def digest(name, **changes):
        package = tmp_path / name / "clockbook"
        package.mkdir(parents=True)
        sources = {"a": "def f():\n    from clockbook import (\n b,\n)\n", "b": "", "c": ""}
        for module, source in (sources | changes).items():
            (package / f"{module}.py").write_text(source)
        monkeypatch.setattr(cache, "PACKAGE", package)
        return cache.code_digest.__wrapped__("clockbook.a")

    assert digest("plain") == digest("unrelated", c="x = 1") != digest("imported", b="x = 1")
