"""Millions of documents with ever-new words, under steady Infer load."""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import grpc
import numpy as np
import psutil

from benchmarks.figures import Figure, hardware, table
from benchmarks.runs import serving
from topictide_client import Client
from topictide_client.v1 import topic_service_pb2 as pb

_THEMES, _THEME_WORDS, _TEXTS, _TEXT_WORDS = 40, 500, 50_000, 16
_DOCUMENTS_A_CALL, _MOST_WAITING = 5000, 100_000
_DOCUMENTS_A_DAY, _DOCUMENTS_A_NEW_WORD = 25_000, 10
_START = 1_577_836_800  # 2020
_INFER_SECONDS = 0.02
_WARM_UP_TENTHS = 2
_LETTERS = str.maketrans("0123456789", "bcdfgklmnp")  # digits would keep a word out


def spelt(number: int) -> str:
    return str(number).translate(_LETTERS)


def texts(count: int) -> list[str]:
    """Each is on one theme, whose words follow Zipf's law."""
    rng, ranks = random.Random(0), range(_THEME_WORDS)
    weights = np.cumsum(1 / np.arange(1, _THEME_WORDS + 1)).tolist()
    return [
        " ".join(
            f"a{spelt(number % _THEMES)}e{spelt(rank)}"
            for rank in rng.choices(ranks, cum_weights=weights, k=_TEXT_WORDS)
        )
        for number in range(count)
    ]


def calls(documents: int) -> Iterator[list[bytes]]:
    """A document has a word that no other has, and one that only its neighbours share."""
    pool, rng = texts(_TEXTS), random.Random(0)
    for first in range(0, documents, _DOCUMENTS_A_CALL):
        numbers = range(first, min(documents, first + _DOCUMENTS_A_CALL))
        yield [
            f'{{"id": "{n}", "timestamp": {_START + n * 86_400 // _DOCUMENTS_A_DAY}, "text":'
            f' "{text} uu{spelt(n)} oo{spelt(n // _DOCUMENTS_A_NEW_WORD)}"}}'.encode()
            for n, text in zip(numbers, rng.choices(pool, k=len(numbers)), strict=True)
        ]


def resident_mb(pid: int) -> float:
    process = psutil.Process(pid)
    return float(sum(p.memory_info().rss for p in [process, *process.children(True)])) / 1e6


def disk_mb(state: Path) -> float:
    size = 0
    for path in state.rglob("*"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size / 1e6


def infer_steadily(client: Client, done: threading.Event) -> tuple[list[float], int]:
    """Each call's milliseconds, and how many failed."""
    asked, times, failed = texts(8), [], 0
    while not client.status().vocabulary_size and not done.wait(0.1):
        pass
    while not done.wait(_INFER_SECONDS):
        began = time.perf_counter()
        try:
            client.infer(asked)
        except grpc.RpcError:
            failed += 1
        times.append(1000 * (time.perf_counter() - began))
    return times, failed


def soak(state: Path, documents: int) -> list[Figure]:
    memory: list[list[float]] = [[] for _ in range(10)]  # by tenth of the documents
    disk, done = [0.0] * 10, threading.Event()
    with serving(state) as (address, pid), Client(address) as client, ThreadPoolExecutor() as pool:

        def wait_until_learned(count: int) -> None:
            give_up = time.monotonic() + 120
            while time.monotonic() < give_up:
                learned = client.status().documents
                tenth = min(9, 10 * learned // documents)
                memory[tenth].append(resident_mb(pid))
                disk[tenth] = disk_mb(state)
                if learned >= count:
                    return
                time.sleep(0.1)
            raise TimeoutError("topictide has stopped learning")

        inferring, began, sent = pool.submit(infer_steadily, client, done), time.monotonic(), 0
        try:
            for records in calls(documents):
                client.call("Ingest", pb.IngestRequest(records=records))  # a failure ends the soak
                sent += len(records)
                wait_until_learned(sent - _MOST_WAITING)
            wait_until_learned(documents)
        finally:
            done.set()
        seconds, (times, failed) = time.monotonic() - began, inferring.result()
        status = client.status()
    levels = [median(samples) for samples in memory[_WARM_UP_TENTHS:] if samples]
    return [
        Figure("Documents", [status.documents]),
        Figure("Documents a second", [documents / seconds]),
        Figure("Words in the vocabulary at the end", [status.vocabulary_size]),
        Figure("Resident MB of all processes, by tenth after warm-up", levels),
        Figure("Highest of those over lowest", [max(levels) / min(levels)], ("≤", 1.1)),
        Figure("Peak resident MB", [max(max(samples) for samples in memory if samples)]),
        Figure("Disk MB, halfway", [max(disk[:5])]),
        Figure("Disk MB, at the end", [disk[-1]]),
        Figure("Infer calls", [len(times)]),
        Figure("Infer calls that failed", [failed], ("≤", 0)),
        Figure("Infer ms, median", [median(times)]),
        Figure("Infer ms, 99th percentile", [float(np.quantile(times, 0.99))]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=10_000_000)
    documents = parser.parse_args().documents
    with tempfile.TemporaryDirectory() as scratch:
        figures = soak(Path(scratch, "state"), documents)
    print(hardware(), table(figures), sep="\n\n")
    sys.exit(any(figure.missed for figure in figures))


if __name__ == "__main__":
    main()
