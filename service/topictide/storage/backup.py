"""Backup and restore. A backup is itself a state: the last commit, and the inbox."""

import shutil
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from topictide.errors import InvalidInputError, StateError, TopictideError
from topictide.storage import checkpoints, commits
from topictide.storage.database import DATABASE, REPLACED, Database, explained, fact, set_fact
from topictide.storage.folder import locked

# More than a state can use up: by table, in a second; and of topic ids, between two backups.
_NUMBERS_A_SECOND = {"commits": 1000, "events": 1000, "rejects": 10**6}
_TOPIC_IDS = 10_000


def back_up(state: Path, target: Path) -> None:
    """Copy a state, even while it is being written, into a new folder."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InvalidInputError(f"{target} is not empty. Give a new folder for the backup.")
    with closing(Database(state)) as database, explained(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
            copy = Path(scratch, "state")
            _copy(database, copy)
            copy.replace(target)
        checkpoints.sync(target.parent)


def restore(backup: Path, state: Path) -> None:
    """Put a backup in the place of a state. What was there moves to a subfolder."""
    if backup.resolve() == state.resolve():
        raise InvalidInputError("The backup and the state are the same folder.")
    with closing(Database(backup)) as database, locked(state), explained(state):
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=state) as scratch:
            copy = Path(scratch, "state")
            _copy(database, copy)
            with closing(Database(copy)) as copied, copied.writing() as connection:
                _skip_numbers(connection, _next_topic_id(state))
            # The database leaves first and comes last, so a restore that is cut short is noticed.
            if present := [*sorted(state.glob(f"{DATABASE}*")), *state.glob(checkpoints.FOLDER)]:
                aside = Path(tempfile.mkdtemp(prefix=REPLACED, dir=state))
                for path in present:
                    path.rename(aside / path.name)
            for name in (checkpoints.FOLDER, DATABASE):
                (copy / name).rename(state / name)
        checkpoints.sync(state)


def _next_topic_id(state: Path) -> int:
    with suppress(TopictideError), closing(Database(state)) as old, old.reading() as connection:
        return int(fact(connection, "next_topic_id", 0))
    return 0


def _skip_numbers(connection: sqlite3.Connection, next_topic_id: int) -> None:
    """Number on from beyond all that the lost state can have shown to anyone."""
    newest = commits.listed(connection)[:1]
    if not newest:
        return
    seconds = max(0.0, time.time() - newest[0].time) + 1
    skips = {table: int(rate * seconds) for table, rate in _NUMBERS_A_SECOND.items()}
    set_fact(connection, "last_version", fact(connection, "last_version") + skips.pop("commits"))
    used = dict(connection.execute("SELECT name, seq FROM sqlite_sequence"))
    for table, skip in skips.items():
        connection.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        row = table, used.get(table, 0) + skip
        connection.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", row)
    next_topic_id = max(next_topic_id, fact(connection, "next_topic_id") + _TOPIC_IDS)
    set_fact(connection, "next_topic_id", next_topic_id)


def _copy(database: Database, target: Path) -> None:
    target.mkdir(mode=0o700)
    (target / checkpoints.FOLDER).mkdir(mode=0o700)
    (target / DATABASE).touch(mode=0o600)
    for _ in range(5):
        with database.reading() as source, ExitStack() as files:
            # An open file outlives its deletion by the writer.
            kept, opened = commits.listed(source), {}
            for commit in kept:
                with suppress(FileNotFoundError):
                    path = checkpoints.path_of(database.folder, commit.version)
                    opened[commit.version] = files.enter_context(path.open("rb"))
            if not opened and commits.last_good(database):
                continue
            for version, file in opened.items():
                with checkpoints.path_of(target, version).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
            with closing(sqlite3.connect(target / DATABASE)) as connection:
                source.backup(connection)
                # With a write-ahead log, it could not be opened on a read-only disk.
                connection.execute("PRAGMA journal_mode = DELETE")
            break
    else:
        raise StateError(f"The checkpoints of {database.folder} are missing.")
    with closing(Database(target)) as copied, copied.reading() as connection:
        if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise StateError(f"The database in {database.folder} is damaged.")
        try:
            commits.last_good(copied)
        except StateError:
            raise StateError(f"The checkpoints of {database.folder} are damaged.") from None
    for path in (*target.rglob("*"), target):
        checkpoints.sync(path)
