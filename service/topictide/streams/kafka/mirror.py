"""Copies committed offsets to a consumer group, for lag tools. Nothing reads them back."""

import logging
import threading

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import NoError

from topictide.engine.feed import Feed
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.kafka.clients import FAULTS, explain, open_admin
from topictide.streams.kafka.positions import kafka_positions

_log = logging.getLogger(__name__)
_SECONDS = 1.0
_QUIET_FAILURES = 10  # a group's first commit fails while the broker sets up its coordinator


def mirror_offsets(settings: Settings, feed: Feed, done: threading.Event) -> None:
    group = settings.kafka_group or "topictide"
    mirrored: dict[TopicPartition, OffsetAndMetadata] = {}
    failures = 0
    while not done.wait(_SECONDS if failures < _QUIET_FAILURES else 30 * _SECONDS):
        offsets = {
            partition: OffsetAndMetadata(position["offset"], "", -1)
            for partition, position in kafka_positions(feed.committed_positions()).items()
            if partition.topic in settings.kafka_topic
        }
        if offsets == mirrored:
            continue
        try:
            # Commits are rare, and a new client finds the group's coordinator wherever it is now.
            with open_admin(settings) as admin:
                for outcome in admin.alter_group_offsets(group, offsets).values():
                    if outcome is not NoError:
                        raise outcome()
            mirrored, failures = offsets, 0
        except (*FAULTS, InvalidInputError) as error:
            failures += 1
            if failures == _QUIET_FAILURES:
                cause = explain(error, settings)
                _log.warning("Offsets are not reaching the Kafka group %s: %s", group, cause)
