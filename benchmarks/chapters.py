"""Chapters in a Jupyter kernel: 8 and 9 against the first release, and 4 as it is being edited.

Both releases get a new cache and a small run that converts the matrices and compiles the kernels.
Chapter 9 then follows chapter 8, as in a build. The CPU is that of the kernels, from their start.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
import psutil
from jupyter_client.manager import KernelManager

from benchmarks.measure import Ratio
from benchmarks.peers import baseline
from clockbook.datasets.papers import AGE_PANEL, CLOCK_PANEL
from clockbook.report.kernel import LAUNCHER, ONE_THREAD

CHECKOUT = Path(__file__).parents[1]
SLOW_CHAPTERS = {"08": "held_out", "09": "targeted_clock"}
WARM_UP = {"n_candidates": 50, "n_folds": 2, "n_repeats": 1, "n_shuffles": 0}
CHANGES = ({"fdr": 0.1}, {"adjust": ["sex"]})


class OpenNotebook:
    """A notebook in a running kernel."""

    def __init__(self, path: Path, manager: KernelManager) -> None:
        self._cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        self._process, self.client = psutil.Process(manager.provisioner.pid), manager.client()
        self.client.start_channels()
        self.client.wait_for_ready()

    @property
    def cpu(self) -> float:
        """The kernel's seconds of CPU so far."""
        return sum(self._process.cpu_times()[:4])

    def run(self, parameters: Mapping[str, Any]) -> list[float]:
        """Run every cell with these values, and give the seconds that each took to answer."""
        values, waits = "".join(f"\n{name} = {value!r}" for name, value in parameters.items()), []
        for cell in self._cells:
            code = cell.source + values * ("parameters" in cell.metadata.get("tags", []))
            start = time.perf_counter()
            reply = self.client.execute_interactive(code, output_hook=lambda _: None)["content"]
            waits.append(time.perf_counter() - start)
            if reply["status"] != "ok":
                raise RuntimeError(f"{reply['ename']}: {reply['evalue']}")
        return waits


def run(scale: float, workdir: Path) -> list[Ratio]:
    """Time the chapters on `papers`. Below scale 1, both releases make fewer shuffles."""
    old_checkout, old_python = baseline(workdir)
    settings = {"study": "papers", "n_shuffles": max(round(39 * scale), 1)}
    # The first release took both panels in one run, and now each has its own.
    panels = [settings | {"panel": panel} for panel in (AGE_PANEL, CLOCK_PANEL)]
    with (
        tempfile.TemporaryDirectory(dir=workdir) as old_scratch,
        tempfile.TemporaryDirectory(dir=workdir) as scratch,
    ):
        old = _slow_chapters(old_checkout, old_python, [settings], old_scratch)
        new = _slow_chapters(CHECKOUT, sys.executable, panels, scratch)
        rows = [
            Ratio(
                f"Chapter {number} on `papers`, CPU over that of the first release",
                ours / theirs,
                at_most=0.5,
                detail=f"{ours:.1f} s against {theirs:.1f} s",
            )
            # In turn, so that a change in the machine's load falls on both.
            for number, theirs, ours in zip(SLOW_CHAPTERS, old, new, strict=True)
        ]
        return [*rows, *(_edited(study, scratch) for study in ("papers", "demo"))]


def _slow_chapters(
    checkout: Path, python: str | Path, runs: list[dict[str, Any]], scratch: str
) -> Iterator[float]:
    """Yield the CPU of each chapter, over all of its runs."""

    def cpu(number: str, parameters: dict[str, Any]) -> float:
        with _opened(checkout, python, f"{number}_{SLOW_CHAPTERS[number]}", scratch) as notebook:
            notebook.run(parameters | {"out": f"{scratch}/results"})
            return notebook.cpu

    for parameters in runs:
        cpu("08", parameters | WARM_UP)
    for number in SLOW_CHAPTERS:
        yield sum(cpu(number, parameters) for parameters in runs)


def _edited(study: str, scratch: str) -> Ratio:
    with _opened(CHECKOUT, sys.executable, "04_residuals", scratch) as notebook:
        notebook.run(first := {"study": study, "out": f"{scratch}/results"})
        runs = [notebook.run(first | change) for change in CHANGES]
    return Ratio(
        f"Chapter 04 on `{study}` in an open kernel, slowest cell after a parameter is changed",
        max(map(max, runs)),
        "s",
        at_most=1,
        detail=f"{max(map(sum, runs)):.1f} s for all {len(runs[0])} cells",
    )


@contextmanager
def _opened(checkout: Path, python: str | Path, name: str, scratch: str) -> Iterator[OpenNotebook]:
    with tempfile.TemporaryDirectory() as sockets:
        manager = KernelManager(transport="ipc", ip=f"{sockets}/k")
        quiet = "--IPKernelApp.log_level=CRITICAL"
        manager.kernel_spec.argv = [str(python), "-m", LAUNCHER, "-f", "{connection_file}", quiet]
        own = {"PYTHONPATH": str(checkout / "src"), "CLOCKBOOK_CACHE": f"{scratch}/cache"}
        inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        manager.start_kernel(env=inherited | ONE_THREAD | own | {"IPYTHONDIR": scratch})
        try:
            notebook = OpenNotebook(checkout / "notebooks" / f"{name}.ipynb", manager)
            yield notebook
            notebook.client.stop_channels()
        finally:
            manager.shutdown_kernel(now=True)
