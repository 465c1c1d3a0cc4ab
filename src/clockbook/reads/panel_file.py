"""A linear clock's loci as a BED file, for designing an assay."""

from pathlib import Path

import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.errors import InputError


def write_panel(clock: Clock, path: str | Path, *, names: pd.Series | None = None) -> None:
    """Write a clock's loci as BED6, which genome browsers and tabix take as it is.

    Browsers give further columns meanings of their own, so the weight and the training mean and
    range are in the name: ``Elovl2;weight=1.5;mean=0.4;low=0.1;high=0.8``. The score is the locus's
    share of the clock, out of 1,000. `names`, such as nearest genes, go by the rows of
    ``clock.loci``.
    """
    if not clock.is_for_reads or clock.model is not None:
        raise InputError(f"{clock.label} is not a linear clock from sequencing, so has no panel.")
    loci = clock.loci.assign(weight=clock.weights, mean=clock.means)
    name = pd.Series(names, loci.index, dtype=str).fillna(".").replace("", ".")
    name = name.str.replace(r"[^!-~]|[;=\"]", "_", regex=True).str[:100]
    for key in ("weight", "mean", "low", "high"):
        name += f";{key}=" + loci[key].map(repr).astype(str)
    panel = loci[["chrom", "start", "end"]].assign(
        name=name, score=(1000 * loci["importance"]).round().astype(int), strand="."
    )
    head = (
        f"# age = {float(clock.intercept)!r} + sum of weight * methylation, as a fraction held "
        "between low and high\n#"
    )
    body = panel.sort_values(["chrom", "start"]).to_csv(sep="\t", index=False, lineterminator="\n")
    Path(path).write_text(head + body, encoding="utf-8")
