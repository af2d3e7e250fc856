"""Kafka as a source: starts the reader process, relays what it sends, and restarts it."""

import contextlib
import pickle
import socket
import subprocess
import sys
import threading
import time
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import BinaryIO

from topictide.engine.batch import Batch
from topictide.engine.feed import Feed
from topictide.errors import InvalidInputError, TopictideError
from topictide.settings import Settings
from topictide.streams.kafka.mirror import mirror_offsets
from topictide.streams.kafka.options import check_settings
from topictide.streams.kafka.positions import kafka_positions

_COMPONENT = "kafka"
_DEATHS = 3  # in a row, each within _STEADY_SECONDS of its start
_STEADY_SECONDS = 300
_SILENT_SECONDS = 120
_TICK_SECONDS = 0.1


class KafkaSource:
    """Reads every partition of `settings.kafka_topic`, from the feed's own positions."""

    def __init__(self, settings: Settings) -> None:
        if not settings.kafka_topic:
            raise InvalidInputError("Name the Kafka topic to read with --kafka-topic.")
        check_settings(settings, settings.kafka_topic)
        self._settings = settings
        self.reader_pid: int | None = None

    def run(self, feed: Feed) -> None:
        done = threading.Event()
        # Never joined: a broker that hangs must not hold up the shutdown.
        mirror = (self._settings, feed, done)
        threading.Thread(target=mirror_offsets, args=mirror, daemon=True).start()
        try:
            self._supervise(feed)
        finally:
            done.set()

    def _supervise(self, feed: Feed) -> None:
        deaths = 0
        while not feed.stopping.is_set():
            began = time.monotonic()
            cause = self._run_reader(feed)
            if feed.stopping.is_set():
                return
            deaths = deaths + 1 if time.monotonic() - began < _STEADY_SECONDS else 1
            if deaths == _DEATHS:
                raise TopictideError(
                    f"The Kafka reader died {deaths} times in a row ({cause}). Nothing is lost: "
                    "the next start goes on from the last commit. Check the memory limit."
                )
            feed.report_problem(_COMPONENT, f"The Kafka reader died ({cause}), and is restarting.")
            feed.stopping.wait(_TICK_SECONDS * 2**deaths)

    def _run_reader(self, feed: Feed) -> str:
        """Relay one process's batches until it ends, and say why it did."""
        (batches, their_batches), (news, their_news) = socket.socketpair(), Pipe()
        with batches, news, batches.makefile("rb") as stream:
            with their_batches, their_news:
                # Not multiprocessing's spawn, which would import the whole command line again.
                pipes = their_batches.fileno(), their_news.fileno()
                command = [sys.executable, "-P", "-m", "topictide.streams.kafka", *map(str, pipes)]
                reader = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    pass_fds=pipes,
                    process_group=0,
                )
            self.reader_pid = reader.pid
            relay = threading.Thread(target=_relay_news, args=(news, reader, feed), daemon=True)
            relay.start()
            try:
                with contextlib.suppress(OSError):  # its death shows below
                    news.send((self._settings, kafka_positions(feed.positions())))
                error = _relay_batches(stream, feed)
            finally:
                reader.kill()  # it holds nothing that cannot be read again
                status = reader.wait()
                relay.join()
        if isinstance(error, TopictideError):
            raise error
        return str(error or (f"signal {-status}" if status < 0 else f"exit status {status}"))


def _relay_batches(batches: BinaryIO, feed: Feed) -> Exception | None:
    while not feed.stopping.is_set():
        try:
            message: Batch | Exception = pickle.load(batches)
        except (EOFError, OSError, pickle.UnpicklingError):
            break
        if isinstance(message, Exception):
            return message
        feed.put(message)
    return None


def _relay_news(news: Connection, reader: "subprocess.Popen[bytes]", feed: Feed) -> None:
    """Pass on ends and problems. Kill the reader when the service stops or the reader hangs."""
    problem, silence = None, 0.0
    while not feed.stopping.is_set() and silence < _SILENT_SECONDS:
        try:
            message = news.recv() if news.poll(_TICK_SECONDS) else None
        except (EOFError, OSError):
            return
        silence = silence + _TICK_SECONDS if message is None else 0.0
        if isinstance(message, dict):
            feed.report_ends(message)
        elif message is not None and message != problem:
            problem = message
            feed.report_problem(_COMPONENT, problem or None)
    reader.kill()
