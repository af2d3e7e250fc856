"""Lists and hash tables of words that kernels can read."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from topictide.arrays import Array, Bytes, Ints, Longs, Saved
from topictide.compiled import inlined, kernel

# Differs by process, so that no input can be made to collide. Nothing stored depends on it.
HASH_SEED = np.uint64(secrets.randbits(64) | 1)
_AT_ONCE, _SPARE = 128, 16  # words; bytes after the last word
_BREAK = ord("\n")
_MIX, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_FIRST_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)  # masks


@dataclass(frozen=True)
class WordList:
    """Word i is the UTF-8 in `data[offsets[i] : offsets[i + 1]]`."""

    data: Bytes
    offsets: Longs

    @classmethod
    def of(cls, words: Iterable[str]) -> Self:
        encoded = [word.encode() for word in words]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(b"".join(encoded), np.uint8).copy(), offsets)

    @classmethod
    def of_digests(cls, digests: Array) -> Self:
        """Numbers as keys for a table."""
        return cls(digests.view(np.uint8), np.arange(len(digests) + 1) * digests.itemsize)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, indices: Array) -> "WordList":
        offsets = _taken_offsets(self.offsets, indices := indices.astype(np.int64, copy=False))
        data = np.empty(offsets[-1] + _SPARE, np.uint8)
        _take(_octets(self.data), self.offsets, indices, _octets(data), offsets)
        return WordList(data[: offsets[-1]], offsets)

    def alphabetical_order(self) -> Longs:
        """By their first eight bytes."""
        return np.argsort(_heads(_octets(self.data), self.offsets).byteswap())

    def save(self) -> Saved:
        return {"data": self.data, "offsets": self.offsets}

    def strings(self) -> list[str]:
        data = self.data.tobytes()
        if len(self) and _BREAK not in data:  # three times as fast
            ended = np.insert(self.data, self.offsets[1:-1], _BREAK)
            return ended.tobytes().decode().split(chr(_BREAK))
        return [data[start:end].decode() for start, end in pairwise(self.offsets.tolist())]


class WordTable:
    """Distinct words, numbered in the order they were added. Valid in one process only."""

    def __init__(self, words: WordList | None = None, room: int = 0) -> None:
        """Once it has any word it has `room` for so many, which spares it growing by steps."""
        self._room = room
        self._hold(np.empty(_SPARE, np.uint8))
        self._offsets: Longs = np.zeros(1, np.int64)
        self._buckets: Ints = np.full(2, -1, np.int32)
        self._size = 0
        if words is not None:
            self.add(words)

    def __len__(self) -> int:
        return self._size

    @property
    def words(self) -> WordList:
        """The words so far. Later additions do not change it."""
        return WordList(self._data[: self._offsets[self._size]], self._offsets[: self._size + 1])

    def find(self, words: WordList) -> Ints:
        """Each word's number, or -1."""
        return self._look_up(words, False) if self._size else np.full(len(words), -1, np.int32)

    def add(self, words: WordList) -> Ints:
        """Each word's number, after adding those that are new."""
        self._hold(_with_room(self._data, self._offsets[self._size] + len(words.data) + _SPARE))
        self._offsets = _with_room(self._offsets, self._size + len(words) + 1)
        if 2 * (self._size + len(words)) > len(self._buckets):
            present, self._size = self.words, 0
            self._hold(np.empty_like(self._data))  # adding spoils the bytes after a word
            self._buckets = np.full(
                bucket_count(max(self._room, len(present) + len(words))), -1, np.int32
            )
            self._look_up(present, adding=True)
        return self._look_up(words, adding=True)

    def frozen(self) -> "WordTable":
        """A table for `find` alone, which later additions to this one do not reach."""
        copy = WordTable()
        copy._hold(self._data)
        copy._offsets, copy._size = self._offsets, self._size
        copy._buckets = self._buckets.copy()
        return copy

    def _hold(self, data: Bytes) -> None:
        self._data, self._stored = data, _octets(data)

    def _look_up(self, words: WordList, adding: bool) -> Ints:
        table = self._stored, self._offsets, self._buckets, self._size
        numbers, size = _look_up(*table, _octets(words.data), words.offsets, HASH_SEED, adding)
        if adding:
            self._size = size
        return numbers


def bucket_count(words: int) -> int:
    """A power of two that leaves at least half of the buckets empty."""
    return 2 << words.bit_length()


def _with_room(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    grown = np.empty(2 * size, array.dtype)
    grown[: len(array)] = array
    return grown


def _octets(data: Bytes) -> Array:
    """The eight bytes from each byte on, as a number.

    Most words are then read without a loop, whose mispredicted end costs more than all the rest.
    """
    # One number alone would be contiguous: a type of its own, for which numba compiles again.
    data = np.append(data, np.zeros(9, np.uint8)) if len(data) < 9 else data
    return np.ndarray(len(data) - 7, np.uint64, data, strides=(1,))


@inlined
def _octet(octets: Array, at: int, end: int) -> np.uint64:
    """Up to eight bytes from `at`, with zeros from `end` on."""
    inside = min(at, len(octets) - 1)
    return _cut(octets[np.uint64(inside)] >> np.uint64(8 * (at - inside) & 63), end - at)


@inlined
def _cut(octet: np.uint64, size: int) -> np.uint64:
    return octet & np.uint64(_FIRST_BYTES[np.uint64(max(0, min(size, 8)))])


@inlined
def _mixed(digest: np.uint64, octet: np.uint64) -> np.uint64:
    digest = (digest ^ octet) * _MIX
    return (digest ^ digest >> _HALF) * _MIX


@kernel
def _heads(octets: Array, offsets: Longs) -> Array:
    heads = np.empty(len(offsets) - 1, np.uint64)
    for word in range(len(heads)):
        heads[word] = _octet(octets, offsets[word], offsets[word + 1])
    return heads


@kernel
def _look_up(
    stored: Array,
    offsets: Longs,
    buckets: Ints,
    size: int,
    source: Array,
    starts: Longs,
    seed: np.uint64,
    adding: bool,
) -> tuple[Ints, int]:
    """Give the numbers, and the table's size. `stored` and `source` are octets.

    Unsigned indices spare numba's test for negative ones.
    """
    numbers = np.empty(len(starts) - 1, np.int32)
    notes = np.empty((_AT_ONCE, 4), np.uint64)  # two octets, the bucket, and one to waste
    mask, first = np.uint64(len(buckets) - 1), 0
    while first < len(numbers):
        some = min(_AT_ONCE, len(numbers) - first)
        for i in range(some):
            start, end = starts[np.uint64(first + i)], starts[np.uint64(first + i + 1)]
            head, second = _octet(source, start, end), _octet(source, start + 8, end)
            digest, at = _mixed(_mixed(seed * np.uint64(end - start), head), second), start + 16
            while at < end:
                digest, at = _mixed(digest, _octet(source, at, end)), at + 8
            notes[i, 0], notes[i, 1], notes[i, 2] = head, second, digest >> _HALF & mask
        # With no branch between them, the processor waits for these cache misses all at once.
        for i in range(some if size else 0):
            notes[i, 3] = stored[np.uint64(offsets[np.uint32(max(buckets[notes[i, 2]], 0))])]
        for i in range(some):
            start, bucket = starts[np.uint64(first + i)], notes[i, 2]
            end, number = starts[np.uint64(first + i + 1)], buckets[bucket]
            while number >= 0:
                other, length, at = offsets[np.uint32(number)], end - start, 16
                differ = np.uint64(offsets[np.uint32(number + 1)] - other ^ length)
                differ |= _cut(stored[np.uint64(other)], length) ^ notes[i, 0]
                differ |= _cut(stored[np.uint64(other + 8)], length - 8) ^ notes[i, 1]
                while at < length and not differ:
                    differ = _cut(stored[np.uint64(other + at)], length - at)
                    differ, at = differ ^ _octet(source, start + at, end), at + 8
                if not differ:
                    break
                bucket = (bucket + np.uint64(1)) & mask
                number = buckets[bucket]
            if adding and number < 0:
                _copy(source, start, end, stored, offsets[np.uint64(size)])
                offsets[np.uint64(size + 1)] = offsets[np.uint64(size)] + end - start
                buckets[bucket] = number = size
                size += 1
            numbers[np.uint64(first + i)] = number
        first += some
    return numbers, size


@inlined
def _copy(source: Array, start: int, end: int, target: Array, place: int) -> None:
    """It spoils up to 16 bytes after the word."""
    target[np.uint64(place)], at = _octet(source, start, end), start + 16
    target[np.uint64(place + 8)] = _octet(source, start + 8, end)
    while at < end:
        target[np.uint64(place + at - start)], at = _octet(source, at, end), at + 8


@kernel
def _taken_offsets(offsets: Longs, indices: Longs) -> Longs:
    taken = np.empty(len(indices) + 1, np.int64)
    taken[0] = end = 0
    for i in range(len(indices)):
        end += offsets[indices[i] + 1] - offsets[indices[i]]
        taken[i + 1] = end
    return taken


@kernel
def _take(source: Array, offsets: Longs, indices: Longs, taken: Array, starts: Longs) -> None:
    for i in range(len(indices)):
        _copy(source, offsets[indices[i]], offsets[indices[i] + 1], taken, starts[i])
