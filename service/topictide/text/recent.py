"""A bounded memory of keys."""

import numpy as np

from topictide.arrays import Bools, Saved
from topictide.text.words import WordList, WordTable

_FIRST_ROOM = 250_000  # keys


class RecentKeys:
    """Remembers at least the last `size` distinct keys, and about twice that at most."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._room = min(size, _FIRST_ROOM)
        self._newer, self._older = WordTable(room=self._room), WordTable()

    def holds(self, keys: WordList) -> Bools:
        held: Bools = (self._newer.find(keys) >= 0) | (self._older.find(keys) >= 0)
        return held

    def add(self, keys: WordList) -> Bools:
        """Remember keys, and tell for each whether it came before, even in this call."""
        if len(self._newer) >= self._size:
            self._newer, self._older = WordTable(room=self._room), self._newer
        known = len(self._newer)
        numbers = self._newer.add(keys)
        # A new key takes the next number, so any other has a number no higher than those before.
        highest_before = np.maximum.accumulate(np.append(known - 1, numbers))[:-1]
        seen: Bools = (numbers <= highest_before) | (self._older.find(keys) >= 0)
        return seen

    def save(self) -> Saved:
        return {"newer": self._newer.words.save(), "older": self._older.words.save()}

    def load(self, saved: Saved) -> None:
        self._newer = WordTable(WordList(**saved["newer"]))
        self._older = WordTable(WordList(**saved["older"]))
