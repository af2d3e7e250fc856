import errno
import itertools
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import grpc
import pytest

from tests.durability.crashing import STEPS
from tests.durability.states import (
    checkpoints_of,
    damage,
    encoded,
    problems,
    query,
    status_of,
    story,
    topic_of,
    wait_for_records,
    without_ids,
)
from tests.support.corpus import records, text_about, write_jsonl
from tests.support.service import FREE_PORTS, PATIENCE, eventually, running
from topictide.model.learner import Learner


def ingested(state, rows, **settings):
    with running(state, **settings) as service:
        service.client().ingest(records=encoded(rows))


@pytest.mark.parametrize("step", [step for step in STEPS if step != "before-serving"])
def test_a_failing_step_of_the_commit_is_tried_again(tmp_path, monkeypatch, step):
    owner, name = STEPS[step]
    original, calls = getattr(owner, name), itertools.count(1)

    def failing(*arguments):
        if next(calls) == 2:
            raise OSError(errno.EIO, "Input/output error")
        return original(*arguments)

    monkeypatch.setattr(owner, name, failing)
    monkeypatch.setattr("topictide.engine.engine._RETRY_SECONDS", 0.01)
    state, rows = tmp_path / "state", without_ids(story())
    with running(state, topics=5, checkpoint_seconds=0.05) as service:
        client = service.client()
        for sent in range(240, len(rows) + 1, 240):
            client.ingest(records=[*encoded(rows[sent - 240 : sent]), b"{bad"])
            eventually(lambda sent=sent: client.status().committed_documents == sent)
        assert [each.documents for each in client.slices() if each.documents] == [120] * 6
        assert len(list(client.rejects())) == 3
        assert not problems(client)
    assert next(calls) > 2
    assert len(checkpoints_of(state)) == 2


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while file.write(bytes(1 << 20)):
            pass


def test_the_last_state_serves_on_a_full_disk(tmp_path, small_disk, serve):
    state, path = small_disk / "state", write_jsonl(tmp_path / "log.jsonl", records(200))
    command = "--state", state, "--topics", "4", "--file", path, "--checkpoint-seconds", "0.2"
    service = serve(*command)
    client = service.client()
    eventually(lambda: client.status().committed_documents == 200)
    answer = client.infer(text_about("sport"))

    eventually(lambda: not (state / "state.sqlite-wal").stat().st_size)  # or it would give room
    fill(small_disk)
    write_jsonl(tmp_path / "longer.jsonl", records(5000)).replace(path)
    for _ in ("running", "after a crash"):
        assert "is full" in eventually(lambda client=client: problems(client).get("storage"))
        assert service.metrics()["topictide_problem{storage}"] == 1
        assert client.infer(text_about("sport")) == answer
        with pytest.raises(grpc.RpcError) as refused:
            service.client(timeout=1).ingest(records=encoded(records(9000, seed=1)))
        assert refused.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
        service.kill()
        service = serve(*command)
        client = service.client()

    (small_disk / "filler").unlink()
    eventually(lambda: client.status().committed_documents >= 5000 and not problems(client))
    assert service.stop() == 0
    assert (status_of(state).documents, status_of(state).skipped) == (5000, 0)


def test_fit_on_a_full_disk_says_so(tmp_path, small_disk, cli):
    fit = "fit", write_jsonl(tmp_path / "in.jsonl", story()), "--state", small_disk / "state"
    fill(small_disk)
    size = (small_disk / "filler").stat().st_size
    for room in (0, 20_000, 300_000, 500_000):
        os.truncate(small_disk / "filler", size - room)
        failed = cli(*fit)
        assert failed.code == 1
        assert "is full" in failed.stderr
    (small_disk / "filler").unlink()
    assert cli(*fit).code == 0
    assert status_of(small_disk / "state").documents == len(story())


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_learning_waits_while_nothing_can_be_written(tmp_path, serve):
    state, path = tmp_path / "state", write_jsonl(tmp_path / "log.jsonl", records(200))
    service = serve("--state", state, "--topics", "4", "--file", path)
    client = service.client()
    wait_for_records(client, 200)
    limits = resource.prlimit(service.popen.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.popen.pid, resource.RLIMIT_FSIZE, (8192, limits[1]))
    write_jsonl(tmp_path / "longer.jsonl", records(300)).replace(path)
    eventually(lambda: "storage" in problems(client))
    assert client.status().documents == 200
    assert client.infer(text_about("sport")).results[0].known_tokens == 20
    resource.prlimit(service.popen.pid, resource.RLIMIT_FSIZE, limits)
    assert wait_for_records(client, 300).documents == 300


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, serve):
    state, rows = tmp_path / "state", without_ids(story())
    service = serve("--state", state, "--topics", "4")
    client = service.client()
    client.ingest(records=encoded(rows[:480]))
    eventually(lambda: client.status().committed_documents == 480)
    client.ingest(records=encoded(rows[480:]))
    lost = wait_for_records(client, len(rows)).model_version
    lost_events, lost_topic = client.events(), topic_of(client, "volcano")
    assert lost_topic >= 4
    service.kill()
    damage(checkpoints_of(state)[-1])

    assert "damaged" in status_of(state).notices[0]
    with running(state, topics=5) as service:
        client = service.client()
        status = wait_for_records(client, len(rows))
        assert "damaged" in status.notices[0]
        assert status.model_version > lost
        assert sum(each.documents for each in client.slices()) == status.documents == len(rows)
        assert lost_topic not in [each.topic_id for each in client.topics(include_retired=True)]
        assert client.events()[0].event_id > lost_events[-1].event_id


def damage_checkpoints(state):
    for path in checkpoints_of(state):
        damage(path)


def lose_commits(state):
    with closing(sqlite3.connect(state / "state.sqlite")) as connection, connection:
        connection.execute("DELETE FROM commits")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (damage_checkpoints, "damaged"),
        (lambda state: shutil.rmtree(state / "checkpoints"), "missing"),
        (lambda state: (state / "state.sqlite").unlink(), "missing or empty"),
        (lambda state: (state / "state.sqlite").write_bytes(b""), "missing or empty"),
        (lambda state: (state / "state.sqlite").write_bytes(b"nonsense" * 999), "damaged"),
        (lambda state: os.truncate(state / "state.sqlite", 20_000), "damaged"),
        (lose_commits, "lost its commits"),
        (lambda state: query(state, "PRAGMA user_version = 99"), "format 99"),
    ],
)
def test_it_never_starts_empty_over_a_state(tmp_path, own_state, cli, harm, message):
    cli("stop-words", "derby", "--state", own_state)
    harm(own_state)
    before = sorted(own_state.glob("checkpoints/*"))
    path = write_jsonl(tmp_path / "in.jsonl", records(20))
    for command in (["fit", path], ["fit", path], ["status"], ["backup", tmp_path / "backup"]):
        refused = cli(*command, "--state", own_state)
        assert refused.code == 1
        assert message in refused.stderr
    assert sorted(own_state.glob("checkpoints/*")) == before


def test_a_second_writer_is_refused(own_state, in_process, start):
    in_process(own_state)
    second = start("serve", *FREE_PORTS, "--state", own_state)
    assert second.popen.wait(PATIENCE) == 1
    assert "locked by another writer" in second.stderr


def test_a_learner_that_dies_stops_the_service_and_loses_nothing(tmp_path, monkeypatch):
    state, learn = tmp_path / "state", Learner.learn
    ingested(state, records(100), topics=4)

    def dying(*arguments):
        learn(*arguments)
        raise ZeroDivisionError

    def ingest():
        with running(state) as service:
            service.client().ingest(records=encoded(without_ids(records(50, seed=1))))
            assert service.stop.wait(PATIENCE)
            assert service.get("/healthz").status == 503

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(Learner, "learn", dying)
        ingest()
    assert (status_of(state).documents, status_of(state).inbox) == (100, 50)
    ingested(state, [])
    assert status_of(state).documents == 150


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")
def test_a_reader_that_dies_is_restarted_and_at_last_ends_the_process(tmp_path, kafka, serve):
    state, topic, killed = tmp_path / "state", kafka.create_topic(), set()
    service = serve("--state", state, "--kafka", kafka.address, "--kafka-topic", topic)

    def new_readers():
        lists = Path(f"/proc/{service.popen.pid}/task").glob("*/children")
        with suppress(FileNotFoundError, ProcessLookupError):
            return {int(pid) for each in lists for pid in each.read_text().split()} - killed

    for deaths in range(3):
        kafka.produce(topic, without_ids(records(20, seed=deaths)))
        wait_for_records(service.client(), 20 * (deaths + 1))
        (reader,) = eventually(new_readers)
        killed.add(reader)
        os.kill(reader, signal.SIGKILL)
    assert service.popen.wait(PATIENCE) == 1
    assert "reader died 3 times" in service.stderr
    assert status_of(state).documents == 60


def test_a_silent_pipe_does_not_hold_up_the_shutdown(tmp_path, serve):
    state = tmp_path / "state"
    service = serve("--state", state, "--file", "-")
    service.client().ingest(records=encoded(records(20)))
    assert service.stop() == 0, service.stderr
    assert status_of(state).documents == 20


def test_an_idle_service_writes_nothing(tmp_path, in_process):
    state = tmp_path / "state"
    client = in_process(state, topics=4, checkpoint_seconds=0.1).client()
    client.ingest(records=encoded(records(100)))
    wait_for_records(client, 100)
    eventually(lambda: not query(state, "SELECT 1 FROM inbox"))

    def is_still():
        def look():
            written = (
                *state.glob("checkpoints"),
                state / "state.sqlite",
                state / "state.sqlite-wal",
            )
            return [path.stat().st_mtime_ns for path in written]

        before = look()
        time.sleep(1.5)
        return look() == before

    assert is_still() or is_still() or is_still()
