"""Series from the Gene Expression Omnibus, and the seven that make up `papers-full`."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from clockbook.cache import cached_folder, code_digest
from clockbook.datasets.downloads import NoSuchDownload, data_folder, download
from clockbook.errors import InputError
from clockbook.io.series import SeriesHeader, read_series_header
from clockbook.io.sheet.groups import find_group_column, read_groups
from clockbook.io.tables import find_column, write_csv
from clockbook.io.values import examples, quote
from clockbook.study import ArraySource, Role

BASE_URL = "https://ftp.ncbi.nlm.nih.gov/geo/series"

_ACCESSION = re.compile(r"(GSE[0-9]+)(-GPL[0-9]+)?")
_TABLE = re.compile(r"GSE[\w.+-]+\.(txt|csv|tsv|xlsx|rds|rdata)(\.gz)?", re.IGNORECASE)
_NOT_BETAS = re.compile(
    r"(non|not|un)[_.-]?(normali|processed)|^(?!.*processed).*signal|raw|intensit|methylated"
    r"|detection|pval|key|sheet|pheno|readme",
    re.IGNORECASE,
)
_BETAS = re.compile(r"beta|processed|normali|matrix", re.IGNORECASE)


@dataclass(frozen=True)
class Series:
    """What is known of a series beyond its own files.

    Attributes
    ----------
    disease
        The name for patients whom GEO calls only "case", or by an abbreviation.
    betas
        The supplementary file of betas, where the series matrix has none.
    keep
        Characteristics that a sample must have.
    """

    roles: tuple[Role, ...]
    disease: str | None = None
    betas: str | None = None
    keep: dict[str, str] = field(default_factory=dict)


_INFLAMMATORY: tuple[Role, ...] = ("audit", "shifts", "test")
SERIES = {
    "GSE40279": Series(("train",)),
    # Its other arrays are technical replicates.
    "GSE55763": Series(
        ("validation",),
        betas="GSE55763_normalized_betas.txt.gz",
        keep={"dataset": "population study"},
    ),
    "GSE42861": Series(_INFLAMMATORY),
    "GSE106648": Series(_INFLAMMATORY, "multiple sclerosis"),
    "GSE72774": Series(_INFLAMMATORY, "Parkinson's disease", "GSE72774_datBetaNormalized.csv.gz"),
    "GSE125105": Series(("audit", "test"), "depression", "GSE125105_matrix_normalized.txt.gz"),
    "GSE53740": Series(("test",), "tauopathy"),
}

# Stating the scale lets normalised betas stray a little outside [0, 1].
PAPERS_FULL = tuple(
    ArraySource(name=accession, geo=accession, roles=series.roles, scale="beta")
    for accession, series in SERIES.items()
)


def resolve(source: ArraySource, *, base_url: str | None = None) -> ArraySource:
    """Download a source's series, unless it is there already, and point the source at the files.

    Parameters
    ----------
    source
        With ``geo`` set. Its own ``samples``, if any, take the place of GEO's.
    base_url
        A mirror of GEO's ``series`` folder. The default is ``$CLOCKBOOK_GEO_URL``, or else GEO.
    """
    accession = (source.geo or "").strip().upper()
    if not (parts := _ACCESSION.fullmatch(accession)):
        raise InputError(f"{quote(source.geo or '')} is not a GEO series. Write it like GSE42861.")
    series = parts[1]
    base_url = base_url or os.environ.get("CLOCKBOOK_GEO_URL") or BASE_URL
    url = f"{base_url.rstrip('/')}/GSE{series[3:-3]}nnn/{series}"
    matrix = _series_matrix(accession, url)
    header = read_series_header(matrix)
    betas = matrix
    if not header.has_betas:
        name = _supplementary_betas(series, header, url, matrix)
        betas = download(f"{url}/suppl/{name}", matrix.with_name(name))
    samples = source.samples or _sheet(series, source, header, matrix)
    return source.model_copy(update={"geo": None, "betas": betas, "samples": samples})


def _series_matrix(accession: str, url: str) -> Path:
    name = f"{accession}_series_matrix.txt.gz"
    try:
        return download(f"{url}/matrix/{name}", data_folder() / "geo" / name)
    except NoSuchDownload:
        listed = _listed_matrices(url)
        fix = (
            f"Set 'geo:' to one that the series has: {examples(listed, 10)}."
            if listed
            else "Check the accession. If the series has several platforms, add -GPL and a number."
        )
        raise InputError(f"{url}/matrix/{name} does not exist. {fix}") from None


def _listed_matrices(url: str) -> list[str]:
    """Name a series' matrices, of which it has one per platform, from its folder's index page."""
    import requests

    from clockbook.datasets.resuming import TIMEOUTS

    try:
        page = requests.get(f"{url}/matrix/", timeout=TIMEOUTS)
        page.raise_for_status()
    except requests.RequestException:
        return []
    return sorted({found[1] for found in re.finditer(f"({_ACCESSION.pattern})_series_", page.text)})


def _supplementary_betas(series: str, header: SeriesHeader, url: str, matrix: Path) -> str:
    """Name the one supplementary file that holds the betas. The name is safe as a file's."""
    if series in SERIES and (known := SERIES[series].betas):
        return known
    tables = [name for name in header.supplementary_files if _TABLE.fullmatch(name)]
    likely = [name for name in tables if _BETAS.search(name) and not _NOT_BETAS.search(name)]
    # Some series call their betas "processed signals", but beside a plainer name those are not.
    likely = [name for name in likely if "signal" not in name.lower()] or likely
    if len(likely) == 1:
        return likely[0]
    if not tables:
        raise InputError(
            f"{series} publishes no table of betas. Make one from its raw files with minfi or "
            f"SeSAMe, then set 'betas:' to it and 'samples:' to {matrix}."
        )
    raise InputError(
        f"{series} keeps its betas outside the series matrix, and it is not clear in which of "
        f"{examples(likely or tables, 10)}. Download the right file from {url}/suppl/, then set "
        f"'betas:' to it and 'samples:' to {matrix}."
    )


def _sheet(series: str, source: ArraySource, header: SeriesHeader, matrix: Path) -> Path:
    """Write the sheet of a known series: without its replicates, and with its disease named."""
    known = SERIES.get(series)
    if known is None or not (known.keep or known.disease):
        return matrix

    def write(folder: Path) -> None:
        table = header.samples
        for name, value in known.keep.items():
            column = find_column(table, [name])
            if column is None or not (table[column] == value).any():
                raise InputError(
                    f"{matrix} has no samples with '{name}: {value}', so GEO's file has changed. "
                    "Give the series a sheet of your own with 'samples:'."
                )
            table = table[table[column] == value]
        if known.disease and source.control is None and "group" not in source.columns:
            column = find_group_column(table, None, matrix)
            if column is None:
                raise InputError(
                    f"{matrix} does not say who has {known.disease}, so GEO's file has changed. "
                    "Give the series a sheet of your own with 'samples:'."
                )
            case = read_groups(table[column], None, matrix)[0]["case"]
            table = table.assign(group=case.map({True: known.disease, False: "control"}))
        write_csv(table, folder / f"{series}_samples.csv")

    key = (matrix, source.control, source.columns, code_digest())
    return cached_folder("geo", key, write) / f"{series}_samples.csv"
