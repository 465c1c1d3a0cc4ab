"""Execute a notebook with papermill, in a kernel of this very environment."""

import logging
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import papermill
import psutil
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from clockbook.errors import BuildError, InputError, Unsupported

LAUNCHER = "ipykernel_launcher"
START_SECONDS = 300
MAX_SOCKET_FOLDER_BYTES = 75
# A kernel may have another working directory, so these must not be relative.
_PLACES = ("CLOCKBOOK_CACHE", "CLOCKBOOK_DATA")
# Chapters already fill the cores, and one thread keeps the last digits the same on any of them.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# papermill logs the death of every kernel, even of those that we stop. Real failures are raised.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class _OwnKernel(KernelSpecManager):
    """Ignore installed kernelspecs: a ``python3`` elsewhere would run another environment."""

    environment: Mapping[str, str]

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        # Quiet, because a kernel logs as an error the interrupt that comes with every shutdown.
        quiet = "--IPKernelApp.log_level=CRITICAL"
        # Imports make many small objects, and collecting them less often saves a third of a second.
        calm = "--IPKernelApp.code_to_run=__import__('gc').set_threshold(100_000)"
        argv = [sys.executable, "-m", LAUNCHER, "-f", "{connection_file}", quiet, calm]
        # Jupyter substitutes variables in these values.
        env = {key: value.replace("$", "$$") for key, value in self.environment.items()}
        return KernelSpec(argv=argv, env=env, language="python")


def execute(
    notebook: Path,
    parameters: dict[str, Any],
    environment: Mapping[str, str],
    *,
    cwd: Path | None = None,
    name_cell: bool = False,
) -> None:
    """Run ``notebook`` in place, raising again any input error that it raised."""
    with tempfile.TemporaryDirectory(dir=_socket_folder()) as scratch:
        kernels, address = _OwnKernel(), f"{scratch}/k"
        places = {k: str(Path(os.environ[k]).absolute()) for k in _PLACES if os.environ.get(k)}
        kernels.environment = {**ONE_THREAD, **places, "IPYTHONDIR": scratch, **environment}

        class Manager(AsyncKernelManager):
            def __init__(self, **options: Any) -> None:
                # Unlike ports, sockets on disk cannot collide, and other users cannot listen in.
                sockets = {"transport": "ipc", "ip": address} if os.name == "posix" else {}
                super().__init__(kernel_spec_manager=kernels, **sockets, **options)

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                # papermill's own cwd moves the whole process, which runs other chapters too.
                await super().start_kernel(**options | ({"cwd": str(cwd)} if cwd else {}))

        try:
            papermill.execute_notebook(
                _literal(notebook),
                _literal(notebook),
                kernel_name="python3",
                language="python",
                parameters=parameters,
                kernel_manager_class=Manager,
                start_timeout=START_SECONDS,
                progress_bar=False,
                request_save_on_cell_execute=False,
                autosave_cell_every=0,
            )
        except papermill.PapermillExecutionError as error:
            kind, _, message = "".join(error.traceback).partition(": ")
            if kind == "Unsupported":
                raise Unsupported(message) from None
            cell = error.source.strip().splitlines()[0]
            if kind == "InputError":
                place = f" It arose in the cell that starts {cell!r}." if name_cell else ""
                raise InputError(message + place) from None
            problem = f"{error.ename}: {' '.join(error.evalue.split())}"
            raise BuildError(f"{problem}, in the cell that starts {cell!r}") from error
        except RuntimeError as error:
            raise BuildError(f"its kernel stopped, perhaps for lack of memory ({error})") from error


def _socket_folder() -> str:
    """Choose a temporary folder that leaves room in the hundred bytes of a socket's path."""
    usual = tempfile.gettempdir()
    is_long = len(os.fsencode(usual)) > MAX_SOCKET_FOLDER_BYTES
    return "/tmp" if os.name == "posix" and is_long else usual


def _literal(path: Path) -> str:
    """Keep papermill from reading braces in a path as placeholders."""
    return str(path).replace("{", "{{").replace("}", "}}")


def kill_kernels() -> None:
    """Stop the kernels that this process started. If it is killed, they notice and exit."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if LAUNCHER in child.cmdline():
                child.kill()
