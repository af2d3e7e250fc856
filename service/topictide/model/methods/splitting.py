"""What the steps share that split all of a document's words by one mixture."""

import numpy as np

from topictide.arrays import Floats
from topictide.compiled import helper
from topictide.model.lanes import LANES, lane_sum, larger, load, multiply_add, splat, store
from topictide.model.regularizers import Shape, thin_topics


@helper
def split(likes: Floats, counts: Floats, mixture: Floats, totals: Floats, norms: Floats) -> float:
    """Split each word as likes x mixture, into `totals`. Returns how many tokens moved."""
    width, zero = len(totals), splat(0.0)
    for i in range(len(counts)):
        norm = zero
        for k in range(0, width, LANES):
            norm = multiply_add(load(likes, i * width + k), load(mixture, k), norm)
        norms[i] = np.float32(1) / lane_sum(norm)
    moved = zero
    for k in range(0, width, LANES):
        total, weight = zero, load(mixture, k)
        for i in range(len(counts)):
            share = load(likes, i * width + k) * weight
            total = multiply_add(share, splat(norms[i] * counts[i]), total)
        moved = moved + larger(total - load(totals, k), zero)
        store(totals, k, total)
    return float(lane_sum(moved))


@helper
def thin(totals: Floats, shape: Shape | None) -> None:
    if shape is not None and shape.sparse_topics:
        thin_topics(totals, shape.sparse_topics, shape.background)


@helper
def keep_shares(likes: Floats, words: int, mixture: Floats, shares: Floats) -> None:
    """The shares that the last `split` stood for."""
    width = len(mixture)
    for row in range(0, words * width, width):
        for k in range(0, width, LANES):
            store(shares, row + k, load(likes, row + k) * load(mixture, k))
