"""Keep slow results on disk, keyed by their inputs and by the code that made them.

An entry is written under a lock and appears by one rename, so builds may share a cache and a
killed process leaves nothing half-written in sight. The cache can be deleted at any time.
"""

import functools
import hashlib
import os
import pickle
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import ParamSpec, TypeVar

from filelock import FileLock
from platformdirs import user_cache_path

from clockbook.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")

PACKAGE = Path(__file__).parent
NUMERICAL_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn")
_IMPORT = re.compile(r"^\s*from (clockbook(?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    """Locate the cache: ``$CLOCKBOOK_CACHE``, or else the user's cache folder."""
    return Path(os.environ.get("CLOCKBOOK_CACHE") or user_cache_path("clockbook")).absolute()


def cache_entry(kind: str, key: object) -> Path:
    """Locate the folder for ``key``, which exists once it is complete."""
    return cache_folder() / kind / fingerprint(key)


def cached_folder(kind: str, key: object, fill: Callable[[Path], object]) -> Path:
    """Return the folder for ``key``, calling ``fill`` on an empty one if it is not there yet."""
    folder = cache_entry(kind, key)
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def cached(function: Callable[P, T]) -> Callable[P, T]:
    """Store a function's results, until its arguments or any package code it imports change."""

    @functools.wraps(function)
    def recall(*args: P.args, **kwargs: P.kwargs) -> T:
        def compute(folder: Path) -> None:
            with (folder / "result.pickle").open("wb") as file:
                pickle.dump(function(*args, **kwargs), file, protocol=pickle.HIGHEST_PROTOCOL)

        key = (function.__qualname__, code_digest(function.__module__), args, kwargs)
        with (cached_folder(function.__module__, key, compute) / "result.pickle").open(
            "rb"
        ) as file:
            return pickle.load(file)

    return recall


def fingerprint(value: object) -> str:
    """Digest a value. A path stands for its content, an object for its ``fingerprint``."""
    return hashlib.sha256(_describe(value).encode()).hexdigest()[:32]


def _describe(value: object) -> str:
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, Path):
        return file_digest(value)
    if isinstance(own := getattr(value, "fingerprint", None), str):
        return own
    if isinstance(value, Mapping):
        return repr(sorted((repr(key), _describe(item)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return repr([_describe(item) for item in value])
    if isinstance(value, set | frozenset):
        return repr(sorted(_describe(item) for item in value))
    if hasattr(type(value), "model_fields") or hasattr(value, "__dataclass_fields__"):
        return type(value).__name__ + _describe(vars(value))

    import joblib

    return str(joblib.hash(value))


def file_digest(path: Path) -> str:
    """Give a file's SHA-256. The file is read again only after it has been written to."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the name and the folder.")

    def read(folder: Path) -> None:
        with path.open("rb") as file:
            (folder / "sha256").write_text(hashlib.file_digest(file, "sha256").hexdigest())

    stat = path.stat()
    state = (str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return (cached_folder("checksums", state, read) / "sha256").read_text()


@functools.cache
def code_digest(*modules: str) -> str:
    """Digest modules with the package code they import, its data and the numerical libraries."""
    files: set[Path] = set()
    pending = [_source_file(module) for module in modules]
    while pending:
        file = pending.pop()
        if file not in files and file.is_file():
            files.add(file)
            pending += _imported_files(file)
    for folder in {file.parent for file in files}:
        files.update(data for data in folder.glob("data/**/*") if data.is_file())
    contents = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return fingerprint((modules, contents, _environment()))


@functools.cache
def _environment() -> tuple[str, ...]:
    return (sys.version, *map(version, NUMERICAL_LIBRARIES))


def _source_file(module: str) -> Path:
    return PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")


def imported_modules(source: str) -> list[str]:
    """List the package's modules that some code may import, with any name that could be one."""
    modules = []
    for parent, names in _IMPORT.findall(source):
        modules += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return modules


@functools.cache
def _imported_files(file: Path) -> list[Path]:
    """Locate a file's imports; a name that is no module gives no real file."""
    return [_source_file(module) for module in imported_modules(file.read_text(encoding="utf-8"))]
