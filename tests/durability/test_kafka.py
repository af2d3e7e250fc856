import base64
import json
import random
import time

from tests.durability.states import (
    files_holding,
    problems,
    status_of,
    story,
    topic_of,
    wait_for_records,
    without_ids,
)
from tests.support.corpus import THEMES, records, text_about
from tests.support.kafka import Record
from tests.support.service import eventually


def flags(state, kafka, topic):
    return "--state", state, "--kafka", kafka.address, "--kafka-topic", topic, "--topics", "6"


def test_every_record_counts_once_through_kills(tmp_path, kafka, serve):
    topic, state, rng = kafka.create_topic(partitions=3), tmp_path / "state", random.Random(0)
    command, answers, sent = flags(state, kafka, topic), {}, 0

    def note_answer(client):
        answer = client.infer(text_about("sport"))
        assert answers.setdefault(answer.model_version, answer) == answer

    # Without ids, the window of repeats cannot hide a record that is read twice.
    for day in range(3):
        service = serve(*command)
        client = service.client()
        if sent:
            note_answer(client)
        kafka.produce(topic, [*without_ids(records(1500, 1, first_day=day)), b"{bad"])
        wait_for_records(client, sent + 1)
        note_answer(client)
        kafka.produce(topic, without_ids(records(1500, 1, first_day=day, seed=1)))
        sent += 3001
        time.sleep(rng.uniform(0, 0.3))
        note_answer(client)
        service.kill()

    service = serve(*command)
    client = service.client()
    note_answer(client)
    wait_for_records(client, sent)
    eventually(lambda: [p.lag for p in client.status().partitions] == [0, 0, 0])
    note_answer(client)
    status = client.status()
    assert (status.documents, status.rejected, status.skipped) == (9000, 3, 0)
    assert sum(partition.offset for partition in status.partitions) == sent
    assert [each.documents for each in client.slices() if each.documents] == [3000] * 3
    assert len(list(client.rejects())) == 3
    for theme, words in THEMES.items():
        top = client.topic(topic_of(client, theme), words=5).topic.words
        assert {word.word for word in top} <= set(words.split())
    metrics = service.metrics()
    assert metrics["topictide_documents_total"] == 9000
    assert metrics["topictide_rejected_total{invalid_json}"] == 3
    assert [metrics[f"topictide_kafka_lag{{{p},{topic}}}"] for p in range(3)] == [0, 0, 0]

    kafka.produce(topic, without_ids(records(30, 1, first_day=3)))
    wait_for_records(client, sent + 30)
    assert service.stop() == 0
    assert status_of(state).documents == 9030


def test_results_reach_their_topics_and_a_tombstone_erases(tmp_path, kafka, serve):
    topic, events, mixtures, dead = (kafka.create_topic() for _ in range(4))
    state, rows = tmp_path / "state", story()
    rows.append(rows[-1] | {"id": "secret", "text": "the lava is in Mrs Jones's crater"})
    kafka.produce(topic, [*rows, b"{bad"])
    outputs = "--events-topic", events, "--mixtures-topic", mixtures, "--dead-letter-topic", dead
    service = serve(*flags(state, kafka, topic), *outputs, "--checkpoint-seconds", "0.3")
    client = service.client()
    wait_for_records(client, len(rows) + 1)

    def messages(name, count):
        found = eventually(lambda: len(found := dict(kafka.read(name))) >= count and found)
        return {key.decode(): json.loads(value) for key, value in found.items()}

    assert messages(mixtures, len(rows)).keys() == {row["id"] for row in rows}
    (letter,) = messages(dead, 1).values()
    assert base64.b64decode(letter["payload"]) == b"{bad"
    listed = {str(event.event_id): list(event.words) for event in client.events()}
    assert any("volcano" in words for words in listed.values())
    assert {key: e["words"] for key, e in messages(events, len(listed)).items()} == listed

    assert files_holding(state, "in Mrs Jones")
    kafka.produce(topic, [Record(None, key=b"secret")])
    assert wait_for_records(client, len(rows) + 2).skipped == 1
    eventually(lambda: not files_holding(state, "in Mrs Jones"))


def test_infer_answers_while_the_broker_is_down(own_state, local_kafka, serve):
    topic, expected, service = local_kafka.create_topic(), status_of(own_state).documents, None
    for outage in range(2):  # at the start, and then under a running service
        local_kafka.produce(topic, without_ids(records(50, 1, first_day=10 + outage)))
        expected += 50
        local_kafka.node.stop()
        try:
            service = service or serve(*flags(own_state, local_kafka, topic))
            client = service.client()
            eventually(lambda client=client: "kafka" in problems(client))
            assert client.infer(text_about("sport")).results[0].known_tokens == 20
            assert service.metrics()["topictide_problem{kafka}"] == 1
            ready = service.get("/readyz")
            assert ready.status == 200
            assert json.loads(ready.text)["problems"][0]["component"] == "kafka"
        finally:
            local_kafka.node.start()
        eventually(lambda c=client, n=expected: c.status().documents == n and not problems(c))
