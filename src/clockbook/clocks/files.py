"""Clocks as files: clockbook's own, and tables of weights from anywhere. None is ever run."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from clockbook.clocks.clock import Clock, Normalisation, Transform
from clockbook.clocks.references import dunedinpace_background
from clockbook.clocks.trees import Trees
from clockbook.errors import InputError, suggest
from clockbook.io.clock_file import ClockFile, read_clock_file, write_clock_file
from clockbook.io.matrix.blood import blood_medians
from clockbook.io.tables import to_numbers
from clockbook.io.values import is_number, quote, to_number
from clockbook.io.weights import HEADINGS, holds_positions, positions_in, weights_in

ARRAY, READ_LINEAR, READ_FOREST = "array", "read_linear", "read_forest"
MEASURING = ("min_coverage", "min_depth", "ignore_start", "ignore_end", "unbiased")
FURTHER_MEASURING = (
    *("metheor", "min_cpgs", "min_mapq", "min_base_quality", "min_overlap"),
    *("ignore_start_r2", "ignore_end_r2", "keep_duplicates", "join_strands"),
)
"""Settings that a clock holds only if they are not as release 0.1.0 had them."""
# Any call counts, as in the scripts that such tables are published with.
_AT_POSITIONS = dict(zip(MEASURING, (1, 2, 0, 0, 1), strict=True), join_strands=1)

_BY_MODEL = "blood model"
_TYPICAL_AGES = (5, 120)
_CHOICES = {"transform": get_args(Transform), "normalisation": get_args(Normalisation)}
_SETTINGS = ("name", "label", "unit", *_CHOICES)
_RESERVED = {*_SETTINGS, *MEASURING, "format", "kind", "intercept", "ages", "n_loci", "n_rows"}
_RESERVED |= {*FURTHER_MEASURING, "n_unknown_means"}
_LOCUS_NUMBERS = ["start", "end", "mean", "low", "high", "importance"]


def save_clock(clock: Clock, path: str | Path) -> None:
    """Write a clock as a CSV file that `load_clock` and ``clockbook predict --clock`` read.

    A clock from sequencing has a row for each locus and then, if it is a forest, for each node.
    """
    if clock.covariates:
        raise InputError(f"{clock.label} weights age and sex, which no clock file can hold.")
    if not can_save(clock):
        raise InputError(f"{clock.label} is neither linear nor a Forest, so no table can hold it.")
    header: dict[str, object] = {key: getattr(clock, key) for key in _SETTINGS}
    if clock.filling == "blood":
        header["filling"] = _BY_MODEL
    if clock.ages:
        header["ages"] = "{:g} to {:g}".format(*clock.ages)
    header |= {f"source {k}" if k in _RESERVED else k: v for k, v in clock.provenance.items()}
    if not clock.is_for_reads:
        rows = {
            "cpg": ["intercept", *clock.cpgs],
            "weight": [float(clock.intercept), *clock.weights.tolist()],
            "mean": [None, *clock.means.tolist()],
        }
        write_clock_file(path, kind=ARRAY, header=header, table=pd.DataFrame(rows))
        return
    loci = clock.loci.assign(mean=clock.means)[["measure", "chrom", *_LOCUS_NUMBERS]]
    if clock.model is None:
        kind, table = READ_LINEAR, loci.assign(weight=clock.weights)
        header["intercept"] = clock.intercept
    else:
        nodes = pd.DataFrame(vars(clock.model))
        kind, table = READ_FOREST, pd.concat([loci.astype(object), nodes.astype(object)])
    if n_unknown := int(clock.means.isna().sum()):  # as in a published table of positions
        header["n_unknown_means"] = n_unknown
    header |= {**clock.measuring, "n_loci": len(loci), "n_rows": len(table)}
    write_clock_file(path, kind=kind, header=header, table=table)


def can_save(clock: Clock) -> bool:
    """Tell whether a table can hold a clock."""
    return not clock.covariates and (clock.model is None or isinstance(clock.model, Trees))


def load_clock(path: str | Path) -> Clock:
    """Read any clock that `save_clock` wrote, or any table of weights by probe or position.

    A clock without a name takes its file's. A probe without a mean takes the blood median.
    A clock without a unit is in years, unless what it gives typical blood cannot be an age.
    """
    file = read_clock_file(path, expect=HEADINGS)
    settings = _settings(file.header, path)
    if holds_positions(file):
        return _position_clock(file, path, settings)
    if file.kind in (None, ARRAY):
        return _array_clock(file, path, settings)
    if file.kind not in (READ_LINEAR, READ_FOREST):
        raise InputError(
            f"{path} is a clock of unknown kind {quote(file.kind)}. Upgrade clockbook."
        )
    try:
        return _read_clock(file, path, settings)
    except InputError:
        raise
    except KeyError as error:
        problem = f"it lacks {error}"
    except ValueError as error:
        problem = str(error)
    raise InputError(f"{path} is not a whole clock: {problem}. Copy it again from the results.")


def _settings(header: dict[str, str], path: str | Path) -> dict[str, Any]:
    settings: dict[str, Any] = {"name": Path(path).name.split(".")[0] or "clock"}
    settings |= {key: header[key] for key in _SETTINGS if header.get(key)}
    for key in _CHOICES.keys() & settings.keys():
        settings[key] = settings[key].lower()
        if settings[key] not in _CHOICES[key]:
            hint = suggest(settings[key], _CHOICES[key])
            raise InputError(f"{path}: there is no {key} called {settings[key]!r}.{hint}")
    provenance = {key: text for key, text in header.items() if key not in _RESERVED}
    if header.get("filling") == _BY_MODEL:
        settings["filling"] = "blood"
        del provenance["filling"]
    ages = header.get("ages", "").split(" to ")
    if len(ages) == 2 and all(map(is_number, ages)):
        settings["ages"] = tuple(map(to_number, ages))
    elif "ages" in header:
        provenance["ages"] = header["ages"]
    return settings | {"provenance": provenance}


def _array_clock(file: ClockFile, path: str | Path, settings: dict[str, Any]) -> Clock:
    table = weights_in(file, path)
    if settings.get("normalisation") == "dunedinpace" and len(
        outside := table.weights.index.difference(dunedinpace_background().index)
    ):
        raise InputError(
            f"{path}: DunedinPACE's normalisation does not cover {outside[0]}. "
            "Set the normalisation to 'none'."
        )
    means = table.means
    if means.isna().any():
        means = means.fillna(blood_medians().reindex(means.index))
    clock = Clock(weights=table.weights, intercept=table.intercept, means=means, **settings)
    # Subtracting age from a risk score, or from a log age, would make nonsense of an audit.
    typical = clock.apply_complete(means.to_numpy())
    if "unit" not in settings and (typical < _TYPICAL_AGES[0] or typical > _TYPICAL_AGES[1]):
        return replace(clock, unit="arbitrary units")
    return clock


def _position_clock(file: ClockFile, path: str | Path, settings: dict[str, Any]) -> Clock:
    if settings.get("normalisation", "none") != "none":
        raise InputError(f"{path}: a normalisation needs an array. Set it to 'none'.")
    loci, intercept = positions_in(file, path)
    settings["provenance"].pop("scale", None)
    weights, means = loci.pop("weight"), loci.pop("mean")
    loci.insert(0, "measure", "window_" + (loci["end"] - loci["start"]).astype(str))
    loci = loci.assign(low=0.0, high=1.0, importance=weights.abs() / weights.abs().sum())
    settings = {"unit": "unstated units", "measuring": _AT_POSITIONS, **settings}
    return Clock(weights=weights, intercept=intercept, means=means, loci=loci, **settings)


def _read_clock(file: ClockFile, path: str | Path, settings: dict[str, Any]) -> Clock:
    def entry(key: str) -> float:
        if not np.isfinite(value := to_number(file.header[key])):
            raise ValueError(f"'{key}' is not a number")
        return value

    def numbers(column: pd.Series) -> np.ndarray:
        values = to_numbers(column.fillna(""), path).to_numpy()
        may_lack = column.name == "mean" and "n_unknown_means" in file.header
        if np.isnan(values).any() and not may_lack:
            raise ValueError(f"'{column.name}' has an empty cell")
        return values

    if len(file.table) != entry("n_rows"):
        raise ValueError(f"it has {len(file.table):,} of its {entry('n_rows'):,.0f} rows")
    n_loci = int(entry("n_loci"))
    rows, nodes = file.table.iloc[:n_loci], file.table.iloc[n_loci:]
    loci = rows[["measure", "chrom"]].assign(**{key: numbers(rows[key]) for key in _LOCUS_NUMBERS})
    if not ((loci["start"] >= 0) & (loci["start"] < loci["end"]) & (loci["end"] < 2**32)).all():
        raise ValueError("a locus has impossible coordinates")
    loci = loci.astype({"start": int, "end": int}).reset_index(drop=True)
    if file.kind == READ_LINEAR:
        settings |= {"weights": pd.Series(numbers(rows["weight"])), "intercept": entry("intercept")}
    else:
        locus, child = (numbers(nodes[key]).astype(int) for key in ("locus", "child"))
        trees = Trees(locus, numbers(nodes["threshold"]), child, numbers(nodes["age"]))
        if not trees.is_sound(n_loci):
            raise ValueError("its nodes do not form trees")
        settings |= {"weights": pd.Series(np.nan, loci.index), "model": trees}
    settings["unit"] = file.header["unit"]
    further = [key for key in FURTHER_MEASURING if key in file.header]
    measuring = {key: int(entry(key)) for key in (*MEASURING, *further)}
    return Clock(means=loci.pop("mean"), loci=loci, measuring=measuring, **settings)
