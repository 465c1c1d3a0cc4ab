"""The genes of an array clock's CpGs, and the gene sets that they favour."""

from collections.abc import Iterable

import pandas as pd

from clockbook.genes.gene_sets import enrichment
from clockbook.io.annotation import read_gene_sets, read_probe_genes
from clockbook.study import Study


def clock_genes(
    cpgs: Iterable[str], candidates: Iterable[str], study: Study
) -> tuple[pd.Series, pd.DataFrame]:
    """Name the genes of some chosen CpGs, and test them against those of all candidates.

    Parameters
    ----------
    cpgs, candidates
        The CpGs of a clock, and all that could have been chosen.
    study
        Its ``probe_genes`` and ``gene_sets`` files are read.

    Returns
    -------
    The genes of each CpG that has any, joined by commas; and their `enrichment`, which allows for
    the better chance of a gene with many candidates. Each is empty if the study lacks its files.
    """
    if not study.probe_genes:
        return pd.Series(name="gene", dtype="str"), pd.DataFrame()
    pairs = read_probe_genes(study.probe_genes)
    offered = pairs[pairs["cpg"].isin(list(candidates))]
    chosen = offered[offered["cpg"].isin(list(cpgs))]
    genes = chosen.groupby("cpg")["gene"].agg(", ".join)
    if not study.gene_sets or chosen.empty:
        return genes, pd.DataFrame()
    gene_sets = read_gene_sets(study.gene_sets)
    return genes, enrichment(chosen["gene"], gene_sets, offered["gene"], by_site=True)
