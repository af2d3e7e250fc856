"""A feed that records what a source tells it, and an outbox in memory."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from topictide.engine.feed import Parcel
from topictide.settings import Settings
from topictide.streams.kafka.source import KafkaSource


class RecordingFeed:
    def __init__(self, positions=()):
        self.stopping = threading.Event()
        self.accepting = threading.Event()
        self.accepting.set()
        self.batches, self.problems, self.ends, self.committed = [], [None], {}, {}
        self.source = self.outcome = None
        self._positions = dict(positions)

    def positions(self):
        return {name: position for name, position in self._positions.items() if position}

    def committed_positions(self):
        return self.committed

    def put(self, batch):
        self.accepting.wait()
        self._positions = self._positions | batch.positions
        self.batches.append(batch)

    def report_ends(self, ends):
        self.ends = ends

    def report_problem(self, component, message):
        self.problems.append(message and f"{component}: {message}")

    @property
    def problem(self):
        return self.problems[-1] or ""

    def all(self, field):
        return [value for batch in self.batches for value in getattr(batch, field)]

    def offsets(self):
        return {name: position["offset"] for name, position in self.positions().items()}

    def wait(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            if self.outcome.done():
                self.outcome.result()
            assert time.monotonic() < deadline, f"gave up; the problems were {self.problems}"
            time.sleep(0.02)

    def wait_for_documents(self, count):
        self.wait(lambda: len(self.all("ids")) >= count)


class MemoryOutbox:
    def __init__(self):
        self._added, self._sent = [], set()

    @property
    def parcels(self):
        return [parcel for parcel in self._added if parcel.number not in self._sent]

    def add(self, channel, messages):
        self._added.append(Parcel(len(self._added), channel, messages))

    def waiting(self, channel, limit):
        return [parcel for parcel in self.parcels if parcel.channel == channel][:limit]

    def mark_sent(self, numbers):
        self._sent.update(numbers)


@contextmanager
def running(source, feed=None):
    feed = feed or RecordingFeed()
    with ThreadPoolExecutor(1) as pool:
        feed.source, feed.outcome = source, pool.submit(source.run, feed)
        try:
            yield feed
        finally:
            feed.stopping.set()
            feed.accepting.set()
    feed.outcome.result()


def reading(address, topics, feed=None, **settings):
    return running(KafkaSource(Settings(kafka=address, kafka_topic=topics, **settings)), feed)


def documents(numbers, **fields):
    return [{"id": str(number), "text": "rivers and tides", **fields} for number in numbers]


def numbers(feed):
    return sorted(map(int, feed.all("ids")))
