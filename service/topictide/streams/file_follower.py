"""Following a file: what is appended is learned as a stream, and a replaced file is noticed."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from topictide.document import Document, Reject
from topictide.engine.batch import batch_of
from topictide.engine.feed import Feed
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.files import is_json_lines, read_lines_from, read_records
from topictide.streams.formats import STANDARD_INPUT, OnBytes
from topictide.streams.spool import fingerprint
from topictide.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

MARKS = "files"  # the position that lists the marks of all files learned
_POLL_SECONDS = 0.25
_BATCH_RECORDS = 1024
_WITNESS_BYTES = 4096


class Mark(NamedTuple):
    """The first records of a file: how many, and the sum of their digests."""

    records: int = 0
    digest: int = 0

    def after(self, records: Iterable[Document | Reject]) -> "Mark":
        digests = [fingerprint(record)[1] for record in records]
        return Mark(self.records + len(digests), (self.digest + sum(digests)) % 2**64)


def finished_records(
    path: Path, settings: Settings, on_bytes: OnBytes | None = None
) -> Iterator[Document | Reject]:
    """A file's records, without a last one that is broken, as it may still be being written."""
    held = None
    for record in read_records(path, settings, on_bytes):
        if held is not None:
            yield held
        held = record
    if held is not None and (
        isinstance(held, Document) or not path.is_file() or _ends_a_line(path)
    ):
        yield held


def _ends_a_line(path: Path) -> bool:
    return _witness(path, path.stat().st_size).endswith(b"\n")


def _witness(path: Path, offset: int) -> bytes:
    """The bytes at the start and just before an offset, which change if the file is replaced."""
    with path.open("rb") as file:
        size = min(offset, _WITNESS_BYTES)
        return file.read(size) + os.pread(file.fileno(), size, offset - size)


class FileFollower:
    def __init__(self, path: Path, settings: Settings, tokenizer: Tokenizer) -> None:
        self._path, self._settings, self._tokenizer = path, settings, tokenizer
        self._mark = Mark()  # of what has been learned of the file as it is now
        self._unread = (0, 1)  # in a JSON Lines file: the offset and the line
        self._witness = b""
        self._to_skip = 0  # records that have been learned, from `_unread` on
        self._notices: list[str] = []

    def run(self, feed: Feed) -> None:
        if self._path == STANDARD_INPUT or not (self._path.is_file() or self._path.is_dir()):
            return
        seen = None
        while not feed.stopping.is_set():
            try:
                if (now := self._signature()) != seen:
                    self._catch_up(feed)
                    seen = now
                feed.report_problem("file", None)
            except (InvalidInputError, OSError) as error:
                feed.report_problem("file", f"Cannot follow {self._path}: {error}")
            feed.stopping.wait(_POLL_SECONDS)

    def _signature(self) -> list[tuple[int, int, int]]:
        paths = sorted(self._path.rglob("*")) if self._path.is_dir() else [self._path]
        return [(found.st_ino, found.st_size, found.st_mtime_ns) for found in map(Path.stat, paths)]

    def _catch_up(self, feed: Feed) -> None:
        lines = is_json_lines(self._path)
        if (
            not lines
            or not self._unread[0]
            or _witness(self._path, self._unread[0]) != self._witness
        ):
            self._recognise(feed)
        records = self._new_lines() if lines else finished_records(self._path, self._settings)
        for some in self._pieces(records, feed):
            batch = batch_of(some, self._tokenizer)
            before, self._mark = self._mark, self._mark.after(some)
            marks = [mark for mark in feed.positions().get(MARKS, []) if Mark(*mark) != before]
            batch.positions, batch.notices, self._notices = (
                {MARKS: [*marks, self._mark]},
                self._notices,
                [],
            )
            feed.put(batch)

    def _recognise(self, feed: Feed) -> None:
        """Find how much of the file, from its start, has been learned."""
        marks = {Mark(*mark) for mark in feed.positions().get(MARKS, [])}
        longest, running, learned = max(marks, default=Mark()).records, Mark(), Mark()
        for record in islice(finished_records(self._path, self._settings), longest):
            running = running.after([record])
            learned = running if running in marks else learned
        if self._mark.records and learned != self._mark:
            self._notices.append(f"{self._path.name} was replaced, and is read from its start.")
            log.warning(self._notices[-1])
        self._mark, self._unread, self._to_skip = learned, (0, 1), learned.records

    def _new_lines(self) -> Iterator[Document | Reject]:
        while True:
            records, offset, line = read_lines_from(self._path, self._settings, *self._unread)
            if offset == self._unread[0]:
                return
            witness = _witness(self._path, offset)
            self._unread, self._witness = (offset, line), witness
            yield from records

    def _pieces(
        self, records: Iterator[Document | Reject], feed: Feed
    ) -> Iterator[list[Document | Reject]]:
        try:
            while not feed.stopping.is_set() and (some := list(islice(records, _BATCH_RECORDS))):
                skipped = min(self._to_skip, len(some))
                self._to_skip -= skipped
                if skipped < len(some):
                    yield some[skipped:]
        except BaseException:
            self._unread = (0, 1)  # records that were read may not have been handed on
            raise
