"""A linear clock's loci as a BED file, for designing an assay."""

from pathlib import Path

import pandas as pd

from clockbook.clocks.clock import Clock
from clockbook.errors import InputError


def write_panel(clock: Clock, path: str | Path, *, names: pd.Series | None = None) -> None:
    """Write a clock's loci as BED6, then the weight and the training mean and range.

    The score column is the locus's share of the clock, out of 1,000. `names`, such as nearest
    genes, go by the rows of ``clock.loci``.
    """
    if not clock.is_for_reads or clock.model is not None:
        raise InputError(f"{clock.label} is not a linear clock from sequencing, so has no panel.")
    loci = clock.loci
    panel = loci[["chrom", "start", "end"]].assign(
        name="." if names is None else names.fillna(".").replace("", "."),
        score=(1000 * loci["importance"]).round().astype(int),
        strand=".",
        weight=clock.weights,
        mean=clock.means,
        **loci[["low", "high"]],
    )
    head = (
        f"# age = {clock.intercept!r} + sum of weight * methylation, as a fraction held "
        "between low and high\n#"
    )
    body = panel.sort_values(["chrom", "start"]).to_csv(sep="\t", index=False, lineterminator="\n")
    Path(path).write_text(head + body, encoding="utf-8")
