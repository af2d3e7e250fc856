"""Fetch responses, built with kafka-python's own encoder."""

from kafka import TopicPartition
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from topictide.streams.kafka.fetching import Fetch


def pack(records, offset=0, codec=0, magic=2):
    """One batch of (milliseconds, key, value, headers)."""
    builder = MemoryRecordsBuilder(magic, codec, 1 << 30)
    for record in records:
        builder.append(*record)
    builder.close()
    data = bytes(builder.buffer())
    return offset.to_bytes(8) + data[8:] if magic == 2 else data


def fetched(data, offset=0):
    fetch = Fetch(offset, TopicPartition("t", 0), MemoryRecords(data), None, lambda _: None)
    return fetch.take(1)[0]
