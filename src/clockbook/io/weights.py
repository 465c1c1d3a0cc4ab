"""Tables of weights on probes or genome positions, as glmnet and supplements write them."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.clock_file import ClockFile
from clockbook.io.matrix.probes import are_probes, cpg_names, is_probe
from clockbook.io.tables import find_column, to_numbers
from clockbook.io.values import examples, fold, is_missing, is_number, name_key, quote

logger = logging.getLogger(__name__)

_PROBE_NAMES = ("cpg", "cpgmarker", "probe", "probeid", "feature", "term", "marker", "id")
_WEIGHT_NAMES = ("weight", "weights", "coefficient", "coefficienttraining", "coef", "estimate")
HEADINGS = _PROBE_NAMES + _WEIGHT_NAMES
_INTERCEPT_NAMES = ("intercept", "const", "constant")
_CHROM_NAMES, _POSITION_NAMES = ("chrom", "chr", "chromosome", "seqnames"), ("position", "pos")
_POSITION = re.compile(r"(?i)^(chr[\w.]+|\d{1,2}|[XYZW]|MT)[:_.](\d{1,10})$")
_SCALES = {"fraction": 1, "percent": 100}
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}


@dataclass(frozen=True)
class WeightTable:
    """Weights on raw betas and, where given, mean betas, both by probe."""

    weights: pd.Series
    intercept: float
    means: pd.Series


def weights_in(stored: ClockFile, path: str | Path) -> WeightTable:
    """Read a table that has a column of probes and a column of weights.

    A row called "intercept" holds the intercept. A ``mean`` column gives the betas that fill
    gaps. Where a ``reflect`` column is true, the weight applies to 1 − beta, and is converted.
    """
    table = _with_first_row(stored.table)
    # A clock that clockbook saved keeps its features' names, whatever they are.
    own_column = find_column(table, ["cpg"]) if stored.kind else None
    names = table.pop(own_column or _probe_column(table, path))
    is_intercept = names.map(name_key).isin(_INTERCEPT_NAMES)
    weights = to_numbers(table[_weight_column(table, path)], path)
    is_feature = (names != "") & ~is_intercept if own_column else names.map(is_probe)
    _check_rows(names, weights, is_feature | is_intercept, path)

    reflected = _reflected(table, path) & is_feature
    intercept = _intercept(weights[is_intercept], stored.header, path) + weights[reflected].sum()
    rows = pd.DataFrame({"weight": weights.mask(reflected, -weights), "mean": _means(table, path)})
    # A matrix's replicate probes are averaged when it is read, so their weights add up.
    probes = pd.Series(cpg_names(names), names.index)
    by_probe = rows[is_feature].groupby(probes[is_feature], sort=False)
    return WeightTable(by_probe["weight"].sum(), float(intercept), by_probe["mean"].mean())


def holds_positions(stored: ClockFile) -> bool:
    """Tell a table of genome positions from one of probes, which may list their positions too."""
    table = _with_first_row(stored.table)
    cells = table.to_numpy().ravel()
    if stored.kind or not all(map(_POSITION.match, cells[are_probes(cells)])):
        return False
    return bool(find_column(table, _CHROM_NAMES) or _position_column(table))


def positions_in(stored: ClockFile, path: str | Path) -> tuple[pd.DataFrame, float]:
    """Read a table of weights by genome position.

    Returns
    -------
    The loci (``chrom``, ``start`` and ``end`` as in BED; ``weight`` and ``mean``, on methylation
    as a fraction), and the intercept. Rows called "a" and "c" are TIME-Seq's: its clocks are
    ``a * (intercept + weights · percentages) + c``.
    """
    table = _with_first_row(stored.table)
    names, loci = _pop_loci(table, path)
    weights = to_numbers(table[_weight_column(table, path)], path)
    is_intercept, is_locus = names.map(name_key).isin(_INTERCEPT_NAMES), loci.notna().all(axis=1)
    is_line = names.isin(["a", "c"]) & ({"a", "c"} <= {*names})
    _check_rows(names, weights, is_locus | is_intercept | is_line, path, "position")
    loci = loci[is_locus]
    start, end = loci["start"], loci["end"]
    sound = (start >= 0) & (start < end) & (end < 2**31) & (start % 1 == 0) & (end % 1 == 0)
    if not sound.all():
        raise InputError(
            f"{path}, line {sound.idxmin()}: {quote(names[sound.idxmin()])} is no place on a "
            "chromosome. A position counts from 1; a start and an end are as in BED."
        )
    if not weights[is_locus].any():
        raise InputError(f"{path} has no position with a weight. Give a row for each.")
    line = dict(zip(names[is_line], weights[is_line], strict=True))
    slope, whole = line.get("a", 1), _whole(stored.header, "percent" if line else "", path)
    intercept = slope * _intercept(weights[is_intercept], stored.header, path) + line.get("c", 0)
    loci = loci.assign(weight=slope * whole * weights, mean=_means(table, path, whole))
    return loci.astype({"start": int, "end": int}).reset_index(drop=True), float(intercept)


def _position_column(table: pd.DataFrame) -> str | None:
    return next(
        (str(name) for name, cells in table.items() if any(map(_POSITION.match, cells))), None
    )


def _pop_loci(table: pd.DataFrame, path: str | Path) -> tuple[pd.Series, pd.DataFrame]:
    """Take out the columns that say where each row lies. Gives names, and places or NaN."""
    chrom, position, start, end = (
        find_column(table, names) for names in (_CHROM_NAMES, _POSITION_NAMES, ["start"], ["end"])
    )
    if chrom and (edges := [position] if position else [start, end] if start and end else []):
        chroms, cells = table.pop(chrom), [table.pop(edge) for edge in edges]
        first, last = to_numbers(cells[0], path), to_numbers(cells[-1], path)
        names = chroms.where(
            last.isna(), chroms + ":" + cells[0].str.cat(cells[1:] or [cells[0]], sep="-")
        )
        # Only those who count from 1 write a start that equals its end.
        first -= (first == last)[last.notna()].all()
        return names, pd.DataFrame(
            {"chrom": chroms.where(chroms != ""), "start": first, "end": last}
        )
    if not (column := _position_column(table)):
        raise InputError(
            f"{path} does not say where its weights lie. Beside the chromosome, give a column "
            "'position', counted from 1, or 'start' and 'end' as in BED."
        )
    names = table.pop(column)
    parts = names.str.extract(_POSITION)
    last = parts[1].astype(float)
    return names, pd.DataFrame({"chrom": parts[0], "start": last - 1, "end": last})


def _whole(header: dict[str, str], default: str, path: str | Path) -> int:
    """Give the number that stands for full methylation in a table of positions."""
    if not (scale := header.pop("scale", default).lower()):
        logger.warning(
            "%s: its weights are applied to methylation from 0 to 1. If they are for percentages, "
            "begin the file with the line '# scale: percent'.",
            path,
        )
        return 1
    if scale not in _SCALES:
        raise InputError(f"{path}: the scale must be 'fraction' or 'percent', not {quote(scale)}.")
    return _SCALES[scale]


def _with_first_row(table: pd.DataFrame) -> pd.DataFrame:
    """Take the header back as a row when the table has none."""
    names = table.columns
    named = any(
        is_probe(name) or _POSITION.match(name) or name_key(name) in _INTERCEPT_NAMES
        for name in names
    )
    if not (named and any(map(is_number, names))):
        return table
    rows = pd.concat([pd.DataFrame([names], columns=names, index=[1]), table])
    return rows.set_axis([f"column {n + 1}" for n in range(len(names))], axis="columns")


def _probe_column(table: pd.DataFrame, path: str | Path) -> str:
    counts = {column: are_probes(cells).sum() for column, cells in table.items()}
    if not any(counts.values()):
        raise InputError(
            f"{path} has no column of probe names such as cg16867657, or of positions such as "
            "chr1:100. A clock needs one row for each, with its weight."
        )
    return str(max(counts, key=lambda column: counts[column]))


def _weight_column(table: pd.DataFrame, path: str | Path) -> str:
    if column := find_column(table, _WEIGHT_NAMES):
        return column
    numeric = [
        str(column)
        for column, cells in table.items()
        if name_key(str(column)) not in ("mean", "reflect") and _could_be_weights(cells.tolist())
    ]
    if len(numeric) != 1:
        found = f"several columns of numbers ({examples(numeric)})" if numeric else "no weights"
        raise InputError(f"{path} has {found}. Call the column of weights 'weight'.")
    return numeric[0]


def _could_be_weights(cells: list[str]) -> bool:
    """Tell numbers from text, and from a column that only numbers the rows."""
    counting = len(cells) > 2 and any(
        cells == [str(start + row) for row in range(len(cells))] for start in (0, 1)
    )
    return any(map(is_number, cells)) and not counting


def _check_rows(
    names: pd.Series, weights: pd.Series, known: pd.Series, path: str | Path, noun: str = "probe"
) -> None:
    """Refuse any row that would otherwise drop out of the sum, or enter it twice."""
    faults = {
        f"has a weight, but is neither a {noun} nor the intercept. Remove it": (
            ~known & weights.notna()
        ),
        "has no weight. Give it one, or remove it": known & weights.isna(),
        "is listed twice. Keep one row": known & names.str.lower().duplicated(),
    }
    for problem, rows in faults.items():
        if rows.any():
            line = rows.idxmax()
            raise InputError(f"{path}, line {line}: {quote(names[line])} {problem}.")


def _intercept(rows: pd.Series, header: dict[str, str], path: str | Path) -> float:
    stated = pd.Series([header.pop("intercept", "")], index=[1], name="intercept")
    values = {*rows, *to_numbers(stated, path).dropna()}
    if len(values) > 1:
        raise InputError(f"{path} gives more than one intercept. Keep one.")
    if not values:
        logger.warning("%s has no row called 'intercept', so its intercept is 0.", path)
    return float(sum(values))


def _reflected(table: pd.DataFrame, path: str | Path) -> pd.Series:
    column = find_column(table, ["reflect"])
    if column is None:
        return pd.Series(False, table.index)
    flags = table[column].map(lambda cell: _FLAGS.get("" if is_missing(cell) else fold(cell)))
    if flags.isna().any():
        raise InputError(f"{path}, line {flags.isna().idxmax()}: 'reflect' must be 1 or 0.")
    return flags.astype(bool)


def _means(table: pd.DataFrame, path: str | Path, whole: int = 1) -> pd.Series:
    column = find_column(table, ["mean"])
    means = to_numbers(table[column], path) if column else pd.Series(index=table.index, dtype=float)
    if (outside := (means < 0) | (means > whole)).any():
        raise InputError(
            f"{path}, line {outside.idxmax()}: a mean beta must lie in [0, {whole}]. "
            "Rename the column 'mean' if it holds something else."
        )
    return means / whole
