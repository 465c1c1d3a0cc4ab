"""Refuse a matrix that was pasted together from tables whose labels do not line up."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.io.matrix.layout import PROBE_HEADINGS, SampleColumns
from clockbook.io.matrix.probes import cpg_names, is_probe
from clockbook.io.values import clean, examples, is_text, name_key, quote

_FIX = "Join the tables by name, under one header."


class Seams:
    """Watch the parts of a matrix that has one row per probe for the start of another table."""

    def __init__(self, header: Sequence[str], layout: SampleColumns, source: str | Path) -> None:
        self._names = [clean(header[column]) for column in layout.betas]
        self._layout, self._source = layout, source
        self._below_probes = False
        self._new_header: list[str] = []

    def check_rows(self, found: np.ndarray, cells: Callable[[int], list[str]]) -> None:
        """Refuse probes that stand below a second header, unless it repeats the first.

        Parameters
        ----------
        found
            Which rows of the next part are probes.
        cells
            Gives the text of one of its rows.
        """
        top = 0 if self._below_probes else int(np.append(found, True).argmax())
        self._below_probes |= bool(found.any())
        start = 0
        for row in [*(top + np.flatnonzero(~found[top:])).tolist(), len(found)]:
            if self._new_header and found[start:row].any():
                raise InputError(
                    f"{self._source} has a second header among its probes, with other samples or "
                    f"another order: {examples(self._new_header, 4)}. {_FIX}"
                )
            if row < len(found) and self._is_new_header(texts := list(map(clean, cells(row)))):
                self._new_header = list(filter(None, texts))
            start = row

    def check_labels(self, probes: pd.Index, labels: list[str]) -> None:
        """Refuse a further column of probe names, between samples, that differs from the first."""
        differs = cpg_names(probes) != cpg_names(map(clean, labels))
        if differs.any():
            row = differs.argmax()
            raise InputError(
                f"{self._source} has tables side by side whose probes differ: {probes[row]} is "
                f"beside {quote(labels[row])}. {_FIX}"
            )

    def _is_new_header(self, cells: list[str]) -> bool:
        if not any(cells) or cells[0].startswith(("!", "#")):
            return False
        row = dict(enumerate(cells))
        names, shifted = ([row.get(i - by, "") for i in self._layout.betas] for by in (0, 1))
        if self._names in (names, shifted):  # R writes a header one field short.
            return False
        known = set(self._names).intersection(cells)
        return (
            (name_key(row.get(self._layout.label, "")) in PROBE_HEADINGS and any(names))
            or 2 * len(known) > len(names)
            or any(len(set(filter(is_text, each))) == len(names) > 1 for each in (names, shifted))
        )


def check_probe_header(header: Sequence[str], cells: Sequence[str], where: str) -> None:
    """Refuse a second header of probes, among rows of samples, unless it repeats the first."""
    first, second = (cpg_names(filter(is_probe, names)) for names in (header, cells))
    if not first.equals(second):
        raise InputError(f"{where} is a second header, with other probes or another order. {_FIX}")
