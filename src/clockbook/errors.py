"""The errors that users are meant to read."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the cause and the fix."""

    def _render_traceback_(self) -> list[str]:
        """Show only the message in a notebook. The name lets a build tell these from bugs."""
        kind = Unsupported if isinstance(self, Unsupported) else InputError
        return [f"{kind.__name__}: {self}"]


class Unsupported(InputError):
    """Valid data that cannot support an analysis. The message says what it would need."""


class BuildError(RuntimeError):
    """A build stopped for a reason that is not the input's fault."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Write the sentence that follows an unknown name: the nearest known one, or all of them."""
    names = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f" Did you mean {names[nearest[0]]!r}?"
    return f" Choose from: {', '.join(names.values())}." if names else ""


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Refuse an argument that is not a number from `low` to `high`."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):  # type: ignore[operator]
        limits = f"from {low:,} to {high:,}" if high < math.inf else f"of at least {low:,}"
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} {limits}, not {value!r}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse an argument that is not one of the choices."""
    if value not in (known := list(choices)):
        raise InputError(f"Unknown {name} {value!r}.{suggest(str(value), known)}")
