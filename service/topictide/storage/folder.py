"""The state's folder, and the lock that keeps it to one writer."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from topictide.errors import StateError
from topictide.storage import checkpoints
from topictide.storage.database import DATABASE, Database, explained


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the writer's lock. The system frees it when the process ends, however that happens."""
    lock = FileLock(folder / "writer.lock", blocking=False, thread_local=False)
    with explained(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise StateError(
                f"The state in {folder} is locked by another writer. Stop that one, or reach a "
                "running service with --server."
            ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_for_writing(folder: Path) -> Iterator[Database]:
    with locked(folder):
        with explained(folder):
            if any((folder / checkpoints.FOLDER).glob("*.npz")) and not _has_tables(folder):
                raise StateError(
                    f"{folder} has checkpoints, but its {DATABASE} is missing or empty. "
                    "Restore a backup with `topictide restore`, or use another folder."
                )
            # SQLite gives its log the database's permissions, and both hold users' text.
            if not (folder / DATABASE).exists():
                (folder / DATABASE).touch(mode=0o600)
        with closing(Database(folder, create=True)) as database:
            yield database


def _has_tables(folder: Path) -> bool:
    if not (folder / DATABASE).exists():
        return False
    with closing(sqlite3.connect(folder / DATABASE)) as connection:
        return connection.execute("SELECT 1 FROM sqlite_master").fetchone() is not None
