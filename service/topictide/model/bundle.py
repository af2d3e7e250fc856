"""A few documents' way to their shares, in passes over all their words.

Words go four at a time, and no pass stops at a document's end. So the processor neither waits for
a sum nor mispredicts the end of a short loop. Loops over a row use `while`, since numba's `range`
costs more to set up than such a loop takes.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from topictide.arrays import Floats, Ints, Longs
from topictide.compiled import inlined
from topictide.model.crew import MOST_IN_A_TASK
from topictide.model.kernels import Rows
from topictide.model.lane_moves import (
    FOUR,
    PERMUTED_WIDTH,
    load_first,
    load_places,
    per_sum,
    pick,
    pick_from,
    rank,
    ranked_columns,
    store_places,
    unranked,
)
from topictide.model.lanes import LANES, larger, less, load, multiply_add, splat, store
from topictide.model.ledger import blank
from topictide.model.rows import MOST_WORDS

BUNDLE_WORDS = 128  # a bundle ends once it has so many, which keeps it in the nearest caches


class Bundle(NamedTuple):
    """One thread's scratch space. Each document is filled up to fours, with words of count 0."""

    # For all of a task's documents:
    starts: Longs
    pulls: Floats  # documents x width: alpha, and any guess
    looks: Floats  # documents x width
    alphas: Floats  # documents x shortlist
    # For all of their words:
    owners: Ints  # for each four, their document
    rows: Ints
    counts: Floats
    scales: Floats  # which turn a word's shares into its tokens per topic
    # For the words at hand:
    wide: Floats  # their likes: words x width
    likes: Floats  # words x shortlist
    shares: Floats  # words x shortlist

    @classmethod
    def of(cls, width: int) -> Self:
        """It takes no memory until it is used."""
        documents, at_hand = MOST_IN_A_TASK, BUNDLE_WORDS + MOST_WORDS
        pulls, looks, alphas = blank(3, documents * width, crowded=0)
        owners, rows, counts, scales = blank(4, documents * MOST_WORDS + LANES, crowded=0)
        wide, likes, shares = (blank(1, at_hand * n, crowded=0)[0] for n in (width, LANES, LANES))
        by_word = owners.view(np.int32), rows.view(np.int32), counts, scales
        starts = np.zeros(documents + 1, np.int64)
        return cls(starts, pulls, looks, alphas, *by_word, wide, likes, shares)


@inlined
def lay_out(bundle: Bundle, documents: Rows, begin: int, size: int) -> None:
    at = 0
    for d in range(size):
        start, i = documents.indptr[np.uint64(begin + d)], 0
        words = documents.indptr[np.uint64(begin + d + 1)] - start
        while i < words:
            store(bundle.rows, at + i, load_first(documents.rows, start + i, words - i))
            store(bundle.counts, at + i, load_first(documents.counts, start + i, words - i))
            for j in range(LANES // FOUR):
                bundle.owners[np.uint64((at + i) // FOUR + j)] = d
            i += LANES
        at += (words + FOUR - 1) & -FOUR
        bundle.starts[np.uint64(d + 1)] = at


@inlined
def look(bundle: Bundle, first: int, last: int, start: int, width: int) -> None:
    """Add what some words say, each taken by itself, but for the factor `pulls`.

    Their likes are those from `start` on.
    """
    likes, looks, at = bundle.wide, bundle.looks, start
    for word in range(first, last, FOUR):
        its, k = bundle.owners[np.uint64(word // FOUR)] * width, 0
        a = b = c = d = splat(np.float32(0))
        while k < width:
            pull = load(bundle.pulls, its + k)
            a = multiply_add(load(likes, at + k), pull, a)
            b = multiply_add(load(likes, at + width + k), pull, b)
            c = multiply_add(load(likes, at + 2 * width + k), pull, c)
            d = multiply_add(load(likes, at + 3 * width + k), pull, d)
            k += LANES
        per_sum(bundle.scales, bundle.counts, word, (a, b, c, d))
        at += FOUR * width
    at = start
    for word in range(first, last, FOUR):
        its, k = bundle.owners[np.uint64(word // FOUR)] * width, 0
        while k < width:
            said = _scaled_sum(likes, at + k, width, bundle.scales, word)
            store(looks, its + k, load(looks, its + k) + said)
            k += LANES
        at += FOUR * width


@inlined
def choose(bundle: Bundle, d: int, alpha: Floats, lists: Ints, totals: Floats) -> None:
    """Put the columns that are heaviest in a document's look on its list, with their tokens."""
    best, width, k = unranked(), len(alpha), 0
    while k < width:
        tokens = load(bundle.looks, d * width + k) * load(bundle.pulls, d * width + k)
        store(bundle.looks, d * width + k, tokens)
        best = rank(best, tokens, k)
        k += LANES
    columns = ranked_columns(best)
    store_places(lists, d * LANES, columns)
    store(bundle.alphas, d * LANES, pick(alpha, 0, columns))
    store(totals, d * LANES, pick(bundle.looks, d * width, columns))


@inlined
def narrow(bundle: Bundle, first: int, last: int, lists: Ints, width: int) -> None:
    """Keep each word's likes for its document's shortlist alone."""
    wide, at, into = bundle.wide, 0, 0
    for word in range(first, last, FOUR):
        columns, k = load_places(lists, bundle.owners[np.uint64(word // FOUR)] * LANES), 0
        a = b = c = d = zero = splat(np.float32(0))
        if width <= PERMUTED_WIDTH:
            while k < width:
                a = pick_from(a, load(wide, at + k), k, columns)
                b = pick_from(b, load(wide, at + width + k), k, columns)
                c = pick_from(c, load(wide, at + 2 * width + k), k, columns)
                d = pick_from(d, load(wide, at + 3 * width + k), k, columns)
                k += LANES
        else:
            a, b = pick(wide, at, columns), pick(wide, at + width, columns)
            c, d = pick(wide, at + 2 * width, columns), pick(wide, at + 3 * width, columns)
        _store_four(bundle.likes, into, a, b, c, d)
        _store_four(bundle.shares, into, zero, zero, zero, zero)
        at, into = at + FOUR * width, into + FOUR * LANES


@inlined
def sweep(bundle: Bundle, first: int, last: int, totals: Floats) -> None:
    """One of `Collapsed`. In two passes, so that nothing waits for a division."""
    at = 0
    for word in range(first, last, FOUR):
        its = bundle.owners[np.uint64(word // FOUR)] * LANES
        alpha = load(bundle.alphas, its)
        pull = load(totals, its) + alpha
        a = _share(bundle, word, at, pull, alpha)
        b = _share(bundle, word + 1, at + LANES, pull, alpha)
        c = _share(bundle, word + 2, at + 2 * LANES, pull, alpha)
        d = _share(bundle, word + 3, at + 3 * LANES, pull, alpha)
        _store_four(bundle.shares, at, a, b, c, d)
        per_sum(bundle.scales, bundle.counts, word, (a, b, c, d))
        at += FOUR * LANES
    running, before, at = splat(np.float32(0)), -1, 0
    for word in range(first, last, FOUR):
        its = bundle.owners[np.uint64(word // FOUR)] * LANES
        tokens = _scaled_sum(bundle.shares, at, LANES, bundle.scales, word)
        running = multiply_add(running, splat(np.float32(its == before)), tokens)
        store(totals, its, running)
        before, at = its, at + FOUR * LANES


@inlined
def _share(bundle: Bundle, word: int, at: int, pull: Any, alpha: Any) -> Any:
    rest = less(pull, load(bundle.shares, at), splat(bundle.scales[np.uint64(word)]))
    return load(bundle.likes, at) * larger(rest, alpha)


@inlined
def _scaled_sum(values: Floats, at: int, apart: int, scales: Floats, word: int) -> Any:
    """Of four words' vectors."""
    a, b = splat(scales[np.uint64(word)]), splat(scales[np.uint64(word + 1)])
    c, d = splat(scales[np.uint64(word + 2)]), splat(scales[np.uint64(word + 3)])
    one = multiply_add(load(values, at), a, load(values, at + apart) * b)
    return one + multiply_add(load(values, at + 2 * apart), c, load(values, at + 3 * apart) * d)


@inlined
def _store_four(target: Floats, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(target, at, a)
    store(target, at + LANES, b)
    store(target, at + 2 * LANES, c)
    store(target, at + 3 * LANES, d)
