"""The chapters of the book, in order."""

from dataclasses import dataclass
from importlib import import_module

from clockbook.chapters.parameters import ChapterParameters
from clockbook.errors import InputError, suggest
from clockbook.study import Part


@dataclass(frozen=True)
class Chapter:
    """A notebook, and the part of a study that it reads."""

    number: int
    name: str
    part: Part | None

    @property
    def stem(self) -> str:
        """The notebook's file name without its suffix."""
        return f"{self.number:02}_{self.name}"

    @property
    def module(self) -> str:
        """The module that holds the chapter's parameters, analysis and sentences."""
        return f"clockbook.chapters.{self.name}"

    def parameters(self, given: object, *, source: str) -> ChapterParameters:
        """Check settings for this chapter and fill in its defaults."""
        return import_module(self.module).Parameters.check(given, source=source)


CHAPTERS = (
    Chapter(1, "cohorts", "arrays"),
    Chapter(2, "cpg_selection", "arrays"),
    Chapter(3, "elastic_net", "arrays"),
    Chapter(4, "residuals", "arrays"),
    Chapter(5, "mfss", "arrays"),
    Chapter(6, "coherence", "arrays"),
    Chapter(7, "rectification", "arrays"),
    Chapter(8, "held_out", "arrays"),
    Chapter(9, "targeted_clock", "arrays"),
    Chapter(10, "read_scores", "sequencing"),
    Chapter(11, "heterogeneity_and_age", "sequencing"),
    Chapter(12, "heterogeneity_clocks", "sequencing"),
    Chapter(13, "window_clocks", "sequencing"),
    Chapter(14, "minimal_clocks", "sequencing"),
    Chapter(15, "scorecard", None),
)


def find_chapter(name: str) -> Chapter:
    """Find a chapter by its name, its number or its file name."""
    wanted = name.strip().lower().removesuffix(".ipynb")
    for chapter in CHAPTERS:
        if wanted in (chapter.name, chapter.stem) or wanted.lstrip("0") == str(chapter.number):
            return chapter
    raise InputError(f"No chapter is called {name!r}.{suggest(name, (c.name for c in CHAPTERS))}")
