"""Keeps every lane supplied from one consumer, and none oversupplied."""

import time
from collections.abc import Mapping
from typing import Any

from kafka import TopicPartition

from topictide.streams.kafka.fetching import (
    UNPACKED_BYTES,
    UNPACKED_RECORDS,
    BatchTooLargeError,
    fetch_share,
)
from topictide.streams.kafka.lane import PATIENCE_SECONDS, Lane
from topictide.streams.kafka.merge import HELD_BYTES, held_bytes
from topictide.streams.kafka.positions import label

_DAMAGE_RETRY_SECONDS = 3.0


class Intake:
    def __init__(self, consumer: Any, lanes: list[Lane]) -> None:
        self._consumer = consumer
        self._lanes = {lane.partition: lane for lane in lanes}
        self._share = fetch_share(len(lanes))
        self._retry_at: dict[Lane, float] = {}
        self._paused: set[TopicPartition] = set()
        consumer.assign(list(self._lanes))
        for lane in lanes:
            consumer.seek(lane.partition, lane.fetched)

    def poll(self, ends: Mapping[TopicPartition, int], seconds: float) -> None:
        """Wait up to `seconds` for records, and add them to their lanes."""
        for partition, lane in self._lanes.items():
            lane.end = ends[partition]
        self._pause()
        began = time.monotonic()
        arrived = self._consumer.poll(timeout_ms=seconds * 1000)
        waited = time.monotonic() - began
        for partition, lane in self._lanes.items():
            if lane.starving and partition not in self._paused:
                lane.waited += waited
            for fetch in arrived.get(partition, ()):
                lane.add(fetch)

    def problems(self) -> list[str]:
        found = []
        for lane in self._lanes.values():
            place = f"{label(lane.partition)} at offset {lane.opened}"
            if isinstance(lane.damage, BatchTooLargeError):
                found.append(
                    f"The record batch in {place} unpacks to over {UNPACKED_BYTES >> 20} MB or "
                    f"{UNPACKED_RECORDS:,} records, so that partition waits. Give the batch up "
                    "with kafka-delete-records, and send its records in smaller batches."
                )
            elif lane.damage:
                found.append(
                    f"The record batch in {place} cannot be read ({type(lane.damage).__name__}), "
                    "so that partition waits. Make a sound replica the leader, or give the batch "
                    "up with kafka-delete-records."
                )
            elif lane.starving and lane.waited >= PATIENCE_SECONDS:
                found.append(f"The broker has records in {place}, but sends none.")
        return found

    def _pause(self) -> None:
        lanes = self._lanes.values()
        crowded = held_bytes(lanes) > HELD_BYTES
        paused = {lane for lane in lanes if crowded or lane.packed_bytes >= self._share}
        if paused:
            # A broker sits on a fetch of idle partitions alone, and the next would queue behind it.
            paused |= {lane for lane in lanes if not lane.behind}
        partitions = {lane.partition for lane in paused | self._resting()}
        self._consumer.pause(*partitions - self._paused)
        self._consumer.resume(*self._paused - partitions)
        self._paused = partitions

    def _resting(self) -> set[Lane]:
        """Lanes that met damage. Each is set back to it, and tries again after a rest."""
        now = time.monotonic()
        for lane in self._lanes.values():
            if lane.halted:
                lane.halted = False
                self._consumer.seek(lane.partition, lane.fetched)
                self._retry_at[lane] = now + _DAMAGE_RETRY_SECONDS
        return {lane for lane, moment in self._retry_at.items() if moment > now}
