"""Keeps watch on the topics: their ids, partitions and end offsets."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kafka import TopicPartition
from kafka.errors import UnknownTopicOrPartitionError, for_code
from kafka.protocol.consumer import OffsetSpec

from topictide.streams.kafka.positions import Extent, label

_SECONDS = 1.0


class LayoutChangedError(Exception):
    """Topics or partitions came, went, or were replaced."""


@dataclass(frozen=True)
class Layout:
    topic_ids: dict[TopicPartition, str | None]  # of the partitions that can be read
    problems: list[str]


class Survey:
    """The layout as it was at first, and end offsets that a thread keeps fresh."""

    def __init__(self, admin: Any, topics: list[str]) -> None:
        self._admin, self._topics = admin, topics
        self.layout = self._describe()
        firsts = self._offsets(OffsetSpec.EARLIEST)
        self.ends = self._offsets(OffsetSpec.LATEST)
        self.extents = {
            partition: Extent(topic_id, firsts[partition], self.ends[partition])
            for partition, topic_id in self.layout.topic_ids.items()
        }
        self.failure: Exception | None = None
        self._closed = threading.Event()

    def watch(self, on_news: Callable[[], None]) -> None:
        threading.Thread(target=self._watch, args=(on_news,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def confirm_layout(self) -> None:
        if self._describe() != self.layout:
            raise LayoutChangedError

    def _watch(self, on_news: Callable[[], None]) -> None:
        while self.failure is None and not self._closed.wait(_SECONDS):
            try:
                self.confirm_layout()
                self.ends = self._offsets(OffsetSpec.LATEST)
            except Exception as error:  # raised again on the reader's thread
                self.failure = error
            if not self._closed.is_set():
                on_news()

    def _describe(self) -> Layout:
        topic_ids, problems = {}, []
        for topic in self._admin.describe_topics(self._topics):
            name, error = topic["name"], for_code(topic["error_code"])
            if error is UnknownTopicOrPartitionError:
                problems.append(f"The topic {name} does not exist. Create it, or check its name.")
            elif topic["error_code"]:
                problems.append(f"The topic {name} cannot be read: {error.__name__}.")
            for described in topic["partitions"]:
                partition = TopicPartition(name, described["partition_index"])
                if described["leader_id"] < 0:
                    problems.append(f"The partition {label(partition)} has no leader.")
                else:
                    topic_ids[partition] = topic.get("topic_id")
        return Layout(topic_ids, sorted(problems))

    def _offsets(self, which: OffsetSpec) -> dict[TopicPartition, int]:
        wanted = dict.fromkeys(self.layout.topic_ids, which)
        found = self._admin.list_partition_offsets(wanted, "read_committed")
        return {partition: answer.offset for partition, answer in found.items()}
