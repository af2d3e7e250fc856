"""Tests on 64 bytes at once, for kernels. A mask's bit i is the answer for byte i.

These compile to whatever vectors the processor has. There are no bounds checks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from topictide.arrays import Bytes
from topictide.compiled import inlined

BLOCK = 64
PADDING = b" " * BLOCK  # must follow the last byte that matters
ONE = np.uint64(1)
_BYTES = ir.VectorType(ir.IntType(8), BLOCK)
_instruction: Callable[[Any], Callable[..., Any]] = intrinsic


def _splat(builder: Any, value: Any) -> Any:
    byte, lane = builder.trunc(value, _BYTES.element), ir.IntType(32)
    first = builder.insert_element(ir.Constant(_BYTES, None), byte, lane(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(lane, BLOCK), None))


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """From the array and the place that are the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    place = builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())
    return builder.load(place, align=1)


@_instruction
def within(_: Any, source: Any, at: Any, least: Any, most: Any) -> Any:
    """Which bytes from `at` on are from `least` to `most`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        low, high = (_splat(builder, each) for each in arguments[2:])
        above = builder.sub(_load(context, builder, signature, arguments, _BYTES), low)
        inside = builder.icmp_unsigned("<=", above, builder.sub(high, low))
        return builder.bitcast(inside, ir.IntType(BLOCK))

    return types.uint64(source, types.int64, types.int64, types.int64), generate


@_instruction
def octet(_: Any, source: Any, at: Any) -> Any:
    """Eight bytes from `at` on, as one number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, ir.IntType(64))

    return types.uint64(source, types.int64), generate


@_instruction
def ones(_: Any, mask: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(*arguments)


@inlined
def before_first(mask: np.uint64) -> np.uint64:
    """The bits below the lowest that is set. Their number is its place."""
    return ~mask & (mask - ONE)


@inlined
def first(size: int) -> np.uint64:
    """The first `size` bits, which may be more than there are."""
    return ~np.uint64(0) >> np.uint64(BLOCK - min(size, BLOCK))


@inlined
def letters(source: Bytes, at: int) -> np.uint64:
    """Those of ASCII, in either case."""
    found: np.uint64 = within(source, at, 0x61, 0x7A) | within(source, at, 0x41, 0x5A)
    return found
