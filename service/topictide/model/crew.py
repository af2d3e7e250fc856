"""The learner's threads, and how they share a kernel's tasks."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from topictide.arrays import Longs
from topictide.compiled import helper, inlined
from topictide.model.lanes import claim, peek, yield_core

NEXT_TASK, TASKS_DONE, _ROLES, _COUNTERS = 0, 16, 32, 48  # places, on separate cache lines
_TASKS_IN_A_STEP, _FEWEST_IN_A_TASK = 16, 8  # documents
MOST_IN_A_TASK = 32
_SPINS_BEFORE_YIELDING, _TASKS_BETWEEN_YIELDS = 2000, 16
_SHARED_WORK = 4e6  # below which waking a second thread only costs time
_RUNS_SHARED, _RUNS_ALONE = 24, 6  # before the other way is tried
_RISE = 1.15  # at most, from one run to the next
_CLEARLY = 1.2  # so much faster must one thread be, or a busy moment would keep the others idle


class Crew:
    """Runs a job on all threads or on one, whichever has lately been faster.

    One can be: the other cores may be busy, or too far away to share a cache. The result is the
    same either way.
    """

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), "learner")
        self._costs = {1: math.inf, threads: 0.0}  # seconds for a unit of work
        self._runs = 0  # since the last trial

    def run(self, job: Callable[[Longs, int, int], None], work: float) -> None:
        """Call `job(counters, thread, threads)` on each thread.

        It must return only once all of the work is done.
        """
        counters = np.zeros(_COUNTERS, np.int64)
        if work < _SHARED_WORK:
            return job(counters, 0, 1)
        threads, self._runs = min(self._costs, key=self._costs.__getitem__), self._runs + 1
        if is_trial := self._runs > (_RUNS_ALONE if threads == 1 else _RUNS_SHARED):
            threads, self._runs = max(self._costs, key=self._costs.__getitem__), 0
        began = time.perf_counter()
        for thread in range(1, threads):
            self._helpers.submit(job, counters, thread, threads)
        job(counters, 0, threads)
        cost = (time.perf_counter() - began) / work * (_CLEARLY if threads == 1 else 1)
        # One slow run, as when memory is first touched, must not decide the next dozens.
        self._costs[threads] = cost if is_trial else min(cost, self._costs[threads] * _RISE or cost)
        return None

    def close(self) -> None:
        self._helpers.shutdown()


@inlined
def tasks_for(documents: int) -> tuple[int, int]:
    """A step's tasks, and the documents in each."""
    each = min(max(documents // _TASKS_IN_A_STEP, _FEWEST_IN_A_TASK), MOST_IN_A_TASK)
    return (documents + each - 1) // each, each


@inlined
def next_role(counters: Longs, thread: int, step: int, roles: int) -> int:
    """For a thread that has one of a phase's tasks: its usual role, whose data its cache holds."""
    role = thread % roles
    while not claim(counters, _ROLES + role, step):
        role = (role + 1) % roles
    return role


@helper
def next_task(counters: Longs, phase_start: int, tasks: int) -> int:
    """Wait for the phases before this one, and claim one of its tasks; -1 if none is left."""
    spins = 0
    while peek(counters, TASKS_DONE) < phase_start:
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            yield_core()
    while True:
        ticket: int = peek(counters, NEXT_TASK)
        if ticket - phase_start >= tasks:
            return -1
        if ticket % _TASKS_BETWEEN_YIELDS == 0:
            yield_core()  # or a caller of the service would wait for the scheduler's next tick
        if claim(counters, NEXT_TASK, ticket):
            return ticket - phase_start
