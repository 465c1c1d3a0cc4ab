"""Train clocks on sequencing data, by nested cross-validation."""
