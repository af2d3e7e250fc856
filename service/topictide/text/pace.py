"""Lets long kernels offer their core to others.

Linux may leave a thread that has just woken waiting behind a busy one, whatever their priorities,
until its clock next ticks. That is up to 4 ms, and a call to the service wakes several threads.
"""

from numba import types

from topictide.compiled import inlined

_sched_yield = types.ExternalFunction("sched_yield", types.intc())
TEXTS, TOKENS = 256, 1 << 16  # between offers; a fraction of a millisecond


@inlined
def offer_core(done: int, every: int) -> None:
    if done % every == 0:
        _sched_yield()
