"""The formats of methylation counts, and how to tell which of them a file is in.

A format only says what each column holds. `counts` works out the sites from that, so a new format
is a new row of `FORMATS`.

- ``position`` is 1-based. ``start`` with ``end`` is as in BED, or 1-based if the two are equal.
- ``level`` is the percentage methylated; ``freqc`` and ``freqt`` are percentages of ``coverage``.
- ``beta`` is the fraction of ``coverage`` that is methylated.
- ``strand`` is a sign, or the base that the top strand has there.
- ``other`` counts cytosines with another modification than the one that ``code`` names.
- ``_`` is not read.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clockbook.errors import InputError
from clockbook.io.delimited import find_separator, split_line
from clockbook.io.values import is_number, is_text, name_key, quote

_NOT_DATA = ("track", "browser", "#")
_SITES_TO_JUDGE = 50
_NAME_THEM = (
    "Head the columns chrom, position (or start and end), methylated, and unmethylated or total."
)


class CountFormat(NamedTuple):
    """One format.

    Attributes
    ----------
    columns
        What each column holds. A header that names them all may have them in any order.
    shape
        How the first row looks from its second cell on: n for a number, s for a strand and t for
        text. Empty for a format that is known only by its header.
    doubt
        Given the methylated and unmethylated counts of a file whose columns have no names, says
        why they may be something else.
    """

    name: str
    columns: str
    shape: str = ""
    doubt: Callable[[np.ndarray, np.ndarray], str] | None = None


def _may_be_totals(first: np.ndarray, second: np.ndarray) -> str:
    if (first > second).any() and (first < second).any():
        return ""
    return f"one count is never below the other, so it may be the total. {_NAME_THEM}"


def _may_be_depths(methylated: np.ndarray, unmethylated: np.ndarray) -> str:
    percent = 100.0 * methylated / (methylated + unmethylated)
    if len(percent) < _SITES_TO_JUDGE or (percent % 1).any() or not percent.all():
        return ""
    return (
        "its values are whole numbers and never 0, so they may be read depths. If they are "
        "percentages, head the columns chrom, start, end, percent."
    )


_REPORT = "chrom position strand methylated unmethylated"
_MODKIT = "chrom start end code _ strand _ _ _ coverage level methylated unmethylated other _ _ _ _"
_METHYLKIT = "chrom start end strand coverage methylated unmethylated"
_BISCUIT, _IN_CONTEXT = "BISCUIT BED file", "chrom start end strand context _ _"
FORMATS = (
    CountFormat("coverage file", "chrom start end level methylated unmethylated", "nnnnn"),
    CountFormat("cytosine report", f"{_REPORT} context _", "nsnntt"),
    CountFormat("cytosine report", f"{_REPORT} context", "nsnnt", _may_be_totals),
    CountFormat("table of counts", _REPORT, "nsnn", _may_be_totals),
    CountFormat("bedMethyl file", _MODKIT, "nn[tn]nsnn[tn]n{9}"),
    CountFormat("methylKit table", _METHYLKIT, "nnsnnn"),
    CountFormat("methylKit table", "chrom position coverage freqc freqt"),
    CountFormat("table of counts", "chrom start end methylated unmethylated"),
    CountFormat("table of counts", "chrom start end methylated coverage"),
    CountFormat("table of counts", "chrom position methylated coverage"),
    CountFormat(
        "CGmap file", "chrom strand position context _ level methylated coverage", "tn..nnn"
    ),
    CountFormat(
        "methylpy allc file", "chrom position strand context methylated coverage _", "nstnnn"
    ),
    # From vcf2bed, mergecg and vcf2bed -e, and the last two with -c.
    CountFormat(_BISCUIT, "chrom start end beta coverage", "nnnn"),
    CountFormat(_BISCUIT, "chrom start end beta coverage _", "nnnnt"),
    CountFormat(_BISCUIT, f"{_IN_CONTEXT} beta coverage", "nnttttnn"),
    CountFormat(_BISCUIT, "chrom start end level methylated unmethylated _", "nnnnnt"),
    CountFormat(_BISCUIT, f"{_IN_CONTEXT} level methylated unmethylated", "nnttttnnn"),
    CountFormat("bedGraph", "chrom start end level", "nnn", _may_be_depths),
)

_PLACES = {
    "chrom": "chrom chr chromosome seqnames",
    "position": "position pos base",
    "start": "start chromstart",
    "end": "end chromend",
    "strand": "strand",
}
_CONTENTS = {
    "methylated": "methylated meth m mc mccount numcs countmethylated methylatedcount",
    "unmethylated": "unmethylated unmeth u numts countunmethylated unmethylatedcount",
    "coverage": "coverage cov depth total totalcount",
    "level": "percent percentage",
    "freqc": "freqc",
    "freqt": "freqt",
    "beta": "beta",
    "context": "context mcclass",
}
_MEANINGS = {name: role for role, names in (_PLACES | _CONTENTS).items() for name in names.split()}


class Layout(NamedTuple):
    """How one file is laid out: the lines before its first row, and what each column holds."""

    format: CountFormat
    separator: str
    n_skipped: int
    columns: list[str]
    named: bool
    first_row: list[str]

    def first(self, role: str) -> str:
        """Give the first row's cell in a column; empty if there is none."""
        return dict(zip(self.columns, self.first_row, strict=False)).get(role, "")


def find_layout(head: list[str], path: str | Path) -> Layout | None:
    """Recognise a file by its first lines. Gives None if it has no rows."""
    lines = {n: line for n, line in enumerate(head) if line.strip(" \t,;\n")}
    separator = find_separator([line for line in lines.values() if not line.startswith(_NOT_DATA)])
    header: list[str] = []
    strangers = []
    for n, line in lines.items():
        cells = _cells(line, separator)
        if line.startswith(_NOT_DATA) or len(cells) < 4 or sum(map(is_number, cells[1:])) < 2:
            header = cells if len(cells) >= 4 else header
            strangers += [] if line.startswith(_NOT_DATA) or _by_header(_roles(cells)) else [n]
            continue
        # R writes row names without a heading for them.
        header = [""] * (len(cells) == len(header) + 1) + header
        roles = _roles(header)
        if named := _by_header(roles):
            return Layout(named, separator, n, roles, True, cells)
        for between in (separator, " "):  # modkit once mixed tabs and spaces.
            row = line.split() if between != separator else cells
            if shaped := _by_shape(row):
                _check_header(header, shaped, path)
                return Layout(shaped, between, n, shaped.columns.split(), False, row)
        strangers = [n]
        break
    if not strangers:
        return None
    raise InputError(
        f"{path} is neither reads (BAM, SAM, mHap, pat) nor counts in a known format: line "
        f"{strangers[0] + 1} is {quote(head[strangers[0]].strip())}. Is it the right file? "
        f"If so: {_NAME_THEM}"
    )


def _cells(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in split_line(line, separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _roles(header: list[str]) -> list[str]:
    names = list(map(name_key, header))
    is_methylkit = "freqc" in names or "numcs" in names  # whose start is 1-based, with no end
    meanings = _MEANINGS | ({"start": "position"} if is_methylkit else {})
    if {"mc", "mccount"} & {*names}:
        meanings["methylated"] = "_"  # In allc, that is the verdict of a test.
    return [meanings.get(name, "_") for name in names]


def _by_header(roles: list[str]) -> CountFormat | None:
    known = [role for role in roles if role != "_"]
    if len(known) > len(set(known)):
        return None
    return next((f for f in FORMATS if set(f.columns.split()) <= {*known, "_", "strand"}), None)


def _by_shape(cells: list[str]) -> CountFormat | None:
    shape = "".join(
        "s" if cell in ("+", "-", ".", "*") else "t" if is_text(cell) else "n" for cell in cells[1:]
    )
    return next((f for f in FORMATS if f.shape and re.fullmatch(f.shape, shape)), None)


def _check_header(header: list[str], shaped: CountFormat, path: str | Path) -> None:
    """Refuse a header that says otherwise than the format that the rows look like."""
    for name, role, expected in zip(header, _roles(header), shaped.columns.split(), strict=False):
        if role in _CONTENTS and expected not in (role, "_"):
            raise InputError(
                f"{path} looks like a {shaped.name}, but has {quote(name)} in place of its "
                f"{expected!r} column. {_NAME_THEM}"
            )
