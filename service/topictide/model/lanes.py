"""Vectors of 16 floats, and atomic counters, for kernels.

Left to itself, LLVM picks narrow vectors and reorders sums. These compile to whatever the
processor has (AVX-512, AVX2, NEON), and always add in one order, so results repeat exactly.
Arrays are C-contiguous and indexed as if flat, with no bounds checks.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature as _signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
INT = ir.IntType(32)
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def padded(topics: int) -> int:
    return -(-topics // LANES) * LANES


def instruction(result: Any, emit: Callable[..., Any], arity: int) -> Any:
    """A function for kernels whose code is `emit(builder, *arguments)`; arrays come as pointers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        value = emit(builder, *values)
        return context.get_dummy_value() if result == types.void else value

    # numba reads a function's arity from its signature.
    definitions: list[Callable[..., Any]] = [
        lambda _: (_signature(result), generate),
        lambda _, a: (_signature(result, a), generate),
        lambda _, a, b: (_signature(result, a, b), generate),
        lambda _, a, b, c: (_signature(result, a, b, c), generate),
        lambda _, a, b, c, d: (_signature(result, a, b, c, d), generate),
    ]
    return intrinsic(definitions[arity])


def vector_at(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), VECTOR.as_pointer())


def shuffle(builder: Any, vector: Any, taken: list[int], other: Any = None) -> Any:
    """Some of a vector's lanes; past its last come those of the `other`."""
    mask = ir.Constant(ir.VectorType(INT, len(taken)), taken)
    return builder.shuffle_vector(vector, vector if other is None else other, mask)


def spread(builder: Any, value: Any, kind: Any = VECTOR) -> Any:
    if value.type != kind.element:
        value = builder.fptrunc(value, kind.element)
    first = builder.insert_element(ir.Constant(kind, None), value, INT(0))
    return shuffle(builder, first, [0] * LANES)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in (8, 4, 2, 1):
        low, high = list(range(half)), list(range(half, 2 * half))
        vector = combine(shuffle(builder, vector, low), shuffle(builder, vector, high))
    return builder.extract_element(vector, INT(0))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _add_product(builder: Any, data: Any, index: Any, x: Any, y: Any) -> None:
    place = builder.gep(data, [builder.zext(index, ir.IntType(64))])
    builder.store(call(builder, "llvm.fmuladd.f32", x.type, x, y, builder.load(place)), place)


def _claim(builder: Any, data: Any, index: Any, ticket: Any) -> Any:
    following = builder.add(ticket, ticket.type(1))
    swapped = builder.cmpxchg(builder.gep(data, [index]), ticket, following, "acq_rel", "acquire")
    return builder.extract_value(swapped, 1)


load = instruction(lanes, lambda b, data, at: b.load(vector_at(b, data, at), align=4), 2)
store = instruction(
    types.void, lambda b, data, at, value: b.store(value, vector_at(b, data, at), align=4), 3
)
splat = instruction(lanes, spread, 1)
lane_sum = instruction(types.float32, lambda b, x: _fold(b, x, b.fadd), 1)
lane_max = instruction(types.float32, lambda b, x: _fold(b, x, partial(_larger, b)), 1)
larger = instruction(lanes, _larger, 2)
multiply_add = instruction(
    lanes, lambda b, x, y, z: call(b, "llvm.fmuladd.v16f32", VECTOR, x, y, z), 3
)
less = instruction(  # x - y * z
    lanes, lambda b, x, y, z: call(b, "llvm.fmuladd.v16f32", VECTOR, b.fneg(y), z, x), 3
)
# `add_product(array, at, x, y)` adds x * y to one float. `at` is a uint32.
add_product = instruction(types.void, _add_product, 4)
prefetch = instruction(
    types.void,
    lambda b, data, at: call(
        b, "llvm.prefetch.p0", ir.VoidType(), b.gep(data, [at]), INT(0), INT(3), INT(1)
    ),
    2,
)


# On arrays of int64. `claim(counters, i, n)` moves counter i from n to n + 1, if it is still n.
peek = instruction(
    types.int64, lambda b, data, at: b.load_atomic(b.gep(data, [at]), "acquire", 8), 2
)
claim = instruction(types.boolean, _claim, 3)
increment = instruction(
    types.void,
    lambda b, data, at: b.atomic_rmw("add", b.gep(data, [at]), ir.IntType(64)(1), "acq_rel"),
    2,
)
yield_core = instruction(types.void, lambda b: call(b, "sched_yield", INT), 0)


def _define_operator(symbol: Callable[[Any, Any], Any], name: str) -> None:
    type_callable(symbol)(lambda _: lambda x, y: lanes if x == y == lanes else None)
    lower_builtin(symbol, lanes, lanes)(lambda _, builder, __, xy: getattr(builder, name)(*xy))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
