"""Find the notebooks and the book's fixed pages: in the wheel, or else in the checkout."""

from clockbook.cache import PACKAGE

TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
NOTEBOOKS = TEMPLATE / "notebooks"
