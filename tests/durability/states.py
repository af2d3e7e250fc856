"""Making states, and looking into them."""

import hashlib
import json
import random
import sqlite3
from contextlib import closing

from tests.support.corpus import THEMES, records, text_about
from tests.support.service import eventually
from topictide.engine.reader import open_reader
from topictide.settings import Settings
from topictide_client.v1 import topic_service_pb2 as pb


def story(per_day=120, days=6, theme="volcano", first_day=0):
    """Days of the steady themes, of which the last two also have a new one."""
    quiet = records(per_day * (days - 2), days - 2, first_day=first_day)
    themes, breaks = (*THEMES, theme), first_day + days - 2
    return quiet + records(2 * per_day, 2, themes=themes, first_day=breaks)


def with_rare_words(rows, kinds):
    rng = random.Random(1)
    words = ["".join(rng.choices("bcdfghklmnprstvz", k=8)) for _ in range(kinds)]
    return [row | {"text": " ".join([row["text"], *rng.sample(words, 3)])} for row in rows]


def without_ids(rows):
    return [{name: value for name, value in row.items() if name != "id"} for row in rows]


def encoded(rows):
    return [json.dumps(row).encode() for row in rows]


def counted(status):
    return status.documents + status.rejected + status.skipped


def wait_for_records(client, count):
    """The status, once this many records have been read."""
    return eventually(lambda: counted(status := client.status()) >= count and status)


def problems(client):
    return {problem.component: problem.message for problem in client.status().problems}


def topic_of(client, theme):
    return client.infer(text_about(theme)).results[0].topic_ids[0]


def query(state, sql):
    with closing(sqlite3.connect(state / "state.sqlite")) as connection:
        return connection.execute(sql).fetchall()


def status_of(state):
    with open_reader(Settings(state=state)) as reader:
        return reader.get_status(pb.GetStatusRequest())


def checkpoints_of(state):
    return sorted((state / "checkpoints").iterdir())


def damage(path):
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 400] = bytes(byte ^ 1 for byte in content[middle : middle + 400])
    path.write_bytes(content)


def files_holding(state, text):
    holding = []
    for path in state.rglob("*"):
        try:
            holding += [path.name] * (path.is_file() and text.encode() in path.read_bytes())
        except FileNotFoundError:  # a running service has just deleted it
            continue
    return holding


def learned(state):
    """The model and the history, without the numbers of versions and the times of storing."""
    with open_reader(Settings(state=state)) as reader:
        model = reader.export()
    found = {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in model.items()}
    for table, columns in {
        "words": "word_id, word",
        "parts": "slice, documents, modelled, tokens, shares",
        "counts": "topic_id, first, last, entries",
        "typical": "topic_id, slice, score, weight, id, excerpt",
        "events": "kind, topic_id, slice, words, documents, related_topic_id",
        "rejects": "reason, payload",
    }.items():
        rows = query(state, f"SELECT {columns} FROM {table} WHERE until IS NULL")
        found[table] = len(rows), hashlib.sha256(str(sorted(map(str, rows))).encode()).hexdigest()
    status = status_of(state)
    return found | {"counted": (status.documents, status.rejected, status.skipped, status.slices)}
