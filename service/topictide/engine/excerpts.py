"""The excerpts of documents that are, or may become, typical of a topic."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topictide.arrays import Longs
from topictide.engine.batch import Batch
from topictide.model.learner import Learner
from topictide.storage.recorder import Excerpt

_MOST_WAITING, _MOST_FROM_FILES = 16_000, 64_000  # documents; a file's texts wait on disk
_SIEVE = 1 << 16


class Texts(NamedTuple):
    """What a batch says of its documents, without their counts."""

    ids: Sequence[str]
    origins: Sequence[str]
    excerpts: Sequence[str] | None  # None where no text is to be stored
    arrived: float

    @classmethod
    def of(cls, batch: Batch, with_text: bool) -> "Texts":
        return cls(batch.ids, batch.origins, batch.excerpts if with_text else None, time.time())

    def read(self, documents: Longs) -> list[Excerpt]:
        ids, origins, excerpts, arrived = self
        return [
            Excerpt(ids[d] or origins[d], arrived, None if excerpts is None else excerpts[d])
            for d in documents.tolist()
        ]


class Excerpts:
    """Batches wait a while before they are read, as most candidates soon drop out."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self.chosen: dict[int, Excerpt] = {}  # by key
        self._waiting: list[tuple[Texts, Longs, Longs]] = []
        self._documents = 0

    def offer(self, texts: Texts, documents: Longs, keys: Longs, from_file: bool) -> None:
        """Take some of a batch's documents, once they are learned."""
        self._waiting.append((texts, documents, keys))
        self._documents += len(texts.ids)
        if self._documents > (_MOST_FROM_FILES if from_file else _MOST_WAITING):
            self.choose()

    def choose(self) -> None:
        if not self._waiting:
            return
        typical = [part.typical["key"] for part in self._learner.chronicle.parts]
        wanted = np.concatenate([self._learner.undecided_keys(), *typical])
        may_be_wanted = np.zeros(_SIEVE, np.bool_)
        may_be_wanted[wanted & _SIEVE - 1] = True
        for texts, documents, keys in self._waiting:
            places = np.flatnonzero(may_be_wanted.take(keys & _SIEVE - 1))
            places = places[np.isin(keys[places], wanted)]
            self.chosen.update(
                zip(keys[places].tolist(), texts.read(documents[places]), strict=True)
            )
        self._waiting, self._documents = [], 0
