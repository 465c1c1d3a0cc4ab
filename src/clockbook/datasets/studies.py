"""Open a study by name or from its file, with all of its data on this machine."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from clockbook.datasets import demo, papers
from clockbook.datasets.downloads import fetch
from clockbook.errors import InputError, suggest
from clockbook.study import ArraySource, Part, SequencingSource, Study, read_study

if TYPE_CHECKING:
    from clockbook.arrays.cohort import Cohort
    from clockbook.reads.cohort import ReadCohort

ARRAY_SETTINGS = ("arrays", "clocks", "exposures", "probe_genes")
SEQUENCING_SETTINGS = ("sequencing", "genes", "example_reads")


def open_study(study: str | Path | Study = "demo", *, part: Part | None = None) -> Study:
    """Open ``demo``, ``papers``, ``papers-full`` or a study file.

    Parameters
    ----------
    study
        The name of a built-in study, or the path of a study file.
    part
        Keep only the arrays or only the sequencing. The other is then neither downloaded nor
        simulated, and changes to it leave cached results valid.
    """
    if isinstance(study, Study):
        return study
    opened = outline(study)
    if opened.builtin:
        for own_part, load in BUILTIN[opened.builtin].loaders.items():
            if part in (own_part, None):
                opened = opened.model_copy(update=load())
    unused = {"arrays": SEQUENCING_SETTINGS, "sequencing": ARRAY_SETTINGS, None: ()}[part]
    opened = opened.model_copy(update={key: Study.model_fields[key].default for key in unused})
    sequencing = tuple(_with_annotation(source, opened) for source in opened.sequencing)
    return opened.model_copy(
        update={
            "arrays": tuple(_downloaded(source) for source in opened.arrays),
            "sequencing": sequencing,
            "listed_files": tuple(file for source in sequencing for file in _listed_files(source)),
        }
    )


def load_cohort(study: str | Path | Study = "demo") -> "Cohort":
    """Read every array source of a study, match samples by ID and give them their roles.

    Parameters
    ----------
    study
        ``demo``, ``papers``, ``papers-full``, the path of a study file, or an open study.
    """
    from clockbook.arrays.cohort import read_cohort

    return read_cohort(open_study(study, part="arrays"))


def load_replicates(study: str | Path | Study = "demo") -> "Cohort":
    """Read the arrays among which a study's technical replicates are: as `load_cohort` does.

    The papers' cohorts have none, so their studies give 36 people of GSE55763, each measured twice.
    """
    opened = study if isinstance(study, Study) else outline(study)
    if opened.is_about_papers:
        study = opened.model_copy(update={"arrays": (papers.replicate_source(),)})
    return load_cohort(study)


def load_reads(
    study: str | Path | Study = "demo",
    cohort: str = "",
    *,
    min_coverage: int = 10,
    min_share: float = 0.8,
    min_sample_coverage: float = 0.6,
    ignore_start: int = 0,
    ignore_end: int = 0,
) -> "ReadCohort":
    """Score one sequencing cohort of a study, and leave out the samples with too little coverage.

    Each sample is cached by its content and settings: an interrupted run resumes, and an added
    sample is the only one that is read.

    Parameters
    ----------
    study
        As for `load_cohort`.
    cohort
        The name of an entry under ``sequencing``; by default the largest, real before simulated.
    min_coverage
        Reads at a locus, or calls in a window, for a sample to have a value.
    min_share
        Share of the samples that must have a value for a locus to be used.
    min_sample_coverage
        A sample is left out if, of the loci that half of the cohort covers, it covers less than
        this share of what the median sample does.
    ignore_start, ignore_end
        Bases at the 5′ and 3′ end of each read that give no call.
    """
    from clockbook.reads.cohort import CoverageRule
    from clockbook.reads.loading import read_cohort
    from clockbook.reads.tracks import Scoring

    rule = CoverageRule(min_coverage, min_share, min_sample_coverage)
    scoring = Scoring(max(min_coverage, 2), ignore_start, ignore_end)  # It takes two to disagree.
    return read_cohort(open_study(study, part="sequencing"), cohort, rule, scoring)


def outline(study: str | Path) -> Study:
    """Read a study's settings without simulating or downloading anything."""
    if isinstance(study, str) and study in BUILTIN:
        return Study(builtin=study, **BUILTIN[study].settings)
    return read_study(locate(study))


def locate(study: str | Path) -> Path:
    """Find a study file from its path or that of its folder."""
    path = Path(study).expanduser()
    if path.is_dir():
        path /= "study.yml"
    if not path.is_file():
        hint = " Check the path." if path.suffix else suggest(path.name, BUILTIN)
        raise InputError(f"{path} is neither a study file nor a built-in study.{hint}")
    return path.absolute()


def _downloaded(source: ArraySource) -> ArraySource:
    if source.geo is None:
        return source
    from clockbook.datasets.geo import resolve

    return resolve(source)


def _with_annotation(source: SequencingSource, study: Study) -> SequencingSource:
    inherited = {key: getattr(source, key) or getattr(study, key) for key in ("genes", "gene_sets")}
    return source.model_copy(update=inherited)


def _listed_files(source: SequencingSource) -> list[Path]:
    from clockbook.reads.sources import read_sheet

    return list(read_sheet(source).table.get("file", []))


def _annotation() -> dict[str, Any]:
    return {
        "probe_genes": fetch("annotation/hm450_genes.rda"),
        "gene_sets": fetch(papers.GENE_ONTOLOGY),
    }


def _papers_arrays() -> dict[str, Any]:
    return {"arrays": papers.array_sources(), **_annotation()}


def _full_arrays() -> dict[str, Any]:
    from clockbook.datasets.geo import PAPERS_FULL

    return {"arrays": PAPERS_FULL, **_annotation()}


def _papers_sequencing() -> dict[str, Any]:
    real = papers.swab_source(), papers.mouse_source()
    return {
        "sequencing": (*real, *demo.cached_sequencing()["sequencing"]),
        "example_reads": fetch("reads/mouse_chr19.bam"),
    }


class Builtin(NamedTuple):
    """A built-in study: its general settings, and how to get those of each part."""

    settings: dict[str, Any]
    loaders: dict[Part, Callable[[], dict[str, Any]]]


BUILTIN = {
    "demo": Builtin(
        demo.SETTINGS, {"arrays": demo.cached_arrays, "sequencing": demo.cached_sequencing}
    ),
    "papers": Builtin(
        {"title": "Do methylation clocks see disease?"},
        {"arrays": _papers_arrays, "sequencing": _papers_sequencing},
    ),
    "papers-full": Builtin(
        {"title": "Do methylation clocks see disease? The full arrays"},
        {"arrays": _full_arrays, "sequencing": _papers_sequencing},
    ),
}
