"""Where reading stands in each partition, and what to do when the broker has moved on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kafka import TopicPartition

Position = dict[str, Any]  # "offset" and "topic_id"; "unread" until the state has read a record


@dataclass(frozen=True)
class Extent:
    """What the broker holds of a partition."""

    topic_id: str | None  # None before Kafka 2.8
    first: int
    end: int


@dataclass
class Adjustment:
    positions: dict[TopicPartition, Position | None] = field(default_factory=dict)
    lost_offsets: int = 0
    notices: list[str] = field(default_factory=list)


def label(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


def kafka_positions(positions: Mapping[str, Any]) -> dict[TopicPartition, Position]:
    """Kafka's share of a feed's positions."""
    named = ((name.split("/"), position) for name, position in positions.items())
    return {
        TopicPartition(parts[1], int(parts[2])): position
        for parts, position in named
        if parts[0] == "kafka" and position is not None
    }


def adjust(
    stored: Mapping[TopicPartition, Position],
    extents: Mapping[TopicPartition, Extent],
    from_end: bool,
    rewind_to: Mapping[TopicPartition, int],
) -> Adjustment:
    """The changes that put every stored position within its partition.

    A position moves back only to `rewind_to`, where the broker has refused a fetch: an end
    offset alone may be stale, and acting on it would count records twice.
    """
    change = Adjustment()
    topic_ids = {partition.topic: extent.topic_id for partition, extent in extents.items()}
    for partition, position in stored.items():
        old, new = position.get("topic_id"), topic_ids.get(partition.topic)
        if old and new and old != new:
            change.positions[partition] = None
    for topic in sorted({partition.topic for partition in change.positions}):
        change.notices.append(
            f"The Kafka topic {topic} was deleted and created again. It is read from its start; "
            "records of the old topic that had not been read are gone."
        )
    for partition, extent in extents.items():
        if partition not in stored or partition in change.positions:
            offset = extent.end if from_end else extent.first
        elif (offset := stored[partition]["offset"]) < extent.first:
            change.lost_offsets += extent.first - offset
            change.notices.append(
                f"Kafka deleted offsets {offset} to {extent.first - 1} of {label(partition)} "
                "before they were read. Reading goes on from the earliest that is left."
            )
            offset = extent.first
        elif partition in rewind_to and offset > (cut := min(rewind_to[partition], extent.end)):
            change.notices.append(
                f"Kafka cut {label(partition)} back to offset {cut}, after it had been read up "
                f"to {offset}. Reading goes on from {cut}."
            )
            offset = cut
        else:
            continue
        change.positions[partition] = {"offset": offset, "topic_id": extent.topic_id}
    return change
