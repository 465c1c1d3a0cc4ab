"""Open a study by name or from its file, with all of its data on this machine."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from clockbook.errors import InputError, suggest
from clockbook.study import ArraySource, Part, SequencingSource, Study, read_study

ARRAY_SETTINGS = ("arrays", "clocks", "probe_genes")
SEQUENCING_SETTINGS = ("sequencing", "genes", "example_reads")


def open_study(study: str | Path = "demo", *, part: Part | None = None) -> Study:
    """Open ``demo``, ``papers``, ``papers-full`` or a study file.

    Parameters
    ----------
    study
        The name of a built-in study, or the path of a study file.
    part
        Keep only the arrays or only the sequencing. The other is then neither downloaded nor
        simulated, and changes to it leave cached results valid.
    """
    name = str(study)
    opened = _open_builtin(name, part) if name in BUILTIN else _open_file(Path(name).expanduser())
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


def _open_file(path: Path) -> Study:
    if path.is_dir():
        path /= "study.yml"
    if not path.is_file():
        hint = " Check the path." if path.suffix else suggest(path.name, BUILTIN)
        raise InputError(f"{path} is neither a study file nor a built-in study.{hint}")
    return read_study(path)


def _downloaded(source: ArraySource) -> ArraySource:
    if source.geo is None:
        return source
    from clockbook.datasets.geo import resolve

    return resolve(source)


def _with_annotation(source: SequencingSource, study: Study) -> SequencingSource:
    inherited = {key: getattr(source, key) or getattr(study, key) for key in ("genes", "gene_sets")}
    return source.model_copy(update=inherited)


def _listed_files(source: SequencingSource) -> list[Path]:
    import pandas as pd

    return [source.samples.parent / f for f in pd.read_csv(source.samples)["file"]]


def _open_builtin(name: str, part: Part | None) -> Study:
    title, *loaders = BUILTIN[name]
    settings: dict[str, Any] = {"title": title, "builtin": name}
    for own_part, load in zip(("arrays", "sequencing"), loaders, strict=True):
        if part in (own_part, None):
            settings |= load()
    return Study(**settings)


def _demo_arrays() -> dict[str, Any]:
    from clockbook.datasets.demo import cached_arrays

    return cached_arrays()


def _demo_sequencing() -> dict[str, Any]:
    from clockbook.datasets.demo import cached_sequencing

    return cached_sequencing()


def _annotation() -> dict[str, Any]:
    from clockbook.datasets.downloads import fetch
    from clockbook.datasets.papers import GENE_ONTOLOGY

    return {"probe_genes": fetch("annotation/hm450_genes.rda"), "gene_sets": fetch(GENE_ONTOLOGY)}


def _papers_arrays() -> dict[str, Any]:
    from clockbook.datasets.papers import array_sources

    return {"arrays": array_sources(), **_annotation()}


def _full_arrays() -> dict[str, Any]:
    from clockbook.datasets.geo import PAPERS_FULL

    return {"arrays": PAPERS_FULL, **_annotation()}


def _papers_sequencing() -> dict[str, Any]:
    from clockbook.datasets.downloads import fetch
    from clockbook.datasets.papers import mouse_source

    try:
        simulated = _demo_sequencing()["sequencing"]
    except ImportError:
        simulated = ()
    return {
        "sequencing": (mouse_source(), *simulated),
        "example_reads": fetch("reads/mouse_chr19.bam"),
    }


Loader = Callable[[], dict[str, Any]]
BUILTIN: dict[str, tuple[str, Loader, Loader]] = {
    "demo": ("A simulated ageing study", _demo_arrays, _demo_sequencing),
    "papers": ("Two papers on methylation clocks, tested", _papers_arrays, _papers_sequencing),
    "papers-full": ("Two papers on methylation clocks, in full", _full_arrays, _papers_sequencing),
}
