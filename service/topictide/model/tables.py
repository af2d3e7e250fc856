"""The model as learning kernels read it."""

from typing import Any, NamedTuple

import numpy as np

from topictide.arrays import Bytes, Doubles, Floats, Ints, Longs
from topictide.compiled import inlined, kernel
from topictide.model.lanes import (
    LANES,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
)
from topictide.model.regularizers import Shape, regularize
from topictide.model.steps import Step, like_of

GRAIN = 0.08  # of a token: a smaller share is either raised to this or dropped
_WORDS_AHEAD = 16


class Schedule(NamedTuple):
    """A run of steps. Step s covers the documents from `starts[s]` to `starts[s + 1]`."""

    starts: Longs
    own_scales: Doubles  # turns the stored `own` into counts, before each step
    own_weights: Doubles  # with which each step's shares are added to the stored `own`
    sweeps: int
    grain: float = GRAIN  # on a shortlist


class Tables(NamedTuple):
    """The model as the steps see it: its counts are the sum of three matrices, each scaled.

    Totals, terms and sizes have a row for each kind of token, which is normalised on its own.
    """

    own: Floats
    own_totals: Doubles
    recent: Floats
    recent_scale: float  # 0 while there is no past
    lasting: Floats
    lasting_scale: float
    past_totals: Doubles  # of the last two, scaled
    kinds: Bytes  # by row
    terms: Floats  # kinds x 2 x width, for the coming step: likes = counts * [0] + [1]
    sizes: Floats  # each topic's share, for the coming step
    tokens: Doubles  # by kind, for the coming step
    alpha: Floats
    betas: Doubles  # by kind
    openness: Doubles  # for each topic, a factor on beta
    words: Longs  # in use, by kind
    even_prior: bool = False


@inlined
def gather(
    method: Step,
    tables: Tables,
    own_scale: float,
    rows: Ints,
    words: tuple[int, int],
    likes: Floats,
    into: int,
    shape: Shape | None,
) -> None:
    """Work out the likes of a range of `rows`, into `likes` from `into` on."""
    own, recent, lasting, kinds = tables.own, tables.recent, tables.lasting, tables.kinds
    width, has_past = len(tables.alpha), tables.recent_scale > 0
    from_own = splat(own_scale)
    from_recent, from_lasting = splat(tables.recent_scale), splat(tables.lasting_scale)
    at, (first, last) = into, words
    for word in range(first, last):
        row = rows[np.uint64(word)]
        ahead = rows[np.uint64(min(word + _WORDS_AHEAD, len(rows) - 1))] * width
        start, terms_at, k = row * width, 2 * width * kinds[np.uint32(row)], 0
        while k < width:
            prefetch(own, ahead + k)
            count = load(own, start + k) * from_own
            if has_past:
                prefetch(recent, ahead + k)
                prefetch(lasting, ahead + k)
                count = multiply_add(load(recent, start + k), from_recent, count)
                count = multiply_add(load(lasting, start + k), from_lasting, count)
            if shape is None:
                count = _like(method, count, tables.terms, terms_at + k, width)
            store(likes, at + k, count)
            k += LANES
        at += width
    if shape is not None:
        theirs, its_rows = likes[into:], rows[first:last]
        regularize(shape, theirs, its_rows, kinds, tables.sizes, tables.tokens, tables.words)
        for j in range(last - first):
            terms_at = 2 * width * kinds[its_rows[j]]
            for k in range(0, width, LANES):
                like = _like(method, load(theirs, j * width + k), tables.terms, terms_at + k, width)
                store(theirs, j * width + k, like)


@inlined
def _like(method: Step, count: Any, terms: Floats, at: int, width: int) -> Any:
    per_count = load(terms, at)
    return like_of(method, multiply_add(count, per_count, load(terms, at + width)), per_count)


@kernel
def set_terms(tables: Tables, own_scale: float) -> None:
    """Each topic gets the prior in proportion to its size; an equal prior starves small ones."""
    topics = len(tables.openness)
    for kind in range(len(tables.words)):
        past, own, beta = tables.past_totals[kind], tables.own_totals[kind], tables.betas[kind]
        mean = 1.0
        for k in range(topics):
            mean += (past[k] + own_scale * own[k]) / topics
        tables.tokens[kind] = mean * topics
        smoothed = mean + beta * tables.words[kind]
        for k in range(topics):
            total = past[k] + own_scale * own[k] + 1
            tables.terms[kind, 0, k] = mean / total / smoothed
            tables.terms[kind, 1, k] = tables.openness[k] * beta / smoothed
            if tables.even_prior:
                tables.terms[kind, 0, k] = 1 / max(total - 1 + beta * tables.words[kind], 1)
                tables.terms[kind, 1, k] = tables.openness[k] * beta * tables.terms[kind, 0, k]
            tables.sizes[kind, k] = total / (mean * topics)
