"""Random numbers for kernels. The state is one integer, so each document can have its own."""

import math

import numpy as np

from topictide.arrays import Array
from topictide.compiled import helper

_NEGLIGIBLE = 1e-12


@helper
def stream(seed: int, number: int) -> Array:
    """The state of one of a seed's many streams."""
    state = np.empty(1, np.uint64)
    state[0] = np.uint64(seed) + np.uint64(number)
    state[0] = random_bits(state)
    return state


@helper
def random_bits(state: Array) -> np.uint64:
    """SplitMix64, by Steele, Lea and Flood."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits: np.uint64 = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def _uniform(state: Array) -> float:
    return (float(np.int64(random_bits(state) >> np.uint64(12))) + 0.5) * 2.0**-52


@helper
def gamma(state: Array, shape: float) -> float:
    """Marsaglia and Tsang's method. Nothing is less than 1e-12, so that weights stay positive."""
    factor = 1.0
    if shape < 1:
        exponent = math.log(_uniform(state)) / shape
        if exponent < math.log(_NEGLIGIBLE):
            return _NEGLIGIBLE
        factor, shape = math.exp(exponent), shape + 1
    centre = shape - 1 / 3
    while True:
        x, y = 2 * _uniform(state) - 1, 2 * _uniform(state) - 1
        radius = x * x + y * y
        if radius >= 1:
            continue
        normal = x * math.sqrt(-2 * math.log(radius) / radius)
        root = 1 + normal / math.sqrt(9 * centre)
        cube, squared, height = root * root * root, normal * normal, _uniform(state)
        if root > 0 and (
            height < 1 - 0.0331 * squared * squared
            or math.log(height) < squared / 2 + centre * (1 - cube + math.log(cube))
        ):
            return max(factor * centre * cube, _NEGLIGIBLE)
