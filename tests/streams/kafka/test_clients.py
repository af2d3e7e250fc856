import logging
import re
import threading

import pytest
from kafka import KafkaConsumer

from tests.streams.kafka.recording import MemoryOutbox, documents, numbers, reading, running
from tests.support.service import eventually
from tools.local_kafka import HOST, free_port
from topictide.errors import InvalidInputError
from topictide.settings import Settings
from topictide.streams.kafka.clients import FAULTS, open_admin, poll_in_group
from topictide.streams.kafka.sink import KafkaSink
from topictide.streams.kafka.source import KafkaSource


def secure(node, mechanism=None):
    options = {"security_protocol": "SSL", "ssl_cafile": str(node.certificate)}
    if mechanism is None:
        return node.tls_address, options
    return node.sasl_address, options | {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": mechanism,
        "sasl_plain_username": node.user,
        "sasl_plain_password": node.password,
    }


@pytest.mark.parametrize("mechanism", [None, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_what_the_sink_sends_securely_the_source_reads_securely(local_kafka, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    address, options = secure(local_kafka.node, mechanism)
    options["fetch_min_bytes"] = 1  # a consumer's setting, which a producer would refuse
    topic, outbox = local_kafka.create_topic(), MemoryOutbox()
    outbox.add("events", [(b"key", b'{"id": "7", "text": "tides"}')])
    settings = Settings(kafka=address, events_topic=topic, kafka_options=options)
    with (
        running(KafkaSink(settings, outbox)),
        reading(address, [topic], kafka_options=options) as feed,
    ):
        feed.wait_for_documents(1)
    open_admin(settings).close()
    assert numbers(feed) == [7]
    assert local_kafka.node.password not in caplog.text


def test_a_wrong_password_is_named_as_the_cause_and_never_shown(local_kafka, capfd):
    address, options = secure(local_kafka.node, "SCRAM-SHA-256")
    options["sasl_plain_password"] = "not-the-password"
    topic = local_kafka.create_topic()
    local_kafka.produce(topic, documents([0]))
    with reading(address, [topic], kafka_options=options) as feed:
        feed.wait(lambda: re.search("Authentication|the password", feed.problem))
    assert not feed.batches
    assert "not-the-password" not in str(feed.problems) + str(capfd.readouterr())


def test_an_untrusted_certificate_is_named_as_the_cause(local_kafka):
    options = {"security_protocol": "SSL", "bootstrap_timeout_ms": 1500}
    with pytest.raises(FAULTS, match="certificate verify failed"):
        open_admin(Settings(kafka=local_kafka.node.tls_address, kafka_options=options))


def test_failing_to_connect_leaves_no_thread_behind():
    settings = Settings(kafka=f"{HOST}:{free_port()}", kafka_options={"bootstrap_timeout_ms": 20})
    before = threading.active_count()
    for _ in range(10):
        with pytest.raises(FAULTS):
            open_admin(settings)
    assert threading.active_count() <= before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"enable_auto_commit": True}, "'enable_auto_commit' is fixed"),
        ({"isolation_level": "secret"}, "'isolation_level' is fixed"),
        ({"group_id": "secret"}, "kafka_group"),
        ({"security.protocol": "secret"}, "nearest is 'security_protocol'"),
        ({"security_protocol": "secret"}, "must be one of"),
        ({"fetch_max_bytes": "secret"}, "whole number"),
        ({"sasl_plain_password": "secret"}, "unless security_protocol includes SASL"),
        ({"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN"}, "sasl_plain_username"),
        ({"security_protocol": "SSL", "ssl_cafile": "secret"}, "file that exists"),
        ({"security_protocol": "SSL", "ssl_cafile": __file__}, "PEM"),
    ],
)
def test_options_are_refused_by_name_without_their_values(options, message):
    with pytest.raises(InvalidInputError, match=message) as refusal:
        KafkaSource(Settings(kafka=f"{HOST}:1", kafka_topic=["t"], kafka_options=options))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("address", "topics", "message"),
    [
        (None, ["t"], "HOST:PORT"),
        (f"{HOST}:port", ["t"], "HOST:PORT"),
        (f"{HOST}:1", [], "--kafka-topic"),
        (f"{HOST}:1", ["a/b"], "cannot name"),
    ],
)
def test_a_bad_address_or_topic_is_refused(address, topics, message):
    with pytest.raises(InvalidInputError, match=message):
        KafkaSource(Settings(kafka=address, kafka_topic=topics))


def test_a_leader_whose_rejoining_outlasts_a_poll_still_gets_its_partitions(kafka):
    topic = kafka.create_topic(1)
    options = {"group_id": topic, "enable_auto_commit": False}
    with KafkaConsumer(topic, bootstrap_servers=kafka.address, **options) as consumer:

        def held():
            poll_in_group(consumer, 200)
            return len(consumer.assignment())

        eventually(held)
        with kafka.admin() as admin:
            admin.create_partitions({topic: 2})
        group = consumer._coordinator
        eventually(lambda: consumer.topics() and group.need_rejoin())
        poll_in_group(consumer, 0)
        eventually(lambda: group._join_task is None or group._join_task.is_done)
        eventually(lambda: held() == 2)
