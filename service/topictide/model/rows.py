"""Reshaping sparse documents: mapping their words to rows, reordering and cutting them."""

import numpy as np

from topictide.arrays import Bools, Bytes, Doubles, Floats, Ints, Longs
from topictide.compiled import kernel
from topictide.model.kernels import Rows
from topictide.model.lane_moves import load_first
from topictide.model.lanes import LANES, lane_sum, splat, store
from topictide.text.counts import Counts
from topictide.text.modalities import Modalities

# A document's first so many distinct known words stand for it, which bounds the kernels' scratch.
MOST_WORDS = 4096
# While learning, no word counts more often than this in one document, and no document for more
# tokens, so that one huge or repetitive document cannot take over a topic.
MOST_REPEATS, MOST_TOKENS = 12, 1000


def known_rows(counts: Counts, row_of: Ints, for_learning: bool) -> Rows:
    """The documents without the words whose row is -1."""
    repeats, tokens = (MOST_REPEATS, MOST_TOKENS) if for_learning else (np.inf, np.inf)
    limits = float(repeats), float(tokens)
    return Rows(*_map(counts.indptr, counts.indices, counts.values, row_of, *limits))


@kernel
def known_tokens(indptr: Longs, indices: Ints, values: Floats, row_of: Ints) -> Longs:
    """For each document, its tokens that have a row, and those that have none: 2 x documents."""
    tokens = np.zeros((2, len(indptr) - 1), np.int64)
    for d in range(len(indptr) - 1):
        for i in range(indptr[d], indptr[d + 1]):
            tokens[int(row_of[indices[i]] < 0), d] += int(values[i])
    return tokens


def weighted(documents: Rows, kinds: Bytes, modalities: Modalities) -> Rows:
    """Each token counts for its modality's weight."""
    if not modalities.given:
        return documents
    return documents._replace(counts=documents.counts * modalities.weights[kinds[documents.rows]])


def only_entries(documents: Rows, kept: Bools) -> Rows:
    indptr = np.append(0, np.cumsum(kept))[documents.indptr]
    return Rows(indptr, documents.rows[kept], documents.counts[kept])


def span(documents: Rows, first: int, last: int) -> Rows:
    start, end = documents.indptr[first], documents.indptr[last]
    indptr = documents.indptr[first : last + 1] - start
    return Rows(indptr, documents.rows[start:end], documents.counts[start:end])


@kernel
def tokens_before(indptr: Longs, counts: Floats) -> Doubles:
    """The running total of tokens at each document's start, and at the end."""
    before = np.empty(len(indptr), np.float64)
    before[0] = total = 0.0
    for d in range(len(indptr) - 1):
        tokens, at, end = splat(np.float32(0)), indptr[d], indptr[d + 1]
        while at < end:
            tokens, at = tokens + load_first(counts, at, end - at), at + LANES
        total += float(lane_sum(tokens))
        before[d + 1] = total
    return before


def take(documents: Rows, order: Longs) -> Rows:
    return Rows(*_take(*documents, order))


@kernel
def _take(starts: Longs, words: Ints, values: Floats, order: Longs) -> tuple[Longs, Ints, Floats]:
    indptr = np.empty(len(order) + 1, np.int64)
    indptr[0] = 0
    for d in range(len(order)):
        indptr[d + 1] = indptr[d] + starts[order[d] + 1] - starts[order[d]]
    rows, counts = np.empty(indptr[-1] + LANES, np.int32), np.empty(indptr[-1] + LANES, np.float32)
    for d in range(len(order)):
        shift, at, end = starts[order[d]] - indptr[d], indptr[d], indptr[d + 1]
        while at < end:  # the next document mends what is spoilt past the end
            store(rows, at, load_first(words, at + shift, end - at))
            store(counts, at, load_first(values, at + shift, end - at))
            at += LANES
    return indptr, rows[: indptr[-1]], counts[: indptr[-1]]


@kernel
def _map(
    starts: Longs, indices: Ints, values: Floats, row_of: Ints, repeats: float, tokens_each: float
) -> tuple[Longs, Ints, Floats]:
    """It takes plain arrays, as numba is slow to tell a named tuple's type."""
    most_repeats, most_tokens = np.float32(repeats), np.float32(tokens_each)
    indptr = np.empty(len(starts), np.int64)
    rows, counts = np.empty(len(indices), np.int32), np.empty(len(indices), np.float32)
    indptr[0] = end = 0
    for d in range(len(indptr) - 1):
        start, at_most = end, np.float32(0)
        for i in range(np.uint64(starts[d]), np.uint64(starts[d + 1])):
            row, count = row_of[np.uint32(indices[i])], min(values[i], most_repeats)
            rows[np.uint64(end)], counts[np.uint64(end)] = row, count
            at_most += count
            end += row >= 0  # no branch, as it could not be predicted
        end = min(end, start + MOST_WORDS)
        if at_most > most_tokens:
            tokens = np.float32(0)
            for i in range(start, end):
                tokens += counts[i]
            for i in range(start, end if tokens > most_tokens else start):
                counts[i] *= most_tokens / tokens
        indptr[d + 1] = end
    return indptr, rows[:end], counts[:end]
