"""The published clocks, held as data with their citations and terms."""

import tomllib
from functools import cache
from typing import Any

import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.clocks.references import DATA
from clockbook.errors import InputError, suggest

AUDITED = ("horvath", "hannum", "phenoage", "causage", "damage", "adaptage", "dunedinpace")
"""The seven clocks that Skinner et al. 2025 audited."""

PUBLISHED = (*AUDITED, "skin_blood", "zhang2019", "dnamtl", "hrs_phenoage", "lin", "vidal_bralo")
"""The clocks that need no asking for. `published_names` has these and the rest."""


def published_names() -> list[str]:
    """Name every published clock whose weights ship with the package."""
    return list(_settings())


def published_clock(name: str) -> Clock:
    """Return the clock that has one of the `published_names`."""
    if name not in (names := published_names()):
        raise InputError(f"No published clock is called {name!r}.{suggest(name, names)}")
    return (_clocks() if name in PUBLISHED else _more_clocks())[name]


@cache
def _settings() -> dict[str, dict[str, Any]]:
    return tomllib.loads((DATA / "clocks.toml").read_text(encoding="utf-8"))


@cache
def _clocks() -> dict[str, Clock]:
    weights = pd.read_csv(DATA / "weights.csv", index_col="cpg")
    return {
        name: Clock(name, rows["weight"], means=rows["mean"], **_settings()[name])
        for name, rows in weights.groupby("clock")
    }


@cache
def _more_clocks() -> dict[str, Clock]:
    """Read the other clocks from a file of their own, which the usual ones never wait for."""
    clocks = {}
    for name, rows in pd.read_csv(DATA / "more_weights.csv", index_col="term").groupby("clock"):
        is_probe = ~rows.index.isin(["intercept", "age", "female"])
        probes, terms = rows[is_probe].rename_axis("cpg"), rows["weight"][~is_probe].to_dict()
        intercept = terms.pop("intercept", 0.0)
        clocks[name] = Clock(
            name, probes["weight"], intercept, probes["mean"], covariates=terms, **_settings()[name]
        )
    return clocks
