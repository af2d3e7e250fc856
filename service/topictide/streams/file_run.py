"""Files as a source: learned in a planned order, resumed after a stop, and followed if asked.

Input is known by content. A file's mark is its number of records and the sum of their digests,
so a file that was learned is recognised when renamed, reordered or appended to.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from topictide.arrays import Array
from topictide.document import Document, Reject, Visit
from topictide.engine.batch import make_batch
from topictide.engine.feed import Feed
from topictide.engine.messages import message_from
from topictide.engine.writer import FILE_RUN
from topictide.errors import InvalidInputError, OverloadedError, StateError
from topictide.settings import Settings
from topictide.slicing import Calendar
from topictide.storage.database import explained
from topictide.streams import file_plan
from topictide.streams.file_follower import MARKS, FileFollower, Mark, finished_records, marks_in
from topictide.streams.files import read_records, total_bytes
from topictide.streams.spool import Spool
from topictide.text.tokenizer import Tokenizer

OnProgress = Callable[[str, int, int | None], None]
_RETRY_SECONDS = 5.0


class FileSource:
    def __init__(
        self,
        paths: Sequence[Path],
        settings: Settings,
        follow: bool = False,
        on_progress: OnProgress | None = None,
    ) -> None:
        self._paths, self._settings, self._follow = paths, settings, follow
        self._report: OnProgress = on_progress or (lambda *_: None)
        self._tokenizer = Tokenizer(settings)
        # Held, or Python would close it at exit, and abort if this source still waits on it.
        self._standard_input = sys.stdin

    def run(self, feed: Feed) -> None:
        if not self._follow:
            return self._learn_whole(feed)
        follower = FileFollower(self._paths[0], self._settings, self._tokenizer)
        while not feed.stopping.is_set() and (
            FILE_RUN in feed.positions() or follower.is_new(feed)
        ):
            try:
                self._learn_whole(feed)
                break
            except OverloadedError as error:
                feed.report_problem("file", f"{error} The file waits, and nothing is lost.")
                feed.stopping.wait(_RETRY_SECONDS)
        return follower.run(feed)

    def _learn_whole(self, feed: Feed) -> None:
        with explained(self._settings.state):
            spool = Spool(self._settings.state, self._tokenizer)
            files = [spool.add(records) for records in self._read(feed)]
            if feed.stopping.is_set():
                return
            if FILE_RUN in feed.positions():
                self._learn(feed, spool, files, feed.positions()[FILE_RUN])
            if not feed.stopping.is_set() and (run := self._new_run(feed, files)):
                self._learn(feed, spool, files, run)

    def _read(self, feed: Feed) -> Iterator[Iterator[Document | Reject]]:
        sizes = [total_bytes(path) for path in self._paths]
        total, done = None if None in sizes else sum(filter(None, sizes)), 0

        def advance(size: int) -> None:
            nonlocal done
            done += size
            self._report("reading", done, total)

        for path in self._paths:
            records = (finished_records if self._follow else read_records)(
                path, self._settings, advance
            )
            yield takewhile(lambda _: not feed.stopping.is_set(), records)

    def _new_run(self, feed: Feed, files: list[Array]) -> dict[str, Any] | None:
        """What is new in each file, as the marks before and after it."""
        marks, stretches = set(marks_in(feed)), []
        for entries in files:
            learned = _longest_mark(entries, marks)
            if len(entries) > learned.records and not (self._follow and learned.records):
                marks.add(whole := Mark(len(entries), int(entries["digest"].sum())))
                stretches.append((learned, whole))
        if not stretches:
            if not self._follow and not any(map(len, files)):
                raise InvalidInputError("The input holds no records.")
            return None
        return {
            "stretches": stretches,
            "passes": self._settings.passes,
            "width": self._settings.slice,
            "steps": 0,
        }

    def _learn(self, feed: Feed, spool: Spool, files: list[Array], run: dict[str, Any]) -> None:
        stretches = [(Mark(*before), Mark(*after)) for before, after in run["stretches"]]
        documents, rejects = (
            np.concatenate(each)
            for each in zip(*(self._stretch(files, *each) for each in stretches), strict=True)
        )
        timezone = self._settings.timezone
        width = run["width"] or (
            "1d" if self._follow else file_plan.choose_width(documents["time"], timezone)
        )
        calendar = Calendar(width, timezone)
        steps = file_plan.plan(documents, calendar, run["passes"], self._settings.method)
        refusals = [
            file_plan.Step(each, Visit())
            for each in file_plan.batches(np.sort(rejects, order="digest"))
        ]
        steps = refusals + steps
        total, done = sum(len(step.entries) for step in steps), 0
        for number, step in enumerate(steps, 1):
            done += len(step.entries)
            if number <= run["steps"]:
                continue
            if feed.stopping.is_set():
                return
            if number <= len(refusals):
                refused = [as_reject(spool.record(entry)) for entry in step.entries]
                batch = make_batch(refused, self._tokenizer)
            else:
                batch = spool.batch(step.entries)
            batch.visit = msgspec.structs.replace(step.visit, ends_run=number == len(steps))
            batch.slice_width, batch.keeps_history_whole = width, not self._follow
            batch.positions = {FILE_RUN: run | {"steps": number, "width": width}}
            if number == len(steps):
                marks = marks_in(feed) + [after for _, after in stretches]
                batch.positions = {FILE_RUN: None, MARKS: marks}
            feed.put(batch)
            self._report("learning", done, total)

    def _stretch(self, files: list[Array], before: Mark, after: Mark) -> tuple[Array, Array]:
        """The documents between two marks, and the records that are refused."""
        entries = next((each for each in files if _begins_with(each, after)), None)
        if entries is None:
            raise StateError(
                f"The state in {self._settings.state} is partway through other input. Run the "
                "same command on the same files to finish it, or use a new --state."
            )
        entries = entries[: after.records]
        undated = np.isnan(entries["time"])
        refused = entries["rejected"] | (undated & (~undated & ~entries["rejected"]).any())
        entries, refused = entries[before.records :], refused[before.records :]
        return entries[~refused], entries[refused]


def _longest_mark(entries: Array, marks: set[Mark]) -> Mark:
    sums = entries["digest"].cumsum()
    lengths = {mark.records for mark in marks if 0 < mark.records <= len(sums)}
    return max(marks & {Mark(length, int(sums[length - 1])) for length in lengths}, default=Mark())


def _begins_with(entries: Array, mark: Mark) -> bool:
    return (
        len(entries) >= mark.records and int(entries["digest"][: mark.records].sum()) == mark.digest
    )


def as_reject(record: Document | Reject) -> Reject:
    if isinstance(record, Reject):
        return record
    payload = message_from(record).SerializeToString()
    detail = "This row has no date, but others in its file have. Give it one."
    return Reject(record.origin, "missing_date", detail, payload, "protobuf", record.id)
