"""A model and its history as tables, from a service or a state alike."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from topictide.cores import in_order
from topictide_client.calls import BlockingCalls
from topictide_client.results import Rows, moment_of
from topictide_client.v1 import topic_service_pb2 as pb

_SLICES_AT_ONCE = 2  # half of a slice's work holds the GIL, so more would only take memory
# The SQL type of every column, by its name in any table.
TYPES = {
    name: kind
    for kind, names in {
        "TIMESTAMPTZ": "slice_start born retired",
        "BIGINT": "topic_id earlier_topic_id related_topic_id event_id rank documents",
        "DOUBLE": "share probability low high",
        "BOOLEAN": "labelled pinned background open",
        "VARCHAR": "label word kind",
        "VARCHAR[]": "words",
    }.items()
    for name in names.split()
}


class Table(NamedTuple):
    columns: list[str]
    rows: Iterable[tuple[Any, ...]]


@dataclass(frozen=True)
class Scope:
    words: int = 0
    modality: str = ""
    all_slices: bool = False
    since: datetime | None = None
    until: datetime | None = None
    as_known_then: bool = False


def words(source: BlockingCalls, scope: Scope) -> Table:
    """Each topic's top words, now or in each slice that has documents."""

    def rows(at: Any = None) -> Iterator[tuple[Any, ...]]:
        for topic in source.topics(
            words=scope.words, modality=scope.modality, at=at, as_known_then=scope.as_known_then
        ):
            for rank, word in enumerate(topic.words, 1):
                yield topic.topic_id, rank, word.word, word.probability, word.low, word.high

    columns = ["topic_id", "rank", "word", "probability", "low", "high"]
    if not scope.all_slices:
        return Table(columns, rows())

    def in_each_slice() -> Iterator[tuple[Any, ...]]:
        def rows_at(start: Any) -> list[tuple[Any, ...]]:
            moment = moment_of(start)
            return [(moment, *row) for row in rows(start)]

        with ThreadPoolExecutor(_SLICES_AT_ONCE) as threads:
            yield from chain.from_iterable(in_order(rows_at, starts, threads, _SLICES_AT_ONCE))

    starts = [each.start for each in _slices(source, scope)]
    return Table(["slice_start", *columns], in_each_slice())


def topics(source: BlockingCalls, scope: Scope) -> Table:
    """Retired ones too, as the other tables name them."""
    return _whole(source.topics(words=scope.words, modality=scope.modality, include_retired=True))


def shares(source: BlockingCalls, scope: Scope) -> Table:
    labels = {each.topic_id: each.label for each in source.topics(words=1, include_retired=True)}

    def rows() -> Iterator[tuple[Any, ...]]:
        for each in _slices(source, scope):
            about = moment_of(each.start), each.documents, each.open
            for topic_id, share in zip(each.topic_ids, each.shares, strict=True):
                yield *about, topic_id, labels.get(topic_id, ""), share

    return Table(["slice_start", "documents", "open", "topic_id", "label", "share"], rows())


def events(source: BlockingCalls, scope: Scope) -> Table:
    return _whole(source.events(since=scope.since, until=scope.until))


TABLES: dict[str, Callable[[BlockingCalls, Scope], Table]] = {
    table.__name__: table for table in (words, topics, shares, events)
}


def _slices(source: BlockingCalls, scope: Scope) -> list[pb.Slice]:
    return [each for each in source.slices(since=scope.since, until=scope.until) if each.documents]


def _whole(rows: Rows[Any]) -> Table:
    columns = {name: values for name, values in rows.columns().items() if name in TYPES}
    return Table(list(columns), zip(*columns.values(), strict=True))
