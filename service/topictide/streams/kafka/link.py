"""The reader process's end of its two pipes to the service."""

import pickle
import queue
import threading
import traceback
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

from topictide.engine.batch import Batch
from topictide.errors import TopictideError


class Link:
    """Batches wait for the writer. News has its own pipe, so it flows even then."""

    def __init__(self, batches: BinaryIO, news: Connection) -> None:
        self._batches, self._news = batches, news
        self._outgoing: queue.Queue[Batch | Exception] = queue.Queue(1)
        self._lock = threading.Lock()
        self._problems: dict[str, list[str]] = {}
        threading.Thread(target=self._send_batches, daemon=True).start()

    def hand_on(self, batch: Batch) -> None:
        self._outgoing.put(batch)

    def fail(self, error: Exception) -> None:
        """Send the error that ends the reading, after every batch before it."""
        if not isinstance(error, TopictideError):
            # Its message might quote a document, so only its kind and place are told.
            place = traceback.extract_tb(error.__traceback__)[-1]
            error = RuntimeError(f"{type(error).__name__} at {place.filename}:{place.lineno}")
        self._outgoing.put(error)
        self._outgoing.join()

    def report_ends(self, ends: dict[Any, int]) -> None:
        with self._lock:
            self._news.send({tuple(partition): end for partition, end in ends.items()})

    def report(self, cause: str, problems: list[str]) -> None:
        """Replace the problems that have one cause."""
        with self._lock:
            self._problems[cause] = problems
            every = [problem for found in self._problems.values() for problem in found]
            more = [f"There are {len(every) - 3} more problems."] if len(every) > 3 else []
            self._news.send(" ".join(every[:3] + more))

    def _send_batches(self) -> None:
        while True:
            # In one write, as this thread would wait for the GIL after each.
            self._batches.write(pickle.dumps(self._outgoing.get(), pickle.HIGHEST_PROTOCOL))
            self._batches.flush()
            self._outgoing.task_done()
