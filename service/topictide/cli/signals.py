"""SIGINT and SIGTERM as a request to drain and commit."""

import _thread
import os
import signal
import threading
import time
from typing import Self

_ECHO_SECONDS = 1  # wrappers such as make pass on a signal that the process also got itself


class Interruption:
    """Within `with`, a signal sets `stop`. A later Ctrl-C ends the process at its last commit."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.signal = 0
        self._time = 0.0

    def __enter__(self) -> Self:
        self._handlers = {
            number: signal.signal(number, self._handle)
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: object) -> None:
        if not self.signal:
            self.signal, self._time = number, time.monotonic()
            # The interrupted thread may hold the event's lock, so another one sets it.
            _thread.start_new_thread(self.stop.set, ())
        elif number == signal.SIGINT and time.monotonic() > self._time + _ECHO_SECONDS:
            os._exit(128 + number)
