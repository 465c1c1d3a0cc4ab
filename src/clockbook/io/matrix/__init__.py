"""Beta matrices: their layout, scale and probes, read in blocks."""
