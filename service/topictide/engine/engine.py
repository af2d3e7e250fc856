"""The engine: sources feed one writer, which publishes snapshots for any number of readers."""

import logging
import math
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from topictide.allocator import release_memory, reuse_memory
from topictide.cores import give_way_to_calls
from topictide.engine.batch import Batch
from topictide.engine.cadence import Cadence
from topictide.engine.editor import Editor
from topictide.engine.feed import Source
from topictide.engine.outbox import StoredOutbox
from topictide.engine.progress import moved
from topictide.engine.reader import Reader
from topictide.engine.status import Vitals
from topictide.engine.writer import Writer
from topictide.errors import OverloadedError, StateError
from topictide.settings import Settings
from topictide.storage import inbox
from topictide.storage.database import fact
from topictide.storage.folder import open_for_writing

log = logging.getLogger(__name__)

_QUEUED_BATCHES = 2
_POLL_SECONDS, _RETRY_SECONDS, _EXPIRY_SECONDS = 0.05, 1.0, 60.0
_PARTING_SECONDS = 5.0  # for a source to hand over its next batch or end, once it is told to stop
# Python lets a busy thread keep the GIL for 5 ms, which each short kernel call would then wait.
SWITCH_SECONDS = 0.0002


def tune_process() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    reuse_memory()


class Engine:
    """Holds a state's lock from its creation until it is closed."""

    def __init__(self, settings: Settings) -> None:
        with ExitStack() as resources:
            self.database = resources.enter_context(open_for_writing(settings.state))
            self._writer = Writer(self.database, settings)
            resources.callback(self._writer.learner.memory.crew.close)
            self._positions = self._writer.committed.positions
            self.inbox = inbox.Inbox(self.database, self._positions.get(inbox.POSITION, 0))
            self._resources = resources.pop_all()
        self._first_version = self.committed_version
        self._vitals = Vitals(self.inbox)
        self.reader = Reader(self.database, self._writer.shelf, self._vitals)
        self.editor = Editor(self)
        self.outbox = StoredOutbox(self.database, self._writer.shelf)
        self.stopping = threading.Event()
        self.is_running = self.has_publisher = False
        self._queue: queue.Queue[Batch] = queue.Queue(_QUEUED_BATCHES)
        self._putting, self._turnstile, self._writing = (threading.Lock() for _ in range(3))
        self._broken = False  # the writer failed within a batch, so its memory cannot be trusted
        self._abandoned = False  # nothing takes batches any more

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._writing, self._resources:
            if not (failure or self.has_publisher):
                self._warn_of_published_text()

    def _warn_of_published_text(self) -> None:
        with self.database.reading() as connection:
            was_published = fact(connection, "learner_id")
            has_forgotten = fact(connection, "forgot_in", 0) > self._first_version
        if was_published and has_forgotten:
            log.warning(
                "Forgotten text is still in this state's published snapshots, and replicas serve"
                " it. Run `serve --publish`, or the same `fit --publish`, to erase it there."
            )

    @property
    def settings(self) -> Settings:
        return self._writer.intake.settings

    @property
    def committed_version(self) -> int:
        return self._writer.committed.version

    @contextmanager
    def writer(self) -> Iterator[Writer]:
        """A turn at the writer, between batches."""
        with self._turnstile:  # or the run loop would take the lock straight back
            self._writing.acquire()
        try:
            if self._broken:
                raise StateError("The learner has failed. Start the service again.")
            yield self._writer
        finally:
            self._writing.release()

    # What sources see: the `Feed` protocol.

    def positions(self) -> Mapping[str, Any]:
        return self._positions

    def committed_positions(self) -> Mapping[str, Any]:
        return self._writer.committed.positions

    def put(self, batch: Batch) -> None:
        with self._putting:
            while not self._abandoned:
                try:
                    self._queue.put(batch, timeout=_POLL_SECONDS)
                except queue.Full:
                    continue
                self._positions = moved(self._positions, batch.positions)
                return

    def report_ends(self, ends: Mapping[tuple[str, int], int]) -> None:
        self._vitals.ends = dict(ends)

    def report_problem(self, component: str, message: str | None) -> None:
        self._vitals.report(component, message)

    def run(
        self, sources: Sequence[Source], stop: threading.Event, until_done: bool = False
    ) -> None:
        """Learn until `stop` is set or, with `until_done`, until the sources end; then commit."""
        tune_process()
        if not until_done:
            give_way_to_calls()
        failures: list[BaseException] = []

        def work(source: Source) -> None:
            try:
                source.run(self)
            except BaseException as error:
                failures.append(error)

        threads = [
            threading.Thread(target=work, args=(source,), name=type(source).__name__, daemon=True)
            for source in sources
        ]
        self.stopping.clear()
        self.is_running, self._abandoned = True, False
        for thread in threads:
            thread.start()
        cadence, expired_at, give_up_at = (
            Cadence(self._writer, watched=not until_done),
            -math.inf,
            math.inf,
        )
        expiry_seconds = min(_EXPIRY_SECONDS, self.settings.checkpoint_seconds)
        try:
            if until_done:
                self._warm_up(threads)
            while True:
                if stop.is_set() or failures:
                    self.stopping.set()
                finishing = until_done or self.stopping.is_set()
                working = any(t.is_alive() for t in threads) and time.monotonic() < give_up_at
                if finishing and not working and self._queue.empty():
                    break
                idle = not self._take_one(cadence)
                if self.stopping.is_set() and (not idle or give_up_at == math.inf):
                    give_up_at = time.monotonic() + _PARTING_SECONDS
                if idle and not finishing and self._is_caught_up():
                    with self.writer() as writer:
                        cadence.changed |= writer.intake.close_if_quiet()
                if cadence.is_due(idle and not finishing):
                    release_memory()  # or a version's large arrays would come on top of it
                    self._insist(lambda _: cadence.publish(), stop, until_done)
                if time.monotonic() - expired_at > expiry_seconds:
                    self._insist(Writer.expire_text, stop, until_done)
                    expired_at = time.monotonic()
            with self.writer():
                cadence.finish()
        except BaseException:
            self.report_problem("learner", "The learner has stopped with an error.")
            raise
        finally:
            self.is_running, self._abandoned = False, True
            self.stopping.set()
            give_up_at = min(give_up_at, time.monotonic() + _PARTING_SECONDS)
            for thread in threads:  # one may be stuck on a pipe that nobody writes to
                thread.join(max(0.0, give_up_at - time.monotonic()))
        if failures:
            raise failures[0]

    def _warm_up(self, sources: Sequence[threading.Thread]) -> None:
        """Use the time in which files are read."""
        with self.writer() as writer:
            for _ in writer.learner.warm_up():
                if not self._queue.empty() or not any(each.is_alive() for each in sources):
                    break

    def _take_one(self, cadence: Cadence) -> bool:
        try:
            batch = self._queue.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return False
        with self.writer() as writer:
            self._broken = True
            writer.intake.take(batch)
            self._broken = False
        cadence.changed = True
        return True

    def _is_caught_up(self) -> bool:
        partitions = self._vitals.partitions(self._writer.intake.progress.positions)
        return "kafka" not in self._vitals.problems and not any(each.lag for each in partitions)

    def _insist(
        self, store: Callable[[Writer], object], stop: threading.Event, until_done: bool
    ) -> None:
        """Try until the disk takes it. Meanwhile the last version serves, and sources wait."""
        while True:
            try:
                with self.writer() as writer:
                    store(writer)
            except (OverloadedError, StateError) as error:
                if until_done or stop.is_set() or self._broken:
                    raise
                self.report_problem("storage", f"{error} Learning waits, and nothing is lost.")
                stop.wait(_RETRY_SECONDS)
            else:
                self.report_problem("storage", None)
                return
