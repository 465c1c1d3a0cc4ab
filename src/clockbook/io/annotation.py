"""Genes, gene sets, and the genes of array probes. Slow files are parsed once, then cached."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from clockbook.cache import cached
from clockbook.errors import InputError
from clockbook.io import containers
from clockbook.io.delimited import find_separator, split_rows
from clockbook.io.matrix.probes import are_probes, cpg_names
from clockbook.io.tables import find_column, read_table
from clockbook.io.text import open_text, read_text
from clockbook.io.values import MISSING, examples, is_number, name_key

_SYMBOL = ("gene_name", "gene_symbol", "symbol", "ucsc_refgene_name", "genesUniq", "gene", "genes")
_GENE_COLUMNS = {
    "chrom": (
        "chrom",
        "chr",
        "chromosome",
        "seqnames",
        "chromosome_name",
        "chromosome/scaffold name",
    ),
    "start": ("start", "gene start (bp)", "start_position", "chromStart", "txStart"),
    "end": ("end", "gene end (bp)", "end_position", "chromEnd", "txEnd"),
    "gene": (*_SYMBOL, "external_gene_name", "name2", "name"),
}
_PROBE_COLUMNS = {
    "cpg": ("cpg", "probe", "probe_id", "cpg_id", "IlmnID", "SiteID", "name", "id", "Unnamed: 0"),
    "gene": _SYMBOL,
}
# BioMart counts from 1, under these names. Other tables are taken to count as BED does.
_ONE_BASED = {"genestartbp", "startposition"}

_GTF_LINE = re.compile(r"([^\t]*\t){3}\d+\t\d+\t([^\t]*\t){3}")
_GENE_RECORD = re.compile(r"[^\t]*\t[^\t]*\t\w*gene\t")
# R writes round positions as 1e+05, and a spreadsheet may save BED with its own separator.
_BED_LINE = re.compile(r"[^\s,;]+(?:([\t,;]| +)\d+(?:(?:\.\d+)?e\+\d+)?){2}(?:[\s,;]|$)")
_NAME_KEYS = ("gene_name", "gene", "Name", "gene_id")
_ATTRIBUTE = re.compile(r'(?:^|;)\s*(gene_name|gene_id|gene|Name|ID)[ =]"?([^";\n]+)')

_SPAN = ["chrom", "start", "end", "strand", "gene"]
Gene = tuple[str, int, int, str, str]


def read_genes(path: str | Path) -> pd.DataFrame:
    """Read genes from GTF, GFF3, BED with names, or a table with a header, such as BioMart's.

    Returns
    -------
    ``chrom`` as in the file, ``start`` and ``end`` counted as in BED, ``strand`` and ``gene``.
    """
    return _read_genes(Path(path))


def read_regions(path: str | Path) -> pd.DataFrame:
    """Read ``chrom``, ``start`` and ``end`` from a BED file, or from a table with a header."""
    regions = _read_spans(Path(path), ["chrom", "start", "end"])
    if regions.empty:
        raise InputError(f"{path} lists no region. Give a chromosome, start and end on each line.")
    return regions[["chrom", "start", "end"]]


def read_probe_genes(path: str | Path) -> pd.DataFrame:
    """Read a table of probes and their gene symbols, which semicolons or commas may join.

    Returns
    -------
    ``cpg`` and ``gene``, one row for each pair. EPICv2 names lose their suffix, and probes
    without a gene are left out.
    """
    return _read_probe_genes(Path(path))


def read_gene_sets(path: str | Path) -> dict[str, frozenset[str]]:
    """Read a GMT file: on each line a name, a description and genes, separated by tabs.

    Genes may also be joined by commas, or carry Enrichr's weights (``TP53,1.0``).
    """
    gene_sets: dict[str, frozenset[str]] = {}
    text = read_text(path)
    lines = [line for line in text.split("\n") if line.strip()]
    if "\t" in text:
        rows = [line.split("\t") for line in lines]
    else:  # A spreadsheet saved it as CSV, and so quoted any name that holds the separator.
        with containers.parsing(Path(path), "a GMT file"):
            rows = [row for _, row in split_rows(lines, find_separator(lines[:100]))]
    for row in rows:
        name, *fields = (field.strip(' "') for field in row)
        words = {word.strip() for field in fields[1:] for word in field.split(",")}
        genes = {word for word in words if word and not ("." in word and is_number(word))}
        if genes and not name.startswith("#"):
            gene_sets[name] = gene_sets.get(name, frozenset()) | genes
    if not gene_sets:
        raise InputError(
            f"{path} holds no gene set. A GMT file has one on each line: its name, a description "
            "and its genes, separated by tabs."
        )
    return gene_sets


@cached
def _read_genes(path: Path) -> pd.DataFrame:
    genes = _read_spans(path, list(_GENE_COLUMNS))
    genes = genes.loc[~genes["gene"].str.lower().isin(MISSING), _SPAN]
    if genes.empty:
        raise InputError(f"{path} names no gene. In BED, put gene symbols in the fourth column.")
    return genes.drop_duplicates(ignore_index=True)


def _read_spans(path: Path, needed: list[str]) -> pd.DataFrame:
    rows = _positional_spans(path) if containers.file_format(path) == "text" else None
    spans = _tabled_spans(path, needed) if rows is None else pd.DataFrame(rows, columns=_SPAN)
    for span in spans[spans["start"] > spans["end"]].itertuples():
        raise InputError(
            f"{path}: {span.chrom}:{span.start}-{span.end} ends before it starts. Swap the two."
        )
    return spans


def _positional_spans(path: Path) -> list[Gene] | None:
    """Read GTF or BED, whose columns have no names. Give None for any other text."""
    with open_text(path) as stream:
        lines = (
            (number, line)
            for number, line in enumerate(stream, 1)
            if not line.isspace() and not line.startswith(("#", "track ", "browser "))
        )
        first = next(lines, (0, ""))
        if _BED_LINE.match(first[1]):
            return list(_bed_genes(chain([first], lines), path))
        if _GTF_LINE.match(first[1]):
            return _gtf_genes(chain([first], lines), path)
    return None


def _bed_genes(lines: Iterable[tuple[int, str]], path: Path) -> Iterator[Gene]:
    for number, line in lines:
        if not (match := _BED_LINE.match(line)):
            raise InputError(f"{path}, line {number}: expected a chromosome, a start and an end.")
        fields = line.split(match[1].strip(" ") or None)
        chrom, start, end, name, *rest = (field.strip('" \n') for field in [*fields, ""])
        yield chrom, int(float(start)), int(float(end)), "-" if "-" in rest[:2] else "+", name


def _gtf_genes(lines: Iterable[tuple[int, str]], path: Path) -> list[Gene]:
    """Take the gene records or, in a file without any, the span of each gene's other records."""
    spans: dict[tuple[str, str, str], Gene] = {}
    has_gene_records = False
    for number, line in lines:
        is_gene = _GENE_RECORD.match(line)
        if is_gene and not has_gene_records:
            spans, has_gene_records = {}, True
        if not _GTF_LINE.match(line):
            raise InputError(f"{path}, line {number}: expected the nine fields of GTF.")
        if has_gene_records and not is_gene:
            continue
        chrom, _, _, first, last, _, strand, _, text = line.split("\t", 8)
        attributes = dict(_ATTRIBUTE.findall(text))
        name = next((attributes[key] for key in _NAME_KEYS if key in attributes), "")
        key = (chrom, strand, attributes.get("gene_id") or attributes.get("ID", name))
        start, end = int(first) - 1, int(last)
        if key in spans:
            start, end = min(start, spans[key][1]), max(end, spans[key][2])
        spans[key] = (chrom, start, end, strand, name)
    return list(spans.values())


def _tabled_spans(path: Path, needed: list[str]) -> pd.DataFrame:
    table, found = _find_table(path, {key: _GENE_COLUMNS[key] for key in needed})
    genes = pd.DataFrame({key: _text(table[column]) for key, column in found.items()})
    for key in ("start", "end"):
        positions = pd.to_numeric(genes[key], errors="coerce")
        if positions.isna().any():
            bad = examples(genes[key][positions.isna()].unique())
            raise InputError(f"{path}: column {found[key]!r} must hold positions, but has {bad}.")
        genes[key] = positions.astype("int64")
    genes["start"] -= name_key(found["start"]) in _ONE_BASED
    strand = find_column(table, ["strand"])
    # BioMart writes the strands as 1 and -1.
    return genes.assign(strand=_text(table[strand]).str[:1].replace("1", "+") if strand else "+")


@cached
def _read_probe_genes(path: Path) -> pd.DataFrame:
    table, found = _find_table(path, _PROBE_COLUMNS)
    probes, genes = (_text(table[found[key]]) for key in ("cpg", "gene"))
    if not (named := are_probes(probes)).any():
        raise InputError(f"{path}: column {found['cpg']!r} has no probe names, such as cg00000029.")
    pairs = genes[named].str.split("[;,]").to_frame("gene").assign(cpg=cpg_names(probes[named]))
    pairs = pairs.explode("gene").astype("str")[["cpg", "gene"]]
    pairs["gene"] = pairs["gene"].str.strip()
    return pairs[~pairs["gene"].str.lower().isin(MISSING)].drop_duplicates(ignore_index=True)


def _find_table(
    path: Path, wanted: Mapping[str, Sequence[str]]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Read the table that has every wanted column, and say what each is called in it."""
    if containers.file_format(path) == "r":
        tables = [containers.with_index(t) for t in containers.read_r_tables(path).values()]
        tables = [table.rename(columns={"": "Unnamed: 0"}) for table in tables]
    else:
        tables = [read_table(path, expect=list(chain(*wanted.values())))]
    for table in tables:
        found = {key: name for key in wanted if (name := find_column(table, wanted[key]))}
        if len(found) == len(wanted):
            return table, found
    raise InputError(
        f"{path} has no column for {examples(key for key in wanted if key not in found)}; its "
        f"columns are {examples(table.columns)}. Name them {', '.join(wanted)}."
    )


def _text(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("").str.strip()
