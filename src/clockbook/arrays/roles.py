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
        The roles of each source. Sources with two or more of train, validation and test are
        divided between them by donor.

    Returns
    -------
    One boolean column per role, and ``split``: whether the sample's source was divided between
    training and testing. Only controls train or validate.
    """
    table = pd.DataFrame(
        {
            role: samples["source"].map({s: role in own for s, own in roles.items()})
            for role in ROLES
        }
    ).astype(bool)
    table["split"] = table["train"] & table["test"]
    position = _donor_positions(samples, seed)
    for source, own in roles.items():
        parts = [part for part in SHARES if part in own]
        edges = np.cumsum([SHARES[part] for part in parts])
        rows = samples["source"] == source
        for index, part in enumerate(parts):
            table.loc[rows, part] = np.searchsorted(edges / edges[-1], position[rows]) == index
    table["shifts"] &= ~(table["split"] & table["test"])
    for role in ("train", "validation"):
        table[role] &= ~samples["case"]
    return table


def _donor_positions(samples: pd.DataFrame, seed: int) -> pd.Series:
    """Spread the donors of each cohort and group evenly over (0, 1), in random order."""
    own = "sample " + samples.index.to_series().astype(str)
    donor = ("donor " + samples["donor"].astype("str")).fillna(own) if "donor" in samples else own
    # Sorted first, so that the order of a sheet's rows does not change the split.
    donors = samples[["cohort", "group"]].sort_index().groupby(donor).first()
    strata = donors.sample(frac=1, random_state=seed).groupby(["cohort", "group"], dropna=False)
    return donor.map((strata.cumcount() + 0.5) / strata["cohort"].transform("size"))
