"""Fill Markdown templates with computed values, so that users' text stays text."""

import math
import string
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import pandas as pd

from clockbook.report.escaping import literal

MOST_LISTED = 12


class Prose(string.Formatter):
    """`str.format` for sentences; `Page.say` lists the formats that it adds."""

    def __init__(self, *, markdown: bool = True) -> None:
        self._text = literal if markdown else str

    def format_field(self, value: Any, spec: str) -> str:
        kind, _, rest = spec.partition(" ")
        if kind in ("list", "or"):
            return self._listing(value, "and" if kind == "list" else "or", rest)
        if kind == "count":
            one, _, several = rest.partition("/")
            return f"{int(value):,} {one if value == 1 else several or one + 's'}"
        if kind.startswith("range"):
            ends = pd.Series(list(value), dtype=float).agg(["min", "max"])
            return " to ".join(dict.fromkeys(self.format_field(end, spec[5:]) for end in ends))
        if pd.api.types.is_bool(value):
            return "yes" if value else "no"
        if value is pd.NA or (isinstance(value, Real) and not math.isfinite(value)):
            return "not estimable"
        return _number(value, spec) if isinstance(value, Real) else self._text(value)

    def _listing(self, items: Iterable[object], last: str, spec: str) -> str:
        words = [self.format_field(item, spec) for item in items]
        if len(words) > MOST_LISTED + 1:
            words[MOST_LISTED:] = [f"{len(words) - MOST_LISTED:,} more"]
        if len(words) < 2:
            return words[0] if words else "none"
        return f"{', '.join(words[:-1])} {last} {words[-1]}"


def _number(value: Any, spec: str) -> str:
    if spec == "p":
        return "<1e-300" if value < 1e-300 else f"{value:#.2g}" if value >= 1e-3 else f"{value:.0e}"
    if isinstance(value, Integral) and not spec:
        return f"{value:,}".replace("-", "−")
    sign = "+" if spec.startswith("+") else ""
    text = format(float(value), f"{sign}z,{spec.removeprefix('+') or '.2f'}")
    return text.replace("-", "−", text.startswith("-"))
