"""The cores that this process may run on, and sharing work among them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

_BACKGROUND_NICENESS = 10  # about a tenth of a core that calls also want
Part = TypeVar("Part")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def give_way_to_calls() -> None:
    """Lower the priority of this thread, on Linux, and of the threads and processes it starts."""
    os.nice(max(0, _BACKGROUND_NICENESS - os.nice(0)))


def in_order(
    work: Callable[[Part], Result], parts: Iterable[Part], threads: Executor, ahead: int
) -> Iterator[Result]:
    """As `Executor.map`, but only `ahead` parts past the one awaited, so memory stays bounded."""
    waiting: deque[Future[Result]] = deque()
    for part in parts:
        waiting.append(threads.submit(work, part))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
