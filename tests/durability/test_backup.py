import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.durability.states import (
    checkpoints_of,
    damage,
    encoded,
    learned,
    status_of,
    story,
    topic_of,
    wait_for_records,
    without_ids,
)
from tests.support.corpus import records
from tests.support.service import running
from topictide.errors import StateError


def test_a_backup_of_a_busy_service_holds_all_that_was_acknowledged(tmp_path, cli, in_process):
    state, done, sent, floors = tmp_path / "state", threading.Event(), [0], []
    client = in_process(state, topics=4, checkpoint_seconds=0.01).client()

    def send():
        while not done.wait(0.005):
            client.ingest(records=encoded(without_ids(records(20, seed=sent[0]))))
            sent[0] += 20

    with ThreadPoolExecutor(1) as thread:
        sender = thread.submit(send)
        try:
            for number in range(3):
                wait_for_records(client, sent[0] + 1)
                floors.append(sent[0])
                assert cli("backup", tmp_path / f"backup-{number}", "--state", state).code == 0
        finally:
            done.set()
    sender.result()

    for number, floor in enumerate(floors):
        restored = tmp_path / f"restored-{number}"
        assert cli("restore", tmp_path / f"backup-{number}", "--state", restored).code == 0
        with running(restored):
            pass
        documents = status_of(restored).documents
        assert floor <= documents <= sent[0]
        assert (
            sum(s["documents"] for s in cli("slices", "--state", restored, "--json").json)
            == documents
        )
    assert "another writer" in cli("restore", tmp_path / "backup-0", "--state", state).stderr


@pytest.mark.parametrize("place", ["state", "elsewhere"])
def test_numbers_are_not_used_again_after_a_restore(tmp_path, cli, place):
    def live_through(state, rows):
        with running(state, topics=4) as service:
            client = service.client()
            before = client.status().documents
            client.ingest(records=encoded(rows))
            version = wait_for_records(client, before + len(rows)).model_version
            return version, [event.event_id for event in client.events()], client.topics()

    state, backup = tmp_path / "state", tmp_path / "backup"
    live_through(state, story()[:480])
    cli("backup", backup, "--state", state)
    lost_version, lost_events, lost_topics = live_through(state, story()[480:])
    assert cli("restore", backup, "--state", tmp_path / place).code == 0
    version, events, topics = live_through(tmp_path / place, story(theme="comet")[480:])

    assert version > lost_version
    assert min(events) > max(lost_events)
    newest, lost_newest = (max(each.topic_id for each in both) for both in (topics, lost_topics))
    assert newest > lost_newest >= 4


def test_a_restore_repairs_a_state_and_keeps_what_it_replaced(tmp_path, own_state, cli):
    living = cli("topics", "--state", own_state, "--json").json[0]["topic_id"]
    cli("label", living, "Mine", "--state", own_state)
    before, backup = learned(own_state), tmp_path / "backup"
    cli("backup", backup, "--state", own_state)
    assert "not empty" in cli("backup", backup, "--state", own_state).stderr
    (own_state / "state.sqlite").write_bytes(b"nonsense" * 999)

    assert cli("restore", backup, "--state", own_state).code == 0
    assert learned(own_state) == before
    assert "Mine" in cli("topics", "--state", own_state).stdout
    assert len(list(own_state.glob("replaced-*/state.sqlite"))) == 1

    for path in checkpoints_of(backup):
        damage(path)
    assert "damaged" in cli("restore", backup, "--state", own_state).stderr
    assert learned(own_state) == before


@pytest.mark.parametrize("moves", [1, 2, 3])
def test_a_restore_that_is_cut_short_is_noticed(tmp_path, own_state, cli, monkeypatch, moves):
    backup, rename, left = tmp_path / "backup", Path.rename, iter(range(moves))
    cli("backup", backup, "--state", own_state)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", lambda *paths: (next(left), rename(*paths)))
        assert cli("restore", backup, "--state", own_state).code == 1
    with pytest.raises(StateError, match="topictide restore"), running(own_state):
        pass
    assert cli("restore", backup, "--state", own_state).code == 0
    with running(own_state) as service:
        assert topic_of(service.client(), "sport") != topic_of(service.client(), "money")
