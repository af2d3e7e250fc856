"""Records parked in a scratch file, so that input larger than memory can be read in any order."""

import math
import os
from array import array
from collections.abc import Iterable
from typing import IO

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from topictide.arrays import Array, Longs
from topictide.document import Document, Reject

_encode = msgspec.msgpack.Encoder().encode
_decode_document = msgspec.msgpack.Decoder(Document).decode
_decode_reject = msgspec.msgpack.Decoder(Reject).decode

ENTRY = np.dtype(
    [
        ("offset", np.int64),
        ("size", np.int32),
        ("origin_size", np.int32),
        ("time", np.float64),  # NaN if it has none
        ("digest", np.uint64),
        ("rejected", np.bool_),
    ]
)


def fingerprint(record: Document | Reject) -> tuple[bytes, int]:
    """A record's bytes and their digest, neither of which depends on where it stood."""
    origin, record.origin = record.origin, ""
    encoded = _encode(record)
    record.origin = origin
    return encoded, xxh3_64_intdigest(record.payload if isinstance(record, Reject) else encoded)


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def add(self, records: Iterable[Document | Reject]) -> Array:
        """Park records, and return an entry for each."""
        sizes, origin_sizes, digests, rejected = (array(kind) for kind in "iiQb")
        times = array("d")
        start, write = self._file.tell(), self._file.write
        for record in records:
            encoded, digest = fingerprint(record)
            sizes.append(write(encoded))
            origin_sizes.append(write(record.origin.encode()))
            times.append(math.nan if record.time is None else record.time)
            digests.append(digest)
            rejected.append(isinstance(record, Reject))
        self._file.flush()
        entries = np.empty(len(sizes), ENTRY)
        entries["size"], entries["origin_size"], entries["time"] = sizes, origin_sizes, times
        entries["digest"], entries["rejected"] = digests, rejected
        wholes: Longs = entries["size"].astype(np.int64) + entries["origin_size"]
        entries["offset"] = start + np.cumsum(wholes) - wholes
        return entries

    def read(self, entries: Array) -> list[Document | Reject]:
        records: list[Document | Reject] = []
        descriptor = self._file.fileno()
        for offset, size, origin_size, _, _, rejected in entries.tolist():
            data = os.pread(descriptor, size + origin_size, offset)
            record = (_decode_reject if rejected else _decode_document)(data[:size])
            record.origin = data[size:].decode()
            records.append(record)
        return records
