"""Whether a list of genes holds more of a gene set than chance would put there."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd


def enrichment(
    genes: Iterable[str],
    gene_sets: Mapping[str, Collection[str]],
    background: Iterable[str],
    *,
    by_site: bool = False,
    min_size: int = 3,
    max_size: int = 500,
) -> pd.DataFrame:
    """Test each gene set for over-representation, with a one-sided hypergeometric test.

    Symbols match without regard to case, so mouse genes can be tested against human sets.

    Parameters
    ----------
    genes
        The chosen genes. Missing values, repeats and genes outside the background are ignored.
    gene_sets
        Members by term.
    background
        Every gene that could have been chosen.
    by_site
        Take `background` to name a gene once for each CpG that could have been chosen, and allow
        for the better chance of genes with many, by Wallenius' noncentral distribution.
    min_size, max_size
        Test the sets with this many members in the background.

    Returns
    -------
    One row for each tested set that has a chosen gene, by rising `p`: ``term``, ``n_hits``,
    ``n_term``, ``expected``, ``fold``, ``p``, ``fdr`` and ``genes``. The Benjamini-Hochberg
    ``fdr`` counts every tested set. ``attrs`` has ``n_tested``, ``n_genes`` and ``n_background``.
    """
    from scipy.stats import false_discovery_control, hypergeom

    sites = Counter(gene.upper() for gene in background if isinstance(gene, str) and gene)
    chosen = {gene.upper(): gene for gene in genes if isinstance(gene, str)}
    chosen = {key: gene for key, gene in chosen.items() if key in sites}
    members = {term: sites.keys() & map(str.upper, own) for term, own in gene_sets.items()}
    members = {term: own for term, own in members.items() if min_size <= len(own) <= max_size}
    hits = [sorted(chosen[key] for key in chosen.keys() & own) for own in members.values()]
    n_hits = np.array([len(own) for own in hits], dtype=np.int64)
    n_term = np.array([len(own) for own in members.values()], dtype=np.int64)

    if by_site:
        share = np.array([sum(map(sites.__getitem__, own)) for own in members.values()])
        share = share / max(sites.total(), 1)
        p = _biased_tail(n_hits, n_term, share, len(sites), len(chosen))
    else:
        share = n_term / max(len(sites), 1)
        p = np.ones(len(members))
        some = n_hits > 0
        p[some] = hypergeom.sf(n_hits[some] - 1, len(sites), n_term[some], len(chosen))
    table = pd.DataFrame(
        {
            "term": pd.array(list(members), dtype="str"),
            "n_hits": n_hits,
            "n_term": n_term,
            "expected": share * len(chosen),
            "fold": n_hits / (share * max(len(chosen), 1)),
            "p": p,
            "fdr": false_discovery_control(p) if len(p) else p,
            "genes": pd.array([", ".join(own) for own in hits], dtype="str"),
        }
    )
    table = table[n_hits > 0].sort_values(["p", "term"], ignore_index=True)
    table.attrs = {"n_tested": len(members), "n_genes": len(chosen), "n_background": len(sites)}
    return table


def _biased_tail(
    n_hits: np.ndarray, n_term: np.ndarray, share: np.ndarray, n_background: int, n_genes: int
) -> np.ndarray:
    """Give the chance of so many hits, when genes are drawn in proportion to their sites."""
    from scipy.stats import nchypergeom_wallenius

    p = np.ones(len(n_hits))
    for row in np.flatnonzero((n_hits > 0) & (n_term < n_background)):
        odds = share[row] / n_term[row] * (n_background - n_term[row]) / (1 - share[row])
        tail = np.arange(n_hits[row], min(n_term[row], n_genes) + 1)
        p[row] = nchypergeom_wallenius.pmf(tail, n_background, n_term[row], n_genes, odds).sum()
    return np.minimum(p, 1.0)
