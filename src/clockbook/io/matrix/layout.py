"""Work out which columns of a matrix hold names, betas, detection p-values or something else."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.errors import InputError
from clockbook.io.matrix.probes import are_probes, is_probe
from clockbook.io.sheet.columns import SAMPLE_NAMES
from clockbook.io.values import clean, counted, examples, is_missing, is_number, name_key

MAX_SAMPLES = 100_000
DETECTION_THRESHOLD = 0.01
N_PREVIEW_ROWS = 20

PROBE_HEADINGS = frozenset(
    {"cpg", "cpgs", "cpgid", "cpgsite", "cpgname", "cg", "probe", "probes", "probeid", "id"}
    | {"idref", "refid", "targetid", "ilmnid", "name", "site", "rn", "compositeelementref"}
)
_ANNOTATION = re.compile(
    r"chr(om(osome)?)?(\d\d|hg\d\d)?|mapinfo|pos(ition)?|(start|end)(hg\d\d)?|strand|index"
    r"|(genomic)?coordinate(\d\d)?|genomebuild|address[ab]id|probeid[ab]|seqnames|unnamed\d+"
    r"|gene(name|symbol|id)?s?|ucsc\w+|.*(signal[ab]|intensity|methylatedsignal)"
)
_DETECTION = re.compile(
    r"(detection[\W_]*p([\W_]*val(ue)?s?)?|(?<![a-z])(detp|(det[\W_]*)?p[\W_]*val(ue)?s?))"
    r"(\.\d+$)?(?![a-z\d])",
    re.IGNORECASE,
)
_BETA_SUFFIX = re.compile(r"[\W_]+(avg[\W_]*)?beta([\W_]*values?)?$", re.IGNORECASE)

Preview = Callable[[int], list[str]]
"""The first cells of a column, as text."""


@dataclass
class Matrix:
    """A matrix being read, whatever its format and orientation.

    Attributes
    ----------
    samples
        Sample IDs.
    blocks
        Probe names, each time with their values as probes by samples.
    notes
        What was left out or masked. The list is complete once the blocks have been read.
    """

    samples: pd.Index
    blocks: Iterator[tuple[pd.Index, np.ndarray]]
    notes: list[str]


@dataclass
class SampleColumns:
    """The layout of a matrix that has one row per probe."""

    label: int
    samples: list[str] = field(default_factory=list)
    betas: list[int] = field(default_factory=list)
    detection: dict[int, int] = field(default_factory=dict)  # By position in `samples`.
    ignored: list[str] = field(default_factory=list)
    inner_labels: list[int] = field(default_factory=list)  # More probe names, between samples.
    n_masked: int = 0

    @property
    def needed(self) -> list[int]:
        """The columns to parse: betas, then detection p-values."""
        return [*self.betas, *self.detection.values()]

    def mask(self, values: np.ndarray) -> np.ndarray:
        """Reduce the `needed` columns to betas, with NaN where detection failed."""
        if not self.detection:
            return values
        betas = values[:, : len(self.betas)]
        failed = np.zeros(betas.shape, dtype=bool)
        failed[:, list(self.detection)] = values[:, len(self.betas) :] > DETECTION_THRESHOLD
        self.n_masked += int(failed.sum())
        return np.where(failed, np.nan, betas)

    def notes(self, skipped_rows: Sequence[str]) -> list[str]:
        """Say what was left out and masked."""
        masked = (
            f"Masked {counted(self.n_masked, 'value')} with a detection p-value above "
            f"{DETECTION_THRESHOLD}."
        )
        return [
            *ignored_note(self.ignored, "column"),
            *ignored_note(skipped_rows, "row"),
            *([masked] if self.n_masked else []),
        ]


def find_sample_columns(
    header: Sequence[str], preview: Preview, source: str | Path
) -> SampleColumns:
    """Sort the columns of a matrix that has one row per probe."""
    check_sample_count(len(header) // 2, source)
    layout = SampleColumns(label=_probe_column(len(header), preview, source))
    names = {position: clean(name) for position, name in enumerate(header)}
    del names[layout.label]
    p_values = [position for position, name in names.items() if _DETECTION.search(name)]
    others = sorted(names.keys() - p_values)
    candidates = [i for i in others if not _is_annotation(names[i], preview(i), i < layout.label)]
    suffixes = {i: match for i in candidates if (match := _BETA_SUFFIX.search(names[i]))}
    if len(suffixes) == len(candidates) or any(match[1] for match in suffixes.values()):
        candidates = list(suffixes)
        names |= {i: names[i][: match.start()] for i, match in suffixes.items()}
    layout.betas = candidates
    layout.samples = [names[i] for i in candidates]
    layout.ignored = [names[i] for i in sorted(set(others) - set(candidates)) if names[i]]
    inner = set(range(min(candidates, default=0), max(candidates, default=0))) - set(candidates)
    layout.inner_labels = [i for i in sorted(inner) if any(map(is_probe, preview(i)))]
    layout.detection = _pair_p_values(layout, {i: names[i] for i in p_values}, source)
    check_samples(pd.Index(layout.samples, dtype="str"), source)
    return layout


def find_id_column(header: Sequence[object], preview: Preview) -> int | None:
    """Find the sample IDs of a matrix that has one column per probe."""
    others = {i: name_key(str(header[i])) for i in np.flatnonzero(~are_probes(header)).tolist()}
    by_name = [i for name in SAMPLE_NAMES for i, key in others.items() if key == name]
    unnamed = [i for i, key in others.items() if re.fullmatch(r"|index|x|rn|unnamed\d+", key)]
    distinct = [i for i in others if len(set(cells := preview(i))) == len(cells) and any(cells)]
    text = [i for i in distinct if not any(map(is_number, preview(i)))]
    # The numbers that pandas gives to rows would pair with a sheet's 1, 2, 3, one sample out.
    leading = [0] if others.get(0, "age") != "age" and preview(0)[:2] != ["0", "1"] else []
    row_names = [i for i in unnamed if any(preview(i)) and not _numbers_rows(preview(i))]
    named_rows = [i for i in row_names if i in text]
    return next(iter([*named_rows, *by_name, *row_names, *text, *leading]), None)


def check_samples(samples: pd.Index, source: str | Path) -> None:
    """Refuse sample IDs that are absent, empty, repeated or too many."""
    check_sample_count(len(samples), source)
    if samples.empty:
        raise InputError(f"{source} names probes but holds no betas. Export the matrix again.")
    if (samples == "").any():
        number = (samples == "").argmax() + 1
        raise InputError(f"{source}: sample number {number} has no ID. Give it one.")
    if samples.has_duplicates:
        repeated = examples(map(str, samples[samples.duplicated()].unique()))
        raise InputError(f"{source} has duplicate sample IDs: {repeated}. Make each one unique.")


def check_sample_count(count: int, source: str | Path) -> None:
    """Refuse a matrix past the limit on samples."""
    if count > MAX_SAMPLES:
        raise InputError(
            f"{source} has more than {MAX_SAMPLES:,} samples, the limit for one matrix. Split it."
        )


def ignored_note(names: Sequence[str], kind: str) -> list[str]:
    """Say which rows or columns were taken not to hold betas."""
    return (
        [f"Ignored {counted(len(names), kind)} without betas: {examples(names)}."] if names else []
    )


class NoProbesError(InputError):
    """A table names no probe."""


def no_probes(source: str | Path) -> NoProbesError:
    """Make the error for a table in which no probe is named."""
    return NoProbesError(
        f"{source} is not a beta matrix: neither its rows nor its columns are named like "
        "cg00000029. Check that it is the right file, and that it was saved with its row names."
    )


def _probe_column(n_columns: int, preview: Preview, source: str | Path) -> int:
    """Find the column of probe names; of two, the one that tells EPICv2's replicates apart."""
    edges = sorted({*range(min(n_columns, 50)), *range(max(n_columns - 50, 0), n_columns)})
    named = {i: [cell for cell in preview(i) if is_probe(cell)] for i in edges}
    best = max(edges, key=lambda i: sum(map(len, named[i])), default=None)
    if best is None or not named[best]:
        raise no_probes(source)
    return best


def _is_annotation(name: str, cells: list[str], before_probes: bool) -> bool:
    if _ANNOTATION.fullmatch(name_key(name)):
        return True
    if not name:
        return before_probes or all(map(is_missing, cells))
    numeric = any(is_number(cell.rstrip("% ")) for cell in cells)
    return _numbers_rows(cells) if numeric else not all(map(is_missing, cells))


def _numbers_rows(cells: list[str]) -> bool:
    counts = ([str(start + row) for row in range(len(cells))] for start in (0, 1))
    return len(cells) > 2 and [cell.strip() for cell in cells] in counts


def _pair_p_values(
    layout: SampleColumns, names: dict[int, str], source: str | Path
) -> dict[int, int]:
    """Give each p-value column to the sample that it names, or else to the one before it."""
    if not names:
        return {}
    by_name = {sample.casefold(): i for i, sample in enumerate(layout.samples)}
    pairs = {}
    for column, name in names.items():
        stem = _DETECTION.sub("", name).strip(" ._-:").casefold()
        sample = by_name.get(stem, int(np.searchsorted(layout.betas, column)) - 1)
        if sample < 0 or sample in pairs:
            raise InputError(
                f"{source}: column {column + 1} holds detection p-values, but of no clear sample. "
                "Put each after its betas, or name it like 'sample1_DetectionPval'."
            )
        pairs[sample] = column
    return pairs
