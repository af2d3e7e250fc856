import re
import sqlite3
from contextlib import closing

from tests.durability.states import encoded, query, story, wait_for_records, with_rare_words
from tests.support.service import eventually, running
from topictide.storage.database import Database

# These do not grow with the history. The outbox is read from its start, up to a limit.
SMALL = {"commits", "labels", "candidates", "outbox", "json_each", "CONSTANT"}


def test_the_writer_scans_no_table_that_grows(tmp_path, monkeypatch):
    state, statements, connect = tmp_path / "state", set(), Database._connect

    def traced(database):
        connection = connect(database)
        connection.set_trace_callback(statements.add)
        return connection

    monkeypatch.setattr(Database, "_connect", traced)
    rows = with_rare_words(story(days=12), 400)
    with running(state, topics=5, full_slices=4, max_words=150, checkpoint_seconds=0.01) as service:
        client = service.client()
        eventually(lambda: query(state, "SELECT 1 FROM facts WHERE name = 'rewritten_at'"))
        statements.clear()
        for first in range(0, len(rows), 120):
            client.ingest(records=encoded([*rows[first : first + 120], {"id": "bad"}]))
            wait_for_records(client, (first // 120 + 1) * 121)
        with service.engine.writer() as writer:
            writer.intake.forget({"bad"})  # as a tombstone does
            writer.publish(commit=True)

    shapes = {re.sub(r"[\d.]+|'[^']*'", "?", each): each for each in statements}
    asked = [each for each in shapes.values() if re.match(r"SELECT|UPDATE|DELETE", each)]
    assert {"words", "counts", "parts", "typical", "rejects", "inbox"} <= set(
        " ".join(asked).split()
    )
    scans = []
    with closing(sqlite3.connect(state / "state.sqlite")) as connection:
        partial = {
            name
            for (name,) in connection.execute(
                "SELECT name FROM sqlite_master WHERE type = 'index' AND sql LIKE '%WHERE%'"
            )
        }
        for statement in asked:
            for *_, step in connection.execute(f"EXPLAIN QUERY PLAN {statement}"):
                words = step.split()
                if words[0] == "SCAN" and words[1][0] != "(" and not (SMALL | partial) & set(words):
                    scans.append((step, statement[:200]))
    assert not scans
