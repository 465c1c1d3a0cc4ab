"""Fill the manual's catalogue from the table that ``clockbook clocks`` prints."""

import math
from collections.abc import Iterator

from sphinx.application import Sphinx

from clockbook.datasets.catalogue import ARRAYS, list_clocks
from clockbook.report.theme.frames import escape

MARKER = "<!-- The clocks are listed here when the book is rendered. -->"


def _lines() -> Iterator[str]:
    yield f"| Name | Clock | Tissue | Unit | CpGs | {' | '.join(ARRAYS.values())} | Terms |"
    yield f"|---|---|---|---|--:|{'--:|' * len(ARRAYS)}---|"
    for name, clock in list_clocks().astype({"n_cpgs": float}).iterrows():
        source = f"[{escape(clock['citation'])}](https://doi.org/{clock['doi']})"
        cells = [
            f"`{name}`",
            f"{escape(clock['label'])} ({source})",
            escape(clock["tissue"]),
            escape(clock["unit"]),
            _number(clock["n_cpgs"], ",.0f"),
            *(_number(clock[f"coverage_{array}"], ".1%") for array in ARRAYS),
            escape(clock["terms"]),
        ]
        yield f"| {' | '.join(cells)} |"


def _number(value: float, style: str) -> str:
    return "" if math.isnan(value) else format(value, style)


def _fill(app: Sphinx, page: str, source: list[str]) -> None:
    if MARKER in source[0]:
        source[0] = source[0].replace(MARKER, "\n".join(_lines()))


def setup(app: Sphinx) -> None:
    app.connect("source-read", _fill)
