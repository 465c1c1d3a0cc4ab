"""Read methylation counts per cytosine, in any of the formats that `count_formats` lists."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.io.matrix.probes import is_probe
from clockbook.io.reads.count_formats import Layout, find_layout
from clockbook.io.reads.fields import Strings, split_columns
from clockbook.io.text import open_text
from clockbook.io.values import is_number, quote, to_number

NOMINAL_COVERAGE = 10_000
"""The calls that stand in for a site of a plain bedGraph, which gives a level and no counts."""

_HEAD_LINES = 100
# Small enough for a chunk's columns to stay in the processor's cache.
_CHUNK_CHARACTERS = 2**19
_FIRST_ROOM = 2**18
_TEXT_COLUMNS = ("chrom", "context", "code", "strand")
# MethylDackel's track line ends with what its values are.
_NOT_LEVELS = {
    r'methylation counts"': "read depths, from MethylDackel's --counts",
    r'logit transformed methylation fractions"': "logits, from MethylDackel's --logit",
    r' CH[GH]( merged)? methylation \w+"': "cytosines outside CpGs",
}
# modkit writes m for 5mC, or C for all modifications together, and then any motif.
_WANTED = {"context": r"(?i)CG[A-Z]*|CPG", "code": r"[mC](,CG,0)?"}
_BOTTOM = {"-", "-1", "r", "g", "minus", "reverse"}
_STRANDS = _BOTTOM | {"+", "1", "+1", "f", "c", "plus", "forward", ".", "*", "", "na"}
_BETA_ROUNDING = 0.0101


def read_counts(path: str | Path, *, join_strands: bool = True) -> pd.DataFrame:
    """Read one sample's methylation counts. The format is told from the content.

    Returns
    -------
    One row per covered CpG cytosine, in the file's order: `chrom`, `start` (0-based),
    `methylated` and `unmethylated`, as 32-bit integers. With `join_strands`, a row that the file
    puts on the bottom strand moves to the C of the top strand, as a read's call does;
    ``attrs["by_cpg"]`` says that all rows lie there. ``attrs["counted"]`` is false for a plain
    bedGraph, whose sites get `NOMINAL_COVERAGE`.

    Raises
    ------
    InputError
        If the file is in none of the formats, could be read in two ways, or has a line that
        breaks its format.
    """
    chromosomes: dict[str, int] = {}
    sites = np.empty((4, 0), np.int32)
    with open_text(path) as stream:
        head = _head(stream)
        if layout := find_layout(head, path):
            if not join_strands:
                layout = layout._replace(columns=[c.replace("strand", "_") for c in layout.columns])
            _check_track("".join(head[: layout.n_skipped]), path)
            rows = "".join(head[layout.n_skipped :])
            sites = _gather(_parts(rows, stream, layout, chromosomes, path))
    codes, start, methylated, unmethylated = sites
    chrom = pd.Categorical.from_codes(codes, pd.Index(chromosomes, dtype=str), validate=False)
    counts = pd.DataFrame(
        {"chrom": chrom, "start": start, "methylated": methylated, "unmethylated": unmethylated},
        copy=False,
    )
    counts.attrs["counted"] = layout is None or _is_counted(layout.columns)
    counts.attrs["by_cpg"] = layout is not None and _is_by_cpg(layout)
    if layout and len(counts):
        _check_reading(layout, methylated, unmethylated, path)
    return counts


def holds_counts(path: str | Path) -> bool:
    """Tell whether a file begins as a count file does."""
    try:
        with open_text(path) as stream:
            layout = find_layout(_head(stream), path)
    except InputError:
        return False
    # A narrow matrix of betas has the shape of a count file.
    if layout is None or is_probe(layout.first("chrom")):
        return False
    return _first_number(layout, "position" if "position" in layout.columns else "start") % 1 == 0


def _first_number(layout: Layout, role: str) -> float:
    return to_number(cell) if is_number(cell := layout.first(role)) else np.nan


def _is_by_cpg(layout: Layout) -> bool:
    span = _first_number(layout, "end") - _first_number(layout, "start")
    return "strand" in layout.columns or span == 2


def _head(stream: TextIO) -> list[str]:
    return [line for _ in range(_HEAD_LINES) if (line := stream.readline(2**16))]


def _is_counted(columns: list[str]) -> bool:
    return not {"methylated", "freqc", "beta"}.isdisjoint(columns)


def _check_track(preamble: str, path: str | Path) -> None:
    for ending, content in _NOT_LEVELS.items():
        if re.search(rf"^track.*{ending}", preamble, re.MULTILINE):
            raise InputError(
                f"{path} holds {content}, as its track line says. Give the CpG bedGraph that "
                "MethylDackel extract writes by default."
            )


def _check_reading(
    layout: Layout, methylated: np.ndarray, unmethylated: np.ndarray, path: str | Path
) -> None:
    """Refuse a file whose every row is sound, if another reading fits as well."""
    if not _is_counted(layout.columns) and methylated.max() <= NOMINAL_COVERAGE / 100:
        raise InputError(
            f"{path}: no level is above 1, so they may be fractions. A bedGraph needs percentages."
        )
    doubt = layout.format.doubt
    if doubt and not layout.named and (reason := doubt(methylated, unmethylated)):
        raise InputError(f"{path}: {reason}")


def _parts(
    head: str, stream: TextIO, layout: Layout, chromosomes: dict[str, int], path: str | Path
) -> Iterator[np.ndarray]:
    """Yield chromosome numbers, starts and counts by chunks: a full report runs to 30 GB."""
    n_lines, any_wanted = layout.n_skipped, False
    while text := "".join([head, stream.read(_CHUNK_CHARACTERS), stream.readline()]):
        columns, too_long = split_columns(*_tidy(text, layout.separator), len(layout.columns))
        cells = dict(zip(layout.columns, columns, strict=True))
        sites, sound = _sites(cells)
        if not layout.named:
            sound &= columns[-1].size > 0  # A line that was cut short may have lost digits too.
        if not (sound := sound & ~too_long).all():
            broken = ~sound & (too_long | np.any([column.size for column in columns], axis=0))
            if broken.any():
                line = text.split("\n")[broken.argmax()]
                raise InputError(
                    f"{path}, line {n_lines + broken.argmax() + 1:,}: {quote(line)} is not a row "
                    f"of a {layout.format.name}. Make the file again if it was cut or edited."
                )
        for name in _WANTED.keys() & cells.keys():
            codes, words = cells[name].factorize()
            sound &= np.array([bool(re.fullmatch(_WANTED[name], word)) for word in words])[codes]
        any_wanted |= sound.any()
        codes, names = cells["chrom"].factorize()
        known = [chromosomes.setdefault(name, len(chromosomes)) if name else -1 for name in names]
        sites[0] = np.take(known, codes)
        kept = sound & (sites[2] | sites[3] != 0)
        yield sites if kept.all() else sites.compress(kept, axis=1)
        head, n_lines = "", n_lines + len(kept)
    if not any_wanted:
        raise InputError(f"{path} has no row for the methylation of a CpG. Give the file that has.")


def _gather(parts: Iterator[np.ndarray]) -> np.ndarray:
    """Put parts end to end as they come. Holding them all first would double the memory."""
    whole, n = np.empty((4, _FIRST_ROOM), np.int32), 0
    for part in parts:
        if (stop := n + part.shape[1]) > whole.shape[1]:
            # Room that is never written takes no memory.
            whole, full = np.empty((4, 4 * stop), np.int32), whole
            whole[:, :n] = full[:, :n]
        whole[:, n:stop], n = part, stop
    return whole[:, :n]


def _tidy(text: str, separator: str) -> tuple[bytes, str]:
    """Rid whole lines of quotes and padding, and give the one letter that then separates cells."""
    if separator == " ":
        text = text.replace(" ", separator := "\t")
        is_gap = np.frombuffer(f"\n{text}".encode(), np.uint8) <= ord("\n")
        if (is_gap[1:] & is_gap[:-1]).any():
            text = "\n".join("\t".join(line.split()) for line in text.split("\n"))
    if '"' in text or " " in text:
        text = text.replace('"', "").replace(" ", "")
    return (text if text.endswith("\n") else text + "\n").encode(), separator


@np.errstate(invalid="ignore", over="ignore")  # A cell that is no number makes its row unsound.
def _sites(cells: dict[str, Strings]) -> tuple[np.ndarray, np.ndarray]:
    """Work out each row's start and counts, and whether all its cells agree with them."""
    given = {name: cells[name].numbers() for name in cells.keys() - {"_", *_TEXT_COLUMNS}}
    sound = cells["chrom"].size > 0
    if "context" in cells:
        sound &= cells["context"].size > 1
    if "position" in given:
        start = given["position"] - 1
    else:
        # Only one-based files have start = end. Reading a merged one-based row as zero-based
        # gives the G of the same CpG, so either way the site lands on its own CpG.
        start, span = np.minimum(given["start"], given["end"] - 1), given["end"] - given["start"]
        sound &= (span >= 0) & (span <= 2)
    if "strand" in cells:
        codes, words = cells["strand"].factorize()
        sound &= np.array([word.lower() in _STRANDS for word in words])[codes]
        bottom = np.array([word.lower() in _BOTTOM for word in words])[codes] & (start > 0)
        start = start - (bottom if "position" in given else bottom & (span < 2))
    methylated, unmethylated = _counts(given)
    total = methylated + unmethylated
    if "coverage" in given:
        sound &= total <= given["coverage"] * 1.01 + 1  # methylKit rounds each count.
    if "beta" in given:
        # Other pairs of numbers, such as two counts, seldom multiply to a whole number of reads.
        error = np.abs(given["beta"] * total - methylated)
        fits = (error <= _BETA_ROUNDING * total) & (given["beta"] <= 1)
        sound &= np.where(total > 0, fits, ~(given["beta"] > 0))
    if "level" in given:
        # MethylDackel rounds the percentage down to a whole number.
        product, slack = given["level"] * total, 1.01 * total
        if not (agrees := np.abs(product - 100 * methylated) <= slack).all():
            agrees |= (100 * np.abs(product - methylated) <= slack) | (total == 0)
        sound &= agrees
    sites = np.empty((4, len(sound)), np.int32)
    for row, values in enumerate((start, methylated, unmethylated), start=1):
        sites[row] = values
        sound &= sites[row] == values
        sound &= sites[row] >= 0
    return sites, sound


def _counts(given: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    if "methylated" in given:
        if "unmethylated" not in given:
            return given["methylated"], given["coverage"] - given["methylated"]
        if "other" in given:
            return given["methylated"], given["unmethylated"] + given["other"]
        return given["methylated"], given["unmethylated"]
    if "beta" in given:
        methylated = np.where(given["coverage"] > 0, np.rint(given["beta"] * given["coverage"]), 0)
        return methylated, given["coverage"] - methylated
    if "freqc" in given:
        # The two make up nearly the whole, so a sum of about 1 means fractions.
        whole = np.where(given["freqc"] + given["freqt"] < 1.5, 1, 100)
        scale = given["coverage"] / whole
        return np.rint(given["freqc"] * scale), np.rint(given["freqt"] * scale)
    methylated = np.rint(given["level"] * NOMINAL_COVERAGE / 100)
    return methylated, NOMINAL_COVERAGE - methylated
