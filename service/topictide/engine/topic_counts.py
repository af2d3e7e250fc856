"""A topic's word counts through its whole life, ready to be weighed by slice."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csc_array, csr_array

from topictide.arrays import Doubles, Longs
from topictide.storage.history import Blocks

_KEPT_ENTRIES = 10_000_000  # at 12 bytes each


@dataclass(frozen=True)
class TopicCounts:
    word_ids: Longs  # ascending
    counts: "csc_array[np.float64]"  # words x blocks
    spread: "csr_array[np.float64]"  # blocks x slices

    @classmethod
    def of(cls, blocks: Blocks, spread: "csr_array[np.float64]") -> Self:
        ids = blocks.records["word_id"].astype(np.intp)
        present = np.zeros(int(ids.max(initial=0)) + 1, np.bool_)
        present[ids] = True
        word_ids, place_of = np.flatnonzero(present), np.empty(len(present), np.int32)
        place_of[word_ids] = np.arange(len(word_ids))
        values, offsets = blocks.records["count"].astype(np.float64), blocks.offsets.astype("i4")
        shape = len(word_ids), len(blocks.firsts)
        return cls(word_ids, csc_array((values, place_of[ids], offsets), shape), spread)

    def weighed(self, weights: Doubles) -> Doubles:
        """Under each row of weights for the slices: rows x words."""
        return np.asarray(self.counts @ (self.spread @ weights.T)).T


class KeptCounts:
    """The topics that were read last, as one slice after another asks for the same ones."""

    def __init__(self) -> None:
        self._kept: dict[int, TopicCounts] = {}
        self._entries = 0
        self._lock = threading.Lock()

    def get(self, topic_id: int, read: Callable[[], TopicCounts]) -> TopicCounts:
        found = self._kept.get(topic_id) or read()
        with self._lock:
            if not self._kept.pop(topic_id, None):
                self._entries += found.counts.nnz
            self._kept[topic_id] = found
            while self._entries > _KEPT_ENTRIES:
                self._entries -= self._kept.pop(next(iter(self._kept))).counts.nnz
        return found
