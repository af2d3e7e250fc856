"""Immutable versions of the model, and the shelf that keeps the latest for readers."""

import math
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from topictide.analysis.topic_set import TopicSet
from topictide.arrays import Doubles, Longs
from topictide.engine.live import CountsOf, live_topics
from topictide.engine.progress import Progress
from topictide.errors import NotFoundError
from topictide.model.learner import Learner
from topictide.settings import Settings
from topictide.slicing import Calendar
from topictide.text.phrases import Phrases
from topictide.text.tokenizer import Tokenizer

_SHELF_BYTES, _MOST_VERSIONS = 16 << 20, 64
_MOST_PINNED, _PIN_SECONDS = 4, 600


@dataclass(frozen=True)
class Committed:
    version: int = 0
    time: float | None = None
    documents: int = 0
    positions: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Snapshot:
    version: int
    settings: Settings
    tokenizer: Tokenizer
    topics: TopicSet
    word_ids: Longs  # by row
    shares: Doubles  # of recent text, by column
    progress: Progress
    committed: Committed
    links: list[Doubles]  # of the levels above the topics, as `Hierarchy` has them
    phrases: Phrases | None
    cache: dict[Any, Any] = field(default_factory=dict)  # of what readers derive from it

    @classmethod
    def of(
        cls,
        learner: Learner,
        version: int,
        settings: Settings,
        tokenizer: Tokenizer,
        progress: Progress,
        committed: Committed,
        phrases: Phrases,
        counts_of: CountsOf | None = None,
    ) -> "Snapshot":
        recent = learner.memory.recent_totals()[: learner.memory.topics]
        word_ids = learner.vocabulary.ids[: len(learner.vocabulary)].astype(np.int64)
        hierarchy = learner.memory.hierarchy
        shares = recent / max(recent.sum(), 1e-9)
        return cls(
            version,
            settings,
            tokenizer,
            live_topics(learner, counts_of=counts_of),
            word_ids,
            shares,
            progress,
            committed,
            [each.copy() for each in hierarchy.links] if hierarchy else [],
            phrases if len(phrases.texts) else None,
        )

    @cached_property
    def calendar(self) -> Calendar:
        return self.settings.calendar

    @cached_property
    def is_ready(self) -> bool:
        return bool(self.topics.blocks.totals.any()) and len(self.topics.table) > 0


class Shelf:
    """Keeps the newest versions, as many as fit its budget, and those that callers pin."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.newest = snapshot
        self._recent = [snapshot]
        self._pinned: dict[int, tuple[Snapshot, float]] = {}
        self._changed = threading.Condition()

    def make_room(self) -> None:
        """Let go of the versions that the next one would push out, before that one is built."""
        fitting = _SHELF_BYTES // max(1, 4 * math.prod(self.newest.topics.likes.shape))
        with self._changed:
            self._recent = self._recent[1 - min(_MOST_VERSIONS, max(2, fitting)) :]

    def put(self, snapshot: Snapshot) -> None:
        with self._changed:
            for older in self._kept():
                older.cache.clear()
            self.newest = snapshot
            self._recent.append(snapshot)
            stale = time.monotonic() - _PIN_SECONDS
            self._pinned = {v: pin for v, pin in self._pinned.items() if pin[1] > stale}
            self._changed.notify_all()

    def get(self, version: int) -> Snapshot:
        """The newest for 0. Asking for another keeps it for ten more minutes."""
        if not version:
            return self.newest
        with self._changed:
            snapshot = next((each for each in self._kept() if each.version == version), None)
            if snapshot is None:
                raise NotFoundError(
                    f"Model version {version} is not kept. The newest is {self.newest.version}."
                )
            self._pinned.pop(version, None)
            self._pinned[version] = snapshot, time.monotonic()
            if len(self._pinned) > _MOST_PINNED:
                unpinned, _ = self._pinned.pop(next(iter(self._pinned)))
                unpinned.cache.clear()  # which can be far larger than the version itself
            return snapshot

    def _kept(self) -> list[Snapshot]:
        return [*self._recent, *(snapshot for snapshot, _ in self._pinned.values())]

    def wait_for_newer(self, snapshot: Snapshot, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.newest is not snapshot, seconds)
