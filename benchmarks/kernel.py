"""How near the kernel runs to the processor's limit, and where the rest of learning goes."""

import signal
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

import numba
import numpy as np

from benchmarks import runs
from benchmarks.figures import Figure, markdown, ratios
from benchmarks.learning import ONE_PASS
from benchmarks.splits import abstracts, write_records
from topictide.engine.intake import Intake
from topictide.model import kernels, shortlist
from topictide.model.lanes import LANES, lane_sum, load, multiply_add, padded, splat
from topictide.model.learner import Learner
from topictide.model.tables import Schedule
from topictide.settings import Settings

_TOPICS, _MULTIPLICATIONS, _CHAINS = 100, 3, 10
_KERNEL, _LEAST_SHARE = "The learning kernel", 0.015
_LIMIT = """The limit: a sweep multiplies three times for each word and topic (to take the word's
own share out of the document, to weigh the rest by the topic's like, and to add the new share). A
loop of independent multiply-adds, all in registers, gives the time of one on 16 floats. The limit
is three of those for a shortlist, or for each of the 7 vectors that hold 100 topics, with memory
and all else free."""


def kernel(folder: Path, seeds: range) -> Iterator[Figure | str]:
    """One pass over the tokenised abstracts, 100 topics, one thread. A word is a distinct word of
    a document."""
    path = write_records(folder / "tokens.jsonl", abstracts().tokenised())
    short_limit = [_multiply_add_ns() * _MULTIPLICATIONS for _ in seeds]
    limit = [each * padded(_TOPICS) / LANES for each in short_limit]
    short, alone = ([_sweep_ns(run) for _ in seeds] for run in (_learning(), _inference()))
    rounds = [runs.apart(_profile, path, seed) for seed in seeds]
    in_fit = [1e9 * spent[_KERNEL] / sweeps for spent, sweeps in rounds]
    yield Figure("A sweep on a shortlist, as in learning, ns a word", short)
    yield Figure("… the processor's limit", short_limit)
    yield Figure("… times the limit", ratios(short, short_limit))
    yield Figure("A sweep over all topics, as in Infer, ns a word", alone)
    yield Figure("… the processor's limit", limit)
    yield Figure("… times the limit", ratios(alone, limit))
    yield Figure("The whole kernel in `fit`, ns a word and sweep", in_fit)
    words = abstracts().train.nnz
    yield Figure("Sweeps of a word in the pass, with replays", [n / words for _, n in rounds])
    yield _LIMIT
    spent = sum((each for each, _ in rounds), Counter[str]())
    shares = {name: seconds / spent.total() for name, seconds in spent.most_common()}
    shown = {name: share for name, share in shares.items() if share >= _LEAST_SHARE}
    shown["All else"] = 1 - sum(shown.values())
    yield markdown(
        ["Learning time, by sampling", ">Share"], [(n, f"{s:.0%}") for n, s in shown.items()]
    )


def _multiply_add_ns(rounds: int = 2_000_000) -> float:
    values = np.linspace(0.1, 0.9, _CHAINS + LANES, dtype=np.float32)
    seconds = min(timeit.repeat(lambda: _chains(values, rounds), number=1, repeat=10))
    return 1e9 * seconds / rounds / _CHAINS


@numba.njit
def _chains(values: np.ndarray, rounds: int) -> float:
    """Enough sums at once that none waits for its last result."""
    a, b, c, d = load(values, 0), load(values, 1), load(values, 2), load(values, 3)
    e, f, g, h = load(values, 4), load(values, 5), load(values, 6), load(values, 7)
    i, j, x = load(values, 8), load(values, 9), splat(values[0])
    for _ in range(rounds):
        a, b, c = multiply_add(a, x, x), multiply_add(b, x, x), multiply_add(c, x, x)
        d, e, f = multiply_add(d, x, x), multiply_add(e, x, x), multiply_add(f, x, x)
        g, h = multiply_add(g, x, x), multiply_add(h, x, x)
        i, j = multiply_add(i, x, x), multiply_add(j, x, x)
    return lane_sum(a + b + c + d + e + f + g + h + i + j)


def _sweep_ns(run: Callable[[int], object], few: int = 5, many: int = 25) -> float:
    """From the difference between two numbers of sweeps, which leaves out reading the model."""
    least, most = (min(timeit.repeat(partial(run, n), number=1, repeat=10)) for n in (few, many))
    return 1e9 * (most - least) / (many - few) / len(_documents().rows)


def _documents() -> kernels.Rows:
    counts = abstracts().train[:2000]
    return kernels.Rows(counts.indptr.astype(np.int64), counts.indices, np.float32(counts.data))


def _learning() -> Callable[[int], object]:
    memory, documents = Learner(Settings(topics=_TOPICS), 1, lambda _: {}).memory, _documents()
    memory.words_in_use[0] = len(abstracts().words)

    def learn(sweeps: int) -> object:
        memory.priors.sweeps = sweeps
        return memory.learn(documents, np.random.default_rng(0), "replay")

    return learn


def _inference() -> Callable[[int], object]:
    documents, width = _documents(), padded(_TOPICS)
    shape = len(abstracts().words), width
    likes = np.random.default_rng(0).uniform(1e-5, 1e-3, shape).astype(np.float32)
    alpha = np.full(width, 0.1, np.float32)

    def infer(sweeps: int) -> None:
        totals = np.zeros((len(documents.indptr) - 1, width), np.float32)
        kernels.infer(kernels.Collapsed(), documents, likes, alpha, sweeps, 0.0, totals, None)

    return infer


def _profile(path: Path, seed: int) -> tuple[Counter[str], int]:
    """Seconds of learning by module, and the words times sweeps that the kernel was given."""
    runs.warm_up(path.parent)
    spent, sweeps, last, learn = Counter[str](), 0, time.perf_counter(), shortlist.learn

    def counted(*arguments: Any) -> Any:
        nonlocal sweeps
        given = {type(each): each for each in arguments}
        indptr, schedule = given[kernels.Rows].indptr, given[Schedule]
        sweeps += int(indptr[schedule.starts[-1]] - indptr[schedule.starts[0]]) * schedule.sweeps
        return learn(*arguments)

    def sample(_: int, frame: FrameType | None) -> None:
        """A signal is handled once compiled code returns, so it is given all the time since."""
        nonlocal last
        stack, before, last = [], last, time.perf_counter()
        while frame:
            stack.append(frame)
            frame = frame.f_back
        if any(each.f_code is Intake.take.__code__ for each in stack):
            modules = (each.f_globals["__name__"] for each in stack)
            ours = next(name for name in modules if name.startswith("topictide."))
            name = f"`{ours.removeprefix('topictide.').replace('.', '/')}.py`"
            spent[_KERNEL if stack[0].f_code is counted.__code__ else name] += last - before

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    with patch.object(shortlist, "learn", counted):
        flags = f"--state={runs.new_state(path.parent)}", "--threads=1", f"--seed={seed}"
        runs._command("fit", str(path), *flags, *ONE_PASS)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return spent, sweeps
