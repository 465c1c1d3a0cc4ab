"""Download each file once, and check the real data against its recorded checksums."""

import functools
import logging
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from clockbook.cache import cache_folder, file_digest
from clockbook.errors import InputError

logger = logging.getLogger(__name__)


class NoSuchDownload(InputError):
    """The server has no file at that address."""


@dataclass(frozen=True)
class Download:
    """Where a file comes from, and what its bytes must be."""

    url: str
    sha256: str


@functools.cache
def registry() -> dict[str, Download]:
    """List every file of the `papers` study by its local name."""
    text = (Path(__file__).parent / "data" / "downloads.toml").read_text(encoding="utf-8")
    return {
        name: Download(source["base"] + path, sha256)
        for source in tomllib.loads(text)["source"]
        for name, (sha256, path) in source["files"].items()
    }


def data_folder() -> Path:
    """Locate the downloads: ``$CLOCKBOOK_DATA``, or else a folder in the cache."""
    return Path(os.environ.get("CLOCKBOOK_DATA") or cache_folder() / "downloads").absolute()


def fetch(name: str) -> Path:
    """Return the path of a file in the registry, downloading it unless it is there and intact."""
    entry = registry()[name]
    return download(entry.url, data_folder() / name, sha256=entry.sha256)


def download(url: str, path: Path, *, sha256: str | None = None) -> Path:
    """Download a file unless it is there, and intact if ``sha256`` is given.

    The file appears under its name only once it is whole. A broken download resumes.
    """
    if path.is_file() and (sha256 is None or file_digest(path) == sha256):
        return path

    import pooch
    from filelock import FileLock

    from clockbook.datasets.resuming import NotFound, ResumingDownloader

    pooch.get_logger().setLevel("WARNING")
    downloader = ResumingDownloader(path.with_name(f"{path.name}.part"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            logger.info("Downloading %s", url)
            pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        cause = error.strerror or error if isinstance(error, OSError) else "its checksum is wrong"
        fix = "Run again to resume, or fetch" if downloader.partial.exists() else "Fetch"
        raise (NoSuchDownload if isinstance(error, NotFound) else InputError)(
            f"Could not download {url} ({cause}). "
            f"{fix} it another way and put it in {path.parent} as {path.name}."
        ) from None
    return path
