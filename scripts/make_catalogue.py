"""Regenerate the table that ``clockbook clocks`` prints.

python scripts/make_catalogue.py FOLDER

FOLDER has epicv1.txt.xz, epicv2.txt.xz and msa.txt.xz: the probe names of Illumina's manifests,
one on each line.
"""

import sys
from pathlib import Path

import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.datasets.catalogue import ARRAYS, CATALOGUE_FILE
from clockbook.datasets.clocks import PAPER_MODELS, TIMESEQ, find_clocks, shipped_clocks
from clockbook.io.matrix.probes import without_suffixes


def describe(clock: Clock) -> dict[str, object]:
    return {
        "name": clock.name,
        "label": clock.label,
        "tissue": clock.provenance["tissue"],
        "unit": clock.unit,
        "needs": "age and sex" if clock.covariates else "",
        **{key: clock.provenance[key] for key in ("citation", "doi", "terms")},
        "n_cpgs": len(clock.cpgs),
    }


def main(folder: Path) -> None:
    clocks = [*shipped_clocks(), *find_clocks([*PAPER_MODELS, TIMESEQ])]
    table = pd.DataFrame(map(describe, clocks))
    for array in ARRAYS:
        names = pd.read_csv(folder / f"{array}.txt.xz", header=None, index_col=0).index
        probes = without_suffixes(names).unique()
        table[f"coverage_{array}"] = [
            None if clock.is_for_reads else clock.importance @ (probes.get_indexer(clock.cpgs) >= 0)
            for clock in clocks
        ]
    table.to_csv(CATALOGUE_FILE, index=False, float_format="%.4f", lineterminator="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
