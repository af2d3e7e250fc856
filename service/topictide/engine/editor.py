"""The calls that change a state."""

import time
from typing import TYPE_CHECKING

from topictide import limits
from topictide.document import Encoding
from topictide.engine.requests import check_count
from topictide.errors import InvalidInputError, OverloadedError, StateError
from topictide.storage import inbox
from topictide_client.v1 import topic_service_pb2 as pb

if TYPE_CHECKING:
    from topictide.engine.engine import Engine

_DRAIN_SECONDS = 20
_MOST_STOP_WORDS = 100_000
_NEW_TOPIC = (
    "SELECT 1 FROM events WHERE +topic_id = ? AND since > (SELECT min(version) FROM commits)"
)


class Editor:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def ingest(self, request: pb.IngestRequest) -> pb.IngestResponse:
        check_count(len(request.documents) + len(request.records), "documents")
        if len(request.request_id) > limits.ID_CHARACTERS:
            raise InvalidInputError(f"A request_id has at most {limits.ID_CHARACTERS} characters.")
        records: list[tuple[Encoding, bytes]] = [
            ("protobuf", document.SerializeToString(deterministic=True))
            for document in request.documents
        ]
        records += [("record", payload) for payload in request.records]
        stored = self._engine.inbox.append(request.request_id, records)
        return pb.IngestResponse(received=len(records), repeated=not stored)

    def update_topic(self, request: pb.UpdateTopicRequest) -> pb.UpdateTopicResponse:
        if len(request.label) > limits.LABEL_CHARACTERS:
            raise InvalidInputError(f"A label has at most {limits.LABEL_CHARACTERS} characters.")
        asking, reader = pb.GetTopicRequest(topic_id=request.topic_id), self._engine.reader
        with self._engine.writer() as writer:
            # The topic must be in a commit, and must not have been retired unseen.
            if writer.learner.events or writer.shelf.newest.version > writer.committed.version:
                writer.publish(commit=True)
            topic = reader.get_topic(asking).topic
            with self._engine.database.reading() as connection:
                is_new = connection.execute(_NEW_TOPIC, (topic.topic_id,)).fetchone()
            if is_new:  # a damaged checkpoint would take it back, and its label with it
                writer.commit_for_good()
            label = (
                request.label.strip() if request.HasField("label") else topic.label * topic.labelled
            )
            pinned = request.pinned if request.HasField("pinned") else topic.pinned
            with self._engine.database.writing() as connection:
                connection.execute(
                    "REPLACE INTO labels VALUES (?, ?, ?)", (topic.topic_id, label, pinned)
                )
                connection.execute("DELETE FROM labels WHERE label = '' AND NOT pinned")
                protected = connection.execute("SELECT topic_id FROM labels").fetchall()
            writer.learner.roster.protect([row[0] for row in protected])
        return pb.UpdateTopicResponse(topic=reader.get_topic(asking).topic)

    def replay_rejects(self, _: pb.ReplayRejectsRequest) -> pb.ReplayRejectsResponse:
        with self._engine.writer() as writer:
            version = writer.commit_for_good()
            return pb.ReplayRejectsResponse(replayed=self._engine.inbox.replay_rejects(version))

    def forget(self, request: pb.ForgetRequest) -> pb.ForgetResponse:
        check_count(len(request.ids), "ids")
        if not request.ids or not all(request.ids):
            raise InvalidInputError("Give the ids of the documents to forget.")
        self._await_inbox()
        with self._engine.writer() as writer:
            writer.publish(commit=False)  # so that all that is to be erased is in one place
            writer.intake.forget(set(request.ids))
            writer.publish(commit=True)
            erased = writer.erased
            writer.publish(commit=True)
            writer.rewrite_text()
        if not self._engine.database.empty_log():
            raise OverloadedError(
                "The text is erased, but a reader keeps it in the log. Try again."
            )
        return pb.ForgetResponse(erased=erased)

    def add_stop_words(self, request: pb.AddStopWordsRequest) -> pb.AddStopWordsResponse:
        words = {word.strip() for word in request.words} - {""}
        if any(len(word.encode()) > limits.TOKEN_BYTES for word in words):
            raise InvalidInputError(f"A word has at most {limits.TOKEN_BYTES} bytes.")
        with self._engine.writer() as writer:
            known = writer.intake.settings.stop_words
            every = sorted(words.union(known))
            if len(every) > _MOST_STOP_WORDS:
                raise InvalidInputError(f"A state has at most {_MOST_STOP_WORDS:,} stop words.")
            if every != known:
                writer.intake.set_stop_words(every)
            if every != writer.shelf.newest.settings.stop_words:
                writer.publish(commit=True)
        return pb.AddStopWordsResponse(stop_words=every)

    def _await_inbox(self) -> None:
        """A waiting record's id is not known until it has been read."""
        newest, deadline = self._engine.inbox.newest, time.monotonic() + _DRAIN_SECONDS
        while True:
            with self._engine.writer() as writer:
                if writer.intake.progress.positions.get(inbox.POSITION, 0) >= newest:
                    return
            if not self._engine.is_running:
                raise StateError(
                    "Ingested records wait to be learned. Run `serve`, then try again."
                )
            if time.monotonic() > deadline:
                raise OverloadedError("Ingested records wait to be learned. Try again soon.")
            time.sleep(0.02)
