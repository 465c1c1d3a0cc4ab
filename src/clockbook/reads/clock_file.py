"""Clocks from sequencing as CSV files and BED panels. Nothing in them is ever run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.readers.cells import to_number
from clockbook.readers.clock_file import ClockFile, read_clock_file, write_clock_file
from clockbook.readers.tables import to_numbers
from clockbook.reads.clock import LEAF, Forest, Linear, ReadClock
from clockbook.reads.measures import SCORE_LABELS, tiling_of
from clockbook.reads.tracks import Scoring

LINEAR, FOREST = KINDS = ("read_linear", "read_forest")
_SCORING = ("min_depth", "ignore_start", "ignore_end", "unbiased")
_LOCUS_NUMBERS = ["start", "end", "mean", "low", "high", "importance"]


@dataclass(frozen=True)
class SavedClock:
    """A clock with what it takes to measure a new sample as the training samples were.

    Attributes
    ----------
    name, clock
        The heading of its predictions, and the model.
    unit
        Of the ages that it gives.
    min_coverage, scoring
        The calls that a window needs, and how reads are scored.
    provenance
        Free text on where it came from, by key.
    """

    name: str
    clock: ReadClock
    unit: str
    min_coverage: int
    scoring: Scoring
    provenance: Mapping[str, str]


def save_clock(saved: SavedClock, path: str | Path) -> None:
    """Write a clock as a CSV table: one row per locus and then, for a forest, one per node."""
    clock, model = saved.clock, saved.clock.model
    header: dict[str, object] = {"name": saved.name, "unit": saved.unit}
    header |= {"min_coverage": saved.min_coverage}
    header |= {key: int(getattr(saved.scoring, key)) for key in _SCORING}
    header |= {**clock.setting, **saved.provenance, "n_loci": len(clock.loci)}
    if isinstance(model, Linear):
        kind, table = LINEAR, clock.loci.assign(weight=model.weights)
        header["intercept"] = model.intercept
    else:
        kind = FOREST
        table = pd.concat([clock.loci.astype(object), pd.DataFrame(vars(model)).astype(object)])
    write_clock_file(path, kind=kind, header=header | {"n_rows": len(table)}, table=table)


def load_clock(path: str | Path) -> SavedClock:
    """Read what `save_clock` wrote.

    Raises
    ------
    InputError
        If the file holds another kind of clock, or has been cut short or damaged.
    """
    file = read_clock_file(path)
    if file.kind not in KINDS:
        raise InputError(
            f"{path} is not a clock for sequencing data. Name one that a sequencing chapter saved."
        )
    try:
        return _interpret(file, path)
    except InputError:
        raise
    except KeyError as error:
        problem = f"it lacks {error}"
    except ValueError as error:
        problem = str(error)
    raise InputError(f"{path} is not a whole clock: {problem}. Copy it again from the results.")


def write_panel(clock: ReadClock, names: pd.Series, path: str | Path) -> None:
    """Write a linear clock's loci as BED6, then the weight and the training mean and range.

    The score column is the locus's share of the clock, out of 1,000.
    """
    if not isinstance(clock.model, Linear):
        raise TypeError("Only a linear clock has weights.")
    loci = clock.loci
    panel = loci[["chrom", "start", "end"]].assign(
        name=names.fillna(".").replace("", "."),
        score=(1000 * loci["importance"]).round().astype(int),
        strand=".",
        weight=clock.model.weights,
        **loci[["mean", "low", "high"]],
    )
    head = (
        f"# age = {clock.model.intercept!r} + sum of weight * methylation, as a fraction held "
        "between low and high\n#"
    )
    body = panel.sort_values(["chrom", "start"]).to_csv(sep="\t", index=False, lineterminator="\n")
    Path(path).write_text(head + body, encoding="utf-8")


def _interpret(file: ClockFile, path: str | Path) -> SavedClock:
    def entry(key: str) -> float:
        if not np.isfinite(value := to_number(file.header[key])):
            raise ValueError(f"'{key}' is not a number")
        return value

    def numbers(column: pd.Series) -> np.ndarray:
        values = to_numbers(column.fillna(""), path).to_numpy()
        if np.isnan(values).any():
            raise ValueError(f"'{column.name}' has an empty cell")
        return values

    if len(file.table) != entry("n_rows"):
        raise ValueError(f"it has {len(file.table):,} of its {entry('n_rows'):,.0f} rows")
    n_loci = int(entry("n_loci"))
    rows, nodes = file.table.iloc[:n_loci], file.table.iloc[n_loci:]
    loci = rows[["measure", "chrom"]].assign(**{key: numbers(rows[key]) for key in _LOCUS_NUMBERS})
    if not all(measure in SCORE_LABELS or tiling_of(measure) for measure in set(loci["measure"])):
        raise ValueError("it reads a measure that this release does not know")
    if not ((loci["start"] >= 0) & (loci["start"] < loci["end"]) & (loci["end"] < 2**32)).all():
        raise ValueError("a locus has impossible coordinates")
    model: Linear | Forest
    if file.kind == LINEAR:
        model = Linear(entry("intercept"), numbers(rows["weight"]))
    else:
        locus, child = (numbers(nodes[key]).astype(int) for key in ("locus", "child"))
        model = Forest(locus, numbers(nodes["threshold"]), child, numbers(nodes["age"]))
        _check_trees(model, len(loci))
    clock = ReadClock(loci.astype({"start": int, "end": int}).reset_index(drop=True), model, {})
    min_depth, ignore_start, ignore_end, unbiased = (int(entry(key)) for key in _SCORING)
    scoring = Scoring(min_depth, ignore_start, ignore_end, bool(unbiased))
    name, unit = file.header["name"], file.header["unit"]
    return SavedClock(name, clock, unit, int(entry("min_coverage")), scoring, file.header)


def _check_trees(forest: Forest, n_loci: int) -> None:
    """Make sure that every walk down a tree stays in the table, and ends."""
    splits = np.flatnonzero(forest.child != LEAF)
    child, locus = forest.child[splits], forest.locus[splits]
    sound = (splits < child) & (child + 1 < len(forest.child)) & (locus >= 0) & (locus < n_loci)
    if not (len(forest.child) and sound.all()):
        raise ValueError("its nodes do not form trees")
