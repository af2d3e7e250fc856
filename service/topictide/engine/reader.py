"""The one read API. Each call holds one snapshot, and the history of exactly that version."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import TypeVar

from topictide.analysis.topic_set import Mixtures, TopicSet
from topictide.arrays import Array
from topictide.document import Document
from topictide.engine import (
    export,
    graph_queries,
    inference,
    log_queries,
    space_queries,
    time_queries,
    topic_queries,
    tree_queries,
)
from topictide.engine.indexing import DocumentIndex
from topictide.engine.loading import load_for_reading
from topictide.engine.past import Past
from topictide.engine.progress import Progress, decode_progress
from topictide.engine.requests import in_hindsight
from topictide.engine.snapshot import Committed, Shelf, Snapshot
from topictide.engine.status import Vitals, status_of
from topictide.engine.timestamps import moment_in
from topictide.engine.writer import committed_of
from topictide.errors import NotFoundError, NotReadyError
from topictide.model.learner import Learner
from topictide.settings import Settings
from topictide.storage import commits, inbox
from topictide.storage.database import Database, fact
from topictide.storage.history import History
from topictide.text.phrases import PhraseCounter
from topictide.text.tokenizer import Tokenizer
from topictide_client.v1 import topic_service_pb2 as pb

Request = TypeVar("Request")
Response = TypeVar("Response")


class Reader:
    def __init__(self, database: Database, shelf: Shelf, vitals: Vitals) -> None:
        self._database, self._shelf, self._vitals = database, shelf, vitals
        self._index = DocumentIndex()

    @property
    def settings(self) -> Settings:
        return self._shelf.newest.settings

    def warm_up(self) -> None:
        """Load the kernels, so that the first caller does not wait for them."""
        snapshot = self._shelf.newest
        inference.infer(
            snapshot, snapshot.topics, pb.InferRequest(documents=[pb.Document(text="tide")])
        )

    def infer(self, request: pb.InferRequest) -> pb.InferResponse:
        snapshot = self._shelf.get(request.model_version)
        topics = self._topics(snapshot, moment_in(request, "slice"), in_hindsight(request))
        return inference.infer(snapshot, topics, request)

    def mixtures(
        self, documents: Sequence[Document], slice: float | None = None, as_known_then: bool = False
    ) -> Mixtures:
        snapshot = self._shelf.newest
        return self._topics(snapshot, slice, not as_known_then).mixtures(
            snapshot.tokenizer.count(documents)
        )

    def list_topics(self, request: pb.ListTopicsRequest) -> pb.ListTopicsResponse:
        if not self._shelf.newest.is_ready:
            return pb.ListTopicsResponse(model_version=self._shelf.newest.version)
        return self.ask(topic_queries.list_topics, request)

    def get_topic(self, request: pb.GetTopicRequest) -> pb.GetTopicResponse:
        _check_ready(self._shelf.newest)
        return self.ask(topic_queries.get_topic, request)

    def compare_slices(self, request: pb.CompareSlicesRequest) -> pb.CompareSlicesResponse:
        _check_ready(self._shelf.newest)
        return self.ask(topic_queries.compare_slices, request)

    def find_nearest(self, request: pb.FindNearestRequest) -> pb.FindNearestResponse:
        _check_ready(self._shelf.newest)
        return self.ask(partial(space_queries.find_nearest, index=self._index), request)

    def get_topic_tree(self, request: pb.GetTopicTreeRequest) -> pb.GetTopicTreeResponse:
        _check_ready(self._shelf.newest)
        return self.ask(tree_queries.get_topic_tree, request)

    def list_correlations(self, request: pb.ListCorrelationsRequest) -> pb.ListCorrelationsResponse:
        _check_ready(self._shelf.newest)
        return self.ask(graph_queries.list_correlations, request)

    def list_slices(self, request: pb.ListSlicesRequest) -> pb.ListSlicesResponse:
        return self.ask(time_queries.list_slices, request)

    def get_timeline(self, request: pb.GetTimelineRequest) -> pb.GetTimelineResponse:
        return self.ask(time_queries.get_timeline, request)

    def get_word_path(self, request: pb.GetWordPathRequest) -> pb.GetWordPathResponse:
        return self.ask(time_queries.get_word_path, request)

    def list_events(self, request: pb.ListEventsRequest) -> pb.ListEventsResponse:
        return self.ask(log_queries.list_events, request)

    def list_rejects(self, request: pb.ListRejectsRequest) -> pb.ListRejectsResponse:
        return self.ask(log_queries.list_rejects, request)

    def watch_events(
        self, request: pb.WatchEventsRequest, active: Callable[[], bool]
    ) -> Iterator[pb.WatchEventsResponse]:
        cursor, read = request.after_event_id, None
        while active():
            snapshot = self._shelf.newest
            if snapshot.version != read:
                page = self.list_events(pb.ListEventsRequest(after_event_id=cursor))
                read = None if page.next_page_token else snapshot.version
                for event in page.events:
                    cursor = event.event_id
                    yield pb.WatchEventsResponse(event=event)
            else:
                self._shelf.wait_for_newer(snapshot, 0.25)

    def get_status(self, _: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return status_of(self._shelf.newest, self._vitals)

    def export(
        self,
        all_slices: bool = False,
        since: float | None = None,
        until: float | None = None,
        as_known_then: bool = False,
        modality: str = "",
    ) -> dict[str, Array]:
        snapshot = self._shelf.newest
        _check_ready(snapshot)
        if not all_slices:
            return export.live_arrays(snapshot.topics.only(modality))
        with self._past(snapshot) as past:
            return export.slice_arrays(past, since, until, not as_known_then, modality)

    def _topics(self, snapshot: Snapshot, moment: float | None, hindsight: bool) -> TopicSet:
        _check_ready(snapshot)
        if moment is None:
            return snapshot.topics
        with self._past(snapshot) as past:
            return past.topics_at(past.index_at(moment), hindsight)

    def ask(self, query: Callable[[Past, Request], Response], request: Request) -> Response:
        """Put any question to the newest version and its history."""
        with self._past(self._shelf.newest) as past:
            return query(past, request)

    @contextmanager
    def _past(self, snapshot: Snapshot) -> Iterator[Past]:
        with self._database.reading() as connection:
            if snapshot.version < fact(connection, "oldest_version", 0):
                raise NotFoundError(
                    f"The history of version {snapshot.version} is gone. Ask for the newest."
                )
            yield Past(snapshot, History(connection, snapshot.version))


def _check_ready(snapshot: Snapshot) -> None:
    if not snapshot.is_ready:
        raise NotReadyError("Nothing has been learned yet. Send some documents first.")


def last_snapshot(database: Database, given: Settings) -> Snapshot:
    """The model of a database's last commit."""
    commit, saved, faults = commits.last_good(database) or (None, None, [])
    with database.reading() as connection:
        settings = given.model_copy(update=fact(connection, "options", {}))
    if saved:
        settings = settings.model_copy(update={"topics": len(saved["learner"]["roster"]["living"])})
    learner = Learner(settings, threads=1, recall=lambda _: {})
    counter = PhraseCounter()
    counts_of = load_for_reading(learner, saved["learner"]) if saved else None
    if saved and "prose" in saved:
        counter.load(saved["prose"]["phrases"])
    progress = decode_progress(commit.progress) if commit else Progress()
    progress.notice(*(f"{fault}. This is the commit before it." for fault in faults))
    committed = committed_of(commit) if commit else Committed()
    return Snapshot.of(
        learner,
        committed.version,
        settings,
        Tokenizer(settings),
        progress,
        committed,
        counter.phrases,
        counts_of,
    )


@contextmanager
def open_reader(given: Settings) -> Iterator[Reader]:
    """A reader of a state's last commit. It takes no lock, and changes nothing."""
    with closing(Database(given.state)) as database:
        snapshot = last_snapshot(database, given)
        ingested = inbox.Inbox(database, snapshot.progress.positions.get(inbox.POSITION, 0))
        yield Reader(database, Shelf(snapshot), Vitals(ingested))
