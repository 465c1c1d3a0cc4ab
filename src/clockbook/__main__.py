"""The ``clockbook`` program, also run as ``python -m clockbook``."""

import gc
import os


def run() -> int:
    """Set the process up for a short life, which saves a third of its start-up, and run it."""
    # No command multiplies large matrices in this process, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects are the libraries' own, and the collector would walk them again and again.
    gc.set_threshold(200_000)

    from clockbook.cli import main

    code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(run())
