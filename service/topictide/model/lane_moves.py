"""Moving values between lanes, and vectors of 16 places: a matrix's columns, or its cells."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from topictide.model.lanes import (
    INT,
    LANES,
    VECTOR,
    call,
    instruction,
    lanes,
    shuffle,
    spread,
    vector_at,
)

FOUR = 4
_HAS_AVX_512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
PERMUTED_WIDTH = 256 if _HAS_AVX_512 else 0  # up to which `pick_from` on a whole row beats `pick`
_COLUMN_BITS = 12
_VALUE_BITS = (1 << 31) - (1 << _COLUMN_BITS)  # with no sign, so that even NaN ranks a real column
_WHOLE = ir.VectorType(INT, LANES)
_EACH, _ENDS = range(LANES), ("smin", "smax")


class _Places(types.Type):  # type: ignore[misc]
    pass


_places = _Places("places")
register_model(_Places)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WHOLE))


def _whole(builder: Any, value: Any) -> Any:
    return spread(builder, builder.trunc(value, INT), _WHOLE)


def _constant(values: Any) -> Any:
    return ir.Constant(_WHOLE, list(values))


def _per_sum(builder: Any, quotients: Any, counts: Any, at: Any, vectors: Any) -> None:
    """The four sums are made side by side, at a third of the cost of four `lane_sum`s."""

    def folded(left: Any, right: Any, first: list[int], second: list[int]) -> Any:
        halves = (
            shuffle(builder, left, [i + j for i in _EACH[::FOUR] for j in taken], right)
            for taken in (first, second)
        )
        return builder.fadd(*halves)

    a, b, c, d = (builder.extract_value(vectors, i) for i in range(FOUR))
    left, right = (folded(x, y, [0, 16, 1, 17], [2, 18, 3, 19]) for x, y in ((a, b), (c, d)))
    sums = folded(left, right, [0, 1, 16, 17], [2, 3, 18, 19])
    for half in (8, 4):
        sums = builder.fadd(*(shuffle(builder, sums, [*_EACH[i : i + half]]) for i in (0, half)))
    source, target = (
        builder.bitcast(builder.gep(each, [at]), sums.type.as_pointer())
        for each in (counts, quotients)
    )
    builder.store(builder.fdiv(builder.load(source, align=4), sums), target, align=4)


def _load_first(builder: Any, data: Any, at: Any, size: Any) -> Any:
    wanted = builder.icmp_signed("<", _constant(_EACH), _whole(builder, size))
    arguments = vector_at(builder, data, at), INT(4), wanted, VECTOR(None)
    return call(builder, "llvm.masked.load.v16f32.p0", VECTOR, *arguments)


def _exchange(builder: Any, keys: Any, far: int, run: int) -> Any:
    """A stage of a bitonic sort: runs of so many lanes rise and fall in turn."""
    other = shuffle(builder, keys, [i ^ far for i in _EACH])
    low, high = (call(builder, f"llvm.{name}.v16i32", _WHOLE, keys, other) for name in _ENDS)
    taken = [i + LANES * (bool(i & far) != bool(i & run)) for i in _EACH]
    return shuffle(builder, low, taken, high)


def _rank(builder: Any, best: Any, values: Any, first: Any) -> Any:
    """A key is a value with its column in place of its last bits, so no two are equal."""
    kept = builder.and_(builder.bitcast(values, _WHOLE), _constant([_VALUE_BITS] * LANES))
    keys = builder.or_(kept, builder.add(_whole(builder, first), _constant(_EACH)))
    for run in (2, 4, 8, 16):
        for far in (8, 4, 2, 1):
            keys = _exchange(builder, keys, far, run) if far < run else keys
    falling = shuffle(builder, keys, list(reversed(_EACH)))
    best = call(builder, "llvm.smax.v16i32", _WHOLE, best, falling)
    for far in (8, 4, 2, 1):
        best = _exchange(builder, best, far, LANES)
    return best


def _lane_by_lane(builder: Any, places: Any, read: Any) -> Any:
    picked = ir.Constant(VECTOR, ir.Undefined)
    for lane in map(INT, _EACH):
        picked = builder.insert_element(picked, read(builder.extract_element(places, lane)), lane)
    return picked


def _pick(builder: Any, data: Any, start: Any, columns: Any) -> Any:
    row = builder.gep(data, [start])
    return _lane_by_lane(builder, columns, lambda column: builder.load(builder.gep(row, [column])))


def _pick_from(builder: Any, picked: Any, values: Any, first: Any, columns: Any) -> Any:
    within = builder.and_(columns, _constant([LANES - 1] * LANES))
    is_here = builder.icmp_signed("==", builder.sub(columns, within), _whole(builder, first))
    if _HAS_AVX_512:  # LLVM does not find this instruction by itself
        moved = call(builder, "llvm.x86.avx512.permvar.sf.512", VECTOR, values, within)
    else:
        moved = _lane_by_lane(builder, within, lambda lane: builder.extract_element(values, lane))
    return builder.select(is_here, moved, picked)


def _append(builder: Any, data: Any, at: Any, vector: Any, marks: Any) -> Any:
    """As integers: without AVX-512, LLVM aborts on this instruction for floats."""
    chosen = builder.fcmp_ordered(">", marks, ir.Constant(VECTOR, None))
    arguments = builder.bitcast(vector, _WHOLE), chosen, ir.Constant(_WHOLE, ir.Undefined)
    moved = call(builder, "llvm.experimental.vector.compress.v16i32", _WHOLE, *arguments)
    builder.store(moved, builder.bitcast(builder.gep(data, [at]), _WHOLE.as_pointer()), align=4)
    number = builder.ctpop(builder.bitcast(chosen, ir.IntType(LANES)))
    return builder.add(at, builder.zext(number, at.type))


def _places_at(builder: Any, data: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), _WHOLE.as_pointer())


# `per_sum(quotients, counts, at, vectors)` sets, for each of four vectors, `quotients[at + i]` to
# `counts[at + i]` over its sum.
per_sum = instruction(types.void, _per_sum, 4)
# `load_first(array, at, size)` reads no more than so many lanes, and gives zeros for the rest.
load_first = instruction(lanes, _load_first, 3)
# `where_above(vector, values, bars)` is the vector where values > bars, and else 0.
where_above = instruction(
    lanes,
    lambda b, x, values, bars: b.select(b.fcmp_ordered(">", values, bars), x, VECTOR(None)),
    3,
)
# `append(array, at, vector, marks)` stores from `at` on the lanes whose marks are over 0, and
# gives the place after them. It spoils the rest of a vector's room.
append = instruction(types.int64, _append, 4)

# `rank(best, values, first)` keeps the 16 largest values so far, by their size alone.
# These are those of the columns from `first` on. It starts from `unranked()`.
unranked = instruction(_places, lambda _: _constant([-1] * LANES), 0)
rank = instruction(_places, _rank, 3)
ranked_columns = instruction(
    _places, lambda b, best: b.and_(best, _constant([(1 << _COLUMN_BITS) - 1] * LANES)), 1
)

load_places = instruction(_places, lambda b, *at: b.load(_places_at(b, *at), align=4), 2)
store_places = instruction(
    types.void, lambda b, data, at, places: b.store(places, _places_at(b, data, at), align=4), 3
)
shifted = instruction(_places, lambda b, places, by: b.add(places, _whole(b, by)), 2)

# `pick(array, start, columns)` loads `array[start + columns]`. `pick_from(picked, values, first,
# columns)` fills in those that are among the 16 values from column `first` on.
pick = instruction(lanes, _pick, 3)
pick_from = instruction(lanes, _pick_from, 4)
