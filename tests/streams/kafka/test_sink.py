import random

from tests.streams.kafka.recording import MemoryOutbox, RecordingFeed, running
from topictide.settings import Settings
from topictide.streams.kafka.sink import KafkaSink


def test_each_channel_reaches_its_topic_in_order(kafka):
    events, mixtures, rejects = (kafka.create_topic() for _ in range(3))
    settings = Settings(
        kafka=kafka.address, events_topic=events, mixtures_topic=mixtures, dead_letter_topic=rejects
    )
    outbox = MemoryOutbox()
    messages = [(b"%d" % number, b"{}") for number in range(4500)]
    outbox.add("mixtures", messages[:4400])
    outbox.add("events", messages[:1])
    outbox.add("rejects", messages[1:2])
    outbox.add("mixtures", messages[4400:])
    with running(KafkaSink(settings, outbox)) as feed:
        feed.wait(lambda: not outbox.parcels)
    assert kafka.read(mixtures) == messages
    assert (kafka.read(events), kafka.read(rejects)) == (messages[:1], messages[1:2])
    assert feed.problems == [None]


def test_messages_wait_for_a_missing_topic_while_other_channels_go_on(kafka):
    mixtures = kafka.create_topic()
    events = f"{mixtures}-later"
    outbox = MemoryOutbox()
    for _ in range(40):  # more than are sent at a time
        outbox.add("events", [(b"e", b"{}")])
    outbox.add("mixtures", [(b"m", b"{}")])
    settings = Settings(kafka=kafka.address, events_topic=events, mixtures_topic=mixtures)
    with running(KafkaSink(settings, outbox)) as feed:
        feed.wait(lambda: events in feed.problem)
        assert [parcel.channel for parcel in outbox.parcels] == ["events"] * 40
        kafka.create_topic(name=events)
        feed.wait(lambda: not outbox.parcels and not feed.problem)
    assert kafka.read(events) == [(b"e", b"{}")] * 40
    assert kafka.read(mixtures) == [(b"m", b"{}")]


def test_a_refused_message_keeps_its_parcel_unless_it_is_an_oversized_reject(kafka, caplog):
    events, rejects = kafka.create_topic(), kafka.create_topic()
    huge = (b"huge", random.Random(0).randbytes(2 << 20))
    outbox = MemoryOutbox()
    outbox.add("rejects", [huge, (b"small", b"{}")])
    outbox.add("events", [huge])
    settings = Settings(kafka=kafka.address, events_topic=events, dead_letter_topic=rejects)
    with running(KafkaSink(settings, outbox)) as feed:
        feed.wait(lambda: "MessageSizeTooLarge" in feed.problem)
    assert [parcel.channel for parcel in outbox.parcels] == ["events"]
    assert kafka.read(rejects) == [(b"small", b"{}")]
    assert "too large" in caplog.text


def test_stopping_makes_a_last_try(kafka):
    topic, outbox, feed = kafka.create_topic(), MemoryOutbox(), RecordingFeed()
    outbox.add("events", [(b"last", b"{}")])
    feed.stopping.set()
    KafkaSink(Settings(kafka=kafka.address, events_topic=topic), outbox).run(feed)
    assert (outbox.parcels, kafka.read(topic)) == ([], [(b"last", b"{}")])
