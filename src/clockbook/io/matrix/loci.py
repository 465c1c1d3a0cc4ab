"""Matrices of loci by samples, in every format and layout that a beta matrix may have."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.io.chromosomes import keyed
from clockbook.io.matrix.blocks import open_values
from clockbook.io.matrix.layout import NoProbesError
from clockbook.io.matrix.probes import probes_named
from clockbook.io.sheet.samples import read_samples
from clockbook.io.values import examples

_BASE = r"\d+(?:,\d{3})*"  # Genome browsers group the digits.
_SPAN = rf"{_BASE}(?:[-:_.]{_BASE})?"
_NAMINGS = (rf"(?:chr\w+[-:_.]|\w[\w.]*:){_SPAN}", rf"(?:\d\d?|[xyzw]|mt?)_{_SPAN}")
"""Samples too can be named like ``1_100``, so that counts only where nothing plainer is found."""
_PARTS = r"^(?P<chrom>.+(?=:\d+(?:-\d+)?$)|.+?)[-:_.](?P<first>\d+)(?:[-:_.](?P<last>\d+))?$"
_MAX_POSITION = 2**31 - 1


def names_loci(path: Path) -> bool:
    """Tell a matrix of loci from a sample sheet, whose samples may be named like loci."""
    for naming in _NAMINGS:
        with suppress(InputError), probes_named(naming), open_values(path):
            return not _lists_files(path)
    return False


def _lists_files(path: Path) -> bool:
    with suppress(InputError):
        return "file" in read_samples(path, need_age=False).table
    return False


def read_loci(path: Path, *, is_share: bool = False) -> pd.DataFrame:
    """Read a matrix whose loci are named like ``chr1:100-220``, ``chr1:100`` or ``1_100``.

    Names count from one and include their end, as a genome browser's do.

    Parameters
    ----------
    is_share
        Whether the values are fractions, or percentages to be turned into them.

    Returns
    -------
    Loci (``chrom``, ``start``, ``end``, as in BED) by samples, float32, with NaN for gaps.
    ``attrs["notes"]`` says what was converted or left out.
    """
    table, notes = _read_named(path)
    if (wrong := np.isinf(table) | (table < 0) | (is_share & (table > 100))).any(axis=None):
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"{path} has {table.iat[row, column]:g} at {table.index[row]}, which no "
            f"{'share of methylation' if is_share else 'score'} can be. Leave gaps empty, and "
            "give values that were not transformed."
        )
    if is_share and (above_one := table.max().dropna() > 1 + 1e-6).any():
        if not above_one.all():
            raise InputError(
                f"{path} has values above 1 in {above_one.sum():,} of {len(above_one):,} samples. "
                "Give fractions throughout, or percentages throughout, and no columns of counts."
            )
        table, notes = table / 100, [*notes, "Read the values as percentages."]
    table = table.astype(np.float32).set_axis(_places(table.index, path))
    table.attrs["notes"] = tuple(f"{path.name}: {note}" for note in notes)
    return table


def _read_named(path: Path) -> tuple[pd.DataFrame, list[str]]:
    for naming in _NAMINGS:
        try:
            with probes_named(naming), open_values(path) as matrix:
                parts = [pd.DataFrame(part, names, matrix.samples) for names, part in matrix.blocks]
        except NoProbesError:
            continue
        return pd.concat(parts), [note.replace("betas", "values") for note in matrix.notes]
    raise InputError(
        f"{path} is not a matrix of loci: neither its rows nor its columns are named like "
        "chr1:100-220, chr1:100 or 1_100. Give each locus one such name."
    )


def _places(names: pd.Index, path: Path) -> pd.MultiIndex:
    parts = names.astype(object).str.replace(",", "").str.extract(_PARTS)
    first, last = parts["first"].astype(float), parts["last"].fillna(parts["first"]).astype(float)
    if (wrong := ~(first.le(last) & last.between(1, _MAX_POSITION))).any():
        raise InputError(
            f"{path} has loci that are no stretch of a chromosome: {examples(names[wrong])}. "
            "Name each by its first and last base, counted from 1."
        )
    loci = parts[["chrom"]].assign(start=(first - 1).clip(0).astype(int), end=last.astype(int))
    if (repeated := keyed(loci).duplicated()).any():
        raise InputError(
            f"{path} has loci that appear more than once: {examples(names[repeated].unique())}. "
            "Give each one once."
        )
    return pd.MultiIndex.from_frame(loci)
