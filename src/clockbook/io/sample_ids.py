"""Match the IDs of a sample sheet to those of a matrix, through what software does to them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.sheet.columns import how_to_name
from clockbook.io.values import examples, fold

BARCODE = re.compile(r"(?<!\d)(\d{8,})_r\d\dc\d\d", re.IGNORECASE)
"""A Sentrix barcode: the slide, then the position on it."""

_ACCESSION = re.compile(r"gsm\d+", re.IGNORECASE)


def match_samples(
    sheet_ids: Iterable[str], matrix_ids: Iterable[str], *, aliases: pd.DataFrame | None = None
) -> pd.Series:
    """Pair the samples of a sheet with those of a matrix, by ID and never by position.

    IDs that are equal pair first. The rest may differ in letter case, by R's ``make.names``, in
    leading zeros, or around a shared Sentrix barcode or GEO accession.

    Parameters
    ----------
    aliases
        Other names of the sheet's samples, indexed by their IDs: `SampleSheet.aliases`. A column
        of them is used if it pairs more samples than the IDs do.

    Returns
    -------
    The matrix's ID, indexed by the sheet's, for the samples that both have.
    """
    ids, matrix = list(sheet_ids), list(matrix_ids)
    best, best_name = _pair(dict(zip(ids, ids, strict=True)), matrix), "its IDs"
    if aliases is not None and len(best) < min(len(ids), len(matrix)):
        n_by_id = len(best)
        for name, column in aliases.reindex(ids).items():
            pairs = _pair(column.dropna().to_dict(), matrix)
            if len(pairs) <= n_by_id:
                continue
            if any(pairs.get(sample, match) != match for sample, match in best.items()):
                raise InputError(
                    f"The sample sheet matches the matrix in two ways, by {best_name} and by "
                    f"{name!r}. Choose one with {how_to_name('sample')}."
                )
            if len(pairs) > len(best):
                best, best_name = pairs, repr(name)
    matched = [sample for sample in ids if sample in best]
    index = pd.Index(matched, dtype="str", name="sample")
    return pd.Series([best[sample] for sample in matched], index=index, dtype="str")


def _pair(names: dict[str, str], matrix: list[str]) -> dict[str, str]:
    """Pair samples, given each one's name, by ever looser keys."""
    pairs: dict[str, str] = {}
    for key in (str, fold, _as_in_r, _as_number, _finder(BARCODE), _finder(_ACCESSION)):
        taken = set(pairs.values())
        ours = _by_key((sample for sample in names if sample not in pairs), lambda s: key(names[s]))  # noqa: B023
        theirs = _by_key((name for name in matrix if name not in taken), key)
        for shared in sorted(ours.keys() & theirs.keys() - {""}):
            if len(ours[shared]) > 1 or len(theirs[shared]) > 1:
                raise InputError(
                    f"Cannot tell which of {examples(ours[shared])} in the sample sheet is which "
                    f"of {examples(theirs[shared])} in the matrix. Use the same IDs in both."
                )
            pairs[ours[shared][0]] = theirs[shared][0]
    return pairs


def _by_key(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def _as_in_r(name: str) -> str:
    """Undo ``make.names`` as far as possible: punctuation is a point, and X precedes a digit."""
    return re.sub(r"^x(?=[\d._])", "", re.sub(r"\W", ".", fold(name)))


def _as_number(name: str) -> str:
    """Write an ID as a spreadsheet would, if it is a whole number."""
    number = re.fullmatch(r"0*(\d+)(\.0)?", _as_in_r(name))
    return number[1] if number else ""


def _finder(pattern: re.Pattern[str]) -> Callable[[str], str]:
    return lambda name: found[0].lower() if (found := pattern.search(name)) else ""
