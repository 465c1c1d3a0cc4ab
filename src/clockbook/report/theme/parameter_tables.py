"""Fill the manual's page of parameters from the cells of the shipped notebooks."""

import json
from collections.abc import Iterator
from pathlib import Path

from sphinx.application import Sphinx

from clockbook.report.contents import shipped_chapters
from clockbook.report.escaping import literal
from clockbook.report.parameters import SET_BY_BUILD, list_parameters

MARKER = "<!-- Each chapter's parameters are listed here when the book is rendered. -->"


def _lines(notebook: Path, name: str) -> Iterator[str]:
    if parameters := [p for p in list_parameters(notebook) if p.name not in SET_BY_BUILD]:
        yield f"\n## `{name}`\n\n| Parameter | Default | Meaning |\n|---|---|---|"
    for parameter in parameters:
        default = json.dumps(parameter.default, ensure_ascii=False)  # JSON is YAML too.
        yield f"| `{parameter.name}` | `{default}` | {literal(parameter.meaning)} |"


def _fill(app: Sphinx, page: str, source: list[str]) -> None:
    if MARKER in source[0]:
        chapters = shipped_chapters()
        for chapter in chapters:
            app.env.note_dependency(str(chapter.path))
        lines = (line for chapter in chapters for line in _lines(chapter.path, chapter.name))
        source[0] = source[0].replace(MARKER, "\n".join(lines))


def setup(app: Sphinx) -> None:
    app.connect("source-read", _fill)
