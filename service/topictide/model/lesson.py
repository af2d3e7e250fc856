"""Documents on their way through the learner."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topictide.arrays import Array, Longs, Saved
from topictide.model.kernels import Rows
from topictide.model.rows import span, take
from topictide.text.counts import Counts, frequencies
from topictide.text.words import WordList, WordTable

# What the learner knows of a document besides its words.
FACTS = np.dtype(
    [
        ("slice", np.int64),
        ("key", np.int64),  # names it among a topic's typical documents
        ("id", np.uint64),  # a digest
        ("content", np.uint64),  # equal for equal texts
        ("owed", np.bool_),  # not yet in the history
    ]
)


@dataclass(frozen=True)
class Lesson:
    counts: Counts
    facts: Array

    def __len__(self) -> int:
        return len(self.facts)

    @cached_property
    def distinct(self) -> Longs:
        """The place of the first document with each text."""
        digests = self.facts["content"].copy()
        order = digests.argsort()
        ordered = digests.take(order)
        starts = np.flatnonzero(np.append(len(self) > 0, ordered[1:] != ordered[:-1]))
        return np.sort(np.minimum.reduceat(order, starts))

    def part(self, first: int, last: int) -> "Lesson":
        return Lesson(
            Counts(self.counts.words, *span(self._rows, first, last)), self.facts[first:last]
        )

    def take(self, order: Longs) -> "Lesson":
        return Lesson(Counts(self.counts.words, *take(self._rows, order)), self.facts.take(order))

    @property
    def _rows(self) -> Rows:
        return Rows(self.counts.indptr, self.counts.indices, self.counts.values)


class Window:
    """The latest documents, with their own word list: a word may get its row after they came."""

    def __init__(self) -> None:
        self._table = WordTable()
        nothing = np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)
        self.lesson = Lesson(Counts(self._table.words, *nothing), np.empty(0, FACTS))

    def __len__(self) -> int:
        return len(self.lesson)

    def extend(self, more: Lesson) -> None:
        old, new = self.lesson.counts, more.counts
        # Numbered in the order of the incoming list, which does not depend on hashing.
        used = np.flatnonzero(frequencies(new.indices, len(new.words)) > 0)
        numbers = np.empty(len(new.words), np.int32)
        numbers[used] = self._table.add(new.words.take(used))
        counts = Counts(
            self._table.words,
            np.concatenate([old.indptr, new.indptr[1:] + old.indptr[-1]]),
            np.concatenate([old.indices, numbers.take(new.indices)]),
            np.concatenate([old.values, new.values]),
        )
        self.lesson = Lesson(counts, np.concatenate([self.lesson.facts, more.facts]))

    def forget(self, ids: Array) -> "Window":
        """This window, with no words left in the documents that have these ids."""
        counts, kept = self.lesson.counts, ~np.isin(self.lesson.facts["id"], ids)
        if kept.all():
            return self
        sizes = np.diff(counts.indptr)
        entries = np.repeat(kept, sizes)
        indptr = np.append(0, np.cumsum(sizes * kept))
        window = Window()
        window.extend(
            Lesson(
                Counts(counts.words, indptr, counts.indices[entries], counts.values[entries]),
                self.lesson.facts,
            )
        )
        return window

    def save(self) -> Saved:
        counts = self.lesson.counts
        return vars(counts) | {"words": counts.words.save(), "facts": self.lesson.facts}

    def load(self, saved: Saved) -> None:
        self._table = WordTable(WordList(**saved["words"]))
        counts = Counts(self._table.words, saved["indptr"], saved["indices"], saved["values"])
        self.lesson = Lesson(counts, saved["facts"])
