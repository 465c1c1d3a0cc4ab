"""Fit the table of contents to the generated pages that a book really has."""

import glob
import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import yaml
from sphinx.application import Sphinx
from sphinx.config import Config

from clockbook.report.theme.chapters import Run


def runs_of(chapter: Path) -> list[Path]:
    """Find ``NN_name.ipynb`` and each ``NN_name_part.ipynb``, given the first without suffix."""
    found = sorted(chapter.parent.glob(f"{glob.escape(chapter.name)}*.ipynb"))
    return [
        path
        for path in found
        if path.stem == chapter.name or (path.name.startswith(f"{chapter.name}_") and _part(path))
    ]


def _part(path: Path) -> str:
    return Run.of(json.loads(path.read_bytes()), path.stem).part


def _present(entry: dict[str, str], root: Path, listed: set[str]) -> Iterator[dict[str, str]]:
    page = PurePosixPath(entry.get("file", ""))
    if page.parent.name == "chapters":
        for path in runs_of(root / str(page).removesuffix(".ipynb")):
            file, part = str(page.with_name(path.stem)), _part(path)
            if path.stem == page.name or file not in listed:
                title = entry.get("title", "")
                title += f" ({part})" if title and part and f"({part})" not in title else ""
                yield entry | {"file": file} | ({"title": title} if title else {})
    elif page.name != "results" or (root / f"{page}.md").exists():
        yield entry


def _fit_contents(app: Sphinx, config: Config) -> None:
    """List each run of a chapter. Chapters and the list of results may be absent."""
    root = Path(app.srcdir)
    contents = yaml.safe_load((root / config.external_toc_path).read_bytes())
    parts = contents.get("parts", [])
    listed = {entry.get("file") for part in parts for entry in part["chapters"]}
    for part in parts:
        part["chapters"] = [e for entry in part["chapters"] for e in _present(entry, root, listed)]
    parts[:] = [part for part in parts if part["chapters"]]
    fitted = Path(app.doctreedir, "_toc.yml")
    fitted.parent.mkdir(parents=True, exist_ok=True)
    fitted.write_text(yaml.safe_dump(contents), encoding="utf-8")
    config.external_toc_path = str(fitted)


def setup(app: Sphinx) -> None:
    app.connect("config-inited", _fit_contents, priority=800)  # The contents are parsed at 900.
