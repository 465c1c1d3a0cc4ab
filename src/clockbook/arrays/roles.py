"""Decide which samples audit, train, validate, supply shifts and test."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

ROLES = ("audit", "train", "validation", "shifts", "test")
# Parts that must not share a donor, with their relative sizes when one source fills several.
SHARES = {"train": 0.5, "validation": 0.2, "test": 0.3}


def complete_roles(named: Mapping[str, Collection[str]]) -> dict[str, set[str]]:
    """Fill in the roles that the sources of one panel leave unsaid.

    A source without roles is audited, supplies shifts and is tested on. It also trains unless
    another source does. Whatever trains also validates, unless another source does.
    """
    roles = {source: set(own) or {"audit", "shifts", "test"} for source, own in named.items()}
    if not any("train" in own for own in roles.values()):
        roles = {source: own if named[source] else own | {"train"} for source, own in roles.items()}
    if not any("validation" in own for own in roles.values()):
        roles = {s: own | {"validation"} if "train" in own else own for s, own in roles.items()}
    return roles


def assign_roles(
    samples: pd.DataFrame, roles: Mapping[str, set[str]], *, seed: int
) -> pd.DataFrame:
    """Give each sample of one panel its roles.

    Parameters
    ----------
    samples
        With ``source``, ``cohort``, ``group``, ``case`` and, if known, ``donor``.
    roles
        The roles of each source. Each donor serves only one of train, validation and test, however
        many sources they are in.

    Returns
    -------
    One boolean column per role, and ``split``: whether the sample's donor could have gone to
    either training or testing. Only controls train or validate.
    """
    table = pd.DataFrame(
        {
            role: samples["source"].map({s: role in own for s, own in roles.items()})
            for role in ROLES
        }
    ).astype(bool)
    donor, parts = _donors(samples), list(SHARES)
    offered = table[parts].groupby(donor).transform("any")
    edges = (offered * pd.Series(SHARES)).cumsum(axis="columns")
    edges = edges.div(edges[parts[-1]], axis="index")
    used = table.any(axis="columns")  # Samples that serve only as visits leave the split as it is.
    positions = _positions(samples[used], donor[used], seed).reindex(samples.index)
    drawn = edges.lt(positions, axis="index").sum(axis="columns")
    table[parts] &= np.equal.outer(drawn.to_numpy(), np.arange(len(parts)))
    table["split"] = offered["train"] & offered["test"]
    table["shifts"] &= ~(table["split"] & (drawn == parts.index("test")))
    for role in ("train", "validation"):
        table[role] &= ~samples["case"]
    return table


def _donors(samples: pd.DataFrame) -> pd.Series:
    own = "sample " + samples.index.to_series().astype(str)
    return ("donor " + samples["donor"].astype("str")).fillna(own) if "donor" in samples else own


def _positions(samples: pd.DataFrame, donor: pd.Series, seed: int) -> pd.Series:
    """Spread the donors of each cohort and group evenly over (0, 1), in random order."""
    # Sorted first, so that the order of a sheet's rows does not change the split.
    donors = samples[["cohort", "group"]].sort_index().groupby(donor).first()
    strata = donors.sample(frac=1, random_state=seed).groupby(["cohort", "group"], dropna=False)
    return donor.map((strata.cumcount() + 0.5) / strata["cohort"].transform("size"))
