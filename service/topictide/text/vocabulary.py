"""The words that have a row in the model."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from topictide.arrays import Array, Bools, Floats, Ints, Longs, Saved
from topictide.compiled import kernel
from topictide.text.counts import Counts, frequencies
from topictide.text.modalities import Modalities
from topictide.text.recent import RecentKeys
from topictide.text.words import WordList, WordTable

# Looks up the ids that words had before they were evicted.
Recall = Callable[[Sequence[str]], Mapping[str, int]]

_EVICTED_SHARE = 0.1
# A small vocabulary takes every word, since many that were seen once are about to come again.
# Beyond this size most are ids and typos, and a word waits for its second document.
_OPEN_WORDS = 30_000
_WAITING_WORDS = 200_000


class Vocabulary:
    """Grows from nothing up to a cap. Rows move when words leave; a word's id is permanent."""

    def __init__(self, capacity: int, recall: Recall, modalities: Modalities) -> None:
        self.capacity, self.modalities = capacity, modalities
        self.kinds = np.zeros(capacity, np.uint8)  # by row
        self.table = WordTable()
        self.stopped = WordTable()
        self.ids = np.zeros(capacity, np.uint32)  # by row
        self._unsaved: dict[str, int] = {}
        self._recall = recall
        self._next_id = self._listed_ids = 0  # the second: those that `_unsaved` has been given
        self._usage = np.zeros(capacity, np.float32)  # documents, halved at each eviction
        self._waiting = RecentKeys(_WAITING_WORDS)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def unsaved(self) -> dict[str, int]:
        """The words that were given an id since the owner last cleared this."""
        self._list_new_ids()
        return self._unsaved

    def _list_new_ids(self) -> None:
        if self._listed_ids < self._next_id:
            rows = np.flatnonzero(self.ids[: len(self)] >= self._listed_ids)
            words = self.table.words.take(rows).strings()
            self._unsaved.update(zip(words, self.ids[rows].tolist(), strict=True))
            self._listed_ids = self._next_id

    def are_words(self, rows: Array | slice) -> Bools:
        """Whether each row is a word of some language, and not a tag or the like."""
        return self.modalities.are_words.take(self.kinds[rows])

    def count_by_kind(self, chosen: Bools | slice = slice(None)) -> Longs:
        kinds = self.kinds[: len(self)]
        if len(self.modalities.names) == 1:
            return np.array([len(kinds) if isinstance(chosen, slice) else np.count_nonzero(chosen)])
        return np.bincount(kinds[chosen], minlength=len(self.modalities.names))

    def most_used(self, most: int) -> Longs:
        """The rows of the words that the most documents have used."""
        rows = np.flatnonzero(self.are_words(np.arange(len(self))))
        return np.sort(rows[np.argsort(-self._usage[rows], kind="stable")[:most]])

    def admit(self, counts: Counts, on_move: Callable[[Longs], None]) -> Ints:
        """Give rows to the words that have earned one; return each word's row, or -1.

        If that takes an eviction, `on_move` is first told which rows stay, in their new order.
        """
        rows = self.table.find(counts.words)
        documents = frequencies(counts.indices, len(rows))
        _add_known(self._usage, rows, documents)
        unknown = np.flatnonzero((rows < 0) & (documents > 0))
        if len(self.stopped):
            unknown = unknown[self.stopped.find(counts.words.take(unknown)) < 0]
        new = unknown
        if len(self) + len(unknown) > min(_OPEN_WORDS, self.capacity // 2):
            seen_before = self._waiting.add(counts.words.take(unknown))
            new = unknown[seen_before | (documents[unknown] > 1)]
        if not len(new):
            return rows
        if len(self) + len(new) > self.capacity:
            new = self._make_room(new, documents[new], on_move)
            rows = self.table.find(counts.words)
        first = len(self)
        # In alphabetical order, so that the list does not spell out the sentences it came from.
        new = new[counts.words.take(new).alphabetical_order()]
        words = counts.words.take(new)
        self.ids[first : first + len(new)] = self._ids_for(words)
        self._usage[first : first + len(new)] = documents[new]
        self.kinds[first : first + len(new)] = self.modalities.kinds(words)
        rows[new] = self.table.add(words)
        return rows

    def stop(self, words: WordList, on_move: Callable[[Longs], None]) -> None:
        """Take these words out, and keep them out."""
        self.stopped = WordTable(words)
        staying = np.setdiff1d(np.arange(len(self)), self.table.find(words))
        if len(staying) < len(self):
            self._keep(staying, on_move)

    def _make_room(self, new: Longs, documents: Longs, on_move: Callable[[Longs], None]) -> Longs:
        """Evict the faintest of the present and the new words; return the new ones that stay."""
        present = len(self)
        usage = np.concatenate([self._usage[:present], documents])
        room = int(self.capacity * (1 - _EVICTED_SHARE))
        staying = np.sort(np.argsort(usage, kind="stable")[-room:])
        self._keep(staying[staying < present], on_move)
        self._usage *= 0.5
        return new[staying[staying >= present] - present]

    def _keep(self, rows: Longs, on_move: Callable[[Longs], None]) -> None:
        on_move(rows)
        self._list_new_ids()  # while those that leave are still here
        self.table = WordTable(self.table.words.take(rows))
        for by_row in (self.ids, self.kinds, self._usage):
            by_row[: len(rows)] = by_row[rows]

    def _ids_for(self, words: WordList) -> Longs:
        ids = np.full(len(words), -1)
        if self._next_id > len(self):  # some have left, and may be back
            names = words.strings()
            earlier = ChainMap({**self._recall(names)}, self._unsaved)
            ids[:] = [earlier.get(name, -1) for name in names]
        fresh = np.flatnonzero(ids < 0)
        ids[fresh] = np.arange(self._next_id, self._next_id + len(fresh))
        self._next_id += len(fresh)
        return ids

    def save(self) -> Saved:
        found = self.modalities.found
        return ({"languages": np.array(found)} if found else {}) | {
            "words": self.table.words.save(),
            "ids": self.ids[: len(self)],
            "usage": self._usage[: len(self)],
            "next_id": self._next_id,
            "waiting": self._waiting.save(),
        }

    def load(self, saved: Saved) -> None:
        self.table = WordTable(WordList(**saved["words"]))
        self.ids[: len(self)], self._usage[: len(self)] = saved["ids"], saved["usage"]
        self.modalities = Modalities(
            self.modalities.given, tuple(map(str, saved.get("languages", ())))
        )
        self.kinds[: len(self)] = self.modalities.kinds(self.table.words)
        self._next_id = self._listed_ids = int(saved["next_id"])
        self._waiting.load(saved["waiting"])


@kernel
def _add_known(usage: Floats, rows: Ints, documents: Longs) -> None:
    for word, row in enumerate(rows):
        if row >= 0:
            usage[row] += documents[word]
