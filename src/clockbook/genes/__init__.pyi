from .gene_sets import enrichment as enrichment
from .gene_sets import functions as functions
from .nearest import nearest_genes as nearest_genes
from .probes import clock_genes as clock_genes
