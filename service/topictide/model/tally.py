"""What documents add to their own slice's history. Nothing here is ever discounted."""

from dataclasses import dataclass

import numpy as np

from topictide.arrays import Array, Bytes, Doubles, Floats, Ints, Longs, Saved
from topictide.compiled import kernel
from topictide.model.lane_moves import append
from topictide.model.lanes import LANES, load, prefetch, splat
from topictide.model.ledger import Ledger
from topictide.model.mixtures import TokenMixtures

TYPICAL_DOCUMENTS = 3  # for each topic and slice
TYPICAL = np.dtype(
    [("column", np.int32), ("score", np.float32), ("weight", np.float32), ("key", np.int64)]
)
_LEAST_COUNT = np.float32(0.05)  # smaller word counts are left out of the history
_ROWS_AHEAD = 4
_SHORT_DOCUMENT = 10  # tokens; a few words are too little to be typical of anything


@dataclass(frozen=True)
class SlicePart:
    """Some of a slice's documents, summed. A slice is the sum of its parts."""

    slice: int
    documents: int
    modelled: int  # documents with known words
    topic_ids: Longs
    tokens: float
    sums: Doubles  # 2 x topics: of the documents' weights, and of their squares
    offsets: Longs  # topic k's words are those from offsets[k] to offsets[k + 1]
    word_ids: Array
    counts: Floats
    typical: Array


class Tally:
    """The part that is being summed, for one slice at a time."""

    def __init__(self, kinds: Bytes, topics: int, width: int) -> None:
        self.ledger = Ledger(kinds, width)
        self.slice = self.documents = self._modelled = 0
        self._sums = np.zeros((3, topics))
        self.typical = np.empty(0, TYPICAL)

    def add(self, mixtures: TokenMixtures, keys: Longs) -> None:
        """Count documents whose shares have gone into the ledger."""
        columns, weights, lengths = _summarise(*mixtures, self._sums)
        scores = weights * lengths / (lengths + _SHORT_DOCUMENT)
        self.documents += len(keys)
        self._modelled += int(np.count_nonzero(lengths))
        best = _best(columns, scores, self._sums.shape[1])
        best = best[best >= 0]
        best = best[lengths[best] > 0]
        leaders = np.empty(len(best), TYPICAL)
        leaders["column"], leaders["score"] = columns[best], scores[best]
        leaders["weight"], leaders["key"] = weights[best], keys[best]
        self.consider(leaders)

    def consider(self, candidates: Array) -> None:
        """Keep each topic's most typical documents, best first."""
        pool = np.concatenate([self.typical, candidates])
        best = _best(pool["column"].copy(), pool["score"].copy(), self._sums.shape[1])
        self.typical = pool.take(best[best >= 0])

    def part(self, topic_ids: Longs, word_ids: Array) -> SlicePart:
        rows = self.ledger.used_rows()
        offsets, kept_ids, counts = _by_topic(
            self.ledger.stored, rows, word_ids, len(topic_ids), _LEAST_COUNT
        )
        return SlicePart(
            self.slice,
            self.documents,
            self._modelled,
            topic_ids.copy(),
            float(self._sums[2].sum()),
            self._sums[:2].copy(),
            offsets,
            kept_ids,
            counts,
            self.typical,
        )

    def clear(self) -> None:
        self.documents = self._modelled = 0
        self._sums[:], self.typical = 0, np.empty(0, TYPICAL)
        self.ledger.clear()

    def save(self) -> Saved:
        scalars = np.array([self.slice, self.documents, self._modelled])
        return {
            "scalars": scalars,
            "sums": self._sums,
            "typical": self.typical,
            "ledger": self.ledger.save(),
        }

    def load(self, saved: Saved) -> None:
        self.slice, self.documents, self._modelled = saved["scalars"].tolist()
        self._sums[:, : saved["sums"].shape[1]], self.typical = saved["sums"], saved["typical"]
        self.ledger.load(saved["ledger"])


@kernel
def _summarise(columns: Ints, tokens: Floats, sums: Doubles) -> tuple[Ints, Floats, Floats]:
    """Add documents to `sums`; return each one's leading topic, its weight, and their lengths."""
    leaders = np.empty(len(tokens), np.int32)
    weights, lengths = np.empty(len(tokens), np.float32), np.empty(len(tokens), np.float32)
    for d in range(len(tokens)):
        length, leader, most = np.float32(0), 0, np.float32(0)
        for i in range(tokens.shape[1]):
            length += tokens[d, i]
            leader, most = (i if tokens[d, i] > most else leader), max(most, tokens[d, i])
        inverse = 1 / length if length > 0 else 0.0
        for i in range(tokens.shape[1]):
            k, weight = np.uint32(min(columns[d, i], sums.shape[1] - 1)), tokens[d, i] * inverse
            sums[0, k] += weight
            sums[1, k] += weight * weight
            sums[2, k] += tokens[d, i]
        leaders[d] = min(columns[d, leader], sums.shape[1] - 1)
        weights[d], lengths[d] = most * inverse, length
    return leaders, weights, lengths


@kernel
def _best(columns: Ints, scores: Floats, topics: int) -> Longs:
    """The places of each column's highest scores. Of equals, the earlier stays."""
    best = np.full(topics * TYPICAL_DOCUMENTS, -1, np.int64)
    for place in range(len(columns)):
        first = columns[place] * TYPICAL_DOCUMENTS
        last = at = first + TYPICAL_DOCUMENTS
        while at > first and (best[at - 1] < 0 or scores[best[at - 1]] < scores[place]):
            at -= 1
            if at + 1 < last:
                best[at + 1] = best[at]
            best[at] = place
    return best


@kernel
def _by_topic(
    stored: Floats, rows: Longs, word_ids: Array, topics: int, least: np.float32
) -> tuple[Longs, Array, Floats]:
    """The counts over `least`, as a sparse topic-major matrix."""
    width = stored.shape[1]
    # Room for every cell, of which only the start is ever touched.
    columns = np.empty(len(rows) * width + LANES, np.int32)
    found, ends = np.empty(len(columns), np.float32), np.empty(len(rows), np.uint64)
    every, size = np.arange(width).astype(np.int32), 0
    for place, row in enumerate(rows):
        ahead = rows[min(place + _ROWS_AHEAD, len(rows) - 1)]
        for k in range(0, width, LANES):
            prefetch(stored, ahead * width + k)
            some = load(stored, row * width + k)
            append(columns, size, load(every, k), some - splat(least))
            size = append(found, size, some, some - splat(least))
        ends[place] = size
    offsets = np.zeros(topics + 1, np.int64)
    for column in columns[:size]:
        offsets[np.uint32(column + 1)] += 1
    for k in range(topics):
        offsets[k + 1] += offsets[k]
    kept_ids, counts = np.empty(size, word_ids.dtype), np.empty(size, np.float32)
    places, start = offsets.astype(np.uint64), np.uint64(0)
    for place, row in enumerate(rows):
        for entry in range(start, ends[place]):
            at = places[np.uint32(columns[entry])]
            kept_ids[at], counts[at] = word_ids[row], found[entry]
            places[np.uint32(columns[entry])] = at + np.uint64(1)
        start = ends[place]
    return offsets, kept_ids, counts
