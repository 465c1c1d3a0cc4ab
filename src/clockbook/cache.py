"""Keep slow results on disk, keyed by their inputs and by the code that made them.

An entry is written under a lock and appears by one rename, so builds may share a cache and a
killed process leaves nothing half-written in sight. The cache holds copies of people's data, so
only its owner can read it. It can be deleted at any time.
"""

import functools
import hashlib
import inspect
import os
import pickle
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from filelock import FileLock
from platformdirs import user_cache_path

from clockbook.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")

PACKAGE = Path(__file__).parent
CACHE_VARIABLE = "CLOCKBOOK_CACHE"
NUMERICAL_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "statsmodels")
# The code that `code_digest` vouches for.
_KNOWN_CODE = {"clockbook", "sklearn", *NUMERICAL_LIBRARIES, *sys.stdlib_module_names}


class Uncacheable(TypeError):
    """A value has no fingerprint, as its code could change without the cache noticing."""


def cache_folder() -> Path:
    """Locate the cache: ``$CLOCKBOOK_CACHE``, or else the user's cache folder."""
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("clockbook")).absolute()


def private_folder(kind: str) -> Path:
    """Make the part of the cache that holds one kind of entry, closed to other users."""
    root = cache_folder()
    folder = root / kind
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        # A folder that the user named may hold other things, so its own mode is theirs to set.
        for own in [folder] if os.environ.get(CACHE_VARIABLE) else [root, folder]:
            if own.stat().st_mode & 0o077:
                own.chmod(0o700)
        reason = None if os.access(folder, os.W_OK) else "it is read-only"
    except OSError as error:
        reason = error.strerror
    if reason:
        raise InputError(
            f"Cannot write to the cache in {root}: {reason}. "
            f"Set {CACHE_VARIABLE} to a folder of your own."
        )
    return folder


def cache_entry(kind: str, key: object) -> Path:
    """Locate the folder for ``key``, which exists once it is complete."""
    return cache_folder() / kind / fingerprint(key)


def cached_folder(kind: str, key: object, fill: Callable[[Path], object]) -> Path:
    """Return the folder for ``key``, calling ``fill`` on an empty one if it is not there yet.

    Nothing is stored if a file in ``key`` is written to meanwhile.
    """
    digest, inputs = _watched_fingerprint(key)
    folder = cache_folder() / kind / digest
    if folder.exists():
        return folder
    private_folder(kind)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                inputs.check()
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def cached(function: Callable[P, T]) -> Callable[P, T]:
    """Store a function's results, until its arguments or the package change.

    A call whose arguments hold code from elsewhere, such as a function or a class that a
    notebook defines, is simply made, and stores nothing.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def recall(*args: P.args, **kwargs: P.kwargs) -> T:
        def compute(folder: Path) -> None:
            with (folder / "result.pickle").open("wb") as file:
                pickle.dump(function(*args, **kwargs), file, protocol=pickle.HIGHEST_PROTOCOL)
            inputs.check()

        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        try:
            arguments, inputs = _watched_fingerprint(call.arguments)
        except (Uncacheable, RecursionError):
            arguments = ""
        if not arguments:
            return function(*args, **kwargs)
        key = function.__qualname__, code_digest(), arguments
        folder = cached_folder(function.__module__, key, compute)
        with (folder / "result.pickle").open("rb") as file:
            return pickle.load(file)

    return recall


class Watch:
    """Files that must stay as they are while a result is made from them."""

    def __init__(self) -> None:
        self._states: dict[Path, object] = {}

    def add(self, *paths: Path) -> None:
        """Note the state of files, unless it has been noted before."""
        for path in paths:
            self._states.setdefault(path, _state(path))

    def check(self) -> None:
        """Fail if any of the files has been written to since."""
        for path, state in self._states.items():
            if _state(path) != state:
                raise InputError(f"{path} changed while it was in use. Run the command again.")


# Not an argument, because files are also reached through objects' own `fingerprint`.
_WATCH: ContextVar[Watch | None] = ContextVar("watch", default=None)


def _state(path: Path) -> tuple[int, ...] | None:
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def file_digest(path: Path) -> str:
    """Give a file's SHA-256. The file is read again only after it has been written to."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the name and the folder.")

    def read(folder: Path) -> None:
        with path.open("rb") as file:
            (folder / "sha256").write_text(hashlib.file_digest(file, "sha256").hexdigest())
        watch.check()

    watch = Watch()
    watch.add(path)
    key = str(path.resolve()), _state(path)
    return (cached_folder("checksums", key, read) / "sha256").read_text()


@functools.cache
def code_digest() -> str:
    """Digest the package's code and data, with the versions of Python and numerical libraries."""
    files = {*PACKAGE.rglob("*.py"), *PACKAGE.glob("**/data/*")}
    contents = {
        file.relative_to(PACKAGE).as_posix(): file.read_bytes()
        for file in sorted(files)
        if file.is_file()
    }
    return fingerprint((contents, sys.version, *map(version, NUMERICAL_LIBRARIES)))


def fingerprint(value: object) -> str:
    """Digest a value, such as a table, an array or an estimator, by what it holds.

    A path stands for its file's content, and an object of this package for its own
    ``fingerprint`` if it has one.

    Raises
    ------
    Uncacheable
        If the value holds a function or a class from outside the package, its numerical
        libraries and Python's own.
    """
    return _hash(_describe(value).encode())


def _watched_fingerprint(value: object) -> tuple[str, Watch]:
    """Digest a value, and watch every file that went into the digest."""
    watch = Watch()
    token = _WATCH.set(watch)
    try:
        return fingerprint(value), watch
    finally:
        _WATCH.reset(token)


def _hash(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _describe(value: Any) -> str:
    """Write a value as text that differs whenever the value does."""
    if value is None or type(value) in (str, int, float, bool):
        return repr(value)
    if type(value) in (bytes, bytearray):
        return _hash(value)
    if isinstance(value, Path):
        if watch := _WATCH.get():
            watch.add(value)
        return file_digest(value)
    if hasattr(value, "__qualname__") and not inspect.ismethod(value):
        return _known_name(value)
    kind = _known_name(type(value)) if type(value).__module__ != "builtins" else ""
    parts = [_describe(part) for part in _parts(value)]
    if isinstance(value, set | frozenset):
        parts.sort()
    return f"{kind or type(value).__name__}({','.join(parts)})"


def _known_name(code: Any) -> str:
    """Name a function or a class, if importing that name would give this very object."""
    module = getattr(code, "__module__", None) or ""
    found: Any = sys.modules.get(module)
    for step in code.__qualname__.split("."):
        found = getattr(found, step, None)
    if found is not code or module.partition(".")[0] not in _KNOWN_CODE:
        raise Uncacheable(f"{code.__qualname__} is not part of clockbook or of its libraries.")
    return f"{module}.{code.__qualname__}"


def _parts(value: Any) -> Iterator[Any]:
    """Take an object apart into the simpler values that determine it."""
    library = type(value).__module__.partition(".")[0]
    if library == "clockbook" and isinstance(own := getattr(value, "fingerprint", None), str):
        yield own
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple | set | frozenset):
        yield from value
    elif inspect.ismethod(value):
        yield from (value.__func__, value.__self__)
    elif library == "clockbook" and hasattr(value, "__dict__"):
        for name, part in sorted(vars(value).items()):
            if not isinstance(getattr(type(value), name, None), functools.cached_property):
                yield name, part
    elif library in ("numpy", "pandas") and (parts := _array_parts(value)):
        yield from parts
    else:
        try:
            recipe = value.__reduce_ex__(4)
        except (TypeError, pickle.PicklingError) as error:
            raise Uncacheable(str(error)) from None
        yield from (list(part) if isinstance(part, Iterator) else part for part in recipe)


def _array_parts(value: Any) -> tuple[Any, ...]:
    """Take apart an array or a table, whatever its layout in memory. Anything else gives ()."""
    import numpy as np
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        kinds = set(value.dtypes)
        is_matrix = len(kinds) == 1 and isinstance(kinds.pop(), np.dtype)
        columns = value.to_numpy() if is_matrix else [column.array for _, column in value.items()]
        return value.index, value.columns, columns, value.attrs
    if isinstance(value, pd.Series):
        return value.index, value.name, value.array, value.attrs
    if isinstance(value, pd.MultiIndex):
        return tuple(value.get_level_values(level) for level in range(value.nlevels))
    if isinstance(value, pd.Index):
        return value.name, value.array
    if isinstance(value, pd.Categorical):
        return value.categories, value.ordered, value.codes
    if isinstance(value, pd.api.extensions.ExtensionArray):
        is_text = isinstance(value.dtype, pd.StringDtype)
        return str(value.dtype), repr(value.to_numpy().tolist()) if is_text else value.to_numpy()
    if type(value) in (np.ndarray, np.memmap):
        if value.dtype.hasobject or value.dtype.names:
            return str(value.dtype), value.tolist()
        # By column, which is how the matrices here lie, so that they are not copied.
        return str(value.dtype), value.shape, _hash(value.ravel(order="F").view(np.uint8))
    return (repr(value),) if value is pd.NA or isinstance(value, np.generic) else ()
