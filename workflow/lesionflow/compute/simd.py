"""Four doubles that compiled code treats as one value, with `+`, `*` and `/` lane by lane.

Numba vectorises only a simple innermost loop. These few operations let a loop keep a whole
tile in registers instead. LLVM maps them to whatever the processor has (SSE, AVX, NEON).
Nothing here checks bounds: pad the last axis of an array to a multiple of `LANES`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = Lanes()


def round_up(length: int, multiple: int = LANES) -> int:
    return -(-length // multiple) * multiple


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros placed so that no load straddles two cache lines."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES)
    skip = -memory.ctypes.data // memory.itemsize % LANES
    return memory[skip : skip + size].reshape(shape)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `array[index]`, for an operation whose first arguments are those two."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _repeat(builder: Any, number: Any) -> Any:
    vector = ir.Constant(_VECTOR, None)
    for lane in range(LANES):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


@intrinsic
def broadcast_scalar(_: Any, number: Any) -> Any:
    """One number in every lane."""
    return _lanes(types.float64), lambda context, builder, sig, args: _repeat(builder, args[0])


@intrinsic
def broadcast_load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, args)))

    return _lanes(array, index), emit


@intrinsic
def vector_load(_: Any, array: Any, index: Any) -> Any:
    """The four numbers that start at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return _lanes(array, index), emit


@intrinsic
def vector_store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write four numbers, starting at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return types.void(array, index, _lanes), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, as one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        name = f"llvm.fmuladd.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _lanes(_lanes, _lanes, _lanes), emit


@intrinsic
def vector_max(_: Any, a: Any, b: Any) -> Any:
    """The larger value in each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _lanes(_lanes, _lanes), emit


@intrinsic
def compare_greater_mask(_: Any, a: Any, b: Any) -> Any:
    """An integer whose bit `i` says whether `a > b` in lane `i`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_lanes, _lanes), emit


@intrinsic
def extract_lane(_: Any, value: Any, index: Any) -> Any:
    """The number in one lane."""
    signature = types.float64(_lanes, types.int64)
    return signature, lambda context, builder, sig, args: builder.extract_element(*args)


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanes(a, b), lambda ctx, builder, sig, args: getattr(builder, instruction)(*args)

    @overload(symbol)
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba wants the two signatures identical
        return (lambda a, b: apply(a, b)) if a == b == _lanes else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
