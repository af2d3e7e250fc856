import json
import socket

import pytest

from tests.support.corpus import text_about
from tests.support.service import eventually, running


class Unwell:
    def run(self, feed):
        feed.report_problem("kafka", "The broker at kafka.internal is away.")


def test_metrics_agree_with_grpc(own_state, in_process):
    service = in_process(own_state)
    with service.client() as client:
        client.ingest(text_about("sport"))
        eventually(lambda: client.status().perplexity)
    service.stop.set()  # so that the figures hold still
    eventually(lambda: not service.engine.is_running)
    with service.client() as client:
        status, topics = client.status(), client.topics()
        client.infer("text")
    metrics = service.metrics()
    assert all(name.startswith("topictide_") for name in metrics)
    assert metrics["topictide_documents_total"] == status.documents > 0
    assert metrics["topictide_rejected_total{invalid_json}"] == status.rejected == 1
    assert metrics["topictide_vocabulary_size"] == status.vocabulary_size
    assert metrics["topictide_perplexity"] == status.perplexity > 1
    assert metrics["topictide_checkpoint_age_seconds"] >= 0
    assert metrics["topictide_rpc_calls_total{OK,Infer}"] == 1
    assert "topictide_rpc_duration_seconds_bucket{0.00025,Infer}" in metrics
    shares = {name: value for name, value in metrics.items() if "topic_share" in name}
    assert shares == {f"topictide_topic_share{{{t.topic_id}}}": t.share for t in topics}


def test_an_empty_service_is_ready_and_claims_no_perplexity(tmp_path, in_process):
    service = in_process(tmp_path / "state")
    assert [service.get(path).status for path in ("/", "/healthz", "/readyz")] == [200] * 3
    assert service.metrics()["topictide_documents_total"] == 0
    assert "topictide_perplexity" not in service.metrics()


def test_small_answers_are_not_held_back(tmp_path, in_process):
    web = in_process(tmp_path / "state").service.web
    with socket.create_connection(web.address):
        (accepted,) = eventually(lambda: list(web._server.server_state.connections))
        its_socket = accepted.transport.get_extra_info("socket")
        assert its_socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_problem_is_listed_while_the_service_stays_ready(own_state, in_process):
    token = "a-token-of-my-own-choice"
    signed = {"authorization": f"Bearer {token}"}
    service = in_process(own_state, sources=[Unwell()], token=token)
    eventually(lambda: service.metrics(signed).get("topictide_problem{kafka}"))
    for path in ("/healthz", "/readyz"):
        assert service.get(path).status == 200
        assert json.loads(service.get(path).text)["problems"] == [{"component": "kafka"}]
        assert "kafka.internal" in service.get(path, signed).text


def test_a_stopping_service_is_alive_but_not_ready(own_state, in_process):
    service = in_process(own_state)
    service.stop.set()
    assert (service.get("/healthz").status, service.get("/readyz").status) == (200, 503)


def test_a_dead_writer_is_not_healthy(own_state):
    class Dying:
        def run(self, feed):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), running(own_state, [Dying()]) as service:
        eventually(lambda: service.get("/healthz").status == 503)
