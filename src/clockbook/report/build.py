"""From a study to a report: run the chapters, render the book, publish the folder."""

import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from clockbook.datasets.studies import BUILTIN, locate
from clockbook.errors import InputError
from clockbook.parallel import SCHEDULER_VARIABLE, check_scheduler
from clockbook.report import results
from clockbook.report.book import render
from clockbook.report.plan import checked_outline, plan
from clockbook.report.progress import Progress
from clockbook.report.runs import Outcome, Run, finish_all
from clockbook.staging import check_writable, publishing
from clockbook.study import StudyFile, study_text


def build(
    study: str | Path | StudyFile = "demo",
    *,
    out: str | Path,
    only: Collection[str] = (),
    scheduler: str | None = None,
    quiet: bool = True,
) -> Path:
    """Build the report on a study. Until the whole of it is ready, ``out`` is left as it was.

    Parameters
    ----------
    study
        ``demo``, ``papers``, ``papers-full`` or the path of a study file. Settings given as an
        object are also written to ``study.yml`` in ``out``.
    out
        The folder for ``html/``, ``notebooks/``, ``results/`` and ``run.json``.
    only
        Names or numbers of the chapters to run; all by default.
    scheduler
        The address of a Dask scheduler, for per-sample scoring and permutations.
    quiet
        Show no progress on standard error.

    Returns
    -------
    The path of the front page.
    """
    out, progress = Path(out).expanduser().absolute(), Progress(quiet=quiet)
    check_writable(out)
    if scheduler:
        check_scheduler(scheduler)
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(study, StudyFile):
            address, lasting_address = str(Path(scratch, "study.yml")), str(out / "study.yml")
            Path(address).write_text(study_text(study, Path(scratch)), encoding="utf-8")
        else:
            address = lasting_address = str(study if study in BUILTIN else locate(study))
        with progress.step("Reading the study"):
            settings = checked_outline(address)
            runs, left_out = plan(address, settings, only=only, present=results.chapters_in(out))
            _check_arrays(runs)
        environment = {SCHEDULER_VARIABLE: scheduler} if scheduler else {}
        outcomes = finish_all(runs, environment=environment, progress=progress) + left_out

    outcomes.sort(key=lambda outcome: outcome.chapter.number)
    built = _require_a_chapter(outcomes)
    with progress.step("Rendering the book"):
        html = render(settings, outcomes)
    with publishing(out, inputs=settings.files()) as stage:
        shutil.copytree(html, stage / "html")
        results.write_notebooks(stage / "notebooks", built, settings, lasting_address)
        results.write_results(stage / "results", built)
        results.write_record(stage / "run.json", settings, lasting_address, runs, outcomes)
        if isinstance(study, StudyFile):
            (stage / "study.yml").write_text(study_text(study, out), encoding="utf-8")
    return out / "html" / "index.html"


def _check_arrays(runs: Sequence[Run]) -> None:
    """Read the arrays once before any kernel starts, so that a bad file fails at once."""
    waiting = [run for run in runs if run.chapter.part == "arrays" and not run.is_finished]
    if waiting:
        from clockbook.arrays.cohort import load_cohort

        load_cohort(waiting[0].study)


def _require_a_chapter(outcomes: Sequence[Outcome]) -> list[Outcome]:
    if built := [outcome for outcome in outcomes if not outcome.left_out]:
        return built
    tried = next(outcome for outcome in outcomes if outcome.folder != Path())
    raise InputError(f"The data supports no chapter. {tried.chapter.stem}: {tried.left_out}")
