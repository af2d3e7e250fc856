"""The one writer: it opens a state, and turns what has been learned into versions and commits."""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from topictide.cores import usable_cores
from topictide.engine import options, outbox
from topictide.engine.intake import Intake, Pending
from topictide.engine.loading import load_learner
from topictide.engine.progress import Progress, decode_progress
from topictide.engine.snapshot import Committed, Shelf, Snapshot
from topictide.errors import OverloadedError
from topictide.model.learner import Learner
from topictide.model.roster import Event
from topictide.settings import Settings
from topictide.storage import checkpoints, commits, erasure, inbox
from topictide.storage.coarsening import coarsen
from topictide.storage.database import Database, explained, fact, set_fact
from topictide.storage.history import FOREVER, History
from topictide.storage.migrations import migrate
from topictide.storage.recorder import Excerpt, Recorder

log = logging.getLogger(__name__)

FILE_RUN = "file-run"  # names the position of a file run that has not ended
_DEFAULT_THREADS = 8  # at most; a step has too few documents for more
_READER_SECONDS = 30  # for which a version's history stays readable after it is replaced
_REWRITE_SECONDS = 3600


def committed_of(commit: commits.Commit) -> Committed:
    progress = decode_progress(commit.progress)
    return Committed(commit.version, commit.time, progress.documents, progress.positions)


class Writer:
    """Not thread-safe: its owner lets one thread at a time use it."""

    def __init__(self, database: Database, given: Settings) -> None:
        self._database = database
        found = commits.last_good(database)
        migrate(database)
        commit, saved, faults = found or (None, None, [])
        progress = decode_progress(commit.progress) if commit else Progress()
        with database.reading() as connection:
            stored = fact(connection, "options", {})
            self._version: int = fact(connection, "last_version", 0)
            self._forgot_in: int = fact(connection, "forgot_in", 0)  # the last version that did
            next_topic_id = fact(connection, "next_topic_id", 0)
        settings = options.merged(given, stored, has_learned=saved is not None)
        threads = settings.threads or min(_DEFAULT_THREADS, usable_cores())
        self.learner = Learner(settings, threads, self._recall)
        if saved:
            # A commit that was lost to damage may have given out more ids than this one has.
            roster = saved["learner"]["roster"]
            roster["next_id"] = max(int(roster["next_id"]), next_topic_id)
            load_learner(self.learner, saved["learner"])
        words = len(self.learner.vocabulary)
        self.intake = Intake(settings, self.learner, progress, saved)
        self.intake.in_file_run = FILE_RUN in progress.positions
        self.committed = committed_of(commit) if commit else Committed()
        self.checkpoint_bytes = 0
        self.erased = 0  # documents whose text the last version erased
        self.holds_old_text = False  # that one more commit would let go of
        self._published: deque[tuple[float, int]] = deque(
            [(time.monotonic(), self.committed.version)]
        )
        self._changes_rewritten = -1  # the connection's count of changes at the last rewrite
        self._take_up_history()
        changed = words != len(self.learner.vocabulary)
        if saved:
            self.checkpoint_bytes = (
                checkpoints.path_of(database.folder, self.committed.version).stat().st_size
            )
            added = self.learner.roster.ids[len(roster["living"]) :].tolist()
            self.learner.events += [
                Event("added", topic, self.learner.front, []) for topic in added
            ]
            changed |= bool(added or faults) or options.apply_at_once(settings, stored)
        for fault in faults:
            notice = f"{fault}. Going on from version {self.committed.version}."
            log.warning(notice)
            progress.notice(notice)
        self.shelf = Shelf(self._snapshot(self.committed.version, self.committed))
        if changed:  # it is no longer the model that was committed
            self.shelf = Shelf(self.publish(commit=True))

    def _take_up_history(self) -> None:
        version, database = self.committed.version, self._database
        with database.reading() as connection:
            history = History(connection, version)
            rows = history.select("key, id, stored_at, excerpt", "candidates")
            self.intake.excerpts = {key: Excerpt(*excerpt) for key, *excerpt in rows}
            self.learner.roster.protect(history.labels())
            if kept := commits.listed(connection):
                self.holds_old_text = self._leaves_text(committed_of(kept[-1]))

    def _recall(self, words: Sequence[str]) -> Mapping[str, int]:
        with self._database.reading() as connection:
            return History(connection, self.shelf.newest.version).word_ids(words)

    def publish(
        self, commit: bool, also: Callable[[sqlite3.Connection], None] | None = None
    ) -> Snapshot:
        """Store and serve a new version. If this fails, nothing is lost; try again."""
        intake, learner, folder = self.intake, self.learner, self._database.folder
        if not intake.in_file_run:  # which must not depend on when it commits
            learner.chronicle.flush()
        # A version that tells of events is committed, so that a crash cannot take them back.
        commit = commit or bool(learner.events)
        self._version += 1  # even if this fails, as a failed commit may have reached the disk
        version, now = self._version, time.time()
        self.shelf.make_room()
        provisional = learner.unfinished_parts()
        undecided = set(learner.undecided_keys().tolist())
        candidates = {key: text for key, text in intake.excerpts.items() if key in undecided}
        indexed = intake.pending.arrivals.entries(learner, intake.settings.index)
        if commit:
            commits.prune_checkpoints(self._database)  # failed tries must not fill the disk
            with explained(folder):
                self.checkpoint_bytes = checkpoints.write(folder, version, intake.save())
        progress = decode_progress(intake.progress.encoded())
        committed = self.committed
        with self._database.writing() as connection:
            # Left by a crash. Until now they were out of sight, so a full disk can still serve.
            commits.undo_after(connection, self.shelf.newest.version)
            if also:
                also(connection)
            erased = 0
            if intake.pending.forgotten:
                erased = erasure.forget(connection, intake.pending.forgotten)
                self._forgot_in = version
                set_fact(connection, "forgot_in", version)
            recorder = Recorder(connection, version)
            recorder.add_words(learner.vocabulary.unsaved)
            recorder.add_parts(learner.chronicle.parts, provisional, intake.excerpts)
            recorder.set_candidates(candidates)
            recorder.index_documents(indexed, intake.settings.index)
            self._record_messages(recorder, now)
            progress.coarse_spans = coarsen(
                recorder,
                progress.coarse_spans,
                progress.kept_whole_until,
                intake.settings.full_slices,
            )
            progress.slices += recorder.new_slices
            set_fact(connection, "last_version", version)
            set_fact(connection, "next_topic_id", learner.roster.next_id)
            set_fact(connection, "options", options.remembered(intake.settings))
            if commit:
                kept = commits.add(connection, commits.Commit(version, now, progress.encoded()))
                committed = committed_of(kept[0])
                self._let_go(connection, committed_of(kept[-1]))
        intake.progress.coarse_spans, intake.progress.slices = (
            progress.coarse_spans,
            progress.slices,
        )
        intake.pending, intake.excerpts, self.erased = Pending(), candidates, erased
        learner.chronicle.parts, learner.events = [], []
        learner.vocabulary.unsaved.clear()
        self.committed = committed
        if commit:
            self.holds_old_text = self._leaves_text(committed_of(kept[-1]))
        self._published.append((time.monotonic(), version))
        snapshot = self._snapshot(version, committed)
        self.shelf.put(snapshot)
        if commit:
            commits.prune_checkpoints(self._database)
        return snapshot

    def commit_for_good(self) -> int:
        """Commit so that not even a damaged checkpoint leads back to before this moment."""
        for _ in range(commits.KEPT_COMMITS):
            version = self.publish(commit=True).version
        return version

    def expire_text(self) -> None:
        """Erase what is past its retention, and take all erased text out of the log."""
        settings, now = self.intake.settings, time.time()
        before = now - settings.text_retention_days * 86_400 if settings.store_text else FOREVER
        for key, excerpt in self.intake.excerpts.items():
            if excerpt.stored_at < before:
                self.intake.excerpts[key] = excerpt._replace(text=None)
        with self._database.writing() as connection:
            erasure.expire(connection, before, now - settings.text_retention_days * 86_400, now)
            changed = connection.total_changes != self._changes_rewritten
            due = abs(now - fact(connection, "rewritten_at", 0)) > _REWRITE_SECONDS
        if changed and due:
            with suppress(OverloadedError):  # it needs more room than learning does
                self.rewrite_text()
        self._database.empty_log()

    def rewrite_text(self) -> None:
        with self._database.writing() as connection:
            erasure.rewrite_text(connection)
            set_fact(connection, "rewritten_at", time.time())
            changes = connection.total_changes
        self._changes_rewritten = changes

    def _record_messages(self, recorder: Recorder, now: float) -> None:
        settings, pending = self.intake.settings, self.intake.pending
        recorder.add_rejects(pending.rejects, now, settings.store_text)
        recorder.add_parcels(pending.parcels)
        for event in self.learner.events:
            event_id = recorder.add_event(event)
            if settings.events_topic and event.kind != "added":
                recorder.add_parcels([outbox.event_parcel(event_id, event)])

    def _let_go(self, connection: sqlite3.Connection, oldest: Committed) -> None:
        """Delete what neither a kept commit nor a reader can still need."""
        while (
            len(self._published) > 1 and self._published[1][0] < time.monotonic() - _READER_SECONDS
        ):
            self._published.popleft()
        commits.purge_before(connection, min(oldest.version, self._published[0][1]))
        inbox.discard_through(connection, oldest.positions.get(inbox.POSITION, 0))

    def _leaves_text(self, oldest: Committed) -> bool:
        """Whether the oldest commit still needs learned records, or knows forgotten documents."""
        read, needed = (each.positions.get(inbox.POSITION, 0) for each in (self.committed, oldest))
        return read > needed or oldest.version < self._forgot_in

    def _snapshot(self, version: int, committed: Committed) -> Snapshot:
        intake = self.intake
        progress = decode_progress(intake.progress.encoded())
        return Snapshot.of(
            self.learner,
            version,
            intake.settings,
            intake.tokenizer,
            progress,
            committed,
            intake.prose.counter.phrases,
        )
