"""Check SAM text on its way to oxbow, which never returns from a line with a broken tag."""

import io
import re
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from clockbook.errors import InputError

_CHUNK_BYTES = 1 << 20
_NUMBER = r"[-+]?(?:[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?|nan|inf)"
_VALUE = rf"A:[!-~]|i:[-+]?[0-9]{{1,10}}|f:{_NUMBER}|[ZH]:[^\t\n]*|B:[cCsSiIf](?:,{_NUMBER})*"
_LINE = rf"(?:@[^\n]*|[^\t\n]+(?:\t[^\t\n]+){{10}}(?:\t[A-Za-z][A-Za-z0-9]:(?:{_VALUE}))*)\n"


class CheckedSam(io.RawIOBase):
    """A stream of the well-formed lines of a SAM file, less blank ones and carriage returns.

    It ends early at the first fault, which it keeps in ``error``: an exception raised from here
    would reach the caller through Rust, with its type lost.
    """

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self.error: BaseException | None = None
        self._stream, self._path = stream, path
        self._ready, self._position = io.BytesIO(), 0

    def readinto(self, buffer: Any) -> int:
        """Fill ``buffer`` with checked text."""
        if not (size := self._ready.readinto(buffer)) and self.error is None:
            try:
                self._ready = io.BytesIO(self._next_lines())
            except BaseException as error:
                self.error = error
            size = self._ready.readinto(buffer)
        self._position += size
        return size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move by reading again from the top; oxbow seeks only within the header."""
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if target < self._position:
            self._stream.seek(0)
            self._ready, self._position = io.BytesIO(), 0
        while self._position < target and self.read(target - self._position):
            pass
        return self._position

    def _next_lines(self) -> bytes:
        text = self._stream.read(_CHUNK_BYTES) + self._stream.readline()
        if b"\r" not in text and _is_sam(text):
            return text
        lines = [line.rstrip(b"\t") + b"\n" for line in text.splitlines() if line.strip()]
        if not _is_sam(text := b"".join(lines)):
            broken = next((line for line in lines if not re.fullmatch(_LINE.encode(), line)), text)
            raise InputError(
                f"{self._path} is truncated or damaged: the line that opens with "
                f"{broken[:40].decode(errors='replace')!r} is not a SAM record. Write it again."
            )
        return text or self._next_lines()


def _is_sam(text: bytes) -> bool:
    return pc.match_substring_regex(pa.scalar(text), rf"\A(?:{_LINE})*\z").as_py()
