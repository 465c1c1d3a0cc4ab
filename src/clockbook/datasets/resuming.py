"""A downloader for pooch that resumes, which GEO's files, at up to 10 GB each, need."""

import logging
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import requests
import urllib3
from tqdm import tqdm

PAUSES = (1, 2, 5, 15)
"""Seconds to wait after each failure in a row. An attempt that gets further resets the count."""

TIMEOUTS = (15, 120)
_CHUNK_BYTES = 2**16
_WORTH_RETRYING = {403, 408, 429, 500, 502, 503, 504}  # GEO answers 403 when it is busy.

logger = logging.getLogger(__name__)


class NotFound(OSError):
    """The server has no such file."""


@dataclass(frozen=True)
class ResumingDownloader:
    """Gather a file in ``partial``, which outlives a failure, and hand it to pooch once whole."""

    partial: Path

    def __call__(self, url: str, output_file: str, _pooch: object) -> None:
        """Download ``url``, trying again for as long as the attempts get further."""
        furthest, failures = self._size, 0
        while failure := self._attempt(url):
            if self._size > furthest:
                furthest, failures = self._size, 0
            if failures == len(PAUSES):
                raise OSError(failure)
            logger.warning("Downloading %s failed (%s). Trying again.", url, failure)
            time.sleep(PAUSES[failures])
            failures += 1
        self.partial.replace(output_file)
        self._version.unlink()

    @property
    def _size(self) -> int:
        return self.partial.stat().st_size if self.partial.exists() else 0

    @property
    def _version(self) -> Path:
        return self.partial.with_suffix(".version")

    def _attempt(self, url: str) -> str | None:
        """Fetch the rest of the file, or name a failure that another attempt may get past."""
        headers: dict[str, str | bytes] = {"Accept-Encoding": "identity"}
        if self._size and self._version.is_file():
            headers["Range"] = f"bytes={self._size}-"
            if version := self._version.read_bytes():
                headers["If-Range"] = version  # A file that has changed since is sent whole.
        try:
            with requests.get(url, headers=headers, stream=True, timeout=TIMEOUTS) as response:
                status, part = response.status_code, response.headers.get("Content-Range", "")
                if status == 416 or (status == 206 and not part.startswith(f"bytes {self._size}-")):
                    self.partial.unlink(missing_ok=True)
                    return "the server could not resume"
                if status in _WORTH_RETRYING:
                    return f"HTTP {status}"
                if status not in (200, 206):
                    raise (NotFound if status == 404 else OSError)(f"HTTP {status}")
                self._receive(response)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            return type(error).__name__
        return None

    def _receive(self, response: requests.Response) -> None:
        if "html" in response.headers.get("Content-Type", ""):
            raise OSError("the answer is a web page, perhaps from a proxy or a sign-in portal")
        length = int(response.headers.get("Content-Length", 0))
        if length > shutil.disk_usage(self.partial.parent).free:
            raise OSError(f"it needs {length / 1e9:.1f} GB of free space; CLOCKBOOK_DATA moves it")
        if response.status_code == 200:
            self.partial.write_bytes(b"")
            etag = response.headers.get("ETag", "")
            version = etag if etag.startswith('"') else response.headers.get("Last-Modified", "")
            self._version.write_bytes(version.encode("latin-1"))
        done, name = self._size, self.partial.stem
        bar = tqdm(None, name, done + length, initial=done, unit="B", unit_scale=True, disable=None)
        with bar, self.partial.open("ab") as file:
            # urllib3 raises if the body is shorter than announced.
            while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=False):
                bar.update(file.write(chunk))
