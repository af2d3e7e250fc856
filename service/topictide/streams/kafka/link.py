"""The reader process's end of its two pipes to the service."""

import pickle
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
        self._lock = threading.Lock()
        self._problems: dict[str, list[str]] = {}

    def hand_on(self, message: Batch | Exception) -> None:
        """For one thread at a time."""
        pickle.dump(message, self._batches, pickle.HIGHEST_PROTOCOL)
        self._batches.flush()

    def fail(self, error: Exception) -> None:
        """Send the error that ends the reading, after every batch before it."""
        if not isinstance(error, TopictideError):
            # Its message might quote a document, so only its kind and place are told.
            place = traceback.extract_tb(error.__traceback__)[-1]
            error = RuntimeError(f"{type(error).__name__} at {place.filename}:{place.lineno}")
        self.hand_on(error)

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
