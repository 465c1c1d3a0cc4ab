"""The published clocks, held as data with their citations and terms."""

import tomllib
from functools import cache

import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.clocks.references import DATA
from clockbook.errors import InputError, suggest

AUDITED = ("horvath", "hannum", "phenoage", "causage", "damage", "adaptage", "dunedinpace")
"""The seven clocks that Skinner et al. 2025 audited."""

PUBLISHED = (*AUDITED, "skin_blood", "zhang2019", "dnamtl", "hrs_phenoage", "lin", "vidal_bralo")


def published_clock(name: str) -> Clock:
    """Return the clock that has one of the names in `PUBLISHED`."""
    if name not in PUBLISHED:
        raise InputError(f"No published clock is called {name!r}.{suggest(name, PUBLISHED)}")
    return _clocks()[name]


@cache
def _clocks() -> dict[str, Clock]:
    settings = tomllib.loads((DATA / "clocks.toml").read_text(encoding="utf-8"))
    weights = pd.read_csv(DATA / "weights.csv", index_col="cpg")
    return {
        name: Clock(name, rows["weight"], means=rows["mean"], **settings[name])
        for name, rows in weights.groupby("clock")
    }
