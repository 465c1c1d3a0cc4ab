"""Work out which runs a study gets, checking its settings before any of them starts."""

import functools
from collections.abc import Collection, Iterator
from pathlib import Path

from clockbook.datasets.studies import open_study, outline
from clockbook.errors import InputError
from clockbook.report import notebook
from clockbook.report.contents import Chapter, find_chapter, shipped_chapters
from clockbook.report.edits import Edits, read_notebook
from clockbook.report.needs import array_samples, check_without_arrays, lacking
from clockbook.report.parameters import convert
from clockbook.report.runs import Outcome, Run
from clockbook.study import Study

NEEDS = {
    "arrays": "It needs array data: a beta matrix and a sample sheet.",
    "sequencing": "It needs sequencing data: a sheet of sample, age and file.",
}
NOT_ASKED = "It was not among the chapters asked for."


def checked_outline(address: str) -> Study:
    """Read a study's settings and check its chapters' parameters, without touching its data."""
    study, shipped = outline(address), shipped_chapters()
    chapters = {
        name: convert(find_chapter(name, shipped), given, source=address)
        for name, given in study.chapters.items()
    }
    return study.model_copy(update={"chapters": chapters})


def plan(
    address: str,
    study: Study,
    *,
    edits: Edits | None = None,
    only: Collection[str] = (),
    present: Collection[str] = (),
) -> tuple[list[Run], list[Outcome]]:
    """List the runs to finish, and the chapters that are left out beforehand.

    Parameters
    ----------
    only
        Run only these chapters.
    present
        The chapters of the report being replaced. They stay in it, whatever `only` says.
    """
    edits = edits or Edits({}, [], [])
    chapters = shipped_chapters()
    added = list(_own_chapters(edits.added, after=chapters[-1].number))
    asked = [find_chapter(name, chapters + added) for name in only] or chapters + added
    if study.is_about_papers and any(chapter.needs == "papers" for chapter in asked):
        asked += chapters  # The scorecard draws on them all.
    opened = functools.cache(lambda part: open_study(address, part=part))
    samples = array_samples(lambda: opened("arrays"))
    check_without_arrays(study)

    runs: list[Run] = []
    left_out = []
    for chapter in chapters:
        if chapter.needs == "papers" and not study.is_about_papers:
            continue
        if chapter.part and not study.has(chapter.part):
            left_out.append(Outcome(chapter, left_out=NEEDS[chapter.part]))
        elif chapter in asked or chapter.name in present:
            for run in _runs(chapter, opened(chapter.part), address, study, edits):
                if not run.edited and (reason := lacking(chapter, run.study, run.part, samples)):
                    left_out.append(Outcome(chapter, run, left_out=reason))
                else:
                    runs.append(run)
        else:
            left_out.append(Outcome(chapter, left_out=NOT_ASKED))
    runs += [
        Run(chapter, opened(None), address, read_notebook(chapter.path), edited=chapter.path)
        for chapter in added
        if chapter in asked or chapter.name in present
    ]
    if not runs:
        why = next((f" {each.chapter.stem}: {each.left_out}" for each in left_out if each.run), "")
        raise InputError(f"{address} has no data for the chapters asked for.{why}")
    return runs, left_out


def _own_chapters(paths: list[Path], *, after: int) -> Iterator[Chapter]:
    """Number the user's notebooks from the last chapter on, in the order of their names."""
    for number, path in enumerate(paths, start=after + 1):
        yield Chapter(number, path.stem, None, path)


def _runs(chapter: Chapter, data: Study, address: str, study: Study, edits: Edits) -> Iterator[Run]:
    """Plan a run for each panel or cohort that the chapter takes, or else one."""
    shipped = read_notebook(chapter.path)
    names = notebook.parameters(shipped)
    parts = []
    if "panel" in names:
        parts = list(dict.fromkeys(source.panel for source in data.arrays))
    elif "cohort" in names:
        from clockbook.reads.sources import cohort_names

        parts = cohort_names(data)
    for part in parts or [""]:
        label = part if len(parts) > 1 else ""
        # A notebook that names no panel or cohort is about the first.
        unnamed = edits.changed.get((chapter.name, "")) if part in parts[:1] else None
        if path := edits.changed.get((chapter.name, label), unnamed):
            yield Run(chapter, data, address, read_notebook(path), label, edited=path)
        else:
            values = study.chapters.get(chapter.name, {}) | dict.fromkeys(
                ("panel", "cohort"), label
            )
            yield Run(chapter, data, address, notebook.with_parameters(shipped, values), label)
