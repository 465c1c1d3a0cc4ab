"""What a clock can read at a locus: a heterogeneity score, or the mean methylation of a window.

Measures go by name: ``pdr``, ``window_250``, or ``window_100_20`` for 100 bp sliding by 20.
"""

import re
from dataclasses import dataclass

from clockbook.errors import InputError, suggest

SCORE_LABELS = {
    "pdr": "PDR",
    "mhl": "MHL",
    "pm": "PM",
    "me": "ME",
    "fdrp": "FDRP",
    "qfdrp": "qFDRP",
}
METHYLATION = "methylation"
"""The mean methylation of loci that came ready measured, without counts to make windows of."""
MAX_WINDOW_BP = 1_000_000
MIN_CONVERSION = 0.95
"""Below this, cytosines that failed to convert inflate every measure."""


@dataclass(frozen=True, order=True)
class Tiling:
    """Windows of `size_bp` that start at every multiple of `step_bp`."""

    size_bp: int
    step_bp: int

    @property
    def slides(self) -> bool:
        """Whether the windows overlap."""
        return self.step_bp < self.size_bp


def tiling_of(measure: str) -> Tiling | None:
    """Give the windows that a measure names, or None if it names no usable ones."""
    if not (match := re.fullmatch(r"window_([1-9]\d*)(?:_([1-9]\d*))?", measure)):
        return None
    size_bp, step_bp = int(match[1]), int(match[2] or match[1])
    return Tiling(size_bp, step_bp) if step_bp <= size_bp <= MAX_WINDOW_BP else None


def checked_measure(name: str) -> str:
    """Give a measure's name in lower case, or refuse one that is unknown."""
    measure = str(name).lower()
    if measure in (*SCORE_LABELS, METHYLATION) or tiling_of(measure):
        return measure
    if measure.startswith("window"):
        raise InputError(
            f"There are no windows {name!r}. Give a size of up to {MAX_WINDOW_BP:,} bp, and any "
            "step no larger than that, as in 'window_250' or 'window_100_20'."
        )
    raise InputError(f"Unknown score {name!r}.{suggest(measure, SCORE_LABELS)}")


def label(measure: str) -> str:
    """Name a measure for a reader: "qFDRP", "250 bp", "100 bp sliding by 20"."""
    if not (tiling := tiling_of(measure)):
        return SCORE_LABELS.get(checked_measure(measure), "Mean methylation")
    return f"{tiling.size_bp:,} bp" + (f" sliding by {tiling.step_bp:,}" if tiling.slides else "")
