"""Alignments, patterns and counts, as methylation calls."""
