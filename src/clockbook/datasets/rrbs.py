"""Simulate reduced-representation bisulfite sequencing: fragments, molecules and their reads.

A molecule is wholly methylated with its fragment's mean as the chance. Then each of its CpGs is
drawn again, on its own and with the same chance, with probability *disorder*. Disorder therefore
moves every heterogeneity score and leaves the mean exactly where it was.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clockbook.datasets.bam_writer import Alignments

READ_BP = 100
UNCONVERTED = 0.005
OVERCONVERTED = 0.005

_A, _C, _G, _T = b"ACGT"
_LOWER = 32
# Binned base qualities, in about the shares that a current Illumina instrument reports.
_QUALITIES = np.repeat(np.array([37, 25, 11], np.uint8), [236, 13, 7])


@dataclass(frozen=True)
class Fragments:
    """MspI fragments in genome order.

    ``bases`` has a row for each, padded on the right. ``marks`` holds Bismark's letter for every
    cytosine as if unmethylated: first for the top strand, then for the bottom one.
    """

    chromosomes: dict[str, int]
    chrom: np.ndarray
    start: np.ndarray
    length: np.ndarray
    bases: np.ndarray
    marks: np.ndarray

    def write_fasta(self, path: Path) -> None:
        """Write the genome, with N between the fragments."""
        with path.open("wb") as stream:
            for number, (name, size) in enumerate(self.chromosomes.items()):
                sequence = np.full(size, ord("N"), np.uint8)
                for row in np.flatnonzero(self.chrom == number):
                    start, length = self.start[row], self.length[row]
                    sequence[start : start + length] = self.bases[row, :length]
                stream.write(b">%s\n%s\n" % (name.encode(), sequence.tobytes()))


def make_fragments(
    chrom: np.ndarray,
    start: np.ndarray,
    rng: np.random.Generator,
    *,
    cpgs_per_read: float = 6.0,
    length_bp: tuple[int, int] = (READ_BP, 220),
) -> Fragments:
    """Invent a fragment at each position; ``chrom`` counts from 0 and positions must be sorted."""
    n, width = len(start), length_bp[1]
    rows = np.arange(n)
    length = rng.integers(*length_bp, n, endpoint=True)
    bases = np.frombuffer(b"ACGT", np.uint8)[rng.integers(0, 4, (n, width), np.uint8)]
    bases[:, 1:][(bases[:, :-1] == _C) & (bases[:, 1:] == _G)] = _A
    density = (cpgs_per_read - 1) / (READ_BP / 2) * rng.gamma(8, 1 / 8, (n, 1))
    row, pair = np.nonzero(rng.random((n, width // 2), np.float32) < density)
    bases[row, 2 * pair], bases[row, 2 * pair + 1] = _C, _G
    # MspI cuts C^CGG, so a read from either end opens on a CpG.
    bases[:, :3] = _C, _G, _G
    bases[rows, length - 3], bases[rows, length - 2], bases[rows, length - 1] = _C, _C, _G
    marks = np.stack([_context(bases, _C, _G), _context(bases[:, ::-1], _G, _C)[:, ::-1]])
    sizes = {f"chr{c + 1}": int(start[chrom == c].max()) + 10_000 for c in np.unique(chrom)}
    return Fragments(sizes, chrom, start, length, bases, marks)


def _context(bases: np.ndarray, cytosine: int, guanine: int) -> np.ndarray:
    follows = np.pad(bases == guanine, ((0, 0), (0, 2)))
    marks = np.full(bases.shape, ord("h"), np.uint8)
    marks[follows[:, 2:]] = ord("x")
    marks[follows[:, 1:-1]] = ord("z")
    marks[bases != cytosine] = ord(".")
    return marks


def sequence_molecules(
    fragments: Fragments,
    fragment: np.ndarray,
    mean: np.ndarray,
    disorder: np.ndarray,
    rng: np.random.Generator,
    *,
    paired: bool = False,
    sheared: bool = False,
    shuffled: bool = False,
    first_molecule: int = 0,
) -> Alignments:
    """Draw molecules, convert them with bisulfite and read their ends.

    Parameters
    ----------
    fragment, mean, disorder
        For each molecule: its row in ``fragments``, its chance of methylation, and its disorder.
    paired
        Read both ends. Mates overlap on fragments shorter than two reads.
    sheared
        Start single reads anywhere in their fragment, as in a whole-genome or capture library.
    shuffled
        Keep the molecules' order, with mates together, as an aligner does. Otherwise sort.
    first_molecule
        The number in the first molecule's read name.
    """
    n = len(fragment)
    bottom = rng.random(n) < 0.5
    marks = fragments.marks[bottom.astype(np.intp), fragment]
    bases = fragments.bases[fragment]
    _methylate(marks, mean, disorder, rng)
    # Bisulfite turns C to T, which on the bottom strand shows as G to A. Lower case is converted.
    change = np.where(bottom, (_A - _G) % 256, _T - _C).astype(np.uint8)
    bases += (marks >= ord("a")) * change[:, None]

    molecule = np.repeat(np.arange(n), 1 + paired)
    second = np.tile(np.arange(1 + paired), n) == 1
    reverse = bottom[molecule] != second
    slack = fragments.length[fragment][molecule] - READ_BP
    origin = fragments.start[fragment][molecule]
    chrom = fragments.chrom[fragment][molecule]
    offset = rng.integers(0, slack, endpoint=True) if sheared else reverse * slack
    flag = 16 * reverse + paired * (3 + 32 * ~reverse + np.where(second, 128, 64))
    order = np.arange(len(flag)) if shuffled else np.lexsort((origin + offset, chrom))

    def window(matrix: np.ndarray) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(matrix, READ_BP, axis=1)
        return windows[molecule[order], offset[order]]

    qualities = rng.bytes(len(order) * READ_BP).translate(_QUALITIES.tobytes())
    return Alignments(
        molecule=molecule[order] + first_molecule,
        flag=flag[order],
        chrom=chrom[order],
        start=(origin + offset)[order],
        mate_start=(origin + slack - offset)[order],
        bottom=bottom[molecule[order]],
        bases=window(bases),
        qualities=np.frombuffer(qualities, np.uint8).reshape(-1, READ_BP),
        marks=window(marks),
    )


def _methylate(
    marks: np.ndarray, mean: np.ndarray, disorder: np.ndarray, rng: np.random.Generator
) -> None:
    """Put in upper case the cytosines that bisulfite leaves alone."""
    flat = marks.reshape(-1)
    cpg = np.flatnonzero(flat == ord("z"))
    state = rng.random(len(mean)) < mean
    chance = (disorder * mean + (1 - disorder) * state) * (1 - OVERCONVERTED)
    flat[cpg[rng.random(len(cpg)) < chance[cpg // marks.shape[1]]]] -= _LOWER
    missed = rng.integers(0, len(flat), rng.poisson(UNCONVERTED * len(flat)))
    flat[missed[flat[missed] >= ord("a")]] -= _LOWER
