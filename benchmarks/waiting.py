"""How long a caller waits: idle, beside a Kafka backlog, and through commits and swaps."""

import gc
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count, cycle
from pathlib import Path

import grpc
import numpy as np
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from benchmarks import runs
from benchmarks.figures import Figure, ratios
from benchmarks.peers import timed
from benchmarks.serving import backlog
from benchmarks.soak import spelt
from benchmarks.splits import corpus, write_records
from topictide_client import Client
from topictide_client.v1 import topic_service_pb2 as pb
from topictide_client.v1.topic_service_pb2_grpc import TopicServiceStub

_CALLS, _PAUSE, _IDLE_SECONDS = 1000, 0.002, 3
_TOPICS, _WORDS, _THEME_WORDS, _TEXT_WORDS = 1000, 200_000, 200, 40
_USES = 4  # of each word
_COMMITS, _DOCUMENTS_A_COMMIT = 3, 500
_STALL_MS = 100  # a wait that a person would notice


def latency(folder: Path, seeds: range) -> Iterator[Figure]:
    """Infer on one raw abstract, 100 topics. The empty call is a health check of the same server.
    For the 99th percentiles, the caller rests 2 ms between calls."""
    texts = [record["text"] for record in corpus("acl-abstracts")[-_CALLS:]]
    with backlog(folder) as (_, records, flags):
        rounds = [_latencies(folder, records, texts, *flags, f"--seed={seed}") for seed in seeds]
    empty, nothing, one, by_client, idle, busy, rate = zip(*rounds, strict=True)
    yield Figure("An empty gRPC call, median ms", empty)
    yield Figure("Infer on no documents, median ms", nothing)
    yield Figure("Infer on one document, median ms", one)
    yield Figure("… times the empty call", ratios(one, empty), ("≤", 1.5))
    yield Figure("The same through `Client.infer`, median ms", by_client)
    yield Figure("99th percentile, idle, ms", idle)
    yield Figure("99th percentile while Kafka is drained, ms", busy)
    yield Figure("… times idle", ratios(busy, idle), ("≤", 4))
    yield Figure("Records/s drained meanwhile", rate)


def _latencies(folder: Path, records: int, texts: list[str], *flags: str) -> list[float]:
    with (
        runs.serving(runs.new_state(folder), *flags) as (address, _),
        Client(address) as client,
        grpc.insecure_channel(address) as channel,
    ):
        _wait_until(lambda: client.status().vocabulary_size > 0)
        first, began = client.status().documents, time.perf_counter()
        with _caller(address, texts) as busy:
            _wait_until(lambda: client.status().committed_documents == records)
        rate = (records - first) / (time.perf_counter() - began)
        time.sleep(1)
        with _caller(address, texts) as idle:
            time.sleep(_IDLE_SECONDS)
        check, infer = HealthStub(channel).Check, TopicServiceStub(channel).Infer
        turns = [  # in turn, so that the machine's moods fall on all alike
            (
                timed(partial(check, HealthCheckRequest())),
                timed(partial(infer, pb.InferRequest())),
                timed(partial(infer, _asking(text))),
                timed(partial(client.infer, text)),
            )
            for text in texts
        ]
    return [*1000 * np.median(turns, axis=0), *(np.quantile(ms, 0.99) for ms in (idle, busy)), rate]


def _asking(text: str) -> pb.InferRequest:
    return pb.InferRequest(documents=[pb.Document(text=text)])


def _wait_until(is_done: Callable[[], bool]) -> None:
    give_up = time.monotonic() + 300
    while not is_done():
        if time.monotonic() > give_up:
            raise TimeoutError("topictide did not get there")
        time.sleep(0.1)


@contextmanager
def _caller(address: str, texts: Sequence[str]) -> Iterator[list[float]]:
    """Ask about one text after another, with no retry, and list each call's milliseconds."""
    times: list[float] = []
    stop, requests = threading.Event(), cycle([_asking(text) for text in texts])
    with grpc.insecure_channel(address) as channel, ThreadPoolExecutor(1) as thread:
        infer = partial(TopicServiceStub(channel).Infer, timeout=60)
        infer(next(requests))  # connects

        def keep_asking() -> None:
            while not stop.wait(_PAUSE):
                times.append(1000 * timed(partial(infer, next(requests))))

        gc.disable()  # a collection here, over the corpora, would count as the server's pause
        asking = thread.submit(keep_asking)
        try:
            yield times
        finally:
            stop.set()
            gc.enable()
        asking.result()


def stalls(folder: Path, seeds: range) -> Iterator[Figure]:
    """1,000 topics over 200,000 made-up words. One caller asks about a document every 2 ms while
    the service learns and commits three times: first the learner, then a replica. Memory is the
    peak since the start. One run."""
    yield from _stalls(folder, lambda _: {})


def stalls_dated(folder: Path, seeds: range) -> Iterator[Figure]:
    """The same over four days, each a round with every word. So the learner holds three whole
    matrices: the open round's, and the recent and the lasting memory."""
    yield from _stalls(folder, lambda day: {"timestamp": f"2020-01-0{1 + day}"}, "--slice=1d")


def _stalls(folder: Path, dated: Callable[[int], dict[str, str]], *flags: str) -> Iterator[Figure]:
    words = runs.scaled(_WORDS)
    texts = _texts(words)
    records = ({"text": text} | dated(_USES * n // len(texts)) for n, text in enumerate(texts))
    path = write_records(folder / "texts.jsonl", records)
    shape = f"--topics={_TOPICS}", f"--max-words={words + words // 4}", "--passes=1"
    state, store = runs.fit(path, *shape, *flags).state, folder / "store"
    asked, often = texts[:100], "--checkpoint-seconds=1"
    step = max(1, len(texts) // _DOCUMENTS_A_COMMIT)  # across the themes, so that no story breaks
    lessons = (texts[first::step] for first in count())

    def watched(name: str, learner: Client, address: str, pid: int) -> Iterator[Figure]:
        with Client(address) as client:
            _wait_until(lambda: client.status().model_version > 0)
            with _caller(address, asked) as idle:
                time.sleep(_IDLE_SECONDS)
            with _caller(address, asked) as times:
                seconds = [_commit(learner, next(lessons), client) for _ in range(_COMMITS)]
            matrix = 4 * _TOPICS * client.status().vocabulary_size / 1e6
        yield Figure(f"{name}: from Ingest until it serves the commit, s", seconds)
        yield Figure("… the longest call while idle, ms", [max(idle)])
        yield Figure(
            f"… the longest of {len(times):,} meanwhile, ms", [max(times)], ("≤", _STALL_MS)
        )
        yield Figure("… their 99th percentile, ms", [np.quantile(times, 0.99)])
        yield Figure(
            "… its peak resident memory, MB", [_peak_mb(pid)], ("≤", round(4 * matrix + 600))
        )

    with runs.serving(state, often) as (address, pid), Client(address) as learner:
        size = learner.status().vocabulary_size
        yield Figure("Words", [size], ("≥", words))
        yield Figure("The count matrix, MB", [4 * _TOPICS * size / 1e6])
        yield from watched("The learner", learner, address, pid)
    with (
        runs.serving(state, often, f"--publish={store}") as (address, _),
        Client(address) as learner,
        runs.serving(runs.new_state(folder), f"--replica-of={store}") as replica,
    ):
        yield from watched("A replica", learner, *replica)


def _texts(words: int) -> list[str]:
    """Each is on one theme, and each word is in four."""
    random, names = np.random.default_rng(0), np.array([f"a{spelt(n)}e" for n in range(words)])
    themes = np.array_split(names, max(1, words // _THEME_WORDS))
    return [
        " ".join(part)
        for theme in themes * _USES
        for part in np.array_split(random.permutation(theme), len(theme) // _TEXT_WORDS)
    ]


def _commit(learner: Client, texts: list[str], watched: Client) -> float:
    """Seconds until the watched service has a commit with these texts."""
    began, before = time.perf_counter(), learner.status().documents
    records = ({"id": f"{before}/{number}", "text": text} for number, text in enumerate(texts))
    learner.ingest(records=(json.dumps(record).encode() for record in records))
    _wait_until(lambda: watched.status().committed_documents >= before + len(texts))
    return time.perf_counter() - began


def _peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
