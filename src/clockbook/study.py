"""The study file: which data a book is about, and how its chapters are set."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from clockbook.cache import fingerprint
from clockbook.errors import InputError
from clockbook.settings import Settings

FORMAT_VERSION = 1
MAX_STUDY_BYTES = 1_000_000

Part = Literal["arrays", "sequencing"]


def file_safe(name: str) -> str:
    """Replace what should not stand in a file's name."""
    return re.sub(r"[^\w.-]+", "_", name)


def _beside_study(path: Path | str, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / Path(path).expanduser()).absolute()


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    path = _beside_study(path, info)
    if not path.is_file():
        raise ValueError(f"{path} is not a file. Check the name and the folder.")
    return path


def _as_list(value: Any) -> Any:
    """Accept ``roles: audit, test`` as well as ``roles: [audit, test]``."""
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


Lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
File = Annotated[Path, AfterValidator(_existing_file)]
Role = Annotated[Literal["audit", "train", "validation", "shifts", "test", "visits"], Lowered]


class ArraySource(Settings):
    """One beta matrix, or one GEO series, with its sample sheet."""

    name: str
    betas: File | None = None
    geo: str | None = None
    samples: File | None = None
    control: str | tuple[str, ...] | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    roles: Annotated[tuple[Role, ...], BeforeValidator(_as_list)] = ()
    panel: str = "all"
    scale: Annotated[str, Lowered] = "auto"
    simulated: bool = False

    @model_validator(mode="after")
    def _has_one_matrix(self) -> Self:
        if (self.betas is None) == (self.geo is None):
            raise ValueError("give either 'betas' (a file) or 'geo' (a series), but not both.")
        return self


class SequencingSource(Settings):
    """One sheet of samples, each with an age, and a file of reads or counts or else `matrices`."""

    name: str
    samples: File
    control: str | tuple[str, ...] | None = None
    matrices: dict[Annotated[str, Lowered], File] = Field(default_factory=dict)
    columns: dict[str, str] = Field(default_factory=dict)
    age_unit: Annotated[Literal["years", "months", "weeks"] | None, Lowered] = None
    reference: File | None = None
    cpgs: File | None = None
    # As for `clockbook.heterogeneity`; None leaves the default.
    regions: File | None = None
    profile: Annotated[Literal["default", "metheor"] | None, Lowered] = None
    min_cpgs: Annotated[int, Field(ge=1)] | None = None
    min_mapq: NonNegativeInt | None = None
    min_base_quality: NonNegativeInt | None = None
    min_overlap: NonNegativeInt | None = None
    ignore_start: NonNegativeInt | None = None
    ignore_end: NonNegativeInt | None = None
    ignore_start_r2: NonNegativeInt | None = None
    ignore_end_r2: NonNegativeInt | None = None
    keep_duplicates: bool | None = None
    unbiased: bool | None = None
    genes: File | None = None
    gene_sets: File | None = None
    simulated: bool = False


class StudyFile(Settings):
    """What a user may write in ``study.yml``."""

    version: int = FORMAT_VERSION
    title: str = "Methylation clock report"
    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    arrays: tuple[ArraySource, ...] = ()
    sequencing: tuple[SequencingSource, ...] = ()
    clocks: Annotated[tuple[str | Path, ...], BeforeValidator(_as_list)] = ()
    adjust: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    exposures: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    genes: File | None = None
    gene_sets: File | None = None
    probe_genes: File | None = None
    example_reads: File | None = None
    chapters: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @field_validator("version")
    @classmethod
    def _is_readable(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError(f"format {version} is newer than this clockbook reads. Upgrade it.")
        return version

    @field_validator("arrays", "sequencing")
    @classmethod
    def _names_differ(cls, sources: tuple[Any, ...]) -> tuple[Any, ...]:
        # Names end up in file names, where letter case and punctuation may not tell them apart.
        plain = [file_safe(source.name.lower()) for source in sources]
        for source, name in zip(sources, plain, strict=True):
            if plain.count(name) > 1:
                raise ValueError(f"two entries are named {source.name!r} or nearly so. Rename one.")
        return sources

    @field_validator("chapters")
    @classmethod
    def _lower_names(cls, chapters: dict[str, Any]) -> dict[str, Any]:
        return {name.lower().lstrip("0123456789_"): given for name, given in chapters.items()}

    @field_validator("clocks")
    @classmethod
    def _locate_clocks(
        cls, clocks: tuple[str | Path, ...], info: ValidationInfo
    ) -> tuple[str | Path, ...]:
        """Tell clock files, which have a suffix, from clock names, which do not."""
        return tuple(_existing_file(Path(c), info) if Path(c).suffix else c for c in clocks)


class Study(StudyFile):
    """A study ready to analyse. Get one from :func:`clockbook.open_study`.

    Attributes
    ----------
    builtin
        The name of the built-in study that this is, if any.
    listed_files
        The read and count files that the sequencing sheets name.
    """

    builtin: str | None = None
    listed_files: tuple[Path, ...] = ()

    _NO_BEARING_ON_RESULTS: ClassVar[set[str]] = {"title", "chapters"}

    @property
    def is_about_papers(self) -> bool:
        """Whether the data are the two papers' own, or stand in for them."""
        return self.builtin in ("papers", "papers-full")

    @property
    def simulated(self) -> bool:
        """Whether every cohort is simulated."""
        sources = self.arrays + self.sequencing
        return self.builtin == "demo" or (bool(sources) and all(s.simulated for s in sources))

    def has(self, part: Part) -> bool:
        """Whether there is any data of one kind."""
        example = part == "sequencing" and self.example_reads
        return bool(self.builtin or getattr(self, part) or example)

    @property
    def fingerprint(self) -> str:
        """A digest of the settings and of each file's name and content, wherever it lies."""
        settings = self.model_dump(exclude=self._NO_BEARING_ON_RESULTS)
        return fingerprint((settings, [path.name for path in _paths(settings)]))

    def files(self) -> list[Path]:
        """List every input file once."""
        return list(dict.fromkeys(_paths(self.model_dump())))


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


class _TextLoader(yaml.BaseLoader):
    """Keep scalars as typed, so that ``control: no`` and ``name: 007`` stay text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [str(key.value) for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"{repeated[0]!r} is given twice; merge the two")
        mapping = super().construct_mapping(node, deep)
        return {key: value for key, value in mapping.items() if value not in ("", "~", "null")}


def read_study(path: Path) -> Study:
    """Read and check a study file. Paths in it are relative to its folder."""
    if path.stat().st_size > MAX_STUDY_BYTES:
        raise InputError(f"{path} is too large for a study file. Give a matrix with --betas.")
    try:
        content = yaml.load(path.read_bytes(), _TextLoader)
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"{path} is not valid YAML: {reason}") from None
    stated = StudyFile.check(content, source=str(path), context={"folder": path.parent})
    if not (stated.arrays or stated.sequencing):
        raise InputError(f"{path} names no data. Add an entry under 'arrays' or 'sequencing'.")
    return Study(**dict(stated))


def merged_into(path: Path, given: StudyFile) -> StudyFile | None:
    """Lay the entries of a command over the study file that an earlier one wrote.

    An entry for the same data keeps whatever the command does not set, and so does the rest of the
    file. Gives None if the file already says it all.
    """
    if not path.is_file():
        return given
    stored = StudyFile(
        **{key: value for key, value in read_study(path) if key in StudyFile.model_fields}
    )
    changes = {key: getattr(given, key) for key in given.model_fields_set - set(get_args(Part))}
    for part, data in (("arrays", "betas"), ("sequencing", "samples")):
        entries = list(getattr(stored, part))
        for new in getattr(given, part):
            same = [each for each in entries if _same(getattr(each, data), getattr(new, data))]
            old = next(iter(same or [each for each in entries if each.name == new.name]), None)
            if old is None:
                entries.append(new)
            else:
                entries[entries.index(old)] = _updated(old, new) if same else new
        changes[part] = tuple(entries)
    merged = stored.model_copy(update=changes)
    return None if merged == stored else merged


def _updated(old: Settings, new: Settings) -> Settings:
    given = {key: getattr(new, key) for key in new.model_fields_set - {"name"}}
    changes = {key: value for key, value in given.items() if not _same(value, getattr(old, key))}
    if "columns" in changes:
        changes["columns"] = dict(old)["columns"] | changes["columns"]
    return old.model_copy(update=changes)


def _same(one: object, other: object) -> bool:
    return (
        one.samefile(other) if isinstance(one, Path) and isinstance(other, Path) else one == other
    )


def portable_path(path: Path, folder: Path) -> str:
    """Write a path as seen from a folder, so that the two can move together."""
    path, folder = path.parent.resolve() / path.name, folder.resolve()
    shares_a_folder = path.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(path, folder) if shares_a_folder else path).as_posix()


def study_text(study: StudyFile, folder: Path) -> str:
    """Write a study as the YAML of a study file that will lie in ``folder``."""

    class Dumper(yaml.SafeDumper):
        pass

    def relative(dumper: Dumper, path: Path) -> yaml.Node:
        return dumper.represent_str(portable_path(path, folder))

    Dumper.add_multi_representer(Path, relative)
    content = study.model_dump(include=set(StudyFile.model_fields), exclude_defaults=True)
    content = {"version": FORMAT_VERSION, **content}
    return yaml.dump(content, Dumper=Dumper, sort_keys=False, allow_unicode=True)
