"""Functions of whole vectors that processors lack: exp, log, and a draw from weights."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from topictide.arrays import Floats
from topictide.compiled import helper
from topictide.model.lanes import (
    INT,
    LANES,
    VECTOR,
    call,
    instruction,
    lanes,
    larger,
    load,
    splat,
    spread,
)

_WHOLE = ir.VectorType(INT, LANES)
_LOG_2 = float(np.log(2))
_LEAST_EXPONENT = -27.0  # so that a product of two results is not denormal, and slow


def _all(value: float) -> Any:
    return ir.Constant(VECTOR, [float(np.float32(value))] * LANES)


def _all_whole(value: int) -> Any:
    return ir.Constant(_WHOLE, [value] * LANES)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """The highest power's coefficient comes first."""
    value = _all(coefficients[0])
    for coefficient in coefficients[1:]:
        value = call(builder, "llvm.fmuladd.v16f32", VECTOR, value, x, _all(coefficient))
    return value


def _exp(builder: Any, x: Any) -> Any:
    """2^n times a Taylor series for what is left."""
    least = _all(_LEAST_EXPONENT)
    x = builder.select(builder.fcmp_ordered(">", x, least), x, least)
    biased = builder.fptosi(_polynomial(builder, x, [1 / _LOG_2, 127.5]), _WHOLE)
    doublings = builder.sitofp(builder.sub(biased, _all_whole(127)), VECTOR)
    rest = builder.fsub(x, builder.fmul(doublings, _all(_LOG_2)))
    series = _polynomial(builder, rest, [1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1])
    return builder.fmul(series, builder.bitcast(builder.shl(biased, _all_whole(23)), VECTOR))


def _log(builder: Any, x: Any) -> Any:
    """The exponent, plus the series of 2 artanh((m - 1) / (m + 1)) for a mantissa m near 1."""
    bits = builder.bitcast(x, _WHOLE)
    root_of_half = int(np.sqrt(np.float32(0.5)).view(np.int32))
    exponent = builder.ashr(builder.sub(bits, _all_whole(root_of_half)), _all_whole(23))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _all_whole(23))), VECTOR)
    ratio = builder.fdiv(builder.fsub(mantissa, _all(1)), builder.fadd(mantissa, _all(1)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / 7, 2 / 5, 2 / 3, 2])
    whole = builder.fmul(builder.sitofp(exponent, VECTOR), _all(_LOG_2))
    return builder.fadd(whole, builder.fmul(ratio, series))


def _lane_at(builder: Any, weights: Any, fraction: Any) -> Any:
    """The lane with weight in which a fraction of all weight is reached; 0 if none has any."""
    running = weights
    for shift in (1, 2, 4, 8):
        mask = ir.Constant(_WHOLE, [LANES] * shift + list(range(LANES - shift)))
        running = builder.fadd(running, builder.shuffle_vector(running, _all(0), mask))
    total = spread(builder, builder.extract_element(running, INT(LANES - 1)))
    # A little short of the end, as each lane's sum is rounded in its own way.
    target = builder.fmul(total, builder.fmul(spread(builder, fraction), _all(1 - 2e-6)))
    reached = builder.and_(
        builder.fcmp_ordered(">=", running, target), builder.fcmp_ordered(">", weights, _all(0))
    )
    bits = builder.zext(builder.bitcast(reached, ir.IntType(LANES)), ir.IntType(64))
    first = builder.cttz(bits, ir.IntType(1)(0))
    return builder.and_(first, first.type(LANES - 1))


exp = instruction(lanes, _exp, 1)  # never less than e^-27; for arguments up to 80
log = instruction(lanes, _log, 1)  # -88 at 0
_lane = instruction(types.int64, _lane_at, 2)


@helper
def exp_digamma(x: Any) -> Any:
    """exp(digamma(x)): an expansion at x + 3, brought down by digamma(x + 1) = digamma(x) + 1/x."""
    one = splat(1.0)
    x = larger(x, splat(1e-6))
    middle = x + splat(2.5)
    inverse = one / middle
    above = middle + inverse * (splat(1 / 24) - inverse * inverse * splat(37 / 5760))
    second = x + one
    squared = second * second
    return above * exp((one - splat(3.0) * squared) / (x * second * (second + one)))


@helper
def draw(running: Floats, bits: np.uint64) -> int:
    """Draw a topic, given the running sums of the vectors of weights, and 48 random bits."""
    last, scale = len(running) - LANES, np.float32(2.0**-24)
    across = np.float32(np.int32(bits & np.uint64(0xFFFFFF)) + np.int32(1)) * scale
    down = np.float32(np.int32(bits >> np.uint64(40)) + np.int32(1)) * scale
    lane: int = _lane(load(running, last), across)
    target, passed = running[last + lane] * down, 0
    for k in range(0, last, LANES):
        passed += running[np.uint64(k + lane)] < target
    return passed * LANES + lane
