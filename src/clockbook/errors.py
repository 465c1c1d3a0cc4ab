"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the cause and the fix."""


class Unsupported(InputError):
    """Valid data that cannot support an analysis. The message says what it would need."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Write the sentence that follows an unknown name: the nearest known one, or all of them."""
    names = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f" Did you mean {names[nearest[0]]!r}?"
    return f" Choose from: {', '.join(names.values())}." if names else ""
