"""A consumer whose `poll` gives whole record batches, still packed, instead of records.

kafka-python unpacks records one by one in Python, which costs more than tokenising them. After a
damaged batch it also spins, without naming the partition. So `Fetch` takes the place of its
`Fetcher.PartitionRecords`; connections, leaders, sessions and positions remain the library's.
"""

import gzip
import io
from collections.abc import Callable, Iterator
from typing import Any

import lz4.frame  # type: ignore[import-untyped]
import numpy as np
import zstandard
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch

from topictide.arrays import Bytes, Longs
from topictide.compiled import inlined, kernel
from topictide.settings import Settings
from topictide.streams.kafka.clients import open_client, receive_in_bulk

# Offset, time in milliseconds (negative if none), value, and for a tombstone its key.
Row = tuple[int, int, bytes | None, bytes | None]

LARGEST_SHARE = 1 << 20
_SHARED_BYTES = 20 << 20
_FETCH_BYTES = 8 << 20

UNPACKED_BYTES, UNPACKED_RECORDS = 64 << 20, 500_000  # of one record batch
_PIECE_BYTES = 1 << 16
# kafka-python decompresses without a limit. That is safe only for Snappy, at most 22-fold.
_DECOMPRESSORS: dict[int, Callable[[io.BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda packed: zstandard.ZstdDecompressor().stream_reader(
        packed, read_across_frames=True
    ),
}


class BatchTooLargeError(Exception):
    """A record batch unpacks to more than UNPACKED_BYTES or UNPACKED_RECORDS."""


def fetch_share(partitions: int) -> int:
    """How many bytes to fetch from each partition at a time."""
    return min(LARGEST_SHARE, max(16 << 10, _SHARED_BYTES // max(1, partitions)))


def open_consumer(settings: Settings, partitions: int) -> Any:
    consumer = open_client(
        KafkaConsumer,
        settings,
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        max_poll_records=1 << 30,
        fetch_max_bytes=_FETCH_BYTES,
        max_partition_fetch_bytes=fetch_share(partitions),
        fetch_max_wait_ms=50,  # a resumed partition queues behind a fetch that is waiting
    )
    consumer._fetcher.PartitionRecords = Fetch
    receive_in_bulk(consumer)
    return consumer


class Fetch:
    """One partition's part of a fetch response: its committed batches, up to any damage."""

    def __init__(
        self,
        offset: int,
        partition: TopicPartition,
        records: Any,
        aborted_transactions: list[Any] | None,
        on_drain: Callable[["Fetch"], None],
        **_: Any,
    ) -> None:
        self.topic_partition = partition
        self.next_fetch_offset = offset
        self.leader_epoch = -1
        self.bytes_read: int = records.size_in_bytes()
        self.batches: list[Any] = []
        self.damage: Exception | None = None
        self._records = records
        self._aborted = sorted(aborted_transactions or [], key=lambda t: -t.first_offset)
        self._on_drain = on_drain

    def __bool__(self) -> bool:
        return self._records is not None

    def take(self, _: int) -> list["Fetch"]:
        try:
            self.batches.extend(self._committed_batches())
        except Exception as error:  # damaged bytes can fail in any way
            self.damage = error
        self.drain()
        return [self] if self.bytes_read else []

    def drain(self) -> None:
        self._records = None
        self._on_drain(self)

    def _committed_batches(self) -> Iterator[Any]:
        aborting: set[int] = set()  # producers, from a transaction's first offset to its marker
        for batch in self._records:
            if not batch.validate_crc():
                raise CorruptRecordError("its checksum is wrong")
            if batch.magic < 2:  # written before Kafka 0.11: no transactions, no batch offsets
                yield (old := _OldBatch(batch))
                self.next_fetch_offset = old.rows[-1][0] + 1
                continue
            while self._aborted and self._aborted[-1].first_offset <= batch.last_offset:
                aborting.add(self._aborted.pop().producer_id)
            if batch.is_control_batch:
                if any(marker.abort for marker in batch):
                    aborting.discard(batch.producer_id)
            elif not (batch.is_transactional and batch.producer_id in aborting):
                yield batch
            self.next_fetch_offset, self.leader_epoch = batch.next_offset, batch.leader_epoch


class _OldBatch:
    def __init__(self, batch: Any) -> None:
        self.size_in_bytes: int = batch.size_in_bytes
        self.rows: list[Row] = [(r.offset, r.timestamp or -1, r.value, r.key) for r in batch]


def unpack(batch: Any, prefix_header: bytes = b"") -> list[Row]:
    """The records of one of a `Fetch`'s batches. A header of that name is put before its value."""
    if isinstance(batch, _OldBatch):
        return batch.rows
    data = _decompressed(batch)
    if not 0 <= batch.records_count <= len(data):
        raise CorruptRecordError("its count of records is wrong")
    if len(data) > UNPACKED_BYTES or batch.records_count > UNPACKED_RECORDS:
        raise BatchTooLargeError
    fields = np.zeros((batch.records_count, 8), np.int64)
    records, name = np.frombuffer(data, np.uint8), np.frombuffer(prefix_header, np.uint8)
    if not _scan(records, batch.base_offset, batch.first_timestamp, name, fields):
        raise CorruptRecordError("its records overrun their lengths")
    if batch.timestamp_type == batch.LOG_APPEND_TIME:
        fields[:, 1] = batch.max_timestamp
    offsets, times, _, _, starts, ends = fields[:, :6].T
    bounds = zip(starts.tolist(), ends.tolist(), strict=True)
    values: list[bytes | None] = [data[start:end] for start, end in bounds]
    keys: list[bytes | None] = [None] * len(values)
    for row in np.flatnonzero((ends < starts) | (fields[:, 6] > 0)).tolist():
        key_start, key_end, start, end, prefix_start, prefix_end = fields[row, 2:].tolist()
        if end < start:
            values[row], keys[row] = None, data[key_start:key_end]
        else:
            values[row] = data[prefix_start:prefix_end] + data[start:end]
    return list(zip(offsets.tolist(), times.tolist(), values, keys, strict=True))


def _decompressed(batch: Any) -> bytes:
    """A batch's records, cut off just past UNPACKED_BYTES where its codec allows."""
    decompressor = _DECOMPRESSORS.get(batch.compression_type)
    if decompressor is None:
        iter(batch)  # decompresses Snappy
    data = bytes(memoryview(batch._buffer)[batch._pos :])
    if decompressor is None:
        return data
    pieces, size = [], 0
    with decompressor(io.BytesIO(data)) as stream:
        while size <= UNPACKED_BYTES and (piece := stream.read(_PIECE_BYTES)):
            pieces.append(piece)
            size += len(piece)
    return b"".join(pieces)


@inlined
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    """A zigzag number, and the place after it, which is past the end if the number is cut off."""
    value, shift = np.uint64(0), np.uint64(0)
    while 0 <= at < len(data) and shift < 64:
        value |= np.uint64(data[at] & 0x7F) << shift
        shift += np.uint64(7)
        at += 1
        if data[at - 1] < 0x80:
            return int(np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1))), at
    return 0, len(data) + 1


@inlined
def _sized(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Where some bytes start, and their size: -1 if they are null, -2 if they overrun `end`."""
    size, at = _varint(data, at)
    return at, size if at <= end and -1 <= size <= end - at else -2


@inlined
def _spells(data: Bytes, at: int, name: Bytes) -> bool:
    same = 0
    while same < len(name) and data[at + same] == name[same]:
        same += 1
    return same == len(name)


@kernel
def _scan(data: Bytes, base_offset: int, base_time: int, header: Bytes, fields: Longs) -> bool:
    """Fill in each record's offset and time, and the bounds of its key, value and last `header`."""
    at = 0
    for record in range(len(fields)):
        length, at = _varint(data, at)
        if not 0 <= length <= len(data) - at:
            return False
        end = at + length
        time, at = _varint(data, at + 1)  # past a byte of attributes
        offset, at = _varint(data, at)
        fields[record, 0], fields[record, 1] = base_offset + offset, base_time + time
        for column in (2, 4):
            at, size = _sized(data, at, end)
            if size < -1:
                return False
            fields[record, column], fields[record, column + 1] = at, at + size
            at += max(size, 0)
        headers, at = _varint(data, at)
        for _ in range(headers if len(header) else 0):
            name, name_size = _sized(data, at, end)
            at, size = _sized(data, name + max(name_size, 0), end)
            if name_size < 0 or size < -1:
                return False
            if name_size == len(header) and _spells(data, name, header):
                fields[record, 6], fields[record, 7] = at, at + size
            at += max(size, 0)
        at = end
    return at == len(data)
