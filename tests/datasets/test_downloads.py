import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

from clockbook.datasets import downloads
from clockbook.errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A registry of one file, on a loopback server. Gives the path that the server reads."""
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/remote.csv"
    entry = downloads.Download(url, hashlib.sha256(b"real").hexdigest())
    monkeypatch.setattr(downloads, "registry", lambda: {"panel/file.csv": entry})
    monkeypatch.setenv("CLOCKBOOK_DATA", str(tmp_path / "data"))
    yield tmp_path / "remote.csv"
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once_and_again_if_damaged(served, tmp_path):
    served.write_bytes(b"real")
    downloads.fetch("panel/file.csv").write_bytes(b"damaged")
    downloads.fetch("panel/file.csv")
    served.unlink()
    assert downloads.fetch("panel/file.csv") == tmp_path / "data/panel/file.csv"
    assert (tmp_path / "data/panel/file.csv").read_bytes() == b"real"


@pytest.mark.parametrize("content", [None, b"other"])
def test_a_failure_names_the_address_and_the_folder(served, tmp_path, content):
    if content:
        served.write_bytes(content)
    with pytest.raises(InputError, match=r"127\.0\.0\.1.*remote\.csv.*panel as file\.csv"):
        downloads.fetch("panel/file.csv")
    assert not (tmp_path / "data/panel/file.csv").exists()


def test_the_registry_agrees_with_the_reference_list(shared):
    more = pd.read_csv(shared / "more" / "downloads.csv")
    used = more[more["name"].isin(list(downloads.registry()))]
    expected = pd.concat([pd.read_csv(shared / "downloads.csv"), used]).itertuples()
    assert downloads.registry() == {r.name: downloads.Download(r.url, r.sha256) for r in expected}
