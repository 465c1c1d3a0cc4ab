"""The base of every chapter's parameters."""

from clockbook.settings import Settings


class ChapterParameters(Settings):
    """A chapter's own settings. Its notebook's parameters cell repeats the defaults."""
