import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from tests.streams.kafka.recording import RecordingFeed, documents, numbers, reading
from tests.support.kafka import Record
from topictide.errors import InvalidInputError, TopictideError


def test_reads_every_partition_and_codec_and_resumes_from_its_positions(kafka):
    topics = [kafka.create_topic(3), kafka.create_topic(2)]
    for number, codec in enumerate([None, "gzip", "snappy", "lz4", "zstd"]):
        batch = documents(range(30 * number, 30 * number + 30))
        kafka.produce(topics[number % 2], batch, compression_type=codec)
    with reading(kafka.address, topics, kafka_group=topics[0]) as feed:
        feed.wait_for_documents(150)
        feed.wait(lambda: feed.ends)
        feed.committed = feed.positions()
        with KafkaConsumer(bootstrap_servers=kafka.address, group_id=topics[0]) as tool:
            for partition in feed.ends:
                feed.wait(lambda p=partition: tool.committed(TopicPartition(*p)) == 30)
    assert numbers(feed) == list(range(150))
    assert len(feed.ends) == 5
    assert set(feed.offsets().values()) == set(feed.ends.values()) == {30}

    # Within a batch of the broker's, and against both the group's offsets and `kafka_start`.
    positions = feed.positions()
    positions[f"kafka/{topics[0]}/1"]["offset"] = 28
    later = RecordingFeed(positions)
    with reading(kafka.address, topics, later, kafka_start="latest", kafka_group=topics[0]):
        later.wait_for_documents(2)
    assert later.all("origins") == [f"{topics[0]}/1@28", f"{topics[0]}/1@29"]


def test_starting_at_the_end_is_stored_at_once_and_later_partitions_are_read_whole(kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, documents(range(5)))
    with reading(kafka.address, [topic], kafka_start="latest") as feed:
        feed.wait(feed.offsets)
        assert feed.offsets() == {f"kafka/{topic}/0": 5}
        with kafka.admin() as admin:
            admin.create_partitions({topic: 2})
            feed.wait(lambda: len(admin.describe_topics([topic])[0]["partitions"]) == 2)
        kafka.produce(topic, documents(range(5, 11)))
        feed.wait_for_documents(6)
    assert numbers(feed) == list(range(5, 11))


def test_times_keys_rejects_and_tombstones(kafka):
    topic = kafka.create_topic()
    records = [
        Record({"text": "dated", "timestamp": "2001-09-09T01:46:40Z"}, key=b"k", timestamp_ms=5000),
        Record({"text": "undated"}, key=b"k", timestamp_ms=7500),
        Record(b"{broken"),
        Record(None, key="ticket-é".encode()),
    ]
    kafka.produce(topic, records)
    with reading(kafka.address, [topic]) as feed:
        feed.wait(lambda: feed.all("tombstones"))
    assert feed.all("times") == [1e9, 7.5]
    assert feed.all("ids") == ["", ""]
    assert [(r.origin, r.payload) for r in feed.all("rejects")] == [(f"{topic}/0@2", b"{broken")]
    assert feed.all("tombstones") == ["ticket-é"]


def test_only_committed_transactions_count_and_lag_reaches_zero(kafka):
    topic = kafka.create_topic()
    with KafkaProducer(bootstrap_servers=kafka.address, transactional_id=topic) as producer:
        producer.init_transactions()

        def begin(ids):
            producer.begin_transaction()
            for document in documents(ids):
                producer.send(topic, json.dumps(document).encode()).get(30)

        begin([0, 1])
        producer.abort_transaction()
        begin([2, 3])
        producer.commit_transaction()
        begin([4])
        kafka.produce(topic, documents([5]))
        with reading(kafka.address, [topic]) as feed:
            feed.wait(lambda: feed.offsets() == {f"kafka/{topic}/0": 6})
            feed.wait(lambda: feed.ends == {(topic, 0): 6})
            assert numbers(feed) == [2, 3]
            producer.abort_transaction()
            feed.wait(lambda: feed.offsets()[f"kafka/{topic}/0"] == feed.ends[topic, 0] == 9)
    assert numbers(feed) == [2, 3, 5]


def test_a_backfill_comes_in_order_of_time_though_one_partition_is_far_denser(kafka):
    topic = kafka.create_topic(4)  # the last stays idle
    padding = "x" * 1000
    records = [
        Record({"id": str(n), "text": "tide", "timestamp": 1e9 + n, "padding": padding}, partition)
        for n in range(12_000)
        for partition in [1 if n % 10 == 0 else 2 if n % 1000 == 1 else 0]
    ]
    kafka.produce(topic, records)
    with reading(kafka.address, [topic]) as feed:
        feed.wait_for_documents(12_000)
    assert feed.all("ids") == [str(n) for n in range(12_000)]
    for batch in feed.batches[1:]:
        last = dict(origin.split("@") for origin in batch.origins)
        moved = {name: position["offset"] for name, position in batch.positions.items()}
        assert moved == {f"kafka/{name}": int(offset) + 1 for name, offset in last.items()}
        assert len(batch) <= 4096


def test_ends_keep_coming_while_the_writer_is_blocked(kafka):
    topic = kafka.create_topic()
    feed = RecordingFeed()
    feed.accepting.clear()
    with reading(kafka.address, [topic], feed):
        feed.wait(lambda: feed.ends)
        kafka.produce(topic, documents(range(3)))
        feed.wait(lambda: feed.ends == {(topic, 0): 3})
        assert not feed.batches


def test_a_wrong_field_name_is_one_error_and_consumes_nothing(kafka):
    topic = kafka.create_topic(2)
    kafka.produce(topic, [{"body": "rivers"}] * 10)
    feed = RecordingFeed()

    def fail_after(more):
        with reading(kafka.address, [topic], feed):
            feed.wait(lambda: "body" in feed.problem or not more)
            kafka.produce(topic, [{"body": "rivers"}] * more)
            feed.wait(lambda: False)

    for more in (100, 0):  # the stored starting positions do not switch the check off
        feed.stopping.clear()
        with pytest.raises(InvalidInputError, match=r"first 100 .*body"):
            fail_after(more)
    assert not feed.all("rejects")
    assert set(feed.offsets().values()) == {0}


def test_a_few_records_without_text_are_only_rejects(kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [{"body": "rivers"}] * 99 + documents([1]))
    with reading(kafka.address, [topic]) as feed:
        feed.wait_for_documents(1)
        kafka.produce(topic, [{"body": "rivers"}] * 200)
        feed.wait(lambda: len(feed.all("rejects")) == 299)
    assert feed.offsets() == {f"kafka/{topic}/0": 300}


def test_a_missing_topic_is_reported_not_created_and_holds_up_no_other(kafka):
    present = kafka.create_topic()
    missing = f"{present}-later"
    kafka.produce(present, documents([0]))
    with reading(kafka.address, [present, missing]) as feed:
        feed.wait_for_documents(1)
        feed.wait(lambda: f"{missing} does not exist" in feed.problem)
        kafka.produce(kafka.create_topic(name=missing), documents([1]))
        feed.wait_for_documents(2)
        feed.wait(lambda: not feed.problem)
    assert numbers(feed) == [0, 1]


@pytest.mark.parametrize("in_header", [False, True])
def test_records_wait_while_the_schema_registry_is_down(kafka, in_header):
    pytest.importorskip("fastavro")
    schema = {"type": "record", "name": "Post", "fields": [{"name": "text", "type": "string"}]}
    up = threading.Event()

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if up.is_set() else 503)
            self.end_headers()
            self.wfile.write(json.dumps({"schema": json.dumps(schema)}).encode())

    topic = kafka.create_topic()
    with KafkaProducer(bootstrap_servers=kafka.address) as producer:
        if in_header:
            guid = ("__value_schema_id", b"\x01" + bytes(range(16)))
            producer.send(topic, b"\x0atides", headers=[guid]).get(60)
        else:
            producer.send(topic, b"\x00\x00\x00\x00\x01\x0atides").get(60)
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with reading(kafka.address, [topic], kafka_format="avro", schema_registry=url) as feed:
            feed.wait(lambda: "registry" in feed.problem)
            up.set()
            feed.wait(lambda: feed.all("excerpts") and not feed.problem)
        server.shutdown()
    assert (feed.all("excerpts"), feed.all("rejects")) == (["tides"], [])


def test_offsets_lost_to_retention_are_counted(kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, documents(range(10)))
    with kafka.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 7})
    feed = RecordingFeed({f"kafka/{topic}/0": {"offset": 3}})
    with reading(kafka.address, [topic], feed):
        feed.wait_for_documents(3)
    assert numbers(feed) == [7, 8, 9]
    assert sum(batch.lost_offsets for batch in feed.batches) == 4
    assert "offsets 3 to 6" in feed.all("notices")[0]


def test_a_log_cut_below_our_offset_is_read_on_from_its_end(kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, documents(range(3)))
    feed = RecordingFeed({f"kafka/{topic}/0": {"offset": 50}})
    with reading(kafka.address, [topic], feed):
        feed.wait(lambda: feed.all("notices"))
        kafka.produce(topic, documents([3]))
        feed.wait_for_documents(1)
    assert numbers(feed) == [3]
    assert "back to offset 3" in feed.all("notices")[0]


def test_a_recreated_topic_is_read_once_from_its_start(kafka):
    topic = kafka.create_topic(2)
    kafka.produce(topic, documents(range(4)))
    with reading(kafka.address, [topic]) as feed:
        feed.wait_for_documents(4)
        # The new topic is past the old offsets before the reader can look.
        os.kill(feed.source.reader_pid, signal.SIGSTOP)
        with kafka.admin() as admin:
            admin.delete_topics([topic])
            feed.wait(lambda: topic not in admin.list_topics())
        kafka.produce(kafka.create_topic(1, name=topic), documents(range(4, 14)))
        os.kill(feed.source.reader_pid, signal.SIGCONT)
        feed.wait(lambda: feed.offsets() == {f"kafka/{topic}/0": 10})
        with kafka.admin() as admin:  # and our own requests do not bring a deleted topic back
            admin.delete_topics([topic])
            feed.wait(lambda: "does not exist" in feed.problem)
            assert topic not in admin.list_topics()
    assert numbers(feed) == list(range(14))
    assert ["created again" in notice for notice in feed.all("notices")] == [True]


def test_a_reader_ignores_polite_signals_is_restarted_and_not_forever(kafka):
    topic = kafka.create_topic()
    feed = RecordingFeed()

    def kill_again_and_again():
        with reading(kafka.address, [topic], feed):
            for count in range(1, 4):
                kafka.produce(topic, documents([2 * count - 2]))
                feed.wait_for_documents(2 * count - 1)
                pid = feed.source.reader_pid
                os.kill(pid, signal.SIGINT)
                os.kill(pid, signal.SIGTERM)
                kafka.produce(topic, documents([2 * count - 1]))
                feed.wait_for_documents(2 * count)
                assert (feed.source.reader_pid, feed.problem) == (pid, "")
                os.kill(pid, signal.SIGKILL)
            feed.wait(lambda: False)

    with pytest.raises(TopictideError, match=r"died 3 times .*signal 9"):
        kill_again_and_again()
    assert numbers(feed) == list(range(6))
    assert sum("restarting" in (problem or "") for problem in feed.problems) == 2


def test_the_reader_ends_when_the_service_is_killed(kafka, pytestconfig):
    script = """if True:
        import sys
        from tests.streams.kafka.recording import reading
        with reading(sys.argv[1], [sys.argv[2]]) as feed:
            feed.wait(lambda: feed.ends)
            print(feed.source.reader_pid, flush=True)
            feed.wait(lambda: False)
    """
    command = [sys.executable, "-c", script, kafka.address, kafka.create_topic()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as service:
        assert service.stdout.readline().strip().isdigit()
        service.kill()
        # The reader shares this output, which ends only once both processes have.
        assert service.communicate(timeout=60)[0] == b""
