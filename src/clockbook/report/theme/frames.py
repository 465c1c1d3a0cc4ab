"""Rewrite the HTML of a bare DataFrame as a Markdown table, like those that chapters write."""

import re

from bs4 import BeautifulSoup, Tag

from clockbook.report.escaping import literal

_NUMBER = re.compile(r"-?[\d.]+(e[-+]\d+)?")
_MISSING = {"NaN", "NaT", "None", "<NA>"}


def as_markdown(html: str) -> str:
    """Convert what pandas displays. Merged cells are repeated, so that rows can be sorted."""
    page = BeautifulSoup(html, "html.parser")
    head, body = _grid(page.select("thead tr")), _grid(page.select("tbody tr"))
    columns = []
    for place, levels in enumerate(zip(*head, strict=False)):
        cells = [row[place] for row in body]
        is_number = all(_NUMBER.fullmatch(c) or c in {*_MISSING, "..."} for c in cells)
        if is_number:
            cells = ["–" if c in _MISSING else re.sub("^-", "−", c) for c in cells]
        heading = literal(" ".join(levels))
        columns.append([heading, "--:" if is_number else ":--", *map(literal, cells)])
    table = "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
    # Below a frame that was cut short, pandas gives its full size.
    return "\n\n".join([table, *(literal(size.text) for size in page.select("p"))])


def _grid(rows: list[Tag]) -> list[list[str]]:
    grid: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        for cell in row.select("th, td"):
            left = next(place for place in range(len(grid[top]) + 1) if place not in grid[top])
            height, width = (int(str(cell.get(span, "1"))) for span in ("rowspan", "colspan"))
            for line in grid[top : top + height]:
                line.update(dict.fromkeys(range(left, left + width), cell.text))
    return [[line[place] for place in sorted(line)] for line in grid]
