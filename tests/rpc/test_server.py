import json
import queue
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from prometheus_client import CollectorRegistry

from tests.support.service import PATIENCE, eventually, running
from topictide import limits
from topictide.engine.engine import Engine
from topictide.engine.methods import SERVICE
from topictide.engine.reader import Reader
from topictide.errors import InvalidInputError
from topictide.logs import JsonFormatter
from topictide.rpc.server import INGESTION, RpcServer
from topictide.rpc.turns import Turns
from topictide.settings import Settings
from topictide_client.v1 import topic_service_pb2 as pb

INFER = "/topictide.v1.TopicService/Infer"
SERVING = health_pb2.HealthCheckResponse.SERVING


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value


def code_of(call):
    try:
        call()
    except grpc.RpcError as error:
        return error.code()
    return StatusCode.OK


def healthy(address, service=""):
    with grpc.insecure_channel(address) as channel:
        request = health_pb2.HealthCheckRequest(service=service)
        return health_pb2_grpc.HealthStub(channel).Check(request, PATIENCE).status == SERVING


def held(channel, method, count):
    """Calls that take a place each and send nothing, until the event is set."""
    release = threading.Event()

    def silence():
        release.wait(PATIENCE)
        yield from ()

    return release, [channel.stream_stream(method)(silence()) for _ in range(count)]


def test_reflection_describes_every_method(served):
    with grpc.insecure_channel(served.grpc) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        assert {SERVICE.full_name, "grpc.health.v1.Health"} <= set(database.get_services())
        described = database.FindFileContainingSymbol(SERVICE.full_name).service[0]
    assert [method.name for method in described.method] == list(SERVICE.methods_by_name)


def test_errors_have_their_codes(served, in_process, tmp_path):
    with served.client() as client:
        assert refusal(client.topic, 9999).code() is StatusCode.NOT_FOUND
        too_many = pb.InferRequest(documents=[{}] * (limits.DOCUMENTS_PER_REQUEST + 1))
        assert refusal(client.call, "Infer", too_many).code() is StatusCode.INVALID_ARGUMENT
        too_large = "x" * (limits.MESSAGE_BYTES + 1)
        assert refusal(client.ingest, too_large).code() is StatusCode.RESOURCE_EXHAUSTED
    with grpc.insecure_channel(served.grpc) as channel:
        assert refusal(channel.unary_unary(INFER), b"\xff").code() is StatusCode.INVALID_ARGUMENT
    with in_process(tmp_path / "empty").client() as client:
        assert refusal(client.infer, "anything").code() is StatusCode.FAILED_PRECONDITION


def test_a_request_may_pass_grpcs_default_four_megabytes(served):
    with served.client() as client:
        assert len(client.infer(["word " * 1000] * 1000).results) == 1000


def test_an_unexpected_error_leaks_nothing(own_state, in_process, monkeypatch, caplog):
    def fail(self, request):
        raise KeyError(request.documents[0].text)

    monkeypatch.setattr(Reader, "infer", fail)
    with in_process(own_state).client() as client:
        errors = [refusal(client.infer, "private"), refusal(list, client.stream(["private"]))]
    lines = [JsonFormatter().format(record) for record in caplog.records if record.exc_info]
    assert [error.code() for error in errors] == [StatusCode.INTERNAL] * 2
    assert [json.loads(line)["errors"][0]["type"] for line in lines] == ["KeyError"] * 2
    assert "private" not in "".join(lines + [error.details() for error in errors])


def test_calls_past_the_limit_are_shed_while_health_answers(own_state, in_process):
    service = in_process(own_state, max_calls=2)
    with grpc.insecure_channel(service.grpc) as channel, service.client(retries=0) as client:
        release, calls = held(channel, INFER, 3)
        eventually(lambda: any(call.done() for call in calls))  # so the other two hold places
        assert refusal(client.status).code() is StatusCode.RESOURCE_EXHAUSTED
        assert healthy(service.grpc)
        release.set()
        codes = sorted(call.code().name for call in calls)
        assert codes == ["INVALID_ARGUMENT", "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"]
        assert client.status().documents
    assert service.metrics()["topictide_rpc_calls_total{RESOURCE_EXHAUSTED,GetStatus}"] == 1


def test_a_backlog_of_3000_calls_is_shed_and_counted_and_no_more_are_kept(
    own_state, in_process, monkeypatch
):
    service, accepting = in_process(own_state, max_calls=1), threading.Event()
    with grpc.insecure_channel(service.grpc) as channel:
        release, holders = held(channel, INFER, 2)
        eventually(lambda: any(call.done() for call in holders))
        monkeypatch.setattr(Turns, "note_refusal", lambda _: accepting.wait(PATIENCE))
        calls = [channel.unary_unary(INFER).future(b"", PATIENCE) for _ in range(3050)]
        eventually(lambda: sum(call.done() for call in calls) >= 40)
        accepting.set()
        codes = Counter(call.code().name for call in calls)
        assert healthy(service.grpc)
        release.set()
    assert set(codes) == {"RESOURCE_EXHAUSTED", "CANCELLED"}
    assert codes["RESOURCE_EXHAUSTED"] >= 3000
    counted = service.metrics()["topictide_rpc_calls_total{RESOURCE_EXHAUSTED,Infer}"]
    assert counted == 1 + codes["RESOURCE_EXHAUSTED"]


def test_calls_cancelled_at_any_moment_give_their_places_back(own_state, in_process):
    service = in_process(own_state, max_calls=1)
    with grpc.insecure_channel(service.grpc) as channel, service.client(retries=0) as client:
        grpc.channel_ready_future(channel).result(PATIENCE)
        for _ in range(200):
            channel.unary_unary(INFER).future(b"").cancel()
            channel.unary_stream(f"/{SERVICE.full_name}/WatchEvents")(b"").cancel()
        eventually(lambda: code_of(client.status) is StatusCode.OK)
        eventually(lambda: code_of(lambda: list(client.stream(["text"]))) is StatusCode.OK)


def test_streams_do_not_starve_calls_and_give_their_places_back(own_state, in_process):
    service = in_process(own_state, max_calls=2)
    with service.client() as client:
        watches = [client.open_stream("WatchEvents", pb.WatchEventsRequest()) for _ in range(2)]
        assert all(next(watch).event.event_id for watch in watches)
        assert refusal(list, client.stream(["text"])).code() is StatusCode.RESOURCE_EXHAUSTED
        assert client.infer("text").results
        watches[0].cancel()
        eventually(lambda: code_of(lambda: list(client.stream(["text"]))) is StatusCode.OK)


def test_a_call_past_its_deadline_is_counted_and_frees_its_place(own_state, in_process):
    service = in_process(own_state, max_calls=1)
    never = queue.SimpleQueue()
    with grpc.insecure_channel(service.grpc) as channel, service.client() as client:
        grpc.channel_ready_future(channel).result(PATIENCE)
        error = refusal(channel.stream_unary(INFER), iter(never.get, None), timeout=1)
        never.put(None)
        assert error.code() is StatusCode.DEADLINE_EXCEEDED
        eventually(lambda: code_of(client.status) is StatusCode.OK)
    assert service.metrics()["topictide_rpc_duration_seconds_count{Infer}"] == 0


def test_no_work_is_done_for_a_caller_that_gave_up(own_state, monkeypatch):
    texts, release, infer = [], threading.Event(), Reader.infer

    def slowly(self, request):
        texts.append(request.documents[0].text)
        release.wait(PATIENCE)
        return infer(self, request)

    monkeypatch.setattr(Reader, "infer", slowly)
    with (
        running(own_state, threads=2) as service,
        ThreadPoolExecutor(2) as threads,
        service.client() as patient,
        service.client(timeout=0.5) as hasty,
    ):
        answers = [threads.submit(patient.infer, "patient") for _ in range(2)]
        eventually(lambda: len(texts) == 2)
        assert refusal(hasty.infer, "hasty").code() is StatusCode.DEADLINE_EXCEEDED
        assert patient.status().documents  # by now the service has heard that it left
        release.set()
        assert all(answer.result().results for answer in answers)
    assert texts == ["patient"] * 2


def test_health_waits_for_readiness(own_state):
    with (
        Engine(Settings(state=own_state, grpc="127.0.0.1:0")) as engine,
        RpcServer(engine.reader, CollectorRegistry(), engine.editor) as server,
    ):
        assert not healthy(str(server.address))
        server.report(ready=True, ingesting=True)
        assert healthy(str(server.address), SERVICE.full_name)


def test_a_problem_shows_in_ingestion_health_alone(own_state, in_process):
    class Unwell:
        def run(self, feed):
            feed.report_problem("kafka", "The broker is away.")

    service = in_process(own_state, sources=[Unwell()])
    eventually(lambda: not healthy(service.grpc, INGESTION))
    assert healthy(service.grpc)


def test_health_watchers_are_told_of_the_stop(own_state, in_process):
    service = in_process(own_state)
    with grpc.insecure_channel(service.grpc) as channel:
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(), PATIENCE)
        assert next(watch).status == SERVING
        service.stop.set()
        assert next(watch).status != SERVING


def test_two_services_cannot_share_a_port(served, own_state, in_process):
    with pytest.raises(InvalidInputError, match=f"{served.grpc}.*in use.*--grpc"):
        in_process(own_state, grpc=served.grpc)
