import random
import tracemalloc

import pytest
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatch

from tests.streams.kafka.packing import fetched, pack
from topictide.streams.kafka import fetching
from topictide.streams.kafka.fetching import BatchTooLargeError, unpack


def random_records(rng, with_headers=True):
    def data():
        return rng.choice([None, b"", rng.randbytes(5), rng.randbytes(200), rng.randbytes(9000)])

    headers = [[], [("name", b"value"), ("none", None)] * with_headers]
    return [(rng.randrange(1, 1 << 42), data(), data(), rng.choice(headers)) for _ in range(150)]


def essence(offset, time, value, key):
    return offset, time, value, (key or b"") if value is None else None


@pytest.mark.parametrize(("magic", "codec"), [(1, 0), (1, 1), *((2, codec) for codec in range(5))])
def test_unpacking_agrees_with_the_library(magic, codec):
    data = pack(random_records(random.Random(codec), magic == 2), 1 << 40, codec, magic)
    records = [record for batch in MemoryRecords(data) for record in batch]
    fetch = fetched(data + data[:30])  # a response may end in part of a batch
    rows = [row for batch in fetch.batches for row in unpack(batch)]
    expected = [essence(r.offset, r.timestamp, r.value, r.key) for r in records]
    assert [essence(*row) for row in rows] == expected
    assert fetch.next_fetch_offset == records[-1].offset + 1


def test_the_last_header_of_a_name_goes_before_the_value():
    records = [
        (1, b"k", b"a", [("id", b"old"), ("none", None), ("id", b"1"), ("ix", b"x")]),
        (1, None, b"b", [("ids", b"x"), ("i", b"x")]),
        (1, None, b"c", [("id", None)]),
        (1, b"k", None, [("id", b"1")]),
    ]
    rows = unpack(DefaultRecordBatch(pack(records)), b"id")
    assert [value for _, _, value, _ in rows] == [b"1a", b"b", b"c", None]


def test_the_brokers_own_time_replaces_the_producers():
    data = bytearray(pack([(5, None, b"a", []), (9, None, b"b", [])]))
    data[DefaultRecordBatch.ATTRIBUTES_OFFSET + 1] |= DefaultRecordBatch.TIMESTAMP_TYPE_MASK
    assert [row[1] for row in unpack(DefaultRecordBatch(data))] == [9, 9]


def test_a_wrong_checksum_ends_the_fetch_before_that_batch():
    batches = [pack([(1, None, b"value %d" % n, [])], n) for n in range(3)]
    fetch = fetched(b"".join(batches).replace(b"value 1", b"value !"))
    assert (len(fetch.batches), fetch.next_fetch_offset) == (1, 1)
    assert isinstance(fetch.damage, CorruptRecordError)


@pytest.mark.parametrize("codec", [1, 3, 4])
def test_a_compression_bomb_is_refused_before_it_is_unpacked(monkeypatch, codec):
    monkeypatch.setattr(fetching, "UNPACKED_BYTES", 1 << 20)
    (batch,) = fetched(pack([(1, None, bytes(20 << 20), [])], codec=codec)).batches
    tracemalloc.start()
    try:
        with pytest.raises(BatchTooLargeError):
            unpack(batch)
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


def test_a_batch_of_too_many_records_is_refused(monkeypatch):
    monkeypatch.setattr(fetching, "UNPACKED_RECORDS", 2)
    assert len(unpack(DefaultRecordBatch(pack([(1, None, b"", [])] * 2)))) == 2
    with pytest.raises(BatchTooLargeError):
        unpack(DefaultRecordBatch(pack([(1, None, b"", [])] * 3)))


def test_mangled_records_are_refused_or_stay_within_their_batch():
    rng = random.Random(0)
    sound = pack([(n, b"key", b"value", [("id", b"1")]) for n in range(20)])
    refused = 0
    for _ in range(2000):
        data, at = bytearray(sound), rng.randrange(57, len(sound))
        data[at : at + rng.randrange(12)] = rng.choice([rng.randbytes(1), b"\xff" * 9 + b"\x01"])
        try:
            rows = unpack(DefaultRecordBatch(data), b"id")
        except CorruptRecordError:
            refused += 1
        else:
            assert sum(len(value or key) for _, _, value, key in rows if value or key) < len(data)
    assert refused > 1000
