"""The published clocks, held as clock files with their citations and terms."""

from functools import cache

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.clock_file import load_clock
from clockbook.arrays.references import DATA
from clockbook.errors import InputError, suggest

AUDITED = ("horvath", "hannum", "phenoage", "causage", "damage", "adaptage", "dunedinpace")
"""The seven clocks that Skinner et al. 2025 audited."""

PUBLISHED = (*AUDITED, "skin_blood", "zhang2019", "dnamtl", "hrs_phenoage", "lin", "vidal_bralo")


@cache
def published_clock(name: str) -> LinearClock:
    """Return the clock that has one of the names in `PUBLISHED`."""
    if name not in PUBLISHED:
        raise InputError(f"No published clock is called {name!r}.{suggest(name, PUBLISHED)}")
    return load_clock(DATA / "clocks" / f"{name}.csv")
