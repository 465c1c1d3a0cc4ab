"""Chromosome names, which UCSC writes as ``chr1`` and ``chrM``, and Ensembl as ``1`` and ``MT``."""


def chromosome_key(name: str) -> str:
    """Give the one spelling by which names from different files are matched."""
    bare = name.upper().removeprefix("CHR")
    return "MT" if bare == "M" else bare
