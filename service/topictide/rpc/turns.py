"""Infer calls take turns on the cores, and give way to refusals.

One Python thread accepts every call, and lets go of the GIL six times for each that it refuses.
Beside busy threads it waits as often to get it back. So in a flood, calls would pile up inside
gRPC, which cancels them once they are too many.
"""

import queue
import threading
import time
from contextlib import suppress

_REFUSALS_A_PAUSE = 20  # so a stray one holds up nobody
_QUIET_SECONDS = 0.0005  # several refusals would fit, so with none, no call is waiting
_LONGEST_PAUSE = 0.1  # seconds; no flood stops the work altogether


def places(number: int) -> "queue.SimpleQueue[None]":
    """A semaphore, to `get` from and `put` to. That of `threading` is Python, and slow."""
    free: queue.SimpleQueue[None] = queue.SimpleQueue()
    for _ in range(number):
        free.put(None)
    return free


class Turns:
    """Within `with`, a thread has one of the cores."""

    def __init__(self, cores: int) -> None:
        self._cores, self._free = cores, places(cores)
        self._door = threading.Lock()
        self._refusals = 0  # since the last pause

    def note_refusal(self) -> None:
        self._refusals += 1

    def __enter__(self) -> None:
        with self._door:
            if self._refusals >= _REFUSALS_A_PAUSE:
                give_up = time.monotonic() + _LONGEST_PAUSE
                self._wait_for_idle_cores(give_up)
                self._wait_for_quiet(give_up)
                self._refusals = 0
            self._free.get()

    def __exit__(self, *exception: object) -> None:
        self._free.put(None)

    def _wait_for_idle_cores(self, give_up: float) -> None:
        """Beside a busy one, a gap in the refusals may be only a wait for the GIL."""
        idle: list[None] = []
        with suppress(queue.Empty):
            while len(idle) < self._cores:
                idle.append(self._free.get(timeout=max(0, give_up - time.monotonic())))
        for core in idle:
            self._free.put(core)

    def _wait_for_quiet(self, give_up: float) -> None:
        seen = None
        while seen != self._refusals and time.monotonic() < give_up:
            seen = self._refusals
            time.sleep(_QUIET_SECONDS)
