"""Find the notebooks and the book's fixed pages: in the wheel, or else in the checkout."""

from pathlib import Path

from clockbook.cache import PACKAGE
from clockbook.chapters.contents import Chapter

TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
NOTEBOOKS = TEMPLATE / "notebooks"


def notebook_path(chapter: Chapter) -> Path:
    """Locate a chapter's notebook as shipped, without outputs."""
    return TEMPLATE / "notebooks" / f"{chapter.stem}.ipynb"
