"""Put a study's visits in order."""

import re
from collections.abc import Sequence

import pandas as pd

from clockbook.errors import InputError, Unsupported
from clockbook.io.values import examples, fold

_FIRST = re.compile(r"base ?line|bl|pre|before|start|entry|pre[ _-]?(treatment|intervention)")
_NUMBER = re.compile(r"(?:^-)?\d+(?:\.\d+)?")


def visit_order(samples: pd.DataFrame, stated: Sequence[object] = ()) -> list[str]:
    """List the labels in ``visit`` from first to last.

    Labels that differ only in a number go by it, after any such as ``baseline`` or ``pre``. Others
    go by the ``age`` of each ``donor`` at them.

    Parameters
    ----------
    stated
        The order, if it is known. It is only checked, and may leave visits out.

    Raises
    ------
    Unsupported
        If neither labels nor ages settle the order.
    """
    labels = list(samples["visit"].dropna().unique())
    if stated:
        if unknown := [str(label) for label in stated if str(label) not in labels]:
            raise InputError(f"No visit is called {examples(unknown)}. Use {examples(labels, 12)}.")
        return list(dict.fromkeys(map(str, stated)))
    first = [label for label in labels if _FIRST.fullmatch(fold(label))]
    rest = [label for label in labels if label not in first]
    if len(first) <= 1 and len({_NUMBER.sub("0", fold(label)) for label in rest}) <= 1:
        return first + sorted(rest, key=lambda label: [*map(float, _NUMBER.findall(label))])
    ages = samples.pivot_table("age", "donor", "visit")
    n_earlier = pd.Series({v: (ages.rsub(ages[v], axis="index").mean() > 0).sum() for v in ages})
    if not n_earlier.is_unique:
        raise Unsupported(
            "It needs the order of the visits, which neither their names nor the ages give. "
            "List them in the study file, as in chapters: {changes: {visits: [first, second]}}."
        )
    return list(n_earlier.sort_values().index)
