"""Faults of the broker itself, with the source and the sink running side by side."""

from kafka import TopicPartition

from tests.streams.kafka.recording import MemoryOutbox, documents, numbers, reading, running
from topictide.settings import Settings
from topictide.streams.kafka.sink import KafkaSink


def test_both_ways_resume_alone_after_a_broker_was_down_hung_or_restarted(local_kafka):
    kafka, node = local_kafka, local_kafka.node
    topic, events = kafka.create_topic(2), kafka.create_topic()
    kafka.produce(topic, documents(range(4)))
    outbox = MemoryOutbox()
    sink = KafkaSink(Settings(kafka=kafka.address, events_topic=events), outbox)
    faults = [(lambda: None, node.start), (node.pause, node.resume), (node.stop, node.start)]
    node.stop()
    with reading(kafka.address, [topic]) as feed, running(sink) as sent:
        for count, (fail, mend) in enumerate(faults, 1):
            fail()
            try:
                outbox.add("events", [(b"%d" % count, b"{}")])
                feed.wait(lambda: feed.problem.startswith("kafka: Cannot read"))
                sent.wait(lambda: sent.problem.startswith("kafka-sink: Cannot send"))
                assert outbox.parcels
            finally:
                mend()
            kafka.produce(topic, documents(range(4 * count, 4 * count + 4)))
            feed.wait_for_documents(4 * count + 4)
            feed.wait(lambda: not (feed.problem or sent.problem or outbox.parcels))
        node.pause()
        try:
            outbox.add("events", [(b"3", b"{}")])
            feed.stopping.set()
            sent.stopping.set()
            assert (feed.outcome.result(30), sent.outcome.result(30)) == (None, None)
            assert outbox.parcels
        finally:
            node.resume()
    assert numbers(feed) == list(range(16))
    assert {key for key, _ in kafka.read(events)} == {b"1", b"2", b"3"}


def test_a_damaged_batch_holds_up_only_its_partition_and_is_never_skipped(local_kafka):
    kafka = local_kafka
    topic = kafka.create_topic(2)
    for first, text in [(0, "sound"), (2, "mended"), (4, "sound"), (6, "broken"), (8, "sound")]:
        kafka.produce(topic, documents([first, first + 1], text=text))
    segment = next((kafka.node.data / f"{topic}-0").glob("*.log"))

    def overwrite(old, new):
        with segment.open("r+b") as log:
            log.seek(log.read().index(old))
            log.write(new)

    overwrite(b"mended", b"mXnded")
    overwrite(b"broken", b"brXken")
    with reading(kafka.address, [topic]) as feed:
        feed.wait(lambda: f"{topic}/0 at offset 1 cannot be read" in feed.problem)
        feed.wait_for_documents(6)
        assert numbers(feed) == [0, 1, 3, 5, 7, 9]
        overwrite(b"mXnded", b"mended")
        feed.wait(lambda: f"{topic}/0 at offset 3 cannot be read" in feed.problem)
        feed.wait_for_documents(8)
        with kafka.admin() as admin:
            admin.delete_records({TopicPartition(topic, 0): 4})
        feed.wait_for_documents(9)
        feed.wait(lambda: not feed.problem)
    assert numbers(feed) == [0, 1, 2, 3, 4, 5, 7, 8, 9]
    assert sum(batch.lost_offsets for batch in feed.batches) == 1
