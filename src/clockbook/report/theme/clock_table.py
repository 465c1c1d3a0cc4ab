"""Fill the manual's catalogue from the table that ``clockbook clocks`` prints."""

import csv
from collections.abc import Iterator

from sphinx.application import Sphinx

from clockbook.datasets.catalogue import ARRAYS, CATALOGUE_FILE
from clockbook.report.escaping import literal

MARKER = "<!-- The clocks are listed here when the book is rendered. -->"


def _lines() -> Iterator[str]:
    yield f"| Name | Clock | Tissue | Unit | CpGs | {' | '.join(ARRAYS.values())} | Terms |"
    yield f"|---|---|---|---|--:|{'--:|' * len(ARRAYS)}---|"
    for clock in csv.DictReader(CATALOGUE_FILE.read_text(encoding="utf-8").splitlines()):
        source = f"[{literal(clock['citation'])}](https://doi.org/{clock['doi']})"
        cells = [
            f"`{clock['name']}`",
            f"{literal(clock['label'])} ({source})",
            literal(clock["tissue"]),
            literal(clock["unit"]),
            _number(clock["n_cpgs"], ",.0f"),
            *(_number(clock[f"coverage_{array}"], ".1%") for array in ARRAYS),
            literal(clock["terms"]),
        ]
        yield f"| {' | '.join(cells)} |"


def _number(text: str, style: str) -> str:
    return text and format(float(text), style)


def _fill(app: Sphinx, page: str, source: list[str]) -> None:
    if MARKER in source[0]:
        app.env.note_dependency(str(CATALOGUE_FILE))
        source[0] = source[0].replace(MARKER, "\n".join(_lines()))


def setup(app: Sphinx) -> None:
    app.connect("source-read", _fill)
