"""Measure how much of each clock is on each array, for ``clockbook clocks``.

python scripts/make_clock_coverage.py FOLDER

FOLDER has epicv1.txt.xz, epicv2.txt.xz and msa.txt.xz: the probe names of Illumina's manifests,
one on each line.
"""

import sys
from pathlib import Path

import pandas as pd

from clockbook.datasets.catalogue import ARRAYS, COVERAGE_FILE
from clockbook.datasets.clocks import PAPER_MODELS, find_clocks, shipped_clocks
from clockbook.io.matrix.probes import without_suffixes


def main(folder: Path) -> None:
    clocks = [*shipped_clocks(), *find_clocks(PAPER_MODELS)]
    table = pd.DataFrame({"n_cpgs": {clock.name: len(clock.cpgs) for clock in clocks}})
    for array in ARRAYS:
        names = pd.read_csv(folder / f"{array}.txt.xz", header=None, index_col=0).index
        probes = without_suffixes(names).unique()
        table[f"coverage_{array}"] = [
            clock.importance @ (probes.get_indexer(clock.cpgs) >= 0) for clock in clocks
        ]
    table.to_csv(COVERAGE_FILE, index_label="name", float_format="%.4f", lineterminator="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
