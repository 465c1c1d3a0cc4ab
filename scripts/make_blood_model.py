"""Fit the model that fills missing probes, and the denoised clocks, to the composite's controls.

python scripts/make_blood_model.py [EPICV2_PROBES]

Given a file with an EPICv2 probe name at the start of each line, such as Illumina's manifest, it
also lists the background probes of DunedinPACE that this array lacks.
"""

import re
import sys
from pathlib import Path

import pandas as pd

from clockbook.clocks.blood_model import MODEL_FILE, BloodModel
from clockbook.clocks.denoised import DENOISED, WEIGHTS_FILE, project
from clockbook.clocks.published import published_clock
from clockbook.clocks.references import RETIRED_FILE, dunedinpace_background
from clockbook.datasets.papers import read_composite
from clockbook.io.matrix.blood import blood_medians


def write_models() -> None:
    betas, samples = read_composite()
    controls = betas[samples["group"] == "control"].sort_index(axis="columns")
    BloodModel.fit(controls, blood_medians()).save(MODEL_FILE)

    clocks = {name: published_clock(original) for name, original in DENOISED.items()}
    panel = controls[sorted({cpg for clock in clocks.values() for cpg in clock.cpgs})]
    table = pd.DataFrame({name: project(clock, panel) for name, clock in clocks.items()})
    table["mean"] = blood_medians()
    table.to_csv(WEIGHTS_FILE, index_label="cpg", float_format="%.7g", lineterminator="\n")


def write_retired(manifest: Path) -> None:
    probes = re.findall(r"^c[gh][^_,\s]+", manifest.read_text(encoding="utf-8"), re.MULTILINE)
    retired = sorted(set(dunedinpace_background().index) - set(probes))
    RETIRED_FILE.write_text("\n".join([*retired, ""]), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    write_models()
    if sys.argv[1:]:
        write_retired(Path(sys.argv[1]))
