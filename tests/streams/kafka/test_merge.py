import random
import time

import pytest
from kafka import TopicPartition

from tests.streams.kafka.packing import fetched, pack
from topictide.document import Document
from topictide.streams.kafka import merge as merging
from topictide.streams.kafka.lane import LOOKAHEAD, PATIENCE_SECONDS, Lane
from topictide.streams.kafka.merge import Pending, merge


def decode(payload, origin, _encoding, moment):
    return Document(origin=origin, time=float(payload) if payload else moment)


def lanes_for(partitions):
    lanes = [Lane(TopicPartition("t", number), 0, decode) for number in range(len(partitions))]
    for lane, times in zip(lanes, partitions, strict=True):
        lane.end = len(times)
    return lanes


def supply(lane, times, count, codec=0):
    records = [(0, None, b"%r" % moment, []) for moment in times[lane.fetched :][:count]]
    lane.add(fetched(pack(records, lane.fetched, codec), lane.fetched))


def taken(lanes):
    return [item for items in merge(lanes, Pending()) for item in items]


def merged(partitions, seed=0):
    """Every document, as merged while fetches of random sizes arrive in a random order."""
    rng, lanes, items = random.Random(seed), lanes_for(partitions), []
    while behind := [number for number, lane in enumerate(lanes) if lane.behind]:
        number = rng.choice(behind)
        supply(lanes[number], partitions[number], rng.randint(1, 30))
        items += taken(lanes)
    assert [lane.taken for lane in lanes] == [len(times) for times in partitions]
    return items


@pytest.mark.parametrize("seed", range(20))
def test_ordered_partitions_merge_in_order_however_they_arrive(seed):
    rng = random.Random(seed)
    sizes = [rng.choice([0, 1, 3, 40, 400]) for _ in range(6)]
    partitions = [sorted(rng.uniform(-1e9, 1e9) for _ in range(size)) for size in sizes]
    times = [document.time for document in merged(partitions, seed)]
    assert times == sorted(moment for partition in partitions for moment in partition)


@pytest.mark.parametrize("absurd", [[-1e10], [1e9], [1e9] * 3, [1e11], [1e11] * 20])
@pytest.mark.parametrize("seed", range(5))
def test_absurd_times_neither_hold_back_their_partition_nor_let_it_run_ahead(absurd, seed):
    partitions = [list(range(0, 400, 2)), list(range(1, 400, 2))]
    partitions[0][50:50] = absurd
    documents = merged(partitions, seed)
    assert [d.time for d in documents if d.origin.startswith("t/0")] == partitions[0]
    ordinary = [document.time for document in documents if document.time not in absurd]
    assert max(abs(place - moment) for place, moment in enumerate(ordinary)) <= LOOKAHEAD


def test_partitions_with_equal_times_take_turns():
    assert [document.origin[2] for document in merged([[5] * 9, [5] * 9])][:4] == list("0101")


def test_a_silent_partition_is_waited_for_only_so_long():
    partitions = [list(range(10)), list(range(10))]
    lanes = lanes_for(partitions)
    supply(lanes[0], partitions[0], 10)
    assert not taken(lanes)
    lanes[1].waited = PATIENCE_SECONDS
    assert len(taken(lanes)) == 10


def test_order_gives_way_to_memory(monkeypatch):
    monkeypatch.setattr(merging, "HELD_BYTES", 1000)
    partitions = [list(range(100))] * 20
    lanes = lanes_for(partitions)
    for lane in lanes[1:]:
        supply(lane, partitions[0], 100)
    assert len(taken(lanes)) == 100
    assert not any(lane.decoded_bytes for lane in lanes)


@pytest.mark.parametrize(("limit", "value"), [("BATCH_RECORDS", 700), ("BATCH_BYTES", 700 * 301)])
def test_a_batch_ends_at_its_limit_and_the_next_goes_on_from_there(monkeypatch, limit, value):
    monkeypatch.setattr(merging, limit, value)
    lanes = lanes_for([times := [5] * 500, times])
    for lane in lanes:
        supply(lane, times, 500)
    assert len(taken(lanes)) == sum(lane.taken for lane in lanes) == 700
    assert len(taken(lanes)) == 300


def test_an_item_is_due_at_the_earliest_of_the_next_few_times():
    rng = random.Random(0)
    (lane,) = lanes_for([times := [rng.randrange(50) for _ in range(300)]])
    while lane.behind:
        supply(lane, times, rng.randint(1, 9))
    for place in range(len(times)):
        assert lane.next_time() == min(times[place : place + LOOKAHEAD])
        lane.take()


def test_a_batch_that_does_not_decompress_halts_its_lane_after_the_records_before_it():
    times = list(range(9))
    (lane,) = lanes_for([times])
    supply(lane, times, 3)
    broken = fetched(pack([(0, None, b"3" * 500, [])], 3, codec=1), 3)
    broken.batches[0]._buffer[-12:] = bytes(12)
    lane.add(broken)
    supply(lane, times, 5)
    assert [document.time for document in taken([lane])] == [0, 1, 2]
    assert (lane.taken, lane.fetched, lane.halted) == (3, 3, True)


def test_a_record_with_no_time_at_all_takes_its_arrival_time():
    (lane,), before = lanes_for([[None]]), time.time()
    lane.add(fetched(pack([(-1, None, b"", [])])))
    assert before <= taken([lane])[0].time <= time.time()
