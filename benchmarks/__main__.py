"""Print every benchmark: ``python -m benchmarks [SUBJECT ...] [--scale 0.1]``."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

SUBJECTS = (
    "audit",
    "effects",
    "filling",
    "mfss",
    "permutations",
    "chapters",
    "heterogeneity",
    "read_clocks",
    "learners",
    "reading",
    "report",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("subjects", nargs="*", default=SUBJECTS, help=", ".join(SUBJECTS))
parser.add_argument("--scale", type=float, default=1.0, help="share of the full input sizes")
parser.add_argument(
    "--workdir",
    type=Path,
    default=Path(tempfile.gettempdir(), "clockbook-benchmarks"),
    help="where generated inputs and the peers' environments are kept between runs",
)
arguments = parser.parse_args()
arguments.workdir.mkdir(parents=True, exist_ok=True)

print("| Measure | Result | Target | Detail |\n|---|--:|---|---|")
for subject in arguments.subjects:
    for ratio in import_module(f"benchmarks.{subject}").run(arguments.scale, arguments.workdir):
        value = f"{ratio.value:,.0f}" if ratio.value >= 100 else f"{ratio.value:.3g}"
        print(
            f"| {ratio.name} | {value} {ratio.unit} | {ratio.verdict} | {ratio.detail} |",
            flush=True,
        )
