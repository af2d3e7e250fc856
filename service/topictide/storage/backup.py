"""Backup and restore. A backup is itself a state: the last commit, and the inbox."""

import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from topictide.errors import InvalidInputError, StateError
from topictide.storage import checkpoints, commits
from topictide.storage.database import DATABASE, Database, explained
from topictide.storage.folder import locked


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
            if present := [*state.glob(f"{DATABASE}*"), *state.glob(checkpoints.FOLDER)]:
                aside = Path(tempfile.mkdtemp(prefix="replaced-", dir=state))
                for path in present:
                    path.rename(aside / path.name)
            for name in (checkpoints.FOLDER, DATABASE):
                (copy / name).rename(state / name)
        checkpoints.sync(state)
        with closing(Database(state)) as restored, restored.writing() as connection:
            commits.skip_versions(connection)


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
            if kept and not opened:
                continue
            for version, file in opened.items():
                with checkpoints.path_of(target, version).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
            with closing(sqlite3.connect(target / DATABASE)) as connection:
                source.backup(connection)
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
