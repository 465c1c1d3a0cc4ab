"""Sixteen floats that compiled code adds, subtracts and multiplies as one.

Numba turns only long loops into vector instructions. A loop over a few training sets, inside a
loop over samples, runs several times faster when it is written with these. LLVM maps them onto
whatever vectors the processor has.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, overload, register_model

N_LANES = 16
_intrinsic: Any = intrinsic  # Its annotations do not describe calls from compiled code.


class Lanes(types.Type):
    """Numba's type for `N_LANES` floats."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Vector(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, N_LANES))


@njit(cache=True, nogil=True)
def new_table(n_rows: int, like: np.ndarray) -> np.ndarray:
    """Make a table of zeros whose rows start on cache lines, and so take one access each."""
    room = np.zeros((n_rows + 1) * N_LANES, dtype=like.dtype)
    start = (64 - np.int64(room.ctypes.data % 64)) % 64 // room.itemsize
    return room[start : start + n_rows * N_LANES].reshape(n_rows, N_LANES)


def _address(context: Any, builder: Any, table: types.Array, args: Any) -> ir.Value:
    data = context.make_array(table)(context, builder, args[0]).data
    vector = context.get_value_type(Lanes(table.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [args[1]])


@_intrinsic
def load(_: Any, table: types.Array, row: types.Integer) -> Any:
    """Read a row of a C-ordered table that has `N_LANES` columns."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> ir.Value:
        return builder.load(_address(context, builder, table, args), align=4)

    return Lanes(table.dtype)(table, types.intp), emit


@_intrinsic
def store(_: Any, table: types.Array, row: types.Integer, lanes: Lanes) -> Any:
    """Write such a row."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, table, args), align=4)

    return types.void(table, types.intp, Lanes(table.dtype)), emit


def _define(operation: Any, instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, left: Lanes, right: Lanes) -> Any:
        return left(left, left), lambda _, builder, __, args: getattr(builder, instruction)(*args)

    @overload(operation, strict=False)
    def on_lanes(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
