"""Clocks by name or by file: the published ones, those of Skinner et al., and a user's own."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from clockbook.clocks.clock import Clock
from clockbook.clocks.denoised import DENOISED, denoised_clock
from clockbook.clocks.files import load_clock
from clockbook.clocks.normalisation import least_share
from clockbook.clocks.published import AUDITED, published_clock, published_names
from clockbook.clocks.references import dunedinpace_background
from clockbook.errors import InputError, suggest

if TYPE_CHECKING:
    from clockbook.arrays.cohort import Cohort

ClockLike = Clock | str | Path

# name: (download, label)
PAPER_MODELS = {
    "skinner_mfss": ("paper_models/mfss.xlsx", "mFSS (Skinner et al.)"),
    "skinner_ra_mfss": ("paper_models/ra_mfss.xlsx", "RA-rectified mFSS (Skinner et al.)"),
    "skinner_ir_mfss": ("paper_models/ir_mfss.xlsx", "IR-mFSS (Skinner et al.)"),
}
_PAPER = {
    "tissue": "blood",
    "citation": "Skinner et al. 2025, GeroScience",
    "doi": "10.1007/s11357-024-01460-1",
    "terms": "BSD-3-Clause",
}
TIMESEQ = "timeseq_blood"
_TIMESEQ_SOURCE = {
    "tissue": "mouse blood",
    "citation": "Griffin et al. 2024, Nature Aging",
    "doi": "10.1038/s43587-023-00555-2",
    "terms": "None stated",
    "genome": "mm10",
}


def shipped_clocks() -> list[Clock]:
    """List the clocks that ``all`` stands for: those that need no download."""
    return [find_clock(name) for name in (*published_names(), *DENOISED)]


def find_clock(clock: ClockLike) -> Clock:
    """Find a clock by its name, in any letter case, or read it from a file."""
    if isinstance(clock, Clock):
        return clock
    name = clock.strip().lower().replace("-", "_") if isinstance(clock, str) else ""
    if name in published_names():
        return published_clock(name)
    if name in DENOISED:
        return denoised_clock(name)
    if name in PAPER_MODELS:
        return _paper_model(name)
    if name in (TIMESEQ, "timeseq", "time_seq"):
        return _timeseq_clock()
    if name and not (Path(clock).suffix or Path(clock).is_file()):
        known = [*published_names(), *DENOISED, *PAPER_MODELS, TIMESEQ]
        raise InputError(f"No clock or file is called {clock!r}.{suggest(name, known)}")
    return load_clock(clock)


def find_clocks(clocks: Iterable[ClockLike]) -> list[Clock]:
    """Find each clock once. One whose name is taken is called by its file, or else numbered."""
    found: dict[str, Clock] = {}
    seen = set()
    for given in clocks:
        clock = find_clock(given)
        if clock.fingerprint in seen:
            continue
        seen.add(clock.fingerprint)
        path = Path(clock.name if isinstance(given, Clock) else given)
        names = (clock.name, path.name, f"{path.parent.name}/{path.name}")
        free = (name for name in names if name not in {*found, "sample"} and name[0] != "/")
        name = next(free, f"{clock.name}_{len(found) + 1}")
        found[name] = clock if name == clock.name else replace(clock, name=name, label=name)
    return list(found.values())


def study_clocks(cohort: "Cohort") -> dict[str, Clock]:
    """List by name the clocks that a cohort's study audits: the paper's seven, then its own.

    Where a matrix has DunedinPACE's weighted probes but not its background, ``pace_raw_sum`` comes
    last: those weights on raw betas, as Skinner et al. used them. That is not DunedinPACE.
    """
    clocks = {clock.name: clock for clock in find_clocks([*AUDITED, *cohort.study.clocks])}
    pace, background = clocks["dunedinpace"], dunedinpace_background().index
    for store in cohort.stores.values():
        has_model = pace.missing_weight(store.cpgs.get_indexer(pace.cpgs) < 0) <= pace.max_missing
        share = (store.cpgs.get_indexer(background) >= 0).mean()
        if has_model and share < least_share(store.cpgs, store.epic_v2):
            raw = replace(pace, unit="arbitrary units", normalisation="none")
            clocks["pace_raw_sum"] = replace(raw, name="pace_raw_sum", label="PACE raw sum")
    return clocks


def _paper_model(name: str) -> Clock:
    from clockbook.datasets.downloads import fetch

    download, label = PAPER_MODELS[name]
    return replace(load_clock(fetch(download)), name=name, label=label, provenance=_PAPER)


def _timeseq_clock() -> Clock:
    from clockbook.datasets.downloads import fetch

    clock = load_clock(fetch("mouse_blood/timeseq_clock.tsv"))
    label = "TIME-Seq mouse blood clock"
    return replace(clock, name=TIMESEQ, label=label, unit="months", provenance=_TIMESEQ_SOURCE)
