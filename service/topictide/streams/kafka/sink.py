"""Sends committed events, mixtures and rejects to Kafka, at least once."""

import contextlib
import logging
import math
import time
from typing import Any, NamedTuple, get_args

from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError, MessageSizeTooLargeError

from topictide import limits
from topictide.engine.feed import Channel, Feed, Outbox, Parcel
from topictide.settings import Settings
from topictide.streams.kafka.clients import FAULTS, explain, open_client
from topictide.streams.kafka.options import check_settings

_log = logging.getLogger(__name__)
_COMPONENT = "kafka-sink"
_PARCELS = 16
_UNANSWERED_MESSAGES = 2000  # the producer's own buffer has no limit
_ANSWER_SECONDS = 10.0
_LAST_TRY_SECONDS = 3.0
_IDLE_SECONDS = 0.2
_LONGEST_RETRY_SECONDS = 10.0


def outbox_topics(settings: Settings) -> dict[Channel, str]:
    """The channels that have a topic."""
    topics: dict[Channel, str | None] = {
        "events": settings.events_topic,
        "mixtures": settings.mixtures_topic,
        "rejects": settings.dead_letter_topic,
    }
    return {channel: topic for channel, topic in topics.items() if topic}


class _Setback(NamedTuple):
    """A channel that failed rests alone, so that the others go on at full speed."""

    problem: str
    rest: float
    until: float


class KafkaSink:
    """A parcel is marked as sent only once the broker has acknowledged all of it."""

    def __init__(self, settings: Settings, outbox: Outbox) -> None:
        self._topics = outbox_topics(settings)
        check_settings(settings, list(self._topics.values()))
        self._settings, self._outbox = settings, outbox
        self._producer: Any = None
        self._setbacks: dict[Channel, _Setback] = {}
        self._give_up_at = math.inf

    def run(self, feed: Feed) -> None:
        try:
            while not self._out_of_time(feed):
                last_try, reported = feed.stopping.is_set(), self._problem()
                sent = sum(  # failing channels go last, or they could use up the last try
                    self._send_some(channel, feed)
                    for channel in sorted(get_args(Channel), key=self._setbacks.__contains__)
                    if last_try or self._is_due(channel)
                )
                if self._problem() != reported:
                    feed.report_problem(_COMPONENT, self._problem())
                if not sent:
                    if last_try:
                        return
                    feed.stopping.wait(_IDLE_SECONDS)
        finally:
            self._disconnect()

    def _problem(self) -> str | None:
        return " ".join(setback.problem for setback in self._setbacks.values()) or None

    def _is_due(self, channel: Channel) -> bool:
        return channel not in self._setbacks or time.monotonic() >= self._setbacks[channel].until

    def _out_of_time(self, feed: Feed) -> bool:
        if feed.stopping.is_set():
            self._give_up_at = min(self._give_up_at, time.monotonic() + _LAST_TRY_SECONDS)
        return time.monotonic() > self._give_up_at

    def _send_some(self, channel: Channel, feed: Feed) -> int:
        """Send a channel's oldest parcels in order, and return how many went."""
        sent = []
        try:
            for parcel in self._outbox.waiting(channel, _PARCELS):
                if self._out_of_time(feed):
                    break
                self._send(parcel, feed)
                sent.append(parcel.number)
        except FAULTS as error:
            self._set_back(channel, error)
            self._disconnect()
        else:
            self._setbacks.pop(channel, None)
        if sent:
            self._outbox.mark_sent(sent)
        return len(sent)

    def _set_back(self, channel: Channel, error: Exception) -> None:
        problem = (
            f"Cannot send to the topic {self._topics[channel]} at {self._settings.kafka}: "
            f"{explain(error, self._settings)}. Its messages wait; check the broker, and that the "
            "topic exists."
        )
        last = self._setbacks.get(channel)
        rest = min(2 * (last.rest if last else _IDLE_SECONDS), _LONGEST_RETRY_SECONDS)
        self._setbacks[channel] = _Setback(problem, rest, time.monotonic() + rest)

    def _send(self, parcel: Parcel, feed: Feed) -> None:
        topic = self._topics.get(parcel.channel)
        if topic is None:
            _log.warning("Dropped waiting %s, which no longer have a Kafka topic.", parcel.channel)
            return
        self._producer = self._producer or open_client(
            KafkaProducer,
            self._settings,
            acks="all",
            enable_idempotence=False,
            max_in_flight_requests_per_connection=1,  # keeps the order through retries
            compression_type="lz4",
            batch_size=1 << 18,
            linger_ms=5,
            max_block_ms=2000,
            max_request_size=limits.MESSAGE_BYTES,  # so that the topic's limit is the only one
        )
        for start in range(0, len(parcel.messages), _UNANSWERED_MESSAGES):
            messages = parcel.messages[start : start + _UNANSWERED_MESSAGES]
            for future in [self._producer.send(topic, value, key) for key, value in messages]:
                self._wait(future, feed)
                if isinstance(future.exception, MessageSizeTooLargeError) and (
                    parcel.channel == "rejects"  # anyone's bad record must not block the outbox
                ):
                    _log.warning("A reject is too large for %s. The state still lists it.", topic)
                elif future.failed():
                    raise future.exception

    def _wait(self, future: Any, feed: Feed) -> None:
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not future.is_done:
            if time.monotonic() > deadline or self._out_of_time(feed):
                raise KafkaTimeoutError("the broker did not acknowledge a message")
            with contextlib.suppress(*FAULTS):  # a failure stays in the future
                future.get(_IDLE_SECONDS)

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            # `close` flushes first, and if that times out it leaves the sender's thread running.
            producer._sender.force_close()
            producer._sender.join(1)
            with contextlib.suppress(*FAULTS):
                producer.close(0)
