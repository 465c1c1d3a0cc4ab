import bz2
import gzip
import lzma
import zipfile

import pytest
from xopen import xopen

from clockbook.errors import InputError
from clockbook.io import text
from clockbook.io.text import open_text, read_text

TEXT = "sample,group\nJosé,Sjögren’s\n"


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_compression_and_encoding_are_judged_by_content(tmp_path, compress, encoding):
    path = tmp_path / "file.dat"
    path.write_bytes(compress(TEXT.replace("\n", "\r\n").encode(encoding)))
    assert read_text(path) == TEXT


def test_a_suffix_does_not_count(tmp_path):
    (tmp_path / "unpacked.csv.gz").write_text(TEXT, encoding="utf-8")
    with xopen(tmp_path / "packed.xz", "wb", format="zst", threads=0) as stream:
        stream.write(TEXT.encode())
    assert read_text(tmp_path / "unpacked.csv.gz") == read_text(tmp_path / "packed.xz") == TEXT


@pytest.mark.parametrize(
    "content", ["id,age\n\u200ba,5\xa0\n", "s,g\nÄ,Ö\n", "n,name\n0,1é\n1,ééé\n"]
)
def test_utf8_is_never_taken_for_another_encoding(tmp_path, content):
    (tmp_path / "short.csv").write_text(content, encoding="utf-8")
    assert read_text(tmp_path / "short.csv") == content


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_reading_ahead_may_stop_early_or_go_to_the_end(tmp_path, compress):
    (tmp_path / "long").write_bytes(compress(TEXT.encode() * 20_000))
    with open_text(tmp_path / "long", read_ahead=True) as stream:
        assert stream.readline() == "sample,group\n"
    with open_text(tmp_path / "long", read_ahead=True) as stream:
        assert stream.read() == TEXT * 20_000


def test_a_zip_of_one_file_is_that_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        archive.writestr("sheet.csv", TEXT)
        archive.writestr("__MACOSX/._sheet.csv", "")
    assert read_text(tmp_path / "one.zip") == TEXT
    with zipfile.ZipFile(tmp_path / "one.zip", "a") as archive:
        archive.writestr("other.csv", TEXT)
    with pytest.raises(InputError, match="Unpack it"):
        read_text(tmp_path / "one.zip")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("n_bytes", range(100, 130, 2))
def test_the_opening_that_tells_the_encoding_may_end_anywhere(
    tmp_path, monkeypatch, encoding, n_bytes
):
    monkeypatch.setattr(text, "_OPENING_BYTES", n_bytes)
    (tmp_path / "long.txt").write_bytes((TEXT * 20).encode(encoding))
    assert read_text(tmp_path / "long.txt") == TEXT * 20


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("read_ahead", [False, True])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-7] + b"1234567"])
def test_a_damaged_archive_is_refused(tmp_path, monkeypatch, compress, read_ahead, damage):
    monkeypatch.setattr(text, "_OPENING_BYTES", 100)
    path = tmp_path / "cut.gz"
    path.write_bytes(damage(compress(TEXT.encode() * 5000)))
    with (
        pytest.raises(InputError, match="cut short or damaged"),
        open_text(path, read_ahead=read_ahead) as stream,
    ):
        stream.readlines()


def test_what_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read_text(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)


def test_text_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 10)
    (tmp_path / "big.csv").write_text(TEXT, encoding="utf-8")
    with pytest.raises(InputError, match="the limit"):
        read_text(tmp_path / "big.csv")
