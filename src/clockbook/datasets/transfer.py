"""Download a large file over a connection that may break, resuming where it stopped.

pooch fetches the small files whose checksums are known. It cannot resume, which the files of GEO,
at up to 10 GB each, need.
"""

import logging
import shutil
import sys
import time
from pathlib import Path

import requests
import urllib3
from filelock import FileLock
from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
    TransferSpeedColumn,
)

from clockbook.errors import InputError

PAUSES = (1, 2, 5, 15)
"""Seconds to wait after each failure in a row. An attempt that gets further resets the count."""

_TIMEOUTS = (15, 120)
_CHUNK_BYTES = 2**16
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}

logger = logging.getLogger(__name__)


class NotFound(InputError):
    """The server has no such file."""


class _Interrupted(Exception):
    """A failure that another attempt may get past."""


def download(url: str, path: Path) -> Path:
    """Download a file unless it is there. It appears under its name only once it is whole."""
    if path.is_file():
        return path
    partial = path.with_name(path.name + ".part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(path.name + ".lock")):
            if not path.is_file():
                logger.info("Downloading %s", url)
                _persist(url, partial)
                partial.replace(path)
                _version_file(partial).unlink(missing_ok=True)
    except (_Interrupted, OSError) as error:
        raise InputError(
            f"Could not download {url} ({getattr(error, 'strerror', None) or error}). Run again "
            f"to resume, or fetch it another way and put it in {path.parent} as {path.name}."
        ) from None
    return path


def _persist(url: str, partial: Path) -> None:
    furthest, failures = _size(partial), 0
    while True:
        try:
            return _attempt(url, partial)
        except _Interrupted as error:
            if _size(partial) > furthest:
                furthest, failures = _size(partial), 0
            if failures == len(PAUSES):
                raise
            logger.warning("Downloading %s failed (%s). Trying again.", url, error)
            time.sleep(PAUSES[failures])
            failures += 1


def _attempt(url: str, partial: Path) -> None:
    headers = {"Accept-Encoding": "identity"}
    if _size(partial) and _version_file(partial).is_file():
        # If the file has changed since, the server sends all of it instead of the rest.
        version = _version_file(partial).read_bytes().decode("latin-1")
        headers |= {"Range": f"bytes={_size(partial)}-"} | (
            {"If-Range": version} if version else {}
        )
    try:
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUTS) as response:
            _check(response, url, partial)
            _receive(response, partial)
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise _Interrupted(type(error).__name__) from error


def _check(response: requests.Response, url: str, partial: Path) -> None:
    status = response.status_code
    resumes = response.headers.get("Content-Range", "").startswith(f"bytes {_size(partial)}-")
    if status == 416 or (status == 206 and not resumes):
        partial.unlink(missing_ok=True)
        raise _Interrupted("the server could not resume")
    if status in _WORTH_RETRYING:
        raise _Interrupted(f"HTTP {status}")
    if status == 404:
        raise NotFound(f"{url} does not exist.")
    if status not in (200, 206):
        raise OSError(f"HTTP {status}")
    if "html" in response.headers.get("Content-Type", ""):
        raise OSError("the answer is a web page, perhaps from a proxy or a sign-in portal")
    if (size := _length(response)) > shutil.disk_usage(partial.parent).free:
        raise OSError(f"it needs {size / 1e9:.1f} GB of free space; CLOCKBOOK_DATA moves it")


def _receive(response: requests.Response, partial: Path) -> None:
    if response.status_code == 200:
        partial.write_bytes(b"")
        etag = response.headers.get("ETag", "")
        version = etag if etag.startswith('"') else response.headers.get("Last-Modified", "")
        _version_file(partial).write_bytes(version.encode("latin-1"))
    done = _size(partial)
    with _progress() as progress, partial.open("ab") as file:
        total = done + _length(response) if _length(response) else None
        task = progress.add_task(partial.stem, total=total, completed=done)
        # urllib3 raises if the body is shorter than announced.
        while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=False):
            progress.advance(task, file.write(chunk))


def _progress() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        TransferSpeedColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        disable=not sys.stderr.isatty(),
    )


def _length(response: requests.Response) -> int:
    return int(response.headers.get("Content-Length", 0))


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _version_file(partial: Path) -> Path:
    return partial.with_suffix(".version")
