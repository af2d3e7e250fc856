"""Records and their tokens in scratch files, so that input of any size can be read in any order."""

import errno
import math
import os
import tempfile
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numba import types
from xxhash import xxh3_64_intdigest

from topictide.arrays import Array, Ints, Longs
from topictide.compiled import kernel
from topictide.cores import in_order
from topictide.document import Document, Reject
from topictide.engine.batch import Batch, Gathering, excerpt_of, prose_of
from topictide.text.counts import Counts
from topictide.text.tokenizer import Tokenizer
from topictide.text.words import WordTable

_encode = msgspec.msgpack.Encoder().encode
_decode_document = msgspec.msgpack.Decoder(Document).decode
_decode_reject = msgspec.msgpack.Decoder(Reject).decode
_THREADS = 2  # more would only wait for the one that decodes
_CHUNK_RECORDS, _CHUNK_BYTES = 4096, 3 << 20
_GROUP_BYTES = 128 << 10  # records are dealt with and dropped while they are still in the cache

_PAIR_BYTES = 8  # a word's number, and its count
_HELD_BYTES = 64 << 20  # the first counts stay in memory, which spares a system call a document
ENTRY = np.dtype(
    [
        ("offset", np.int64),
        ("size", np.int32),
        ("origin_size", np.int32),
        ("digest", np.uint64),  # of the whole record
        ("rejected", np.bool_),
        ("time", np.float64),  # NaN if it has none
        ("counts_offset", np.int64),
        ("words", np.int32),
        ("digests", np.uint64, 2),  # as in a batch
    ]
)


def fingerprint(record: Document | Reject) -> tuple[bytes, int]:
    """A record's bytes and their digest, neither of which depends on where it stood."""
    origin, record.origin = record.origin, ""
    encoded = _encode(record)
    record.origin = origin
    return encoded, xxh3_64_intdigest(record.payload if isinstance(record, Reject) else encoded)


class _Chunk:
    """Records on their way to the files, as bytes and numbers that any thread can take over."""

    def __init__(self, tokenizer: Tokenizer, records: Iterator[Document | Reject]) -> None:
        self.gathering = Gathering(tokenizer)
        self.data: list[bytes] = []  # each record, then its origin
        self.sizes, self.digests, self.rejected = array("q"), array("Q"), list[int]()
        size = 0
        while size < _CHUNK_BYTES and len(self.digests) < _CHUNK_RECORDS:
            if not (group := self._take_group(records)):
                break
            self.data.append(group)
            size += len(group)

    def _take_group(self, records: Iterator[Document | Reject]) -> bytes:
        documents, pieces, size = [], list[bytes](), 0
        for record in records:
            encoded, digest = fingerprint(record)
            if isinstance(record, Document):
                documents.append(record)
            else:
                self.rejected.append(len(self.digests))
            self.digests.append(digest)
            pieces += encoded, record.origin.encode()
            size += len(encoded)
            if size >= _GROUP_BYTES:
                break
        self.gathering.add(documents)
        self.sizes.fromlist(list(map(len, pieces)))
        return b"".join(pieces)


class Spool:
    """Its files have no names, and last for as long as a batch may still read from them."""

    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        self._records, self._counts = (
            tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
            for _ in range(2)
        )
        for file in (self._records, self._counts):
            weakref.finalize(self, file.close)
        self._tokenizer, self._words = tokenizer, WordTable()
        self._held, self._held_size = np.empty(_HELD_BYTES // 4, np.int32), 0
        self._parking = threading.Lock()
        self._places: Ints = np.empty(0, np.int32)

    def add(self, records: Iterable[Document | Reject]) -> Array:
        """Park records, and return an entry for each. Other threads tokenise meanwhile."""
        remaining = iter(records)
        chunks = takewhile(
            lambda chunk: chunk.data, (_Chunk(self._tokenizer, remaining) for _ in count())
        )
        with ThreadPoolExecutor(_THREADS, "tokeniser") as threads:
            parked = list(in_order(self._park, chunks, threads, _THREADS))
        self._places = np.full(len(self._words), -1, np.int32)
        return np.concatenate([np.empty(0, ENTRY), *parked])

    def _park(self, chunk: _Chunk) -> Array:
        counts, times, digests = chunk.gathering.finish()
        with self._parking:
            numbers = self._words.add(counts.words)
        pairs = _paired(numbers, counts.indices, counts.values.view(np.int32))
        data = b"".join(chunk.data)
        with self._parking:
            start, counts_start = _append(self._records, data), self._keep(pairs)
        entries, sizes = np.zeros(len(chunk.digests), ENTRY), np.array(chunk.sizes)
        entries["offset"] = start + (sizes.cumsum() - sizes)[::2]
        entries["size"], entries["origin_size"] = sizes[::2], sizes[1::2]
        entries["digest"], entries["time"] = chunk.digests, math.nan
        entries["rejected"][chunk.rejected] = True
        accepted = ~entries["rejected"]
        entries["time"][accepted], entries["digests"][accepted] = times, digests
        entries["counts_offset"][accepted] = counts_start + counts.indptr[:-1] * _PAIR_BYTES
        entries["words"][accepted] = np.diff(counts.indptr)
        return entries

    def _keep(self, pairs: Ints) -> int:
        """Say where they start, in bytes, as if the file followed what is held."""
        start, end = self._held_size, self._held_size + len(pairs)
        if end > len(self._held):
            return self._held.nbytes + _append(self._counts, pairs)
        self._held[start:end], self._held_size = pairs, end
        return start * pairs.itemsize

    def record(self, entry: Any) -> Document | Reject:
        offset, size, origin_size, _, rejected, *_ = entry.item()
        return self._read(offset, size, origin_size, rejected)

    def _read(self, offset: int, size: int, origin_size: int, rejected: bool) -> Document | Reject:
        data = os.pread(self._records.fileno(), size + origin_size, offset)
        record = (_decode_reject if rejected else _decode_document)(data[:size])
        record.origin = data[size:].decode()
        return record

    def batch(self, entries: Array) -> Batch:
        """These documents, just as `make_batch` would give them."""
        indptr = np.append(0, np.cumsum(entries["words"], dtype=np.int64))
        indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
        where = self._held, self._counts.fileno(), entries["counts_offset"].copy()
        if not _read_pairs(*where, indptr, indices, values.view(np.int32)):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        words = self._words.words.take(renumber_words(indices, self._places))
        starts, sizes, origin_sizes = (
            entries[name].tolist() for name in ("offset", "size", "origin_size")
        )
        language = self._tokenizer.first_language

        @lru_cache(maxsize=1)
        def document(d: int) -> Any:
            return self._read(starts[d], sizes[d], origin_sizes[d], rejected=False)

        return Batch(
            counts=Counts(words, indptr, indices, values),
            ids=OnDemand(len(entries), lambda d: document(d).id),
            origins=OnDemand(len(entries), lambda d: document(d).origin),
            excerpts=OnDemand(len(entries), lambda d: excerpt_of(document(d), language)),
            prose=OnDemand(len(entries), lambda d: prose_of(document(d))),
            times=entries["time"],
            digests=entries["digests"],
        )


class OnDemand(Sequence[str]):
    """Strings that are read when asked for, as the writer wants few of them."""

    def __init__(self, length: int, read: Callable[[int], str]) -> None:
        self._length, self._read = length, read

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, place: Any) -> Any:
        return self._read(place)


def _append(file: Any, data: Any) -> int:
    """Say where the data starts. A buffer would, on a full disk, fail again when it is closed."""
    start, rest = int(file.tell()), memoryview(data).cast("B")
    while rest:
        rest = rest[file.write(rest) :]
    return start


_pread = types.ExternalFunction(
    "pread", types.intp(types.intc, types.uintp, types.intp, types.int64)
)


@kernel
def _paired(numbers: Ints, indices: Ints, counts: Ints) -> Ints:
    pairs = np.empty(2 * len(indices), np.int32)
    for entry in range(len(indices)):
        pairs[2 * entry], pairs[2 * entry + 1] = numbers[np.uint32(indices[entry])], counts[entry]
    return pairs


@kernel
def _read_pairs(
    held: Ints, descriptor: int, offsets: Longs, indptr: Longs, words: Ints, counts: Ints
) -> bool:
    """Read without the GIL, which a call for each document would keep taking from the learner."""
    pairs = np.empty(2 * len(words), np.int32)  # only the start of it is used
    for d in range(len(offsets)):
        first, size = np.uint64(indptr[d]), (indptr[d + 1] - indptr[d]) * _PAIR_BYTES
        source, start, in_file = held, np.uint64(offsets[d] // 4), offsets[d] - 4 * len(held)
        if in_file >= 0:
            source, start = pairs, np.uint64(0)
            if _pread(descriptor, pairs.ctypes.data, size, in_file) != size:
                return False
        for entry in range(np.uint64(size // _PAIR_BYTES)):
            at = start + entry + entry
            words[first + entry], counts[first + entry] = source[at], source[at + np.uint64(1)]
    return True


@kernel
def renumber_words(indices: Ints, places: Ints) -> Longs:
    """Number words in order of first use, in place; return their old numbers. `places` is -1s."""
    used, count = np.empty(len(indices), np.int64), 0
    for entry in range(len(indices)):
        word = np.uint32(indices[entry])
        if places[word] < 0:
            used[count], places[word] = word, count
            count += 1
        indices[entry] = places[word]
    for place in range(count):
        places[used[place]] = -1
    return used[:count]
