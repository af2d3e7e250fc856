"""The state's folder, and the lock that keeps it to one writer."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from topictide.errors import StateError
from topictide.storage.database import Database, explained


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
    with locked(folder), closing(Database(folder, create=True)) as database:
        yield database
