"""Bringing a state of an earlier format up to date. A reader can do without."""

from topictide.storage import schema
from topictide.storage.database import Database

_TO_FORMAT = {2: schema.DOCUMENTS, 3: ""}  # in 3, only the checkpoints changed


def migrate(database: Database) -> None:
    with database.reading() as connection:
        found = connection.execute("PRAGMA user_version").fetchone()[0]
    for number in range(found + 1, schema.FORMAT_VERSION + 1):
        with database.writing() as connection:  # `executescript` would end the transaction
            for statement in _TO_FORMAT[number].split(";"):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {number}")
