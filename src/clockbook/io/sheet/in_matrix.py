"""What a beta matrix says of its samples: rows above the probes, or columns beside them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from clockbook.io.delimited import Row
from clockbook.io.matrix.layout import PROBE_HEADINGS
from clockbook.io.matrix.probes import are_probes, is_probe
from clockbook.io.sheet.columns import AGE_AT_SAMPLING, is_known_column
from clockbook.io.values import is_text, name_key

_PROBES_WITHIN = 1000
_MOST_OWN_PROBES = 10  # A sheet may carry a few CpGs, such as a marker of smoking.
_CPG = re.compile(r"\s*(cg\d{8}|ch\.\w+\.\d+|chr\w+[:_.-]\d+)", re.IGNORECASE)
"""Stricter than a probe's name, which samples called ``CG1`` or ``RS1`` would fit."""


def probe_columns(header: Iterable[object]) -> set[int]:
    """Give the positions of the betas in the header of a matrix, and none in a sheet's."""
    positions = set(are_probes(header).nonzero()[0].tolist())
    return positions if len(positions) > _MOST_OWN_PROBES else set()


def without_betas(rows: Iterable[Row]) -> Iterator[Row]:
    """Reduce the rows of a matrix to those of a sheet, and leave a sheet's as they are.

    A matrix with a row per probe is read no further than its first probe.
    """
    rows = iter(rows)
    top: list[Row] = []
    for line, row in islice(rows, _PROBES_WITHIN):
        cpgs = [position for position, cell in enumerate(row[:100]) if _CPG.match(cell)]
        if cpgs and (betas := probe_columns(row)):
            return _beside_probes((line, row), betas, rows)
        if cpgs and top and not any(_heads_ages(names, cpgs[0]) for _, names in top):
            return _above_probes(top, cpgs[0], row)
        top.append((line, row))
    return chain(top, rows)


def _heads_ages(row: list[str], label: int) -> bool:
    """Tell the header of a sheet, in which a later cell merely mentions a probe."""
    others = (cell for position, cell in enumerate(row[:100]) if position != label)
    return any(AGE_AT_SAMPLING.fullmatch(name_key(cell)) for cell in others)


def _beside_probes(header: Row, betas: set[int], rows: Iterator[Row]) -> Iterator[Row]:
    line, names = header
    first = list(islice(rows, 1))
    shift = int(any(len(row) == len(names) + 1 and row[-1] for _, row in first))  # R's row names.
    kept = [*range(shift), *(i + shift for i in range(len(names)) if i not in betas)]
    for number, row in chain([(line, [""] * shift + names)], first, rows):
        yield number, [row[i] for i in kept if i < len(row)]


def _above_probes(top: list[Row], label: int, probe: list[str]) -> Iterator[Row]:
    """Turn each row into a column, and number the samples by their columns in the matrix."""
    fields = [
        ["", *row] if len(row) == len(probe) - 1 and not is_known_column(row[0]) else row
        for _, row in top
        if sum(map(bool, row)) > 1
    ]
    fields = [row for row in fields if len(row) > label and not is_probe(row[label])]
    headers = [row for row in fields if name_key(row[label]) in PROBE_HEADINGS | {""}] or [
        row for row in fields if name_key(row[label]) == "sample" or not is_known_column(row[label])
    ]
    if not headers:
        return iter(top)
    ids = max(headers, key=lambda row: len(set(row) - {""}))
    fields = [row for row in fields if row is not ids and name_key(row[label]) != "sample"]
    # Annotation is text, row numbers have no ID, and p-values have nothing in these rows.
    samples = [
        (number, cells)
        for number, (beta, *cells) in enumerate(zip_longest(probe, ids, *fields, fillvalue=""), 1)
        if not is_text(beta) and (cells[0] or number > label) and (any(cells[1:]) or not fields)
    ]
    return iter([(label + 1, ["sample", *(row[label] for row in fields)]), *samples])
