"""The learner's threads."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_SHARED_WORK = 2e6  # below which waking a second thread only costs time
_RUNS_BETWEEN_TRIALS = 12


class Crew:
    """Runs a job on all threads or on one, whichever has lately been faster.

    One can be: the other cores may be busy, or too far away to share a cache. The result is the
    same either way.
    """

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), "learner")
        self._costs = {threads: 0.0, 1: 0.0}  # seconds for a unit of work
        self._runs = 0

    def run(self, job: Callable[[int], None], work: float) -> None:
        """Call `job(threads)` on each thread. It must return only once all of the work is done."""
        if work < _SHARED_WORK:
            return job(1)
        self._runs += 1
        choose = min if self._runs % _RUNS_BETWEEN_TRIALS else max
        threads, began = choose(self._costs, key=self._costs.__getitem__), time.perf_counter()
        for _ in range(threads - 1):
            self._helpers.submit(job, threads)
        job(threads)
        self._costs[threads] = (time.perf_counter() - began) / work
        return None

    def close(self) -> None:
        self._helpers.shutdown()
