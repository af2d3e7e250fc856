import socket

import numpy as np
import pytest

from tests.durability.states import (
    checkpoints_of,
    encoded,
    files_holding,
    learned,
    query,
    status_of,
    wait_for_records,
)
from tests.support.corpus import records, text_about, write_jsonl
from tests.support.service import eventually, running
from topictide.engine.batch import digest
from topictide.storage import checkpoints

SECRET = "is at the door"  # stop words, so only stored text can hold it
LETTER = {"id": "letter", "text": f"{text_about('sport')} {SECRET}"}
REJECT = {"id": "letter", "body": SECRET}


@pytest.fixture
def refusing_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def stays_in_checkpoints(state, name):
    """Whether a checkpoint holds this document's bag of words."""
    saved = (checkpoints.read(state, int(path.stem)) for path in checkpoints_of(state))
    windows = (each["learner"]["window"] for each in saved)
    return any(np.diff(w["indptr"])[w["facts"]["id"] == digest(name)].any() for w in windows)


@pytest.mark.parametrize("sent", [[LETTER], [REJECT], [LETTER, REJECT]])
def test_forget_erases_an_ingested_record_from_every_file(tmp_path, in_process, sent):
    state = tmp_path / "state"
    client = in_process(state, topics=4).client()
    client.ingest(records=encoded([*records(40), *sent, {"id": "other", "body": "it is so"}]))
    assert files_holding(state, SECRET)
    assert client.forget("letter", "unknown") == 1
    assert not files_holding(state, SECRET)
    assert files_holding(state, "it is so")
    assert client.status().documents == 40 + (LETTER in sent)


def test_forget_works_on_a_state_that_crashed(tmp_path, serve, cli):
    state = tmp_path / "state"
    service = serve("--state", state, "--topics", "4")
    service.client().ingest(records=encoded([*records(40), LETTER, REJECT]))
    eventually(lambda: service.client().status().committed_documents == 41)
    service.client().ingest(records=encoded([LETTER | {"text": f"rain {SECRET}"}]))
    service.kill()  # most likely before that one is learned
    assert files_holding(state, SECRET)
    assert cli("forget", "letter", "--state", state).code == 0
    assert not files_holding(state, SECRET)


def test_forget_takes_a_held_documents_words_out_of_the_checkpoints(tmp_path):
    state = tmp_path / "state"
    with running(state, topics=4) as service:
        service.client().ingest(records=encoded([*records(40), LETTER]))
        wait_for_records(service.client(), 41)
        service.client().add_stop_words("derby")  # which commits
        assert stays_in_checkpoints(state, "letter")
        service.client().forget("letter")
        assert not stays_in_checkpoints(state, "letter")


@pytest.mark.parametrize("when", ["on forget", "hourly"])
def test_a_copy_in_the_spare_room_of_a_page_is_erased(tmp_path, cli, monkeypatch, when):
    """SQLite leaves such a copy of one moved row in thousands, so this one is planted."""
    state, path = tmp_path / "state", write_jsonl(tmp_path / "in.jsonl", [*records(40), REJECT])
    cli("fit", path, "--state", state, "--topics", "4")
    ((page,),) = query(state, "SELECT rootpage FROM sqlite_master WHERE name = 'rejects'")
    with (state / "state.sqlite").open("r+b") as file:
        file.seek((page - 1) * query(state, "PRAGMA page_size")[0][0] + 200)
        file.write(b"a stale copy")
    if when == "hourly":
        monkeypatch.setattr("topictide.engine.writer._REWRITE_SECONDS", 0)
    before = learned(state)
    command = ["fit", path] if when == "hourly" else ["forget", "other"]
    assert cli(*command, "--state", state).code == 0
    assert not files_holding(state, "a stale copy")
    assert learned(state) == before


def test_text_expires(tmp_path, cli, in_process, refusing_address):
    state, rows = tmp_path / "state", [row | {"text": LETTER["text"]} for row in records(40)]
    cli(
        "fit",
        write_jsonl(tmp_path / "in.jsonl", [*rows, REJECT]),
        "--state",
        state,
        "--topics",
        "4",
    )
    assert files_holding(state, SECRET)
    service = in_process(
        state,
        text_retention_days=1 / 86_400,
        checkpoint_seconds=0.1,
        kafka=refusing_address,
        dead_letter_topic="unreachable",
    )
    client = service.client()
    client.ingest(records=encoded([LETTER, REJECT]))
    status = wait_for_records(client, 43)
    eventually(lambda: not files_holding(state, SECRET))
    assert (status.rejected, list(client.rejects())) == (2, [])


def test_no_text_is_stored_when_asked(tmp_path, cli):
    state, path = (
        tmp_path / "state",
        write_jsonl(tmp_path / "in.jsonl", [*records(40), LETTER, REJECT]),
    )
    cli("fit", path, "--state", state, "--topics", "4")
    with running(state, store_text=False):
        pass
    assert not files_holding(state, SECRET)
    with running(state, checkpoint_seconds=0.1) as service:  # the state remembers it
        service.client().ingest(records=encoded([LETTER | {"id": "second"}, REJECT]))
        wait_for_records(service.client(), 44)
        eventually(lambda: not files_holding(state, SECRET))
    assert query(state, "SELECT count(*) > 0, count(excerpt) FROM typical") == [(1, 0)]
    assert status_of(state).rejected == 2
