import numpy as np
import pytest
from scipy.stats import fisher_exact

from clockbook.genes.gene_sets import enrichment

BACKGROUND = [f"Gene{i}" for i in range(100)]
SETS = {
    "hit": {f"GENE{i}" for i in range(10)} | {"UNCOVERED"},
    "missed": {f"GENE{i}" for i in range(50, 70)},
    "tiny": {"GENE0"},
}


@pytest.mark.parametrize("by_site", [False, True])
def test_equals_fishers_test_whatever_the_letter_case(by_site):
    genes = [*BACKGROUND[:4], "Gene0", "Gene99", "Uncovered", np.nan]
    table = enrichment(genes, SETS, BACKGROUND, by_site=by_site)
    (row,) = table.itertuples()
    assert (row.term, row.n_hits, row.n_term, row.fold) == ("hit", 4, 10, pytest.approx(8))
    assert row.genes == "Gene0, Gene1, Gene2, Gene3"
    assert row.p == pytest.approx(fisher_exact([[4, 1], [6, 89]], alternative="greater").pvalue)
    assert row.fdr == pytest.approx(2 * row.p)
    assert table.attrs == {"n_tested": 2, "n_genes": 5, "n_background": 100}


def test_random_sites_do_not_favour_genes_with_many_sites():
    sites, rng = BACKGROUND + BACKGROUND[:10] * 9, np.random.default_rng(0)
    draws = [rng.choice(sites, 15, replace=False).tolist() for _ in range(40)]

    def false_alarms(by_site):
        tables = [enrichment(genes, SETS, sites, by_site=by_site) for genes in draws]
        return sum((t["p"][t["term"] == "hit"] < 0.05).any() for t in tables)

    assert false_alarms(by_site=True) <= 4 < 30 <= false_alarms(by_site=False)


@pytest.mark.parametrize("by_site", [False, True])
def test_nothing_to_test_gives_an_empty_table(by_site):
    assert enrichment([], SETS, BACKGROUND, by_site=by_site).empty
    assert enrichment(["Gene0"], SETS, [], by_site=by_site).empty
