"""The history in the making: documents are tallied slice by slice, into parts for the owner."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from topictide.arrays import Array, Longs
from topictide.model.kernels import Rows
from topictide.model.ledger import Ledger
from topictide.model.memory import Memory, Reading
from topictide.model.mixtures import TokenMixtures
from topictide.model.roster import Roster
from topictide.model.rows import span, take
from topictide.model.tally import SlicePart, Tally
from topictide.text.vocabulary import Vocabulary


class Chronicle:
    def __init__(self, memory: Memory, roster: Roster, vocabulary: Vocabulary) -> None:
        self._memory, self._roster, self._vocabulary = memory, roster, vocabulary
        self.tally = Tally(vocabulary.kinds, memory.topics, memory.width)
        self.parts: list[SlicePart] = []  # finished, for the owner to take away

    def record(self, documents: Rows, facts: Array) -> None:
        """Count documents as the model splits them now."""
        self._add(documents, facts, self._memory.split)

    def learn(
        self, documents: Rows, facts: Array, random: np.random.Generator, reading: Reading
    ) -> None:
        """Count documents as the model learns them."""
        self._add(
            documents, facts, lambda its, tally: self._memory.learn(its, random, reading, tally)
        )

    def preview(self, documents: Rows, facts: Array) -> list[SlicePart]:
        """The parts that `record` would make. The tally must be empty, and stays so."""
        finished, self.parts = self.parts, []
        try:
            self.record(documents, facts)
            self.flush()
            return self.parts
        finally:
            self.parts = finished

    def open_part(self) -> SlicePart:
        return self.tally.part(self._roster.ids, self._vocabulary.ids)

    def flush(self) -> None:
        """Turn what has been tallied into a finished part."""
        if self.tally.documents:
            self.parts.append(self.open_part())
            self.tally.clear()

    def _add(
        self, documents: Rows, facts: Array, split: Callable[[Rows, Ledger], TokenMixtures]
    ) -> None:
        if (facts["slice"][1:] < facts["slice"][:-1]).any():
            order = np.argsort(facts["slice"], kind="stable")
            documents, facts = take(documents, order), facts.take(order)
        keys: Longs = facts["key"]
        for first, last in runs(facts["slice"]):
            if self.tally.slice != facts["slice"][first]:
                self.flush()
                self.tally.slice = int(facts["slice"][first])
            self.tally.add(split(span(documents, first, last), self.tally.ledger), keys[first:last])


def runs(values: Array) -> list[tuple[int, int]]:
    """The start and the end of each run of equal values."""
    changes = (np.flatnonzero(values[1:] != values[:-1]) + 1).tolist()
    return list(pairwise([0, *changes, len(values)])) if len(values) else []
