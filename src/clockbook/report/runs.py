"""Run chapters side by side. A finished run is kept, and reused while nothing it read changes."""

import json
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import nbformat
import psutil
from nbformat import NotebookNode

from clockbook.cache import cache_entry, cached_folder, code_digest
from clockbook.chapters.contents import Chapter
from clockbook.errors import BuildError, Unsupported
from clockbook.parallel import MEMORY_BYTES, n_workers
from clockbook.report import kernel, notebook
from clockbook.report.progress import Progress
from clockbook.report.template import NOTEBOOKS
from clockbook.study import Study


@dataclass(frozen=True)
class Outcome:
    """What became of a chapter.

    Attributes
    ----------
    left_out
        Why the chapter is not in the book; empty when it is.
    folder
        Holds ``chapter.ipynb`` and ``results``.
    executed
        Whether this build ran the chapter, as opposed to reusing an earlier run.
    printed
        Anything that the notebook printed, such as a library's warnings.
    """

    chapter: Chapter
    left_out: str = ""
    folder: Path = Path()
    executed: bool = False
    printed: Sequence[str] = ()

    def notebook(self) -> NotebookNode:
        """Read the executed notebook, or the blank one if the chapter was left out."""
        path = (
            (NOTEBOOKS / f"{self.chapter.stem}.ipynb")
            if self.left_out
            else self.folder / "chapter.ipynb"
        )
        return nbformat.read(path, as_version=4)


@dataclass(frozen=True)
class Run:
    """A chapter on a study. ``address`` is what a notebook passes to ``open_study``."""

    chapter: Chapter
    study: Study
    address: str
    parameters: Mapping[str, Any]

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Everything that the result depends on."""
        path = NOTEBOOKS / f"{self.chapter.stem}.ipynb"
        return path, code_digest(), self.study.fingerprint, dict(self.parameters)

    @property
    def is_finished(self) -> bool:
        """Whether an earlier run can be reused."""
        return cache_entry("chapters", self.key).exists()

    def finish(self, environment: Mapping[str, str]) -> Outcome:
        """Execute the chapter unless that has been done."""
        executed = not self.is_finished
        folder = cached_folder("chapters", self.key, lambda new: self._execute(new, environment))
        status = json.loads((folder / "status.json").read_text(encoding="utf-8"))
        return Outcome(self.chapter, folder=folder, executed=executed, **status)

    def _execute(self, folder: Path, environment: Mapping[str, str]) -> None:
        path, status = folder / "chapter.ipynb", dict[str, Any]()
        parameters = {"study": self.address, "out": str(folder / "results")}
        try:
            kernel.execute(
                (NOTEBOOKS / f"{self.chapter.stem}.ipynb"), path, parameters, environment
            )
        except Unsupported as reason:
            status["left_out"] = str(reason)
        except BuildError as error:
            kept = folder.with_name(f"failed_{self.chapter.stem}.ipynb")
            shutil.copyfile(path, kept)
            raise BuildError(f"{self.chapter.stem} failed: {error}. See {kept}.") from error
        else:
            executed = nbformat.read(path, as_version=4)
            status["printed"] = notebook.tidy(executed)
            nbformat.write(nbformat.from_dict(executed), path)
        (folder / "status.json").write_text(json.dumps(status), encoding="utf-8")


def finish_all(
    runs: Sequence[Run], *, environment: Mapping[str, str], progress: Progress
) -> list[Outcome]:
    """Finish runs, as many at once as cores and memory allow. The first failure stops the rest."""

    def finish(run: Run) -> Outcome:
        with progress.step(run.chapter.stem) as step:
            outcome = run.finish(environment)
            step.remark = (
                "left out" if outcome.left_out else "" if outcome.executed else "unchanged"
            )
        return outcome

    slots = min(n_workers(), psutil.virtual_memory().available // MEMORY_BYTES)
    with ThreadPoolExecutor(max(slots, 1)) as pool:
        futures = [pool.submit(finish, run) for run in _interleaved(runs)]
        try:
            return [future.result() for future in as_completed(futures)]
        finally:
            running = [future for future in futures if not future.cancel()]
            # A kernel may be only just starting, so keep at it until every thread is back.
            while wait(running, timeout=0.2).not_done:
                kernel.kill_kernels()


def _interleaved(runs: Sequence[Run]) -> list[Run]:
    """Alternate reads and arrays: neighbours share cached steps and would wait for each other."""
    arrays, reads, last = (
        [run for run in runs if run.chapter.part == part] for part in ("arrays", "sequencing", None)
    )
    return [run for pair in zip_longest(reads, arrays) for run in pair if run] + last
