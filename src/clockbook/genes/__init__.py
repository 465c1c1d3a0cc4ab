"""Nearest genes and the enrichment of gene sets."""
