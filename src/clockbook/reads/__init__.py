"""Bisulfite reads: heterogeneity scores, windows, and the clocks built on them."""
