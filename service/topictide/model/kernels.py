"""Inference with any method's step, and the default step: collapsed variational.

Matrices are word-major float32, with topics padded to whole vectors. A word's `likes` are its
probabilities under each topic, and are 0 in the padding.
"""

from typing import NamedTuple

import numpy as np

from topictide.arrays import Floats, Ints, Longs
from topictide.compiled import inlined, kernel
from topictide.model.lanes import (
    LANES,
    lane_sum,
    larger,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
)
from topictide.model.regularizers import Shape, thin_topics
from topictide.model.steps import Step, settle, settles

_WORDS_AHEAD = 8
_LEAD, _LONG_DOCUMENT = 0.6, 64  # of the last sweep's move; in distinct words


class Rows(NamedTuple):
    """Documents as sparse counts over the model's rows."""

    indptr: Longs
    rows: Ints
    counts: Floats


class Collapsed(NamedTuple):
    """The default step, which has no state."""


@settles(Collapsed)
def _settle(
    step: Step,
    number: int,
    likes: Floats,
    counts: Floats,
    alpha: Floats,
    sweeps: int,
    tolerance: float,
    totals: Floats,
    shares: Floats,
    norms: Floats,
    shape: Shape | None,
) -> None:
    """A word's share goes as (the topic likes it) x (the rest of the document likes the topic)."""
    width, size, zero = len(alpha), len(counts), splat(np.float32(0))
    # The totals creep toward their end, so each sweep starts a little further along. That ends if
    # they swing, as one word's own share makes them do in a short document.
    lead = _LEAD * min(1.0, size / _LONG_DOCUMENT) if tolerance else 0.0
    moves, last_moved = aligned(width), np.inf
    for sweep in range(sweeps):
        if shape is not None and shape.sparse_topics:
            thin_topics(totals, shape.sparse_topics, shape.background)
        elif sweep > 1:
            for k in range(0, width, LANES):
                store(totals, k, multiply_add(load(moves, k), splat(lead), load(totals, k)))
        for i in range(size):
            norm, row = zero, i * width
            if sweep == 0:
                for k in range(0, width, LANES):
                    share = load(likes, row + k) * (load(totals, k) + load(alpha, k))
                    store(shares, row + k, share)
                    norm = norm + share
            else:
                without = splat(-norms[i] * counts[i])
                for k in range(0, width, LANES):
                    rest = multiply_add(load(shares, row + k), without, load(totals, k))
                    share = load(likes, row + k) * (larger(rest, zero) + load(alpha, k))
                    store(shares, row + k, share)
                    norm = norm + share
            norms[i] = np.float32(1) / lane_sum(norm)
        moved = zero
        for k in range(0, width, LANES):
            even, odd = zero, zero  # two sums, so that no addition waits for the last
            for i in range(0, size - 1, 2):
                at = i * width + k
                even = multiply_add(load(shares, at), splat(norms[i] * counts[i]), even)
                odd = multiply_add(
                    load(shares, at + width), splat(norms[i + 1] * counts[i + 1]), odd
                )
            if size % 2:
                i = size - 1
                even = multiply_add(load(shares, i * width + k), splat(norms[i] * counts[i]), even)
            store(moves, k, even + odd - load(totals, k))
            moved = moved + larger(load(moves, k), zero)
            store(totals, k, even + odd)
        if lane_sum(moved) < tolerance:
            break
        lead, last_moved = lead * (lane_sum(moved) < last_moved), lane_sum(moved)


@inlined
def aligned(size: int) -> Floats:
    """Scratch space that starts on a cache line; a vector that straddles two costs double."""
    space = np.empty(size + LANES, np.float32)
    return space[(-np.int64(space.ctypes.data) % 64) // 4 :]


@inlined
def longest(indptr: Longs) -> int:
    most = 0
    for d in range(len(indptr) - 1):
        most = max(most, indptr[d + 1] - indptr[d])
    return most


@kernel
def infer(
    method: Step,
    documents: Rows,
    model: Floats,
    alpha: Floats,
    sweeps: int,
    tolerance: float,
    totals: Floats,
    shape: Shape | None,
) -> None:
    """Fill `totals` (zeros) with each document's tokens per topic, under the likes in `model`."""
    indptr, rows, counts = documents
    width, most = len(alpha), longest(indptr)
    likes, shares, norms = aligned(most * width), aligned(most * width), aligned(most)
    for d in range(len(indptr) - 1):
        start, end = indptr[d], indptr[d + 1]
        tokens = 0.0
        for i in range(end - start):
            tokens += counts[start + i]
            ahead = rows[min(start + i + _WORDS_AHEAD, len(rows) - 1)] * width
            for k in range(0, width, LANES):
                prefetch(model, ahead + k)
                store(likes, i * width + k, load(model, rows[start + i] * width + k))
        settle(
            method,
            0,
            likes,
            counts[start:end],
            alpha,
            sweeps,
            tolerance * tokens,
            totals[d],
            shares,
            norms,
            shape,
        )


@kernel
def posterior_means(totals: Floats, alpha: Floats) -> None:
    """Turn tokens per topic into mixtures, in place."""
    width = len(alpha)
    for at in range(0, len(totals) * width, width):
        whole = splat(np.float32(0))
        for k in range(0, width, LANES):
            store(totals, at + k, load(totals, at + k) + load(alpha, k))
            whole = whole + load(totals, at + k)
        for k in range(0, width, LANES):
            store(totals, at + k, load(totals, at + k) / splat(lane_sum(whole)))
