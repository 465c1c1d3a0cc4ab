"""Files opened as bytes or as text, whatever their compression and encoding."""

import bz2
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO, cast

import chardet
from isal import igzip, igzip_threaded, isal_zlib

from clockbook.errors import InputError

MAX_TEXT_BYTES = 256 * 2**20
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SAMPLE_BYTES = 2**20
_DECODE_BYTES = 2**17  # At the default of 8 kB, reading lines takes three times as long.
_READ_AHEAD_BYTES = 4 * 2**20
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)


@contextmanager
def open_binary(path: str | Path, *, read_ahead: bool = False) -> Iterator[IO[bytes]]:
    """Open a plain, gzip, bzip2, xz or one-file zip file, judged by its content.

    Parameters
    ----------
    path
        The file. Any failure to open or decompress it becomes an `InputError`.
    read_ahead
        Inflate gzip in a second thread while the caller works.
    """
    path = Path(path)
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(_decompress(path, read_ahead))
        except OSError as error:
            raise InputError(_cannot_open(path, error)) from error
        except _DAMAGE as error:
            raise InputError(_damaged(path)) from error
        try:
            yield stream
        except _DAMAGE as error:
            raise InputError(_damaged(path)) from error
        except OSError as error:
            if error.errno is not None:
                raise  # The system's error, such as a full disk, rather than a decompressor's.
            raise InputError(_damaged(path)) from error


@contextmanager
def open_text(path: str | Path, *, read_ahead: bool = False) -> Iterator[TextIO]:
    """Open a file, compressed or not, as text whose lines all end in a line feed."""
    sample = first_bytes(path, _SAMPLE_BYTES)
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
    not_text = f"{path} is not text in a known encoding. Save it as UTF-8 CSV."
    if found["encoding"] is None:
        raise InputError(not_text)
    encoding = found["encoding"].replace("ascii", "utf-8")  # Accents may follow the sample.
    with open_binary(path, read_ahead=read_ahead) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding=encoding)
            text._CHUNK_SIZE = _DECODE_BYTES  # type: ignore[attr-defined]
            yield text
        except UnicodeError as error:
            raise InputError(not_text) from error


def read_text(path: str | Path) -> str:
    """Read a whole text file of up to 256 MB."""
    with open_text(path) as stream:
        text = stream.read(MAX_TEXT_BYTES + 1)
    if len(text) > MAX_TEXT_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_TEXT_BYTES >> 20} MB of text, the limit for a table "
            "other than a beta matrix. Check that it is the right file."
        )
    return text


def first_bytes(path: str | Path, count: int) -> bytes:
    """Read the start of a file, after decompression."""
    with open_binary(path) as stream:
        return stream.read(count)


def _decompress(path: Path, read_ahead: bool) -> IO[bytes]:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise InputError(f"{path} is a pipe or a device. Save the data to a file and name that.")
    with path.open("rb") as stream:
        magic = stream.read(6)
    if magic.startswith(b"\x1f\x8b"):
        if read_ahead:
            return igzip_threaded.open(path, "rb", block_size=_READ_AHEAD_BYTES)
        return igzip.open(path, "rb")
    if magic.startswith(b"BZh") and magic[4:] == b"1A":
        return cast(IO[bytes], bz2.open(path))
    if magic == b"\xfd7zXZ\x00":
        return cast(IO[bytes], lzma.open(path))
    if magic.startswith(b"PK\x03\x04"):
        return _unzip(path)
    return path.open("rb")


def _unzip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        files = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            return path.open("rb")  # A workbook is a zip file too, and its reader unpacks it.
        if len(files) != 1 or files[0].flag_bits & 1 or files[0].compress_type not in (0, 8):
            raise InputError(
                f"{path} is not a plain zip archive of one file. Unpack it and name the file."
            )
        return archive.open(files[0])


def _cannot_open(path: Path, error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return f"{path} does not exist. Check the name and the folder."
    if path.is_dir():
        return f"{path} is a folder. Name a file in it."
    return f"{path} cannot be opened: {error.strerror}."


def _damaged(path: Path) -> str:
    return f"{path} is cut short or damaged. Download or copy it again."
