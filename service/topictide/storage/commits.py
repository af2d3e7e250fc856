"""Versions and commits: making them, finding the last good one, and undoing what came after.

A commit goes in four steps, and a crash after any leaves the old commit or the new one:

1. The checkpoint is written and synced, under a name that no commit has.
2. One transaction adds the history and the commit's row, with the sources' positions.
3. The version is served.
4. Checkpoints that no commit names are deleted.

A version that is published between commits skips steps 1 and 4, and gets no row.
"""

import sqlite3
from dataclasses import dataclass

from topictide.arrays import Saved
from topictide.errors import StateError
from topictide.storage import checkpoints, schema
from topictide.storage.database import Database, fact, set_fact

KEPT_COMMITS = 2  # the older one stands in if the newer one is damaged


@dataclass(frozen=True)
class Commit:
    version: int
    time: float
    progress: bytes  # JSON


def listed(connection: sqlite3.Connection) -> list[Commit]:
    """Newest first."""
    rows = connection.execute("SELECT version, time, progress FROM commits ORDER BY version DESC")
    return [Commit(version, moment, progress.encode()) for version, moment, progress in rows]


def last_good(database: Database) -> tuple[Commit, Saved, list[str]] | None:
    """The newest commit that can be read, with its arrays and what was wrong with newer ones."""
    tried = None
    while True:
        with database.reading() as connection:
            commits = listed(connection)
        faults = []
        if not commits:
            if len(checkpoints.present(database.folder)) < 2:  # one may be of an unfinished commit
                return None
            faults.append(f"The database in {database.folder} has lost its commits")
        for commit in commits:
            try:
                return commit, checkpoints.read(database.folder, commit.version), faults
            except checkpoints.DamagedCheckpointError as error:
                faults.append(str(error))
        if commits == tried:  # else a running writer may just have replaced them
            raise StateError(f"{'; '.join(faults)}. Restore a backup with `topictide restore`.")
        tried = commits


def undo_after(connection: sqlite3.Connection, version: int) -> None:
    for table in schema.VERSIONED:
        connection.execute(f"DELETE FROM {table} WHERE since > ?", (version,))
        connection.execute(f"UPDATE {table} SET until = NULL WHERE until > ?", (version,))
    connection.execute("DELETE FROM commits WHERE version > ?", (version,))


def add(connection: sqlite3.Connection, commit: Commit) -> list[Commit]:
    """Record a commit, and return those that are kept, newest first."""
    row = commit.version, commit.time, commit.progress.decode()
    connection.execute("INSERT INTO commits VALUES (?, ?, ?)", row)
    kept = listed(connection)[:KEPT_COMMITS]
    connection.execute("DELETE FROM commits WHERE version < ?", (kept[-1].version,))
    return kept


def prune_checkpoints(database: Database) -> None:
    with database.reading() as connection:
        checkpoints.prune(database.folder, [commit.version for commit in listed(connection)])


def purge_before(connection: sqlite3.Connection, version: int) -> None:
    """Delete the rows that only versions before this one could see."""
    for table in schema.VERSIONED:
        connection.execute(f"DELETE FROM {table} WHERE until <= ?", (version,))
    set_fact(connection, "oldest_version", max(version, fact(connection, "oldest_version", 0)))
