import threading

import pytest

from tests.support.clusters import InProcess, backfill
from tests.support.corpus import records
from tests.support.engines import opened
from tests.support.kafka import Record
from topictide.errors import InvalidInputError
from topictide.streams import file_plan
from topictide.streams.backfill import kafka_shares
from topictide.streams.backfill.checks import KAFKA_RUN
from topictide.streams.kafka.source import KafkaSource


def counted(model):
    return model.status.documents, model.status.rejected, model.status.skipped


def test_a_topic_is_learned_once_across_a_stop_and_then_followed(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(kafka_shares, "_LEAST_OFFSETS", 100)
    monkeypatch.setattr(file_plan, "_BATCH_DOCUMENTS", 2048)  # so that the stop falls within it
    topic, rows = kafka.create_topic(partitions=2), records(13_000, days=1)
    for row in rows[100:]:
        del row["id"]  # so that nothing hides a record that is read twice
    kafka.produce(topic, [*rows, rows[0], b"{broken", Record(None, key=b"gone")])
    settings = {"kafka": kafka.address, "kafka_topic": [topic], "topics": 6, "passes": 1}
    with opened(tmp_path / "state", **settings) as model:
        backfill(model, InProcess(3), stop_after=5000)
        assert 0 < model.status.documents < 13_000
    kafka.produce(topic, records(10, days=1, first_day=1))
    with opened(tmp_path / "state", **settings) as model:
        backfill(model, cluster := InProcess(3))
        assert "learn" in cluster.called
        assert counted(model) == (13_010, 1, 2)
        assert KAFKA_RUN not in model.engine.positions()
        assert counted(backfill(model, cluster)) == (13_010, 1, 2)

        kafka.produce(topic, records(20, days=1, first_day=2))
        stop = threading.Event()
        arguments = [KafkaSource(model.engine.settings)], stop
        (following := threading.Thread(target=model.engine.run, args=arguments)).start()
        for _ in range(1200):
            if model.status.documents >= 13_030 or stop.wait(0.1):
                break
        stop.set()
        following.join()
        assert counted(model) == (13_030, 1, 2)


def test_a_topic_with_no_readable_record_is_not_consumed(kafka, new_model):
    topic = kafka.create_topic()
    kafka.produce(topic, [{"body": "some text"}] * 5)
    model = new_model(kafka=kafka.address, kafka_topic=[topic])
    with pytest.raises(InvalidInputError, match="--text-field"):
        backfill(model, InProcess(2))
    assert not model.engine.positions()
