"""Array clocks as files: clockbook's own, and tables of weights from anywhere."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from clockbook.arrays.clock import LinearClock, Normalisation, Transform
from clockbook.arrays.references import dunedinpace_background
from clockbook.errors import InputError, suggest
from clockbook.readers.blood import blood_medians
from clockbook.readers.clock_file import write_clock_file
from clockbook.readers.weights import KIND, read_weights

_AGES = (5, 120)
_CHOICES = {"transform": get_args(Transform), "normalisation": get_args(Normalisation)}
_SETTINGS = ("name", "label", "unit", *_CHOICES)


def save_clock(clock: LinearClock, path: str | Path) -> None:
    """Write a clock as a CSV file that `load_clock` and ``clockbook predict --clock`` read."""
    settings = {key: getattr(clock, key) for key in _SETTINGS}
    # Provenance is free text, so it must not take a key that the file reserves.
    reserved = {*_SETTINGS, "format", "kind", "intercept"}
    provenance = {f"source {k}" if k in reserved else k: v for k, v in clock.provenance.items()}
    table = pd.DataFrame(
        {
            "cpg": ["intercept", *clock.cpgs],
            "weight": [float(clock.intercept), *clock.weights.tolist()],
            "mean": [None, *clock.means.tolist()],
        }
    )
    write_clock_file(path, kind=KIND, header=settings | provenance, table=table)


def load_clock(path: str | Path) -> LinearClock:
    """Read a clock that `save_clock` wrote, or any table of probes and their weights.

    A clock without a name takes its file's. A probe without a mean takes the blood median.
    A clock without a unit is in years, unless what it gives typical blood cannot be an age.
    """
    table = read_weights(path)
    provenance = dict(table.header)
    settings: dict[str, Any] = {"name": Path(path).name.split(".")[0] or "clock"}
    settings |= {key: value for key in _SETTINGS if (value := provenance.pop(key, ""))}
    for key in _CHOICES.keys() & settings.keys():
        settings[key] = settings[key].lower()
        if settings[key] not in _CHOICES[key]:
            hint = suggest(settings[key], _CHOICES[key])
            raise InputError(f"{path}: there is no {key} called {settings[key]!r}.{hint}")
    if settings.get("normalisation") == "dunedinpace":
        _check_in_background(table.weights.index, path)
    means = table.means
    if means.isna().any():
        means = means.fillna(blood_medians().reindex(means.index))
    clock = LinearClock(
        weights=table.weights,
        intercept=table.intercept,
        means=means,
        provenance=provenance,
        **settings,
    )
    # Subtracting age from a risk score, or from a log age, would make nonsense of an audit.
    typical = clock.apply(means.to_numpy())
    if "unit" not in settings and (typical < _AGES[0] or typical > _AGES[1]):
        return replace(clock, unit="arbitrary units")
    return clock


def _check_in_background(cpgs: pd.Index, path: str | Path) -> None:
    if len(outside := cpgs.difference(dunedinpace_background().index)):
        raise InputError(
            f"{path}: DunedinPACE's normalisation does not cover {outside[0]}. "
            "Set the normalisation to 'none'."
        )
