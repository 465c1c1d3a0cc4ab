"""What the compiled read kernels share: their compiler settings and a few bit operations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

# Kernels fill arrays that NumPy made and allocate nothing, so they can do without numba's
# reference counts. That speeds up compiling, and makes a call between two free.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
kernel = njit(**_OPTIONS)

ONE = np.uint64(1)


@intrinsic
def _population(context: Any, word: Any) -> tuple[Any, Callable]:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def _compare_64(context: Any, text: Any, first: Any, letter: Any) -> tuple[Any, Callable]:
    def generate(target: Any, builder: ir.IRBuilder, _: Any, args: tuple) -> ir.Value:
        block = ir.VectorType(ir.IntType(8), 64)
        address = builder.gep(target.make_array(text)(target, builder, args[0]).data, [args[1]])
        letters = builder.load(builder.bitcast(address, block.as_pointer()), align=1)
        single = builder.insert_element(block(None), args[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", letters, wanted), ir.IntType(64))

    return types.uint64(text, types.intp, types.uint8), generate


@intrinsic
def _load_8(context: Any, text: Any, first: Any) -> tuple[Any, Callable]:
    def generate(target: Any, builder: ir.IRBuilder, _: Any, args: tuple) -> ir.Value:
        address = builder.gep(target.make_array(text)(target, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(text, types.intp), generate


@kernel
def word_at(text: np.ndarray, first: int) -> np.uint64:
    """Load ``text[first:first + 8]``, the first byte lowest. All 8 must exist."""
    return _load_8(text, first)  # type: ignore[call-arg]


@kernel
def find_letter(text: np.ndarray, first: int, letter: int) -> np.uint64:
    """Set bit ``k`` of a word where ``text[first + k]`` is ``letter``, comparing 64 bytes at once.

    All 64 must exist. LLVM turns this into whatever vector instructions the machine has.
    """
    return _compare_64(text, first, np.uint8(letter))  # type: ignore[call-arg]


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
