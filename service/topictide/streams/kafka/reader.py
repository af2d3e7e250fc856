"""The reader process's loop: poll, decode, merge, tokenise, hand on."""

import contextlib
import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from kafka import TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from topictide.document import Document, Reject
from topictide.engine.batch import Batch, batch_of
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
        self._asker = ThreadPoolExecutor(1)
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
            self._hand_on(batch_of([], self._tokenizer), change)
            self._from_end, self._rewind_to = False, {}
            # Only Avro needs the schema's id. Put before the value, it stays with a reject too.
            header = SCHEMA_ID_HEADER if self._settings.kafka_format == "avro" else b""
            lanes = [
                Lane(p, self._positions[p]["offset"], self._decode, header) for p in survey.extents
            ]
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
            while True:
                self._release(self._gather(survey, intake, lanes), survey, lanes)
                gc.collect()  # kafka-python leaves spent responses in reference cycles

    def _gather(self, survey: Survey, intake: Intake, lanes: list[Lane]) -> Pending:
        pending, due, wait = Pending(), 0.0, 0.0
        in_backlog = not _caught_up(lanes)
        while True:
            if survey.failure:
                raise survey.failure
            intake.poll(survey.ends, wait)
            wait = _POLL_SECONDS
            if not pending.items:
                due = time.monotonic() + _FLUSH_SECONDS
            merge(lanes, pending)
            waited = time.monotonic() >= due or (in_backlog and _caught_up(lanes))
            ripe = pending.full or (pending.items and waited)
            if ripe and not (self._unread and self._lacks_text(pending)):
                intake.poll(survey.ends, 0)  # asks for more, which comes while this is tokenised
                return pending

    def _lacks_text(self, pending: Pending) -> bool:
        """Whether to hold a state's first records back, since the text field may be misnamed."""
        records = [item for item in pending.items if isinstance(item, Document | Reject)]
        first = records[:_FIELD_CHECK_RECORDS]
        lacking = [r for r in first if isinstance(r, Reject) and r.reason == "missing_text"]
        if first and len(lacking) == len(first):
            message = (
                f"None of the first {len(first)} Kafka records has text, and they have not been "
                f"consumed. At {lacking[0].origin}: {lacking[0].detail}"
            )
            if len(first) == _FIELD_CHECK_RECORDS or (pending.full and first == pending.items):
                raise InvalidInputError(message)
            if not pending.full:
                self._link.report("fields", [message])
                return True
        self._link.report("fields", [])
        self._unread = not records
        return False

    def _release(self, pending: Pending, survey: Survey, lanes: list[Lane]) -> None:
        # Fetches go by name, so only this shows that the records came from the topic we know.
        confirmed = self._asker.submit(survey.confirm_layout)
        batch = batch_of(pending.items, self._tokenizer)
        pending.items.clear()  # now, as kafka-python's reference cycles may hold on to it
        confirmed.result()
        topic_ids = survey.layout.topic_ids
        moves: dict[TopicPartition, Position | None] = {
            lane.partition: {"offset": lane.taken, "topic_id": topic_ids[lane.partition]}
            for lane in lanes
            if lane.taken != self._positions[lane.partition]["offset"]
        }
        self._hand_on(batch, Adjustment(moves))

    def _hand_on(self, batch: Batch, change: Adjustment) -> None:
        if not change.positions:
            return
        batch.lost_offsets, batch.notices = change.lost_offsets, change.notices
        for partition, position in change.positions.items():
            if position is None:
                del self._positions[partition]
            else:
                position = position | {"unread": True} if self._unread else position
                self._positions[partition] = position
            batch.positions[f"kafka/{label(partition)}"] = position
        self._link.hand_on(batch)

    def _decode(self, payload: bytes, origin: str, moment: float) -> Document | Reject:
        try:
            return self._decoder.decode(payload, origin, "record", moment)
        except RegistryUnavailableError:
            pass
        while True:
            try:
                decoded = self._decoder.decode(payload, origin, "record", moment)
            except RegistryUnavailableError as error:
                self._link.report("registry", [str(error)])
                time.sleep(_RETRY_SECONDS)
            else:
                self._link.report("registry", [])
                return decoded

    def _report_fault(self, error: Exception) -> None:
        cause = explain(error, self._settings)
        self._link.report("broker", [f"Cannot read from Kafka at {self._settings.kafka}: {cause}."])


def _caught_up(lanes: list[Lane]) -> bool:
    return all(lane.taken >= lane.end for lane in lanes)


def _refused_offsets(error: Exception) -> dict[TopicPartition, int]:
    """The furthest that reading may go on from, in partitions where a fetch was refused."""
    if isinstance(error, LogTruncationError):
        return {p: cut.offset if cut else sys.maxsize for p, cut in error.divergent_offsets.items()}
    return dict(error.args[0]) if isinstance(error, OffsetOutOfRangeError) else {}
