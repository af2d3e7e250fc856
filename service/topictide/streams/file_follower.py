"""Following a file: what is appended is learned as a stream, and a replaced file is noticed."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from topictide.document import Document, Reject
from topictide.engine.batch import make_batch
from topictide.engine.feed import Feed
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams import formats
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


def marks_in(feed: Feed) -> list[Mark]:
    return [Mark(*mark) for mark in feed.positions().get(MARKS, [])]


def finished_records(
    path: Path, settings: Settings, on_bytes: OnBytes | None = None
) -> Iterator[Document | Reject]:
    """A file's records, without a last one that may still be being written."""
    if _is_pipe(path) or path.is_dir():
        yield from read_records(path, settings, on_bytes)
        return
    before = path.stat()
    with formats.reading(str(path)), path.open("rb") as file:
        head, end = (
            file.read(formats.HEAD_BYTES),
            os.pread(file.fileno(), 1, max(0, before.st_size - 1)),
        )
    held = None
    for record in read_records(path, settings, on_bytes) if head else ():
        if held is not None:
            yield held
        held = record
    if held is None:
        return
    # Half a JSON record is no record, but half a table's row looks like a whole one.
    form = formats.format_of(path, head) if formats.is_plain(head) else None
    looks_cut = form == "table" or (form == "lines" and isinstance(held, Reject))
    if not looks_cut or (end == b"\n" and path.stat().st_size == before.st_size):
        yield held


def _is_pipe(path: Path) -> bool:
    return path == STANDARD_INPUT or (path.exists() and not (path.is_file() or path.is_dir()))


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
        self._needs_whole_file = False  # to tell day from month
        self._notices: list[str] = []

    def is_new(self, feed: Feed) -> bool:
        """Whether the file is there, and does not begin with records that have been learned."""
        return _is_pipe(self._path) or (self._path.exists() and not self._learned(feed).records)

    def run(self, feed: Feed) -> None:
        if _is_pipe(self._path):
            return
        seen = None
        while not feed.stopping.is_set():
            try:
                if (now := self._signature()) != seen and self._catch_up(feed):
                    seen = now
                feed.report_problem("file", None)
            except (InvalidInputError, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                feed.report_problem("file", f"Cannot follow {self._path}: {cause}")
            feed.stopping.wait(_POLL_SECONDS)

    def _signature(self) -> list[tuple[int, int, int]]:
        paths = sorted(self._path.rglob("*")) if self._path.is_dir() else [self._path]
        return [(found.st_ino, found.st_size, found.st_mtime_ns) for found in map(Path.stat, paths)]

    def _catch_up(self, feed: Feed) -> bool:
        """Hand on the new records. Returns False if the file must be looked at again."""
        by_line = not self._needs_whole_file and is_json_lines(self._path)
        if not (by_line and self._unread[0] and self._is_same_file()):
            self._recognise(feed)
        records = self._new_lines() if by_line else finished_records(self._path, self._settings)
        for some in self._pieces(records, feed):
            batch = make_batch(some, self._tokenizer)
            before, self._mark = self._mark, self._mark.after(some)
            batch.positions[MARKS] = [*(m for m in marks_in(feed) if m != before), self._mark]
            batch.notices, self._notices = self._notices, []
            feed.put(batch)
        return not (by_line and self._needs_whole_file)

    def _is_same_file(self) -> bool:
        return _witness(self._path, self._unread[0]) == self._witness

    def _learned(self, feed: Feed) -> Mark:
        """How much of the file, from its start, has been learned."""
        marks = set(marks_in(feed))
        longest, running, learned = max(marks, default=Mark()).records, Mark(), Mark()
        for record in islice(finished_records(self._path, self._settings), longest):
            if feed.stopping.is_set():
                break
            running = running.after([record])
            learned = running if running in marks else learned
        return learned

    def _recognise(self, feed: Feed) -> None:
        learned = self._learned(feed)
        if self._mark.records and learned != self._mark and not feed.stopping.is_set():
            self._notices.append(f"{self._path.name} was replaced, and is read from its start.")
            log.warning(self._notices[-1])
        self._mark, self._to_skip = learned, learned.records
        self._unread, self._witness = (0, 1), b""

    def _new_lines(self) -> Iterator[Document | Reject]:
        while True:
            records, offset, line = read_lines_from(self._path, self._settings, *self._unread)
            witness = _witness(self._path, offset)
            # A record must read the same here as after a restart, which sees the whole file.
            self._needs_whole_file = self._settings.date_order is None and any(
                isinstance(each, Reject) and each.reason == "ambiguous_date" for each in records
            )
            if offset == self._unread[0] or self._needs_whole_file or not self._is_same_file():
                return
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
