"""What documents add to their own slice's history. Nothing here is ever discounted."""

from dataclasses import dataclass

import numpy as np

from topictide.arrays import Array, Bytes, Doubles, Floats, Ints, Longs, Saved
from topictide.compiled import kernel
from topictide.model.ledger import Ledger
from topictide.model.mixtures import Mixtures

TYPICAL_DOCUMENTS = 3  # for each topic and slice
TYPICAL = np.dtype(
    [("column", np.int32), ("score", np.float32), ("weight", np.float32), ("key", np.int64)]
)
_LEAST_COUNT = np.float32(0.05)  # smaller word counts are left out of the history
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

    def add(self, mixtures: Mixtures, keys: Longs) -> None:
        """Count documents whose shares have gone into the ledger."""
        leaders = np.empty(len(keys), TYPICAL)
        leaders["key"] = keys
        leaders["column"], leaders["weight"], lengths = _summarise(*mixtures, self._sums)
        leaders["score"] = leaders["weight"] * lengths / (lengths + _SHORT_DOCUMENT)
        self.documents += len(keys)
        self._modelled += int(np.count_nonzero(lengths))
        bars = np.zeros(self.ledger.stored.shape[1], np.float32)  # what a document must beat
        weakest = self.typical[TYPICAL_DOCUMENTS - 1 :]
        weakest = weakest[weakest["column"] == self.typical["column"][: len(weakest)]]
        bars[weakest["column"]] = weakest["score"]
        self.consider(leaders[leaders["score"] > bars[leaders["column"]]])

    def consider(self, candidates: Array) -> None:
        """Keep each topic's most typical documents, best first."""
        pool = np.concatenate([self.typical, candidates])
        pool = pool[np.argsort(2.0 * pool["column"] - pool["score"], kind="stable")]
        ranks = np.arange(len(pool)) - np.searchsorted(pool["column"], pool["column"])
        self.typical = pool[ranks < TYPICAL_DOCUMENTS]

    def part(self, topic_ids: Longs, word_ids: Array) -> SlicePart:
        rows = self.ledger.used_rows()
        offsets, kept_rows, counts = _by_topic(
            self.ledger.stored, rows, len(topic_ids), _LEAST_COUNT
        )
        return SlicePart(
            self.slice,
            self.documents,
            self._modelled,
            topic_ids.copy(),
            float(self._sums[2].sum()),
            self._sums[:2].copy(),
            offsets,
            word_ids[kept_rows],
            counts,
            self.typical,
        )

    def clear(self) -> None:
        self.documents = self._modelled = 0
        self._sums[:], self.typical = 0, np.empty(0, TYPICAL)
        self.ledger.pour_into()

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
        leaders[d], weights[d], lengths[d] = columns[d, leader], most * inverse, length
    return leaders, weights, lengths


@kernel
def _by_topic(
    stored: Floats, rows: Longs, topics: int, least: np.float32
) -> tuple[Longs, Ints, Floats]:
    """The counts of at least `least`, as a sparse topic-major matrix."""
    offsets = np.zeros(topics + 1, np.int64)
    for row in rows:
        for k in range(topics):
            offsets[k + 1] += stored[row, k] >= least
    for k in range(topics):
        offsets[k + 1] += offsets[k]
    kept_rows, counts = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32)
    ends = offsets.copy()
    for row in rows:
        for k in range(topics):
            if stored[row, k] >= least:
                kept_rows[ends[k]], counts[ends[k]] = row, stored[row, k]
                ends[k] += 1
    return offsets, kept_rows, counts
