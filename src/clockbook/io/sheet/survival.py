"""The columns of a sample sheet that say how long each person was followed, and to what end."""

from pathlib import Path

import pandas as pd

from clockbook.errors import InputError
from clockbook.io.sheet.columns import how_to_name
from clockbook.io.tables import to_numbers, where
from clockbook.io.values import fold, is_missing, quote

_EVENTS = dict.fromkeys(["1", "yes", "y", "true", "dead", "died", "deceased", "event"], 1.0)
_EVENTS |= dict.fromkeys(["0", "no", "n", "false", "alive", "living", "censored"], 0.0)


def read_survival(time: pd.Series | None, event: pd.Series | None, path: Path) -> pd.DataFrame:
    """Read ``time`` as a number and ``event`` as 1 or 0, with NaN for gaps."""
    if time is None or event is None:
        raise InputError(
            f"{path}: survival needs both a time and an event. Name the other column with "
            f"{how_to_name('time' if time is None else 'event')}."
        )
    times = to_numbers(time, path)
    if (negative := times < 0).any():
        raise InputError(
            f"{where(time, negative, path)}: the time is negative. Count it from the sampling."
        )
    events = event.map(fold).str.removesuffix(".0").map(_EVENTS).astype(float)
    if (unclear := events.isna() & ~event.map(is_missing)).any():
        raise InputError(
            f"{where(event, unclear, path)}: {quote(event[unclear].iloc[0])} does not say whether "
            "the event happened. Write 1 if it did, and 0 if follow-up ended without it."
        )
    return pd.DataFrame({"time": times, "event": events})
