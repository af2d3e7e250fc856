"""When to publish a version, and when to commit one."""

import time

from topictide.engine.writer import Writer

_BUSY_SECONDS, _IDLE_SECONDS = 1.0, 0.25  # at least, between versions
_BUSY_COSTS, _IDLE_COSTS = 10, 3  # at least, in multiples of what the last version took
_PENDING_BYTES = 64 << 20
# A checkpoint holds the whole model, so a trickle must not write one each second. Time and
# documents earn the bytes for the next one.
_BYTES_A_SECOND, _BYTES_A_DOCUMENT = 1 << 20, 10 << 10


class Cadence:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.changed = False  # since the last version
        self._published_at = self._committed_at = time.monotonic()
        self._cost = 0.0

    def is_due(self, idle: bool) -> bool:
        writer, now = self._writer, time.monotonic()
        if not self.changed:
            overdue = now - self._committed_at >= writer.intake.settings.checkpoint_seconds
            return (self._uncommitted and self._commit_is_earned()) or (
                writer.holds_old_text and overdue
            )
        least, costs = (_IDLE_SECONDS, _IDLE_COSTS) if idle else (_BUSY_SECONDS, _BUSY_COSTS)
        least = min(least, writer.intake.settings.checkpoint_seconds)
        waited = now - self._published_at >= max(least, costs * self._cost)
        return waited or writer.intake.pending.size > _PENDING_BYTES

    def publish(self) -> None:
        began = time.monotonic()
        snapshot = self._writer.publish(commit=not self.changed or self._commit_is_earned())
        self.changed, self._published_at = False, time.monotonic()
        self._cost = self._published_at - began
        if snapshot.committed.version == snapshot.version:
            self._committed_at = self._published_at

    def finish(self) -> None:
        """Commit all that is left; twice, if the commit before it holds text that can go."""
        if self.changed or self._uncommitted:
            self._writer.publish(commit=True)
        if self._writer.holds_old_text:
            self._writer.publish(commit=True)

    @property
    def _uncommitted(self) -> bool:
        return self._writer.shelf.newest.version > self._writer.committed.version

    def _commit_is_earned(self) -> bool:
        writer, elapsed = self._writer, time.monotonic() - self._committed_at
        documents = writer.intake.progress.documents - writer.committed.documents
        earned = elapsed * _BYTES_A_SECOND + documents * _BYTES_A_DOCUMENT
        return (
            earned >= writer.checkpoint_bytes
            or elapsed >= writer.intake.settings.checkpoint_seconds
        )
