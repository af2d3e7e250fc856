"""What a source, or a sink, sees of the engine."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from topictide.engine.batch import Batch

Channel = Literal["events", "mixtures", "rejects"]


class Feed(Protocol):
    """Every method may be called from any thread."""

    stopping: threading.Event

    def positions(self) -> Mapping[str, Any]:
        """Where sources stand after every batch that has been put: where to go on from."""

    def committed_positions(self) -> Mapping[str, Any]:
        """Where they stood at the last commit."""

    def put(self, batch: Batch) -> None:
        """Queue a batch, waiting while the writer is behind.

        A Kafka partition's position is named "kafka/TOPIC/PARTITION", and is a dict that holds
        at least "offset", the next one to read. A position of None is deleted.
        """

    def report_ends(self, ends: Mapping[tuple[str, int], int]) -> None:
        """Give the end offset of every partition being read, by (topic, partition)."""

    def report_problem(self, component: str, message: str | None) -> None:
        """Say what is wrong with a component, or with None that it is well again."""


class Source(Protocol):
    def run(self, feed: Feed) -> None:
        """Work, on a thread of its own, until done or `feed.stopping` is set.

        An exception stops the engine, after a last commit, and is raised from `Engine.run`.
        """


@dataclass(frozen=True)
class Parcel:
    """Committed messages that wait to be sent."""

    number: int
    channel: Channel
    messages: Sequence[tuple[bytes, bytes]]  # key and value


class Outbox(Protocol):
    def waiting(self, channel: Channel, limit: int) -> list[Parcel]:
        """A channel's oldest parcels that have not been marked as sent."""

    def mark_sent(self, numbers: Sequence[int]) -> None: ...
