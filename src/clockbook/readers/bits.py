"""What the compiled read kernels share: their compiler settings and a few bit operations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

kernel = njit(cache=True, nogil=True, error_model="numpy")

ONE = np.uint64(1)


@intrinsic
def _population(context: Any, word: Any) -> tuple[Any, Callable]:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@kernel
def popcount(word: np.uint64) -> int:
    """Count the set bits, in one machine instruction."""
    return _population(word)  # type: ignore[call-arg]


@kernel
def lowest_bit(word: np.uint64) -> int:
    """Locate the lowest set bit; 64 when there is none."""
    return popcount(~word & (word - ONE))


@kernel
def mix(digest: np.uint64, value: int | np.integer) -> np.uint64:
    """Fold one value into a hash."""
    digest = (digest ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return digest ^ (digest >> np.uint64(29))
