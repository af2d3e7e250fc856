"""Ingested records: durable at once, and read by the writer as one more partition."""

import sqlite3
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh3_128

from topictide import limits
from topictide.document import Encoding
from topictide.errors import InvalidInputError, OverloadedError
from topictide.storage.database import Database

POSITION = "inbox"  # names the number of the last record that was read
_BYTES_AT_ONCE, _RECORDS_AT_ONCE = 8 << 20, 4096


class Letter(NamedTuple):
    number: int
    encoding: Encoding
    time: float
    origin: str | None  # a replayed reject keeps its own
    replayed_reason: str | None
    payload: bytes


class Inbox:
    def __init__(self, database: Database, read_until: int) -> None:
        self._database = database
        self.arrived = threading.Event()
        self._counting = threading.Lock()
        with database.reading() as connection:
            query = "SELECT max(number), total(length(payload)) FROM inbox WHERE number > ?"
            newest, self._unread_bytes = connection.execute(query, (read_until,)).fetchone()
        self.newest: int = newest or read_until

    def append(self, request_id: str, records: Sequence[tuple[Encoding, bytes]]) -> bool:
        """Store records, unless this request has been stored before; then return False."""
        digest, now = xxh3_128(), time.time()
        for _, payload in records:
            digest.update(len(payload).to_bytes(4) + payload)
        size = sum(len(payload) for _, payload in records)
        with self._database.writing() as connection:
            query = "SELECT digest FROM requests WHERE request_id = ?"
            if earlier := connection.execute(query, (request_id,)).fetchone():
                if earlier[0] != digest.hexdigest():
                    raise InvalidInputError(
                        "This request_id was used for other documents. Use a new one."
                    )
                return False
            if self._unread_bytes + size > limits.INBOX_BYTES:
                raise OverloadedError(
                    "The inbox is full, as the learner is behind. Try again soon."
                )
            if request_id:
                connection.execute(
                    "INSERT INTO requests VALUES (?, ?, ?)", (request_id, digest.hexdigest(), now)
                )
            rows = ((encoding, now, payload) for encoding, payload in records)
            connection.executemany(
                "INSERT INTO inbox (encoding, time, payload) VALUES (?, ?, ?)", rows
            )
            newest = _newest(connection)
        self._announce(newest, size)
        return True

    def replay_rejects(self, version: int) -> int:
        """Move the kept rejects of a committed version here, and return how many."""
        kept = f"FROM rejects WHERE payload IS NOT NULL AND since <= {version}"
        with self._database.writing() as connection:
            count, size = connection.execute(
                f"SELECT count(*), total(length(payload)) {kept}"
            ).fetchone()
            connection.execute(
                "INSERT INTO inbox (encoding, time, origin, replayed_reason, payload) "
                f"SELECT encoding, coalesce(time, stored_at), origin, reason, payload {kept}"
            )
            connection.execute(f"DELETE {kept}")
            newest = _newest(connection)
        self._announce(newest, size)
        return int(count)

    def read_after(self, number: int) -> list[Letter]:
        """The next records. Each is to be read once."""
        letters, size = [], 0
        with self._database.reading() as connection:
            query = (
                f"SELECT {', '.join(Letter._fields)} FROM inbox WHERE number > ? ORDER BY number"
            )
            for row in connection.execute(f"{query} LIMIT {_RECORDS_AT_ONCE}", (number,)):
                letters.append(Letter(*row))
                size += len(letters[-1].payload)
                if size >= _BYTES_AT_ONCE:
                    break
        with self._counting:
            self._unread_bytes -= size
        return letters

    def _announce(self, newest: int, size: float) -> None:
        with self._counting:
            self.newest = max(self.newest, newest)
            self._unread_bytes += size
        self.arrived.set()


def _newest(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT coalesce(max(number), 0) FROM inbox").fetchone()[0])


def discard_through(connection: sqlite3.Connection, number: int) -> None:
    connection.execute("DELETE FROM inbox WHERE number <= ?", (number,))
