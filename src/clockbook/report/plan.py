"""Work out which chapters a study gets, checking its settings before any of them runs."""

import functools
from collections.abc import Collection

from clockbook.chapters.contents import CHAPTERS, Chapter, find_chapter
from clockbook.datasets.studies import open_study, outline
from clockbook.errors import InputError
from clockbook.report.runs import Outcome, Run
from clockbook.study import Study

NEEDS = {
    "arrays": "This needs array data: a beta matrix and a sample sheet.",
    "sequencing": "This needs sequencing data: a sheet of sample, age and file.",
}
NOT_ASKED = "This was not among the chapters asked for."


def checked_outline(address: str) -> Study:
    """Read a study's settings and check its chapters' parameters, without touching its data."""
    study = outline(address)
    chapters = {
        name: find_chapter(name)
        .parameters(given, source=f"{address}, chapter {name}")
        .model_dump(mode="json", exclude_unset=True)
        for name, given in study.chapters.items()
    }
    return study.model_copy(update={"chapters": chapters})


def plan(
    address: str, study: Study, *, only: Collection[str] = (), present: Collection[str] = ()
) -> tuple[list[Run], list[Outcome]]:
    """List the chapters to run, and those left out beforehand.

    Parameters
    ----------
    only
        Run only these chapters.
    present
        The chapters of the report being replaced. Those outside ``only`` stay in it for as long
        as they are up to date.
    """
    asked = [find_chapter(name) for name in only] or CHAPTERS
    opened = functools.cache(lambda part: open_study(address, part=part))

    def run(chapter: Chapter) -> Run:
        parameters = chapter.parameters(study.chapters.get(chapter.name, {}), source=address)
        return Run(chapter, opened(chapter.part), address, parameters.model_dump(mode="json"))

    runs, left_out = [], []
    for chapter in CHAPTERS:
        if chapter.part is None and not study.is_about_papers:
            continue
        if chapter.part and not study.has(chapter.part):
            left_out.append(Outcome(chapter, NEEDS[chapter.part]))
        elif chapter in asked or (chapter.stem in present and run(chapter).is_finished):
            runs.append(run(chapter))
        else:
            left_out.append(Outcome(chapter, NOT_ASKED))
    if not runs:
        raise InputError(f"{address} has no data for the chapters asked for.")
    return runs, left_out
