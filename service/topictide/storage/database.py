"""Connections to a state's SQLite database."""

import errno
import json
import queue
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from topictide.errors import NotFoundError, OverloadedError, StateError
from topictide.storage import checkpoints, schema

DATABASE = "state.sqlite"
REPLACED = "replaced-"  # begins the name of the folder to which a restore moves what was there
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LEAST_ROOM = 1 << 16
_BUSY_SECONDS = 30


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn failures of the disk and of SQLite into errors that say what to do."""
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
            raise
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if (
            code == sqlite3.SQLITE_FULL
            or getattr(error, "errno", None) in _NO_ROOM
            # This is how SQLite reports that there is no room for its shared memory.
            or (code == sqlite3.SQLITE_IOERR and shutil.disk_usage(folder).free < _LEAST_ROOM)
        ):
            raise OverloadedError(
                f"The disk that holds {folder} is full. Free some space."
            ) from None
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            message = (
                f"The database in {folder} is damaged. Restore a backup with `topictide restore`."
            )
            raise StateError(message) from None
        raise StateError(f"Cannot use the state in {folder}: {error}") from None


class Database:
    """One connection that writes, under a lock, and as many as are needed that read."""

    def __init__(self, folder: Path, create: bool = False, durable: bool = True) -> None:
        self.folder = folder
        self._synchronous = "FULL" if durable else "OFF"
        self._path = folder / DATABASE
        self._idle: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        self._lock = threading.Lock()
        with explained(folder):
            if not self._path.exists():
                _check_new(folder, create)
                # SQLite gives its log the database's permissions, and both hold users' text.
                self._path.touch(mode=0o600)
            self._writer = self._connect()
            try:
                found = self._writer.execute("PRAGMA user_version").fetchone()[0]
                if found > schema.FORMAT_VERSION:
                    raise StateError(
                        f"The state in {folder} has format {found}, which is newer than this "
                        f"topictide's format {schema.FORMAT_VERSION}. Upgrade topictide."
                    )
                if not found:
                    _check_new(folder, create)
                    # Blobs of counts are written and read sooner in larger pages.
                    self._writer.execute("PRAGMA page_size = 8192")
                if create:
                    self._writer.execute("PRAGMA journal_mode = WAL")
                if not found:
                    self._writer.executescript(schema.SCRIPT)
            except BaseException:
                self._writer.close()
                raise

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        # FULL makes a commit survive a power cut; secure_delete overwrites what is erased.
        connection.executescript(
            f"PRAGMA synchronous = {self._synchronous}; PRAGMA secure_delete = ON;"
            " PRAGMA journal_size_limit = 0;"
        )
        return connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, explained(self.folder):
            self._writer.execute("BEGIN IMMEDIATE")
            try:
                yield self._writer
                self._writer.commit()
            finally:
                self._writer.rollback()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A connection that sees one moment of the database."""
        with explained(self.folder):
            try:
                connection = self._idle.get_nowait()
            except queue.Empty:
                connection = self._connect()
            try:
                connection.execute("BEGIN")
                yield connection
            finally:
                connection.rollback()
                self._idle.put(connection)

    def empty_log(self) -> bool:
        """Remove old copies of pages from the write-ahead log, unless a reader still needs them."""
        with self._lock, explained(self.folder):
            if not (self.folder / f"{DATABASE}-wal").stat().st_size:
                return True
            self._writer.execute("PRAGMA busy_timeout = 2000")
            try:
                return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._writer.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def close(self) -> None:
        with suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()
        self._writer.close()


def _check_new(folder: Path, create: bool) -> None:
    if checkpoints.present(folder) or any(folder.glob(f"{REPLACED}*/{DATABASE}")):
        raise StateError(
            f"{folder} has held a state, but its {DATABASE} is missing or empty. "
            "Restore a backup with `topictide restore`, or use another folder."
        )
    if not create:
        raise NotFoundError(f"There is no state in {folder}. Make one with `fit` or `serve`.")


def fact(connection: sqlite3.Connection, name: str, default: Any = None) -> Any:
    row = connection.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else default


def set_fact(connection: sqlite3.Connection, name: str, value: Any) -> None:
    connection.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))
