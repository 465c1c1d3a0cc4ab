"""Download the real data once, and check it against its recorded checksums."""

import functools
import os
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from clockbook.cache import cache_folder, file_digest
from clockbook.errors import InputError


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
    download, path = registry()[name], data_folder() / name
    if path.is_file() and file_digest(path) == download.sha256:
        return path

    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(
            download.url, download.sha256, path.name, path.parent, progressbar=sys.stderr.isatty()
        )
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"Could not download {download.url} ({cause}). "
            f"Fetch it another way and put it in {path.parent} as {path.name}."
        ) from None
    return path
