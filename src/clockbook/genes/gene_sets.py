"""Whether a list of genes holds more of a gene set than chance would put there."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from math import fsum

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
        for the better chance of genes with many, by Fisher's noncentral distribution.
    min_size, max_size
        Test the sets with this many members in the background.

    Returns
    -------
    One row for each tested set that has a chosen gene, by rising `p`: ``term``, ``n_hits``,
    ``n_term``, ``expected``, ``fold``, ``p``, ``fdr`` and ``genes``. The Benjamini-Hochberg
    ``fdr`` counts every tested set. ``attrs`` has ``n_tested``, ``n_genes`` and ``n_background``.
    """
    from scipy.stats import false_discovery_control

    sites = Counter(gene.upper() for gene in background if isinstance(gene, str) and gene)
    chosen = {gene.upper(): gene for gene in genes if isinstance(gene, str)}
    chosen = {key: gene for key, gene in chosen.items() if key in sites}
    members = {term: sites.keys() & map(str.upper, own) for term, own in gene_sets.items()}
    members = {term: own for term, own in members.items() if min_size <= len(own) <= max_size}
    hits = [sorted(chosen[key] for key in chosen.keys() & own) for own in members.values()]
    n_hits = np.array([len(own) for own in hits], dtype=np.int64)
    n_term = np.array([len(own) for own in members.values()], dtype=np.int64)

    chances = _chances(sites if by_site else dict.fromkeys(sites, 1), len(chosen))
    expected = np.array([fsum(map(chances.__getitem__, own)) for own in members.values()])
    tests = zip(n_hits, n_term, expected, strict=True)
    p = np.array([_tail(*test, n_genes=len(chosen), n_background=len(sites)) for test in tests])
    table = pd.DataFrame(
        {
            "term": pd.array(list(members), dtype="str"),
            "n_hits": n_hits,
            "n_term": n_term,
            "expected": expected,
            "fold": n_hits / np.where(expected > 0, expected, np.nan),
            "p": p,
            "fdr": false_discovery_control(p) if len(p) else p,
            "genes": pd.array([", ".join(own) for own in hits], dtype="str"),
        }
    )
    table = table[n_hits > 0].sort_values(["p", "term"], ignore_index=True)
    table.attrs = {"n_tested": len(members), "n_genes": len(chosen), "n_background": len(sites)}
    return table


def functions(
    genes: pd.Series, gene_sets: Mapping[str, Collection[str]], *, most: int = 3
) -> pd.Series:
    """Name for each gene the smallest sets that hold it, which say most about it."""
    terms: dict[str, list[str]] = {gene.upper(): [] for gene in genes}
    for term, members in sorted(gene_sets.items(), key=lambda item: (len(item[1]), item[0])):
        for key in terms.keys() & map(str.upper, members):
            terms[key].append(term)
    return genes.map(lambda gene: "; ".join(terms[gene.upper()][:most]))


def _chances(sites: Mapping[str, int], n_genes: int) -> dict[str, float]:
    """Give each gene's chance of being chosen, if sites are drawn until `n_genes` are expected."""
    from scipy.optimize import brentq

    counts = np.array(list(sites.values()))
    miss = brentq(lambda miss: np.sum(1 - miss**counts) - n_genes, 0, 1, xtol=1e-15)
    return dict(zip(sites, (1 - miss**counts).tolist(), strict=True))


def _tail(n_hits: int, n_term: int, expected: float, *, n_genes: int, n_background: int) -> float:
    """Give the chance of at least `n_hits`. With equal chances, this is the hypergeometric tail."""
    from scipy.special import gammaln, logit

    n_other = n_background - n_term
    hits = np.arange(max(n_genes - n_other, 0), min(n_term, n_genes) + 1)
    if n_hits == hits[0]:
        return 1.0
    shares = np.clip([expected / n_term, (n_genes - expected) / n_other], 1e-12, 1 - 1e-12)
    cells = np.array([hits, n_term - hits, n_genes - hits, n_other - n_genes + hits])
    log_mass = hits * (logit(shares[0]) - logit(shares[1])) - gammaln(cells + 1).sum(axis=0)
    mass = np.exp(log_mass - log_mass.max())
    return min(float(mass[hits >= n_hits].sum() / mass.sum()), 1.0)
