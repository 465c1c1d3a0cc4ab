"""Files opened as bytes or as text, whatever their compression and encoding."""

import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

import charset_normalizer
from isal import isal_zlib
from xopen import xopen

from clockbook.errors import InputError

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

MAX_TEXT_BYTES = 256 * 2**20
_OPENING_BYTES = 2**20
_ENCODINGS = {"utf_8": 0, "utf_16": 0, "cp1252": 1, "utf_16_le": 2, "utf_16_be": 2}
"""Ranked, because almost any bytes are also valid in the later ones."""

_MESS = 3  # Tables are mostly punctuation; UTF-16 misread as another encoding scores 4.
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    ZstdError,
)


@contextmanager
def open_binary(path: str | Path, *, read_ahead: bool = False) -> Iterator[IO[bytes]]:
    """Open a plain, gzip, bzip2, xz, Zstandard or one-file zip file, judged by its content.

    Parameters
    ----------
    path
        The file. Any failure to open or decompress it becomes an `InputError`.
    read_ahead
        Decompress on a second core while the caller works.
    """
    path = Path(path)
    try:
        with ExitStack() as stack:
            file = stack.enter_context(_open(path))
            # xopen trusts a name's suffix over the content, so it gets the file without its name.
            nameless = stack.enter_context(open(file.fileno(), "rb", closefd=False))
            if nameless.peek(4).startswith(b"PK\x03\x04"):
                yield stack.enter_context(_unzip(nameless, path))
            else:
                yield stack.enter_context(xopen(nameless, "rb", threads=int(read_ahead)))
    except (OSError, *_DAMAGE) as error:
        if getattr(error, "errno", None) is not None:
            raise  # The system's error, such as a full disk, rather than a decompressor's.
        raise InputError(f"{path} is cut short or damaged. Download or copy it again.") from error


@contextmanager
def open_text(path: str | Path, *, read_ahead: bool = False) -> Iterator[TextIO]:
    """Open a file, compressed or not, as text whose lines all end in a line feed."""
    with open_binary(path) as stream:
        opening, rest_of_line = stream.read(_OPENING_BYTES), stream.readline(_OPENING_BYTES)
    opening += rest_of_line[: len(rest_of_line) // 2 * 2]  # Whole characters, in UTF-16 too.
    matches = charset_normalizer.from_bytes(
        opening, cp_isolation=list(_ENCODINGS), threshold=_MESS, preemptive_behaviour=False
    )
    not_text = f"{path} is not text in a known encoding. Save it as UTF-8 CSV."
    if not matches:
        raise InputError(not_text)
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.__getitem__)
    with open_binary(path, read_ahead=read_ahead) as stream:
        try:
            yield io.TextIOWrapper(stream, encoding.replace("utf_8", "utf_8_sig"))
        except UnicodeError as error:
            raise InputError(not_text) from error


def read_text(path: str | Path) -> str:
    """Read a whole text file of up to 256 MB."""
    with open_text(path) as stream:
        text = stream.read(MAX_TEXT_BYTES + 1)
    check_text_size(len(text), path)
    return text


def check_text_size(n_characters: int, path: str | Path) -> None:
    """Refuse more text than is safe to hold in memory."""
    if n_characters > MAX_TEXT_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_TEXT_BYTES >> 20} MB of text, the limit for a table "
            "other than a beta matrix. Check that it is the right file."
        )


def first_bytes(path: str | Path, count: int) -> bytes:
    """Read the start of a file, after decompression."""
    with open_binary(path) as stream:
        return stream.read(count)


def _open(path: Path) -> IO[bytes]:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file in it.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save it to a file and name that.")
        return path.open("rb")
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error


def _unzip(file: IO[bytes], path: Path) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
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
