"""From a study to a report: run the chapters, render the book, publish the folder."""

import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from clockbook.cache import Watch, cached_folder, private_folder
from clockbook.datasets.studies import BUILTIN, locate
from clockbook.errors import InputError, Unsupported
from clockbook.parallel import SCHEDULER_VARIABLE, check_scheduler
from clockbook.report import results
from clockbook.report.book import render
from clockbook.report.edits import check_study, find_edits
from clockbook.report.plan import checked_outline, plan
from clockbook.report.progress import Progress
from clockbook.report.runs import Outcome, Run, Runner
from clockbook.staging import STATE_FOLDER, check_writable, publishing
from clockbook.study import StudyFile, merged_into, portable_path, study_text

LAST_COMMAND = Path(STATE_FOLDER, "command.yml")


def build(
    study: str | Path | StudyFile = "demo",
    *,
    out: str | Path,
    only: Collection[str] = (),
    scheduler: str | None = None,
    quiet: bool = True,
) -> Path:
    """Build the report on a study. Until the whole of it is ready, ``out`` is left as it was.

    A notebook in ``out/notebooks`` whose cells have been changed runs in place of the shipped one,
    and a new one there becomes a chapter.

    Parameters
    ----------
    study
        ``demo``, ``papers``, ``papers-full`` or the path of a study file. Settings given as an
        object are merged into ``study.yml`` in ``out``.
    out
        The folder for ``html/``, ``notebooks/``, ``results/`` and ``run.json``.
    only
        Names or numbers of the chapters to run; all by default. Those that the report already has
        stay in it, and are run again if they are out of date.
    scheduler
        The address of a Dask scheduler, for per-sample scoring and permutations.
    quiet
        Show no progress on standard error.

    Returns
    -------
    The path of the front page.
    """
    out, progress = Path(out).expanduser().absolute(), Progress(quiet=quiet)
    only = [only] if isinstance(only, str) else [str(name) for name in only]
    for folder in ("", "html", "notebooks", "results"):
        check_writable(out / folder)
    if scheduler:
        check_scheduler(scheduler)
    environment = {SCHEDULER_VARIABLE: scheduler} if scheduler else {}

    with tempfile.TemporaryDirectory(dir=private_folder("scratch")) as name:
        scratch, inputs = Path(name), Watch()
        address, study_file, new_study = _find_study(study, out, scratch)
        inputs.add(*filter(None, [study_file]), *out.glob("notebooks/*.ipynb"))
        with progress.step("Reading the study"):
            settings, edits = checked_outline(address), find_edits(out)
            check_study(edits, study_file or address)
            inputs.add(*settings.files())
            present = results.chapters_in(out)
            runs, left_out = plan(address, settings, edits=edits, only=only, present=present)
            files = {file for run in runs for file in run.study.files()}
            inputs.add(*files)
            for text in list(_understood(runs)):
                progress.note(text)

        finished = finish(runs, Runner(scratch, progress, inputs, environment))
        outcomes = sorted(finished + left_out, key=lambda outcome: outcome.chapter.number)
        built = _require_a_chapter(outcomes)
        with publishing(out, inputs=files, owned=dict.fromkeys(edits.untouched, True)) as stage:
            names = results.gather_results(stage / "results", built)
            with progress.step("Rendering the book"):
                html = render(settings, outcomes, stage / "results", names)
            shutil.copytree(html, stage / "html")
            nearby = portable_path(study_file, out / "notebooks") if study_file else address
            results.write_notebooks(stage / "notebooks", built, nearby)
            results.write_record(stage / "run.json", settings, str(study_file or address), outcomes)
            if new_study:
                (stage / "study.yml").write_text(study_text(new_study, out), encoding="utf-8")
            if isinstance(study, StudyFile):
                (stage / STATE_FOLDER).mkdir()
                (stage / LAST_COMMAND).write_bytes(study_text(study, out).encode())
            inputs.check()
    return out / "html" / "index.html"


def finish(runs: Sequence[Run], runner: Runner) -> list[Outcome]:
    """Finish runs, those that read the others' results last."""
    outcomes = runner.finish_all([run for run in runs if not run.reads_results])
    if last := [run for run in runs if run.reads_results]:
        gathered = runner.scratch / "results"
        results.gather_results(gathered, [each for each in outcomes if not each.left_out])
        outcomes += runner.finish_all(last, gathered)
    return outcomes


def results_of(study: str | Path, folder: str | Path = "") -> Path:
    """Locate the results of a study's chapters, for a notebook that draws on them.

    That is `folder`, if one is given. Otherwise the chapters are run, or taken from the cache.
    """
    if folder:
        return Path(folder)
    address = str(study if study in BUILTIN else locate(study))
    runs = [run for run in plan(address, checked_outline(address))[0] if not run.reads_results]
    outcomes = Runner(private_folder("scratch"), Progress(quiet=True)).finish_all(runs)
    built = [outcome for outcome in outcomes if not outcome.left_out]
    key = [outcome.folder.name for outcome in built]
    return (
        cached_folder("results", key, lambda new: results.gather_results(new / "all", built))
        / "all"
    )


def _find_study(
    study: str | Path | StudyFile, out: Path, scratch: Path
) -> tuple[str, Path | None, StudyFile | None]:
    """Give the address to run on, the study's lasting file, and settings still to be written."""
    if not isinstance(study, StudyFile):
        return (
            (str(study), None, None)
            if study in BUILTIN
            else (str(locate(study)), locate(study), None)
        )
    if _is_repeated(study, out) or (merged := merged_into(out / "study.yml", study)) is None:
        return str(out / "study.yml"), out / "study.yml", None
    (scratch / "study.yml").write_text(study_text(merged, scratch), encoding="utf-8")
    return str(scratch / "study.yml"), out / "study.yml", merged


def _is_repeated(command: StudyFile, out: Path) -> bool:
    """Whether the last command said the same, so that any difference is the user's edit."""
    last = out / LAST_COMMAND
    both_exist = last.is_file() and (out / "study.yml").is_file()
    return both_exist and last.read_bytes() == study_text(command, out).encode()


def _understood(runs: Sequence[Run]) -> Iterator[str]:
    """Read the sheets and matrices before any kernel starts, so that a bad file fails at once."""
    studies = {run.chapter.part: run.study for run in runs}
    if "arrays" in studies:
        from clockbook.arrays.cohort import read_cohort

        yield from read_cohort(studies["arrays"]).understood
    if "sequencing" in studies:
        from clockbook.reads.sources import grouped_sheet, read_sheet

        for source in studies["sequencing"].sequencing:
            try:
                sheet = grouped_sheet(source, studies["sequencing"])
            except Unsupported:
                sheet = read_sheet(source)
            yield f"{source.name}\n{sheet.describe()}"


def _require_a_chapter(outcomes: Sequence[Outcome]) -> list[Outcome]:
    if built := [outcome for outcome in outcomes if not outcome.left_out]:
        return built
    tried = next(outcome for outcome in outcomes if outcome.run)
    raise InputError(f"The data supports no chapter. {tried.chapter.stem}: {tried.left_out}")
