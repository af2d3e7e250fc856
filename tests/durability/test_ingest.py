import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.durability.states import encoded, status_of, wait_for_records, without_ids
from tests.support.corpus import records
from tests.support.service import running
from topictide_client.v1 import topic_service_pb2 as pb

SIZE = 40


def request(number):
    rows = without_ids(records(SIZE, seed=number))
    return pb.IngestRequest(request_id=f"request-{number}", records=encoded(rows))


def send_until_it_fails(client, number, began):
    """Returns the number of the first request that was not acknowledged."""
    try:
        while True:
            client.call("Ingest", request(number))
            number += 1
            began.set()
            time.sleep(0.01)
    except grpc.RpcError:
        began.set()
        return number


def test_acknowledged_records_survive_kills_and_retries_count_once(tmp_path, serve):
    state, rng, number = tmp_path / "state", random.Random(0), 0
    for _ in range(3):
        service, began = serve("--state", state, "--topics", "4"), threading.Event()
        with ThreadPoolExecutor(1) as thread:
            sender = thread.submit(send_until_it_fails, service.client(), number, began)
            began.wait()
            time.sleep(rng.uniform(0, 1.2))
            service.kill()
        assert sender.result() > number
        number = sender.result()

    service = serve("--state", state)
    client = service.client()
    assert all(client.call("Ingest", request(each)).repeated for each in range(number))
    client.call("Ingest", request(number))
    client.call("Ingest", request(number + 1))
    assert service.stop() == 0  # which learns and commits all that was acknowledged
    status = status_of(state)
    assert (status.documents, status.skipped, status.inbox) == ((number + 2) * SIZE, 0, 0)


def test_a_request_id_cannot_name_other_documents(tmp_path, in_process):
    client = in_process(tmp_path / "state").client()
    client.ingest("one text", request_id="a")
    with pytest.raises(grpc.RpcError) as refused:
        client.ingest("another text", request_id="a")
    assert refused.value.code() is grpc.StatusCode.INVALID_ARGUMENT


def test_a_full_inbox_refuses_until_it_has_been_read(tmp_path, in_process, monkeypatch):
    monkeypatch.setattr("topictide.limits.INBOX_BYTES", 3 * request(0).ByteSize())
    service, taken = in_process(tmp_path / "state", topics=4), 0
    client = service.client()

    def fill():
        nonlocal taken
        while taken < 10_000:
            client.call("Ingest", request(taken))
            taken += 1

    with service.engine.writer(), pytest.raises(grpc.RpcError) as refused:
        fill()
    assert refused.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    client.ingest(records=request(taken).records)
    assert wait_for_records(client, (taken + 1) * SIZE).documents == (taken + 1) * SIZE


def test_rejects_are_replayed_and_the_counts_add_up(tmp_path, cli):
    state = tmp_path / "state"
    misnamed = [{"id": row["id"], "body": row["text"]} for row in records(10, seed=1)]
    with running(state, topics=4) as service:
        client = service.client()
        client.ingest(records=[*encoded(records(30) + misnamed), b"{bad"])
        assert wait_for_records(client, 41).rejected_by_reason == {
            "missing_text": 10,
            "invalid_json": 1,
        }
        before = [(each.origin, each.payload) for each in client.rejects()]
        assert client.replay_rejects() == 11
    assert (status_of(state).documents, status_of(state).rejected) == (30, 11)
    listed = cli("rejects", "--state", state, "--json").json
    assert [each["origin"] for each in listed] == [origin for origin, _ in before]

    assert cli("rejects", "--replay", "--text-field", "body", "--state", state).code == 0
    assert (status_of(state).documents, status_of(state).rejected) == (40, 1)
    assert len(cli("rejects", "--state", state, "--json").json) == 1
