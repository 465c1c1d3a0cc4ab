"""Clocks by name or by file: the published ones, those of Skinner et al., and a user's own."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.clock_file import load_clock
from clockbook.arrays.predict import predict_with
from clockbook.arrays.published import AUDITED, PUBLISHED, published_clock
from clockbook.errors import InputError, suggest

if TYPE_CHECKING:
    from clockbook.study import Study

ClockLike = LinearClock | str | Path

# name: (download, label)
PAPER_MODELS = {
    "skinner_mfss": ("paper_models/mfss.xlsx", "mFSS (Skinner et al.)"),
    "skinner_ra_mfss": ("paper_models/ra_mfss.xlsx", "RA-rectified mFSS (Skinner et al.)"),
    "skinner_ir_mfss": ("paper_models/ir_mfss.xlsx", "IR-mFSS (Skinner et al.)"),
}
_PAPER = {
    "citation": "Skinner et al. 2025, GeroScience",
    "doi": "10.1007/s11357-024-01460-1",
    "terms": "BSD-3-Clause",
}


def predict(
    betas: pd.DataFrame | str | Path,
    clocks: ClockLike | Iterable[ClockLike] | None = None,
    *,
    scale: str = "auto",
) -> pd.DataFrame:
    """Score each sample of a beta matrix.

    A few missing betas are filled from the clock's reference values. What was filled, and each
    clock or sample that was left out, is logged as a warning with the reason.

    Parameters
    ----------
    betas
        A matrix in either orientation, or its file. It is not changed, and only the probes that
        the clocks need are kept in memory.
    clocks
        Names, clock files or clocks. By default, each published clock that the matrix covers,
        except ``zhang2019``, which needs every probe.
    scale
        ``"beta"``, ``"percent"`` or ``"m"``, for when the values leave it in doubt.

    Returns
    -------
    Samples by clocks, each in its own unit; NaN where a sample lacks too many of its probes.

    Raises
    ------
    InputError
        If a clock that was asked for cannot be scored, or no clock can.
    """
    given = [clocks] if isinstance(clocks, ClockLike) else clocks or ()
    return predict_with(betas, find_clocks(given), scale=scale)


def find_clock(clock: ClockLike) -> LinearClock:
    """Find a clock by its name, in any letter case, or read it from a file."""
    if isinstance(clock, LinearClock):
        return clock
    name = clock.strip().lower().replace("-", "_") if isinstance(clock, str) else ""
    if name in PUBLISHED:
        return published_clock(name)
    if name in PAPER_MODELS:
        return _paper_model(name)
    if name and not (Path(clock).suffix or Path(clock).is_file()):
        known = [*PUBLISHED, *PAPER_MODELS]
        raise InputError(f"No clock or file is called {clock!r}.{suggest(name, known)}")
    return load_clock(clock)


def find_clocks(clocks: Iterable[ClockLike]) -> list[LinearClock]:
    """Find each clock once. One whose name is taken is called by its file, or else numbered."""
    found: dict[str, LinearClock] = {}
    seen = set()
    for given in clocks:
        clock = find_clock(given)
        if clock.fingerprint in seen:
            continue
        seen.add(clock.fingerprint)
        path = Path(clock.name if isinstance(given, LinearClock) else given)
        names = (clock.name, path.name, f"{path.parent.name}/{path.name}")
        free = (name for name in names if name not in {*found, "sample"} and name[0] != "/")
        name = next(free, f"{clock.name}_{len(found) + 1}")
        found[name] = clock if name == clock.name else replace(clock, name=name, label=name)
    return list(found.values())


def study_clocks(study: "Study") -> list[LinearClock]:
    """List the clocks that a study audits: the seven of the paper, then its own."""
    return find_clocks([*AUDITED, *study.clocks])


def _paper_model(name: str) -> LinearClock:
    from clockbook.datasets.downloads import fetch

    download, label = PAPER_MODELS[name]
    return replace(load_clock(fetch(download)), name=name, label=label, provenance=_PAPER)
