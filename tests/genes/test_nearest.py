import numpy as np
import pandas as pd
import pytest

from clockbook.genes.nearest import nearest_genes

GENES = pd.DataFrame(
    [("1", 100, 1000, "+", "Long"), ("1", 600, 700, "-", "Nested"), ("MT", 5, 9, "+", "Mito")],
    columns=["chrom", "start", "end", "strand", "gene"],
)


def test_by_hand_across_chromosome_spellings():
    chroms = ["chr1", "1", "Chr1", "chrM", "chr9"]
    loci = pd.DataFrame({"chrom": chroms, "start": [650, 800, 1000, 0, 0]}, index=list("abcde"))
    found = nearest_genes(loci.assign(end=loci["start"] + 2), GENES)
    assert found["gene"].fillna("").to_dict() == dict(
        zip("abcde", ["Nested", "Long", "Long", "Mito", ""], strict=True)
    )
    np.testing.assert_array_equal(found["distance_bp"], [0, 0, 1, 4, np.nan])


@pytest.mark.parametrize("seed", range(5))
def test_distances_equal_those_of_comparing_every_pair(seed):
    rng = np.random.default_rng(seed)

    def spans(n, longest):
        start = rng.integers(0, 5000, n)
        return pd.DataFrame(
            {"chrom": "1", "start": start, "end": start + rng.integers(1, longest, n)}
        )

    loci, genes = spans(200, 90), spans(25, 400).assign(strand="+", gene=list(map(str, range(25))))
    gaps = np.maximum(
        np.subtract.outer(loci["start"].to_numpy(), genes["end"].to_numpy()),
        -np.subtract.outer(loci["end"].to_numpy(), genes["start"].to_numpy()),
    )
    distances, found = np.maximum(gaps + 1, 0), nearest_genes(loci, genes)
    np.testing.assert_array_equal(found["distance_bp"], distances.min(axis=1))
    np.testing.assert_array_equal(
        found["distance_bp"], distances[range(200), found["gene"].astype(int)]
    )


def test_no_loci():
    assert nearest_genes(GENES[:0], GENES).shape == (0, 2)
