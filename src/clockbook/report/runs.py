"""Run chapters side by side. A finished run is kept, and reused while nothing it read changes."""

import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from typing import Any

import nbformat
import psutil
from nbformat import NotebookNode

from clockbook.cache import Watch, cache_entry, cached_folder, code_digest, private_folder
from clockbook.errors import BuildError, InputError, Unsupported
from clockbook.parallel import MEMORY_BYTES, n_workers
from clockbook.report import kernel, notebook
from clockbook.report.contents import Chapter
from clockbook.report.progress import Progress
from clockbook.study import Study, file_safe

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Run:
    """A chapter on one panel or cohort of a study.

    Attributes
    ----------
    address
        What the notebook passes to ``open_study``.
    notebook
        The cells to run, with the study's values among the parameters.
    part
        The panel or cohort, where the chapter is run for several.
    edited
        The user's file, if the cells are theirs.
    """

    chapter: Chapter
    study: Study
    address: str
    notebook: NotebookNode
    part: str = ""
    edited: Path | None = None

    @property
    def reads_results(self) -> bool:
        """Whether it takes the other chapters' results, and so runs after them."""
        return "results" in notebook.parameters(self.notebook)


@dataclass(frozen=True)
class Outcome:
    """What became of a chapter, or of one of its runs.

    Attributes
    ----------
    left_out
        Why it is not in the book; empty when it is.
    stem
        The name of its notebook and of its page.
    folder
        Holds ``chapter.ipynb`` and ``results``.
    executed
        Whether this build ran it, as opposed to reusing an earlier run.
    printed
        What it wrote to standard error, such as a library's warnings.
    """

    chapter: Chapter
    run: Run | None = None
    left_out: str = ""
    stem: str = ""
    folder: Path = Path()
    executed: bool = False
    printed: Sequence[str] = ()

    @property
    def part(self) -> str:
        """The panel or cohort, where the chapter was run for several."""
        return self.run.part if self.run else ""

    @property
    def edited(self) -> Path | None:
        """The user's file, if the cells are theirs."""
        return self.run.edited if self.run else None

    @property
    def is_users_own(self) -> bool:
        """Whether the user added the whole chapter."""
        return self.edited == self.chapter.path

    @cached_property
    def notebook(self) -> NotebookNode:
        """The executed notebook, or the blank one if it was left out."""
        path = self.chapter.path if self.left_out else self.folder / "chapter.ipynb"
        return nbformat.read(path, as_version=4)


@dataclass(frozen=True)
class Runner:
    """The surroundings in which the runs of one build are finished.

    Attributes
    ----------
    scratch
        For the runs of users' notebooks. They may read anything, so they are never reused.
    inputs
        The files that must not change meanwhile.
    """

    scratch: Path
    progress: Progress
    inputs: Watch = field(default_factory=Watch)
    environment: Mapping[str, str] = field(default_factory=dict)

    def finish_all(self, runs: Sequence[Run], results: Path | None = None) -> list[Outcome]:
        """Finish as many runs at once as cores and memory allow. A failure stops the rest."""
        slots = min(n_workers(), psutil.virtual_memory().available // MEMORY_BYTES)
        with ThreadPoolExecutor(max(slots, 1)) as pool:
            futures = {i: pool.submit(self._finish, runs[i], results) for i in _interleaved(runs)}
            try:
                pending = set(futures.values())
                # Once polars has been imported, only a wait with a timeout wakes on Ctrl-C.
                while pending:
                    done, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            finally:
                running = [future for future in futures.values() if not future.cancel()]
                # A kernel may be only just starting, so keep at it until every thread is back.
                while wait(running, POLL_SECONDS).not_done:
                    kernel.kill_kernels()
        return _named([futures[place].result() for place in range(len(runs))])

    def _finish(self, run: Run, results: Path | None) -> Outcome:
        with self.progress.step(f"{run.chapter.stem} {run.part}".strip()) as step:
            if run.edited:
                executed, folder = True, Path(tempfile.mkdtemp(dir=self.scratch))
                self._execute(run, folder, results)
            else:
                tables = {path.name: path.read_bytes() for path in sorted(_tables(results))}
                code = code_digest(), version("matplotlib"), notebook.source_digest(run.notebook)
                key = code, run.study, tables
                executed = not cache_entry("chapters", key).exists()
                folder = cached_folder(
                    "chapters", key, lambda new: self._execute(run, new, results)
                )
            status = json.loads((folder / "status.json").read_text(encoding="utf-8"))
            step.remark = "left out" if "left_out" in status else "" if executed else "unchanged"
        return Outcome(run.chapter, run, folder=folder, executed=executed, **status)

    def _execute(self, run: Run, folder: Path, results: Path | None) -> None:
        path, status = folder / "chapter.ipynb", dict[str, Any]()
        places = {"study": run.address, "out": str(folder / "results"), "results": str(results)}
        places = {key: places[key] for key in places.keys() & notebook.parameters(run.notebook)}
        nbformat.write(run.notebook, path)
        try:
            cwd = run.edited and run.edited.parent
            kernel.execute(path, places, self.environment, cwd=cwd, name_cell=bool(run.edited))
        except Unsupported as reason:
            status["left_out"] = str(reason)
        except InputError as error:
            self.inputs.check()
            raise InputError(f"{run.edited or run.chapter.stem}: {error}") from None
        except BuildError as error:
            if run.edited:
                raise InputError(
                    f"{run.edited} failed: {error}. Mend it, or move it out of that folder."
                ) from None
            kept = private_folder("chapters") / f"failed_{run.chapter.stem}.ipynb"
            shutil.copyfile(path, kept)
            raise BuildError(f"{run.chapter.stem} failed: {error}. See {kept}.") from error
        else:
            executed = nbformat.read(path, as_version=4)
            status["printed"] = notebook.tidy(executed)
            nbformat.write(nbformat.from_dict(executed), path)
        self.inputs.check()
        (folder / "status.json").write_text(json.dumps(status), encoding="utf-8")


def _tables(folder: Path | None) -> list[Path]:
    return list(folder.glob("*.csv")) if folder else []


def _interleaved(runs: Sequence[Run]) -> list[int]:
    """Alternate reads and arrays: neighbours share cached steps and would wait for each other."""
    arrays, reads, last = (
        [place for place, run in enumerate(runs) if run.chapter.part == part]
        for part in ("arrays", "sequencing", None)
    )
    return [
        place for pair in zip_longest(reads, arrays) for place in pair if place is not None
    ] + last


def _named(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Give a chapter's first page its plain name, and the others that of their panel or cohort."""
    taken, named = {each.edited.stem for each in outcomes if each.edited}, []
    for outcome in outcomes:
        stem = outcome.chapter.stem
        if outcome.edited:
            stem = outcome.edited.stem
        elif stem in taken or outcome.left_out:
            stem = file_safe(f"{stem} {outcome.part}".strip())
        if not outcome.left_out:
            taken.add(stem)
        named.append(replace(outcome, stem=stem))
    return named
