"""Interleaves partitions by document time."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from topictide.engine.batch import AT_ONCE, Record
from topictide.streams.kafka.lane import Lane

BATCH_RECORDS = 4096
BATCH_BYTES = 6 << 20
HELD_BYTES = 64 << 20


@dataclass
class Pending:
    """How much has been merged for the next batch."""

    items: int = 0
    size: int = 0

    @property
    def full(self) -> bool:
        return self.items >= BATCH_RECORDS or self.size >= BATCH_BYTES


def held_bytes(lanes: Iterable[Lane]) -> int:
    return sum(lane.packed_bytes + lane.decoded_bytes for lane in lanes)


def merge(lanes: Sequence[Lane], pending: Pending) -> Iterator[list[Record]]:
    """Groups of items, earliest first, until `pending` is full or a lane must be waited for.

    Where the lanes hold too much, order gives way to memory: nothing is waited for.
    """
    held = held_bytes(lanes)
    heap: list[tuple[float, int, Lane]] = []
    waiting = False
    for turn, lane in enumerate(lanes):
        if held > HELD_BYTES and heap and not lane.decoded_bytes:
            continue
        held -= lane.decoded_bytes + lane.packed_bytes
        due = lane.next_time()
        held += lane.decoded_bytes + lane.packed_bytes
        if due is None:
            waiting, due = True, lane.next_time(patient=False)
        if due is not None and due < math.inf:
            heap.append((due, turn, lane))
    patient = held <= HELD_BYTES
    if waiting and patient:
        return
    heapq.heapify(heap)
    # Turns only grow, so lanes with equal times alternate.
    turns = count(len(lanes))
    while heap and not pending.full:
        items, total = list[Record](), pending.size
        for turn in islice(turns, min(AT_ONCE, BATCH_RECORDS - pending.items)):
            lane = heap[0][2]
            item, size = lane.take()
            items.append(item)
            total += size
            due = lane.next_time(patient)
            if due is None:
                heap.clear()
            elif due < math.inf:
                heapq.heapreplace(heap, (due, turn, lane))
            else:
                heapq.heappop(heap)
            if not heap or total >= BATCH_BYTES:
                break
        pending.items, pending.size = pending.items + len(items), total
        yield items
