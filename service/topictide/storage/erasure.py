"""Erasing stored text, on request and with age. It is erased from every version at once."""

import json
import sqlite3
from collections.abc import Collection

_WITH_EXCERPTS = ("typical", "candidates")
_REQUEST_SECONDS = 7 * 86_400


def forget(connection: sqlite3.Connection, ids: Collection[str]) -> int:
    """Erase what is stored of these documents, and return how many had stored text."""
    among, listing = "id != '' AND id IN (SELECT value FROM json_each(?))", (json.dumps(list(ids)),)
    erased = set()
    for table, text in (*((table, "excerpt") for table in _WITH_EXCERPTS), ("rejects", "payload")):
        where = f"{among} AND {text} IS NOT NULL"
        erased.update(connection.execute(f"SELECT id FROM {table} WHERE {where}", listing))
        connection.execute(f"UPDATE {table} SET {text} = NULL WHERE {where}", listing)
    return len(erased)


def expire(
    connection: sqlite3.Connection, text_before: float, rejects_before: float, now: float
) -> bool:
    """Erase text that was stored before a moment, and tell whether there was any."""
    changes = connection.total_changes
    for table in _WITH_EXCERPTS:
        query = f"UPDATE {table} SET excerpt = NULL WHERE excerpt IS NOT NULL AND stored_at < ?"
        connection.execute(query, (text_before,))
    connection.execute("DELETE FROM rejects WHERE stored_at < ?", (rejects_before,))
    if text_before > rejects_before:
        connection.execute("UPDATE rejects SET payload = NULL WHERE payload IS NOT NULL")
    erased = connection.total_changes > changes
    connection.execute("DELETE FROM requests WHERE stored_at < ?", (now - _REQUEST_SECONDS,))
    return erased
