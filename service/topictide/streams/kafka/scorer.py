"""A scoring worker: one member of a consumer group that turns documents into mixtures.

Each turn polls, scores, sends, and only then commits. Any fault ends the session, and the next
one starts from the group's offsets, so a record may be scored twice but is never passed over.
"""

import contextlib
import gc
import math
import threading
import time
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, RebalanceInProgressError
from prometheus_client import CollectorRegistry, Counter, Gauge

from topictide.document import Document, Reject
from topictide.engine import outbox
from topictide.engine.batch import Record
from topictide.engine.follower import Follower
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.decoder import Decoder, RegistryUnavailableError
from topictide.streams.framing import SCHEMA_ID_HEADER
from topictide.streams.kafka.clients import FAULTS, explain, open_admin, open_client, poll_in_group
from topictide.streams.kafka.fetching import Fetch
from topictide.streams.kafka.lane import Lane
from topictide.streams.kafka.options import check_settings
from topictide.streams.kafka.positions import label
from topictide.streams.kafka.sender import Sender
from topictide.streams.kafka.survey import LayoutChangedError, Survey

_RECORDS_AT_ONCE, _BYTES_AT_ONCE = 2000, 8 << 20
_POLL_MS, _ANSWER_MS, _LEAVE_MS = 200, 10_000, 2000
_RETRY_SECONDS, _DAMAGE_RETRY_SECONDS = 1.0, 3.0
_FIELD_CHECK_RECORDS = 100


def check_scoring(settings: Settings) -> None:
    if not (settings.kafka and settings.kafka_topic and settings.mixtures_topic):
        raise InvalidInputError(
            "Scoring needs --kafka HOST:PORT, --kafka-topic NAME and --mixtures-topic NAME."
        )
    outputs = [topic for topic in (settings.mixtures_topic, settings.dead_letter_topic) if topic]
    check_settings(settings, settings.kafka_topic + outputs)
    if set(outputs) & set(settings.kafka_topic):
        raise InvalidInputError("A worker would read what it writes. Name another output topic.")
    Decoder(settings)


class _PlacedFetch(Fetch):
    """Knows where it was asked to begin, which in a group only the library does."""

    def __init__(self, offset: int, *arguments: Any, **options: Any) -> None:
        super().__init__(offset, *arguments, **options)
        self.first = offset


class Scorer:
    def __init__(self, settings: Settings, follower: Follower, registry: CollectorRegistry) -> None:
        self._settings, self._follower, self._report = settings, follower, follower.vitals.report
        self.group = settings.kafka_group or f"topictide-score-{settings.mixtures_topic}"
        self._sender = Sender(settings)
        self._header = SCHEMA_ID_HEADER if settings.kafka_format == "avro" else b""
        self._damaged: dict[TopicPartition, tuple[str, float]] = {}  # the problem, and a next try
        self._has_seen_text = False
        self._records = Counter(
            "topictide_score_records",
            "Records that this worker has dealt with: scored, tombstone, or a reject's reason",
            ["outcome"],
            registry=registry,
        )
        self._scored = self._records.labels("scored")
        self._partitions = Gauge(
            "topictide_score_partitions", "Partitions that this worker holds", registry=registry
        )

    def run(self, stop: threading.Event) -> None:
        """It joins the group only with a model, or it would keep partitions from the others."""
        while not (self._follower.is_ready or stop.wait(0.05)):
            pass
        while not stop.is_set():
            try:
                self._session(stop)
            except LayoutChangedError:
                continue
            except (*FAULTS, RegistryUnavailableError) as error:
                self._fail(f"Cannot score at {self._settings.kafka}", error)
                stop.wait(_RETRY_SECONDS)
            except _SendError as failure:
                self._fail(f"Cannot send to the topic {failure.args[0]}", failure.args[1])
                stop.wait(_RETRY_SECONDS)

    def _fail(self, what: str, error: Exception) -> None:
        self._report("kafka", f"{what}: {explain(error, self._settings)}. Its records wait.")

    def _session(self, stop: threading.Event) -> None:
        settings = self._settings
        outputs = {
            topic for topic in (settings.mixtures_topic, settings.dead_letter_topic) if topic
        }
        with contextlib.ExitStack() as stack:
            stack.callback(self._partitions.set, 0)
            stack.callback(self._sender.close)
            admin = stack.enter_context(open_admin(settings))
            survey = Survey(admin, sorted({*settings.kafka_topic, *outputs}))
            stack.callback(survey.close)
            survey.watch(lambda: None)
            self._report("topics", " ".join(survey.layout.problems) or None)
            consumer = self._join()
            stack.callback(consumer.close, autocommit=False, timeout_ms=_LEAVE_MS)
            self._damaged.clear()
            decoder = Decoder(self._record_settings())
            while not stop.is_set():
                if survey.failure:
                    raise survey.failure
                self._turn(consumer, decoder, stop)

    def _join(self) -> Any:
        consumer = open_client(
            KafkaConsumer,
            self._settings,
            group_id=self.group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_poll_records=1 << 30,
            fetch_max_bytes=2 << 20,  # a rebalance waits for every worker's turn to end
            session_timeout_ms=6000,  # the least that a broker allows by default
            heartbeat_interval_ms=1000,
        )
        consumer._fetcher.PartitionRecords = _PlacedFetch
        consumer.subscribe(self._settings.kafka_topic)
        return consumer

    def _record_settings(self) -> Settings:
        """Records are read as the learner reads them, unless this worker is told otherwise."""
        given = {name: getattr(self._settings, name) for name in self._settings.model_fields_set}
        return self._follower.reader.settings.model_copy(update=given)

    def _turn(self, consumer: Any, decoder: Decoder, stop: threading.Event) -> None:
        self._retry_damaged(consumer)
        arrived = poll_in_group(consumer, _POLL_MS)
        self._partitions.set(len(consumer.assignment()))
        done = {}
        for partition, fetches in arrived.items():
            lane = Lane(partition, fetches[0].first, decoder.decode, self._header)
            for fetch in fetches:
                lane.add(fetch)
            while not stop.is_set() and (items := _next_items(lane)):
                self._score(items)
            done[partition] = OffsetAndMetadata(lane.taken, "", -1)
            self._note_damage(consumer, lane)
        if done:
            # If the group has moved on, whoever now holds a partition scores these again.
            with contextlib.suppress(CommitFailedError, RebalanceInProgressError):
                consumer.commit(done, _ANSWER_MS)
            gc.collect(1)  # kafka-python leaves spent responses in reference cycles
        self._report("kafka", None)

    def _score(self, items: list[Record]) -> None:
        documents = [item for item in items if type(item) is Document]
        rejects = [item for item in items if type(item) is Reject]
        self._check_fields(documents, rejects)
        if documents:
            ids, origins = [d.id for d in documents], [d.origin for d in documents]
            times = [math.nan if d.time is None else d.time for d in documents]
            mixtures = self._follower.reader.mixtures(documents)
            parcel = outbox.mixtures_parcel(ids, origins, times, mixtures)
            self._send(self._settings.mixtures_topic, parcel)
        if rejects:
            self._send(self._settings.dead_letter_topic, outbox.rejects_parcel(rejects))
        self._scored.inc(len(documents))
        for outcome in [r.reason for r in rejects] + ["tombstone" for i in items if type(i) is str]:
            self._records.labels(outcome).inc()

    def _check_fields(self, documents: list[Document], rejects: list[Reject]) -> None:
        """A misnamed text field must not use up the topic."""
        self._has_seen_text |= bool(documents)
        lacking = [reject for reject in rejects if reject.reason == "missing_text"]
        if not self._has_seen_text and len(lacking) >= _FIELD_CHECK_RECORDS:
            raise InvalidInputError(
                f"None of {len(lacking)} Kafka records has text, and they have not been consumed."
                f" At {lacking[0].origin}: {lacking[0].detail}"
            )

    def _send(self, topic: str | None, parcel: tuple[str, bytes]) -> None:
        if topic:
            messages, are_rejects = outbox.messages_in(parcel), parcel[0] == "rejects"
            try:
                self._sender.send(topic, messages, lambda: False, are_rejects)
            except FAULTS as error:
                raise _SendError(topic, error) from None

    def _note_damage(self, consumer: Any, lane: Lane) -> None:
        """A batch that cannot be read holds up its own partition, and no other."""
        self._damaged.pop(lane.partition, None)
        if lane.damage:
            consumer.seek(lane.partition, lane.taken)
            consumer.pause(lane.partition)
            problem = (
                f"The record batch in {label(lane.partition)} at offset {lane.taken} cannot be read"
                f" ({type(lane.damage).__name__}), so that partition waits. Give the batch up with"
                " kafka-delete-records."
            )
            self._damaged[lane.partition] = problem, time.monotonic() + _DAMAGE_RETRY_SECONDS

    def _retry_damaged(self, consumer: Any) -> None:
        held = consumer.assignment()
        self._damaged = {p: damage for p, damage in self._damaged.items() if p in held}
        consumer.resume(*(p for p, (_, due) in self._damaged.items() if due < time.monotonic()))
        self._report("partitions", " ".join(text for text, _ in self._damaged.values()) or None)


class _SendError(Exception):
    """Holds the topic and the cause."""


def _next_items(lane: Lane) -> list[Record]:
    items: list[Record] = []
    total = 0
    while len(items) < _RECORDS_AT_ONCE and total < _BYTES_AT_ONCE:
        if lane.next_time(patient=False) == math.inf:
            break
        item, size = lane.take()
        items.append(item)
        total += size
    return items
