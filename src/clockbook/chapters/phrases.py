"""Numbers and lists as they are written in a sentence."""

import math
from collections.abc import Iterable

NOT_ESTIMABLE = "not estimable"


def number(value: float, digits: int = 2, *, signed: bool = False) -> str:
    """Round for prose, with a true minus sign. A missing value is "not estimable"."""
    if not math.isfinite(value):
        return NOT_ESTIMABLE
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def count(n: int, singular: str, plural: str | None = None) -> str:
    """Count things: "1 CpG", "2,175 people"."""
    return f"{n:,} {singular if n == 1 else plural or singular + 's'}"


def percent(share: float, digits: int = 0) -> str:
    """Write a share between 0 and 1 as a percentage."""
    return f"{number(100 * share, digits)}%" if math.isfinite(share) else NOT_ESTIMABLE


def p_value(p: float) -> str:
    """Write a p-value with its name: "p = 0.034", "p = 3.5e-04"."""
    if not math.isfinite(p):
        return f"p {NOT_ESTIMABLE}"
    if p < 1e-300:
        return "p < 1e-300"
    return f"p = {p:#.2g}" if p >= 0.001 else f"p = {p:.1e}"


def listing(items: Iterable[object], *, last: str = "and", most: int | None = None) -> str:
    """Join items as "a, b and c". Past ``most`` items, the rest are counted."""
    words = [str(item) for item in items]
    if most is not None and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    if len(words) < 2:
        return words[0] if words else "none"
    return f"{', '.join(words[:-1])} {last} {words[-1]}"
