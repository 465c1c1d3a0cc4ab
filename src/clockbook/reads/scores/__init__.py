"""Heterogeneity scores from methylation calls."""
