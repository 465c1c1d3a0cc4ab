"""Run independent tasks on this machine's cores, or on a Dask cluster.

The settings travel in the environment, which is how they reach each chapter's kernel.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from clockbook.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS_VARIABLE = "CLOCKBOOK_WORKERS"
SCHEDULER_VARIABLE = "CLOCKBOOK_SCHEDULER"
CONNECT_SECONDS = 10
MEMORY_BYTES = 3_000_000_000
"""What one chapter may take, with all of its threads."""


def n_workers() -> int:
    """Count the cores to use: ``$CLOCKBOOK_WORKERS``, or else all that this process may use."""
    if (setting := os.environ.get(WORKERS_VARIABLE, "")).isdecimal():
        return max(int(setting), 1)

    from joblib import cpu_count

    return cpu_count()


def map_tasks(
    function: Callable[[Item], Result], items: Iterable[Item], *, bytes_each: int = 0
) -> list[Result]:
    """Apply ``function`` to each item and return the results in the items' order.

    Tasks run in threads, so they should spend their time in compiled code. With
    ``$CLOCKBOOK_SCHEDULER`` set they run on that Dask cluster, and a lost worker's tasks are
    run again by the others. Locally, fewer threads are used if tasks of ``bytes_each`` would
    together pass `MEMORY_BYTES`.
    """
    from joblib import Parallel, delayed

    n_threads = min(n_workers(), max(MEMORY_BYTES // max(bytes_each, 1), 1))
    with _backend(os.environ.get(SCHEDULER_VARIABLE), n_threads):
        return Parallel()(delayed(function)(item) for item in items)


def check_scheduler(address: str) -> None:
    """Fail now, with the reason, if tasks could not be sent to ``address``."""
    import asyncio

    try:
        from distributed import rpc
    except ImportError:
        raise InputError('A scheduler needs Dask: run pip install ".[cluster]".') from None

    async def ask() -> None:
        async with rpc(address) as scheduler:
            await scheduler.identity()

    # Dask's own timeout waits for ever on a port that accepts a connection and stays silent.
    # A thread is used because a notebook already runs an event loop.
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(asyncio.run, asyncio.wait_for(ask(), CONNECT_SECONDS)).result()
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {address}. Check the address."
            ) from None


@contextmanager
def _backend(address: str | None, n_threads: int) -> Iterator[None]:
    from joblib import parallel_config

    if not address:
        with parallel_config(backend="threading", n_jobs=n_threads):
            yield
        return
    check_scheduler(address)

    from distributed import Client

    with Client(address), parallel_config(backend="dask", n_jobs=-1):
        yield
