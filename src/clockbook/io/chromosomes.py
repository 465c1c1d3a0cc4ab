"""Chromosome names, which UCSC writes as ``chr1`` and ``chrM``, and Ensembl as ``1`` and ``MT``."""

import pandas as pd


def chromosome_key(name: str) -> str:
    """Give the one spelling by which names from different files are matched."""
    bare = name.upper().removeprefix("CHR")
    return "MT" if bare == "M" else bare


def keyed(loci: pd.DataFrame) -> pd.DataFrame:
    """Copy a table of loci, with each `chrom` spelled as `chromosome_key` does."""
    codes, names = pd.factorize(loci["chrom"])
    keys = pd.Index([chromosome_key(str(name)) for name in names], dtype=str)
    return loci.assign(chrom=keys[codes])


def keyed_places(loci: pd.DataFrame) -> pd.MultiIndex:
    """Index loci by chromosome key, start and end, to look them up in another file's."""
    return pd.MultiIndex.from_frame(keyed(loci[["chrom", "start", "end"]]))
