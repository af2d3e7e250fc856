"""The reader process's loop: poll, decode, merge, tokenise, hand on."""

import contextlib
import gc
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NoReturn

from kafka import TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from topictide.document import Document, Reject
from topictide.engine.batch import Batch, BatchMaker, Record, make_batch
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.decoder import Decoder, RegistryUnavailableError
from topictide.streams.framing import SCHEMA_ID_HEADER
from topictide.streams.kafka.clients import FAULTS, explain, open_admin
from topictide.streams.kafka.fetching import open_consumer
from topictide.streams.kafka.intake import Intake
from topictide.streams.kafka.lane import Lane
from topictide.streams.kafka.link import Link
from topictide.streams.kafka.merge import Pending, merge
from topictide.streams.kafka.positions import Adjustment, Position, adjust, label
from topictide.streams.kafka.survey import LayoutChangedError, Survey
from topictide.text.tokenizer import Tokenizer

_FLUSH_SECONDS = 0.2
_POLL_SECONDS = 0.05
_RETRY_SECONDS = 1.0
_FIELD_CHECK_RECORDS = 100


class Reader:
    """Reads in sessions. Any fault or change ends one, and drops what it had not handed on.

    The next starts from the positions that were handed on, so there is one way to recover.
    """

    def __init__(
        self, settings: Settings, positions: dict[TopicPartition, Position], link: Link
    ) -> None:
        self._settings, self._positions, self._link = settings, positions, link
        self._decoder = Decoder(settings)
        self._tokenizer = Tokenizer(settings)
        self._tokenizer.count([Document("tide")])  # loads the kernels, for `gc.freeze` to cover
        self._from_end = settings.kafka_start == "latest" and not positions
        self._unread = all(position.get("unread") for position in positions.values())
        self._rewind_to: dict[TopicPartition, int] = {}

    def run(self) -> NoReturn:
        while True:
            try:
                self._session()
            except LayoutChangedError:
                time.sleep(_POLL_SECONDS)
            except FAULTS as error:
                self._rewind_to |= _refused_offsets(error)
                self._report_fault(error)
                time.sleep(_RETRY_SECONDS)

    def _session(self) -> NoReturn:
        with contextlib.ExitStack() as stack:
            admin = stack.enter_context(open_admin(self._settings))
            survey = Survey(admin, sorted(set(self._settings.kafka_topic)))
            stack.callback(survey.close)
            consumer = stack.enter_context(open_consumer(self._settings, len(survey.extents)))
            change = adjust(self._positions, survey.extents, self._from_end, self._rewind_to)
            self._hand_on(make_batch([], self._tokenizer), change, self._unread)
            self._from_end, self._rewind_to = False, {}
            # Only Avro needs the schema's id. Put before the value, it stays with a reject too.
            is_avro = self._settings.kafka_format == "avro"
            header = SCHEMA_ID_HEADER if is_avro else b""
            decode = self._decode_with_registry if is_avro else self._decoder.decode
            lanes = [Lane(p, self._positions[p]["offset"], decode, header) for p in survey.extents]
            intake = Intake(consumer, lanes)

            def report_survey() -> None:
                if survey.failure is None:
                    self._link.report_ends(survey.ends)
                    self._link.report("partitions", intake.problems())
                    self._link.report("broker", [])
                elif isinstance(survey.failure, FAULTS):
                    self._report_fault(survey.failure)

            self._link.report("layout", survey.layout.problems)
            self._link.report_ends(survey.ends)
            survey.watch(report_survey)
            # One batch is finished and handed on while the next is gathered, and no more, so that
            # none can follow one that failed.
            helper = stack.enter_context(ThreadPoolExecutor(1))
            released: Future[None] = helper.submit(lambda: None)
            while True:
                maker = self._gather(survey, intake, lanes, released)
                released.result()
                ends = {lane.partition: lane.taken for lane in lanes}
                released = helper.submit(self._release, maker, survey, ends, self._unread)
                gc.collect()  # kafka-python leaves spent responses in reference cycles

    def _gather(
        self, survey: Survey, intake: Intake, lanes: list[Lane], released: Future[None]
    ) -> BatchMaker:
        maker, pending, due, wait = BatchMaker(self._tokenizer), Pending(), 0.0, 0.0
        first: list[Document | Reject] = []  # of a state's records
        in_backlog = not _caught_up(lanes)
        while True:
            if failure := survey.failure or (released.done() and released.exception()):
                raise failure
            intake.poll(survey.ends, wait)
            wait = _POLL_SECONDS
            if not pending.items:
                due = time.monotonic() + _FLUSH_SECONDS
            for items in merge(lanes, pending):
                maker.add(items)
                if self._unread:
                    first += _records(items)[: _FIELD_CHECK_RECORDS - len(first)]
            waited = time.monotonic() >= due or (in_backlog and _caught_up(lanes))
            ripe = pending.full or (pending.items and waited)
            if ripe and not (self._unread and self._lacks_text(first, pending)):
                return maker

    def _lacks_text(self, first: list[Document | Reject], pending: Pending) -> bool:
        """Whether to hold a state's first records back, since the text field may be misnamed."""
        lacking = [r for r in first if isinstance(r, Reject) and r.reason == "missing_text"]
        if first and len(lacking) == len(first):
            message = (
                f"None of the first {len(first)} Kafka records has text, and they have not been "
                f"consumed. At {lacking[0].origin}: {lacking[0].detail}"
            )
            if len(first) == _FIELD_CHECK_RECORDS or (pending.full and len(first) == pending.items):
                raise InvalidInputError(message)
            if not pending.full:
                self._link.report("fields", [message])
                return True
        self._link.report("fields", [])
        self._unread = not first
        return False

    def _release(
        self, maker: BatchMaker, survey: Survey, ends: dict[TopicPartition, int], unread: bool
    ) -> None:
        batch = maker.finish()
        # Fetches go by name, so only this shows that the records came from the topic we know.
        survey.confirm_layout()
        moves: dict[TopicPartition, Position | None] = {
            partition: {"offset": end, "topic_id": survey.layout.topic_ids[partition]}
            for partition, end in ends.items()
            if end != self._positions[partition]["offset"]
        }
        self._hand_on(batch, Adjustment(moves), unread)

    def _hand_on(self, batch: Batch, change: Adjustment, unread: bool) -> None:
        if not change.positions:
            return
        batch.lost_offsets, batch.notices = change.lost_offsets, change.notices
        for partition, position in change.positions.items():
            if position is None:
                del self._positions[partition]
            else:
                position = position | {"unread": True} if unread else position
                self._positions[partition] = position
            batch.positions[f"kafka/{label(partition)}"] = position
        self._link.hand_on(batch)

    def _decode_with_registry(self, *record: Any) -> Document | Reject:
        try:
            return self._decoder.decode(*record)
        except RegistryUnavailableError:
            pass
        while True:
            try:
                decoded = self._decoder.decode(*record)
            except RegistryUnavailableError as error:
                self._link.report("registry", [str(error)])
                time.sleep(_RETRY_SECONDS)
            else:
                self._link.report("registry", [])
                return decoded

    def _report_fault(self, error: Exception) -> None:
        cause = explain(error, self._settings)
        self._link.report("broker", [f"Cannot read from Kafka at {self._settings.kafka}: {cause}."])


def _records(items: list[Record]) -> list[Document | Reject]:
    return [item for item in items if isinstance(item, Document | Reject)]


def _caught_up(lanes: list[Lane]) -> bool:
    return all(lane.taken >= lane.end for lane in lanes)


def _refused_offsets(error: Exception) -> dict[TopicPartition, int]:
    """The furthest that reading may go on from, in partitions where a fetch was refused."""
    if isinstance(error, LogTruncationError):
        return {p: cut.offset if cut else sys.maxsize for p, cut in error.divergent_offsets.items()}
    return dict(error.args[0]) if isinstance(error, OffsetOutOfRangeError) else {}
