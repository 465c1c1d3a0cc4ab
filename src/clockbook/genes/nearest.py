"""The gene nearest to each stretch of the genome."""

import numpy as np
import pandas as pd

from clockbook.io.chromosomes import chromosome_key


def nearest_genes(loci: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """Find the gene whose body is nearest to each locus.

    Of several genes that overlap a locus, the one whose transcription starts closest wins.
    ``chr1`` matches ``1``, and ``chrM`` matches ``MT``.

    Parameters
    ----------
    loci
        ``chrom``, ``start`` and ``end``, counted as in BED.
    genes
        The same with ``gene`` and ``strand``, as from `read_genes`.

    Returns
    -------
    ``gene`` and ``distance_bp`` on the index of `loci`. The distance is 0 inside a gene and 1
    next to it. Both are missing where the chromosome has no gene.
    """
    names, distances = np.full(len(loci), None, dtype=object), np.full(len(loci), np.nan)
    spans = loci[["start", "end"]].to_numpy(dtype=np.int64)
    genes = genes.sort_values(["start", "end", "gene"])
    gene_rows = _rows_by_chromosome(genes["chrom"])
    for chromosome, rows in _rows_by_chromosome(loci["chrom"]).items():
        if chromosome in gene_rows:
            own = genes.iloc[gene_rows[chromosome]]
            rows = rows[np.argsort(spans[rows, 0], kind="stable")]
            chosen, distances[rows] = _nearest(spans[rows, 0], spans[rows, 1], own)
            names[rows] = own["gene"].to_numpy()[chosen]
    found = pd.DataFrame({"gene": names, "distance_bp": distances}, index=loci.index)
    return found.astype({"gene": "str"})


def _rows_by_chromosome(chrom: pd.Series) -> dict[str, np.ndarray]:
    codes, names = pd.factorize(chrom)
    merged, keys = pd.factorize(pd.Series([chromosome_key(str(name)) for name in names]))
    codes = merged[codes]
    return {keys[code]: rows for code, rows in pd.Series(codes).groupby(codes).indices.items()}


def _nearest(
    starts: np.ndarray, ends: np.ndarray, genes: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Choose a gene for each locus of one chromosome. Both are sorted by start."""
    gene_starts, gene_ends = genes[["start", "end"]].to_numpy(dtype=np.int64).T
    origins = np.where(genes["strand"] == "-", gene_ends, gene_starts)
    locus, gene = _candidates(starts, ends, gene_starts, gene_ends)
    gap = np.maximum(gene_starts[gene] - ends[locus], starts[locus] - gene_ends[gene])
    distance = np.maximum(gap + 1, 0)
    from_origin = np.abs(starts[locus] + ends[locus] - 2 * origins[gene])
    order = np.lexsort((gene, from_origin, distance, locus))
    best = order[np.searchsorted(locus[order], np.arange(len(starts)))]
    return gene[best], distance[best]


def _candidates(
    starts: np.ndarray, ends: np.ndarray, gene_starts: np.ndarray, gene_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair each locus with every gene that may overlap it, and with a neighbour on each side."""
    first = np.searchsorted(np.maximum.accumulate(ends), gene_starts, side="right")
    counts = np.maximum(np.searchsorted(starts, gene_ends) - first, 0)
    over = np.repeat(np.arange(len(counts)), counts)
    under = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)

    by_end = np.argsort(gene_ends, kind="stable")
    before = by_end[np.maximum(np.searchsorted(gene_ends[by_end], starts, side="right") - 1, 0)]
    after = np.minimum(np.searchsorted(gene_starts, ends), len(gene_starts) - 1)
    each = np.arange(len(starts))
    return np.concatenate([under, each, each]), np.concatenate([over, before, after])
