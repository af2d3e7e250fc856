"""One partition's records, between the broker and the merge."""

import math
import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from kafka import TopicPartition

from topictide.document import Document, Encoding, Reject
from topictide.engine.batch import Record
from topictide.streams.kafka.fetching import LARGEST_SHARE, Fetch, unpack
from topictide.streams.kafka.positions import label

Decode = Callable[[bytes, str, Encoding, float], Document | Reject]

LOOKAHEAD = 4
PATIENCE_SECONDS = 10.0
_YIELD_BYTES = 64 << 10
_OVERHEAD_BYTES = 300  # of a decoded record, so that tiny ones count too


class Lane:
    """Batches stay packed until the merge comes near them."""

    def __init__(
        self, partition: TopicPartition, offset: int, decode: Decode, prefix_header: bytes = b""
    ) -> None:
        self.partition = partition
        self.taken = offset  # just past what the merge has taken
        self.opened = offset  # ... what has been decoded
        self.fetched = offset  # ... what has arrived
        self.end = offset  # of the partition, as last heard
        self.waited = 0.0  # seconds spent polling for records that should be there
        self.damage: Exception | None = None  # of the batch at `opened`
        self.halted = False  # set on damage, until the consumer has been set back to it
        self.packed_bytes = 0
        self.decoded_bytes = 0
        self._decode, self._prefix_header = decode, prefix_header
        self._origin = f"{label(partition)}@"
        self._packed: deque[Any] = deque()  # batches; after each fetch, its end and any damage
        self._items: deque[tuple[Record, int, int]] = deque()  # with the next offset, and a size
        self._times: deque[float] = deque()  # when each item is due
        self._last_time = -math.inf

    @property
    def behind(self) -> bool:
        return self.fetched < self.end

    @property
    def starving(self) -> bool:
        """Whether the merge cannot go on until more arrives from the broker."""
        return self.behind and not self._packed and len(self._items) < LOOKAHEAD

    def add(self, fetch: Fetch) -> None:
        self._packed.extend(fetch.batches)
        self._packed.append(fetch.next_fetch_offset)
        if fetch.damage:
            self._packed.append(fetch.damage)
            self.packed_bytes += LARGEST_SHARE  # fills the lane, so that fetching pauses
        self.packed_bytes += sum(batch.size_in_bytes for batch in fetch.batches)
        self.fetched, self.waited = fetch.next_fetch_offset, 0.0

    def next_time(self, patient: bool = True) -> float | None:
        """When the next item is due: infinity if there is none, and None if it is too soon to say.

        That is the earliest time among the next few, so a stray date cannot hold up the rest.
        """
        times = self._times
        if len(times) < LOOKAHEAD:
            while self._packed and len(times) < LOOKAHEAD:
                self._open(self._packed.popleft())
            if patient and self.starving and not self.damage and self.waited < PATIENCE_SECONDS:
                return None
            if not times:
                return math.inf
        return times[0]

    def take(self) -> tuple[Record, int]:
        """The next item, and its size."""
        self._times.popleft()
        item, self.taken, size = self._items.popleft()
        self.decoded_bytes -= size
        return item, size

    def _open(self, packed: Any) -> None:
        if isinstance(packed, Exception):
            self._halt(packed)
        elif not isinstance(packed, int):
            self._open_batch(packed)
        elif packed > self.opened:  # transaction markers, aborted or compacted records
            self._items.append((None, packed, 0))
            self._times.append(self._last_time)
            self.opened, self.damage = packed, None

    def _open_batch(self, batch: Any) -> None:
        self.packed_bytes -= batch.size_in_bytes
        try:
            rows = unpack(batch, self._prefix_header)
        except Exception as error:  # each codec has errors of its own
            self._halt(error)
            return
        decode, origin, first = self._decode, self._origin, self.opened
        add_item, add_time = self._items.append, self._times.append
        now, last_time, total = time.time(), self._last_time, 0
        item: Record
        for offset, milliseconds, value, key in rows:
            if offset < first:  # the broker sends whole batches
                continue
            if value is None:
                item, size = (key or b"").decode(errors="replace"), len(key or b"")
            else:
                moment = milliseconds / 1000 if milliseconds >= 0 else now
                item, size = decode(value, f"{origin}{offset}", "record", moment), len(value)
                # What has no time, or one that has not come yet, keeps its place in line.
                if type(item) is Document and item.time is not None and item.time <= now:
                    if item.time < last_time:
                        self._bring_forward(item.time)
                    last_time = item.time
            size += _OVERHEAD_BYTES
            total += size
            add_item((item, offset + 1, size))
            add_time(last_time)
        self._last_time = last_time
        self.decoded_bytes += total
        if total > _YIELD_BYTES:
            os.sched_yield()  # as in `text.pace`
        if total:
            self.opened, self.damage = rows[-1][0] + 1, None

    def _bring_forward(self, moment: float) -> None:
        """Make the last few items due no later than the one that follows them."""
        times = self._times
        for back in range(1, min(LOOKAHEAD, len(times) + 1)):
            if times[-back] > moment:
                times[-back] = moment

    def _halt(self, damage: Exception) -> None:
        """Drop all that follows a damaged batch. It is fetched again, and never skipped."""
        self._packed.clear()
        self.packed_bytes, self.fetched = 0, self.opened
        self.damage, self.halted = damage, True
