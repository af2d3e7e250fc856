"""When to publish a version, and when to commit one."""

import time

from topictide.allocator import release_memory
from topictide.engine.writer import Writer

_BUSY_SECONDS, _IDLE_SECONDS = 1.0, 0.25  # at least, between versions
_UNWATCHED_SECONDS = 5.0  # in `fit`, where a version is only a place to resume from
_BUSY_COSTS, _IDLE_COSTS = 10, 3  # at least, in multiples of what the last version took
_PENDING_BYTES = 32 << 20
# A checkpoint holds the whole model, so a trickle must not write one each second. Time and
# documents earn the bytes for the next one.
_BYTES_A_SECOND, _BYTES_A_DOCUMENT = 1 << 20, 10 << 10
_MOST_SAVED = 2  # checkpoints


class Cadence:
    def __init__(self, writer: Writer, watched: bool) -> None:
        self._writer = writer
        self._busy_seconds = _BUSY_SECONDS if watched else _UNWATCHED_SECONDS
        self.changed = False  # since the last version
        self._published_at = self._committed_at = time.monotonic()
        self._cost = self._left_over = 0.0

    def is_due(self, idle: bool) -> bool:
        writer, now = self._writer, time.monotonic()
        if not self.changed:
            overdue = now - self._committed_at >= writer.intake.settings.checkpoint_seconds
            return (
                self._commit_is_earned() if self._uncommitted else overdue and writer.holds_old_text
            )
        least, costs = (_IDLE_SECONDS, _IDLE_COSTS) if idle else (self._busy_seconds, _BUSY_COSTS)
        if idle and self._savings() >= _MOST_SAVED * writer.checkpoint_bytes > 0:
            costs = 0  # a backlog has just ended
        least = min(least, writer.intake.settings.checkpoint_seconds)
        waited = now - self._published_at >= max(least, costs * self._cost)
        return waited or writer.intake.pending.size > _PENDING_BYTES

    def publish(self) -> None:
        began, savings = time.monotonic(), self._savings()
        snapshot = self._writer.publish(commit=not self.changed or self._commit_is_earned())
        release_memory()
        self.changed, self._published_at = False, time.monotonic()
        self._cost = self._published_at - began
        if snapshot.committed.version == snapshot.version:
            size = self._writer.checkpoint_bytes
            self._committed_at = self._published_at
            self._left_over = min(max(0, savings - size), _MOST_SAVED * size)

    def finish(self) -> None:
        """Commit all that is left; twice, if the commit before it holds text that can go."""
        if self.changed or self._uncommitted:
            self._writer.publish(commit=True)
        if self._writer.holds_old_text:
            self._writer.publish(commit=True)
        release_memory()

    @property
    def _uncommitted(self) -> bool:
        return self._writer.shelf.newest.version > self._writer.committed.version

    def _savings(self) -> float:
        documents = self._writer.intake.progress.documents - self._writer.committed.documents
        elapsed = time.monotonic() - self._committed_at
        return self._left_over + elapsed * _BYTES_A_SECOND + documents * _BYTES_A_DOCUMENT

    def _commit_is_earned(self) -> bool:
        writer, elapsed = self._writer, time.monotonic() - self._committed_at
        overdue = elapsed >= writer.intake.settings.checkpoint_seconds
        return overdue or self._savings() >= writer.checkpoint_bytes
