"""The chapters of the book, which are the files ``notebooks/NN_name.ipynb``."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clockbook.errors import InputError, suggest
from clockbook.report import template
from clockbook.study import Part

Needs = Literal["arrays", "sequencing", "papers"]


@dataclass(frozen=True)
class Chapter:
    """A notebook that asks one question.

    Attributes
    ----------
    needs
        The kind of study that it can run on; None, in a user's own notebook, for any.
    path
        The notebook as shipped, or the user's own.
    columns
        What it needs of the sample sheets, if that can be told before it runs.
    """

    number: int
    name: str
    needs: Needs | None
    path: Path
    columns: Literal["outcomes", "visits", "groups"] | None = None

    @property
    def stem(self) -> str:
        """The notebook's file name without its suffix."""
        return self.path.stem

    @property
    def part(self) -> Part | None:
        """The part of a study that it reads, if it reads only one."""
        return None if self.needs == "papers" else self.needs


def read_chapter(path: Path, *, number: int = 0) -> Chapter:
    """Describe a notebook. It gets ``number`` unless its name starts with one."""
    about = json.loads(path.read_bytes())["metadata"].get("clockbook", {})
    needs = about.get("needs")
    if numbered := re.fullmatch(r"(\d{1,3})[_ -]+(.+)", path.stem):
        return Chapter(int(numbered[1]), numbered[2], needs, path, about.get("columns"))
    return Chapter(number, path.stem, needs, path)


def shipped_chapters() -> list[Chapter]:
    """List the chapters that come with clockbook, in order."""
    return [read_chapter(path) for path in sorted(template.NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))]


def find_chapter(name: str, chapters: Sequence[Chapter]) -> Chapter:
    """Find a chapter by its name, its number or its file name."""
    wanted = name.strip().lower().removesuffix(".ipynb")
    for chapter in chapters:
        names = chapter.name.lower(), chapter.stem.lower()
        if wanted in names or wanted.lstrip("0") == str(chapter.number):
            return chapter
    raise InputError(f"No chapter is called {name!r}.{suggest(name, (c.name for c in chapters))}")
