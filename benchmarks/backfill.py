"""Training on Ray: its quality, its costs, and the tables of docs/capacity.md."""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil

from benchmarks import replicas, runs
from benchmarks.figures import Figure, hardware, ratios, table
from benchmarks.scoring import score
from benchmarks.splits import abstracts, corpus, write_records
from tests.support.clusters import InProcess, Stored, Unlucky, backfill, two_nodes
from tests.support.engines import opened
from tests.support.kafka import Broker
from tools.local_kafka import LocalKafka
from topictide.engine import wave
from topictide.engine.intake import Intake
from topictide.engine.writer import Writer
from topictide.model import share
from topictide.streams import file_plan
from topictide.streams.backfill import pieces, schedule
from topictide.streams.backfill.cluster import connected
from topictide.streams.backfill.run import Run

TOPICS = 100
WITHIN = ("≤", 1.02)
CORES, BYTES_A_SECOND, MACHINES = 8, 10e9 / 8, (1, 10, 100)  # of the projection
STEP = file_plan._BATCH_BYTES // 1100  # documents, at an abstract's size
FULL_SHARE = schedule._STEPS_A_SHARE * STEP


@contextmanager
def new_model(folder: Path, **settings: Any) -> Iterator[Any]:
    with opened(runs.new_state(folder), topics=TOPICS, passes=1, threads=1, **settings) as model:
        yield model


def perplexity(model: Any) -> float:
    return score(abstracts(), model.reader.export()).perplexity


def quality(folder: Path, seeds: range) -> list[Figure]:
    """The workers' functions run in this process, which gives the model that a cluster would."""
    dates = {each["id"]: each["timestamp"] for each in corpus("acl-abstracts")}
    undated = abstracts().tokenised()
    dated = [each | {"timestamp": dates[each["id"]]} for each in undated]
    figures = []
    for name, records in {"One slice": undated, "Slices of ten years": dated}.items():
        path, found = write_records(folder / "tokens.jsonl", records), {0: [], 2: [], 8: []}
        for workers, seed in ((workers, seed) for workers in found for seed in seeds):
            with new_model(folder, seed=seed, slice="10y") as model:
                backfill(model, InProcess(workers), path) if workers else model.fit(path)
                found[workers].append(perplexity(model))
        figures.append(Figure(f"{name}: perplexity in one process", alone := found.pop(0)))
        for workers, values in found.items():
            figures.append(
                Figure(f"… with {workers} workers, relative", ratios(values, alone), WITHIN)
            )
    return figures


def losses(folder: Path, _: range) -> list[Figure]:
    records = [{"tokens": tokens} for tokens in abstracts().tokens()]  # no ids to hide a repeat
    path = write_records(folder / "tokens.jsonl", records)
    with new_model(folder) as alone, new_model(folder) as model:
        with two_nodes(400 << 20) as nodes, connected(nodes.address, None) as cluster:
            backfill(model, unlucky := Unlucky(cluster, nodes, folder), path)
        counted = model.status.documents, model.slices()[0].documents
        return [
            Figure("Documents", [len(records)]),
            Figure("Losses in mid-run: a worker, then a node", [len(unlucky.losses)], ("≥", 2)),
            Figure("Documents miscounted", [sum(abs(n - len(records)) for n in counted)], ("≤", 0)),
            Figure(
                "Perplexity, relative", [perplexity(model) / perplexity(alone.fit(path))], WITHIN
            ),
        ]


class Meter(InProcess):
    """Processor time and bytes, by part. A part's time leaves out that of the parts within it."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self.seconds, self.calls, self.bytes = Counter(), Counter(), Counter()
        self.sent = 0  # documents
        self._inner = threading.local()

    def timed(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def run(*arguments: Any, **options: Any) -> Any:
            before, began = getattr(self._inner, "seconds", 0.0), time.thread_time()
            try:
                return function(*arguments, **options)
            finally:
                took = time.thread_time() - began
                self.seconds[name] += took - (getattr(self._inner, "seconds", 0.0) - before)
                self._inner.seconds = before + took
                self.calls[name] += 1

        return run

    def submit(self, function: Any, *arguments: Any) -> Stored:
        name = "learn" if function is pieces.learn else "read"
        result = self.timed(name, super().submit)(function, *arguments)
        if function is pieces.learn:
            self.sent += len(arguments[2].keys)
            self.bytes["briefing"] = max(self.bytes["briefing"], len(arguments[0].data))
            self.bytes["findings"] = max(self.bytes["findings"], len(result.data))
        return result

    def scatter(self, count: int, function: Any, *arguments: Any) -> list[Stored]:
        return self.timed("sort", super().scatter)(count, function, *arguments)

    def stream(self, function: Any, *arguments: Any) -> Iterator[Stored]:
        started = super().stream
        stored = self.timed("read", lambda: list(started(function, *arguments)))()
        self.bytes["pieces"] += sum(len(each.data) for each in stored[1::2])
        return iter(stored)


class Costs(NamedTuple):
    """In seconds of one core, and in bytes."""

    read: float
    sort: float
    learn: float
    count: float
    own: float
    share: float
    wave: float
    commit: float
    piece_bytes: float
    briefing_bytes: float
    findings_bytes: float
    alone: float
    on_ray: float

    def serial(self, machines: int) -> float:
        """The writer's seconds for a document, in full waves sent to each machine."""
        cores = machines * CORES
        wave = self.wave + self.commit + self.own * STEP
        wave += (machines - 1) * self.briefing_bytes / BYTES_A_SECOND
        share = self.share + self.findings_bytes / BYTES_A_SECOND
        return self.count + (share + wave / cores) / FULL_SHARE

    def parallel(self, machines: int, learning: bool) -> float:
        return (self.read + self.sort + self.learn * learning) / (machines * CORES)


def family_seconds() -> float:
    total = time.process_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def measure_costs(folder: Path, copies: int) -> Costs:
    texts = [each["text"] for each in corpus("acl-abstracts")]
    rows = ({"id": f"{copy}/{n}", "text": t} for copy in range(copies) for n, t in enumerate(texts))
    path, documents = write_records(folder / "raw.jsonl", rows), copies * len(texts)
    toy = write_records(folder / "toy.jsonl", ({"text": text[:80]} for text in texts[:20_000]))

    def seconds_for(learn: Callable[[Any, Path], Any]) -> float:
        for each in (toy, path):  # the first loads the kernels
            with new_model(folder) as model:
                began = family_seconds()
                learn(model, each)
        return (family_seconds() - began) / documents

    with two_nodes(1 << 30) as nodes, connected(nodes.address, None) as cluster:
        on_ray = seconds_for(lambda model, each: backfill(model, cluster, each))
    plain, meter = Meter(workers=0), Meter(workers=2)
    with patch.object(Intake, "take", plain.timed("take", Intake.take)):
        alone = seconds_for(lambda model, each: (plain.seconds.clear(), model.fit(each)))
    take = Intake.take
    parts = [
        (wave.Briefing, "of", "wave"), (wave, "merge", "wave"), (Run, "_send", "wave"),
        (wave.Wave, "_rows", "share"), (share, "_add", "share"), (Writer, "publish", "commit"),
    ]  # fmt: skip

    full_sizes: list[int] = []

    def take_by_size(intake: Intake, batch: Any) -> None:
        is_full = len(batch) > 0.8 * meter.workers * FULL_SHARE  # steps are cut by bytes
        full_sizes.extend([len(batch)] * is_full)
        meter.timed("take full" if is_full else "take", take)(intake, batch)

    with ExitStack() as stack:
        model = stack.enter_context(new_model(folder))
        stack.enter_context(patch.object(Intake, "take", take_by_size))
        for owner, name, part in parts:
            stack.enter_context(patch.object(owner, name, meter.timed(part, getattr(owner, name))))
        began = time.process_time()
        backfill(model, meter, path)
        seconds, calls = meter.seconds, meter.calls
        planning = time.process_time() - began - seconds.total()
    if not full_sizes:
        raise SystemExit("No wave was full. Raise --copies.")
    shares = meter.called.count("learn")
    return Costs(
        read=seconds["read"] / documents,
        sort=seconds["sort"] / documents,
        learn=seconds["learn"] / meter.sent,
        count=planning / documents + seconds["take full"] / sum(full_sizes),
        own=plain.seconds["take"] / documents,
        share=seconds["share"] / shares,
        wave=seconds["wave"] / (shares / meter.workers),
        commit=seconds["commit"] / calls["commit"],
        piece_bytes=meter.bytes["pieces"] / documents,
        briefing_bytes=meter.bytes["briefing"],
        findings_bytes=meter.bytes["findings"],
        alone=alone,
        on_ray=on_ray,
    )


def markdown(head: list[str], rows: list[list[Any]]) -> str:
    def cell(value: Any) -> str:
        return value if isinstance(value, str) else f"{float(f'{value:.2g}'):,.10g}"

    rule = ["---", *["---:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in [head, rule, *rows])


def training_tables(costs: Costs) -> str:
    measured = [
        ["Worker: read and tokenise, µs a document", costs.read * 1e6],
        ["Worker: put in order, µs a document", costs.sort * 1e6],
        ["Worker: learn in a wave, µs a document", costs.learn * 1e6],
        ["Writer: plan, count and admit words, µs a document", costs.count * 1e6],
        ["Writer: learn a document itself, µs", costs.own * 1e6],
        ["Writer: look up one share's words and add its counts, ms", costs.share * 1e3],
        ["Writer: cut out the model and merge, ms a wave", costs.wave * 1e3],
        ["Writer: commit, ms", costs.commit * 1e3],
        ["Tokenised, bytes a document", costs.piece_bytes],
        ["To the writer, bytes a document", pieces.ENTRY.itemsize],
        ["The model, MB a wave to each machine", costs.briefing_bytes / 1e6],
        ["A share's counts, MB to the writer", costs.findings_bytes / 1e6],
        ["All of a plain `fit`, µs a document", costs.alone * 1e6],
        ["All of a `fit` on two real nodes, Ray's processes included", costs.on_ray * 1e6],
    ]
    large = [1 / (costs.serial(n) + costs.parallel(n, learning=True)) for n in MACHINES]
    small = [1 / (costs.count + costs.own + costs.parallel(n, learning=False)) for n in MACHINES]
    projected = [
        ["Large slices, documents/s", *large],
        ["… as a multiple of a plain `fit` on one core", *(rate * costs.alone for rate in large)],
        ["… the writer's part of the time, %"]
        + [100 * rate * costs.serial(n) for rate, n in zip(large, MACHINES, strict=True)],
        ["… millions of documents before waves are full"]
        + [n * CORES * FULL_SHARE / schedule._GROWTH / 1e6 for n in MACHINES],
        ["Small slices, documents/s", *small],
        ["Millions of documents in 10 GB of object store a machine"]
        + [n * 10e9 / (2 * costs.piece_bytes) / 1e6 for n in MACHINES],
    ]
    even = next(n for n in range(1, 10_000) if costs.serial(n) >= costs.parallel(n, True))
    return "\n\n".join(
        [
            markdown(["Measured", "Cost"], measured),
            markdown([f"Projected, machines of {CORES} cores", *map(str, MACHINES)], projected),
            f"Projected: the writer takes over half of the time from {even * CORES} cores on.",
        ]
    )


def serving_tables(folder: Path, documents: int) -> str:
    with ExitStack() as stack:
        start = stack.enter_context(replicas.processes(folder))
        figures = replicas.costs(start, folder, documents, TOPICS)
        (node := LocalKafka(folder / "kafka")).start()
        stack.callback(node.stop)
        figures += replicas.worker(start, folder / "store", Broker(node.address), documents)
    found = {figure.name: sum(figure.values) / len(figure.values) for figure in figures}
    scaled = {
        "Replicas, calls/s of one document": "replica's Infer, calls/s of one document",
        "Replicas, documents/s in large calls": "replica's Infer, documents/s in calls of 1,000",
        "Scoring workers, documents/s": "worker, documents/s",
        "Read from the store for each snapshot, MB": "later swap, MB",
    }
    rows = [[name, *(n * found[of] for n in MACHINES)] for name, of in scaled.items()]
    measured = [[name[0].upper() + name[1:], value] for name, value in found.items()]
    head = ["Projected, processes with two cores each", *map(str, MACHINES)]
    own = markdown([f"Measured, after {documents:,} documents", "Mean"], measured)
    return f"{own}\n\n{markdown(head, rows)}"


def main() -> None:
    checks = {"quality": quality, "losses": losses}
    parts = [*checks, "training", "serving"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="repeats")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--copies", type=int, default=5, help="of the abstracts, for training")
    parser.add_argument("--documents", type=int, default=200_000, help="for serving")
    options, missed = parser.parse_args(), False
    if "TOPICTIDE_CORPORA" not in os.environ:
        parser.error("set TOPICTIDE_CORPORA to the folder of the real corpora")
    print(hardware())
    for part in options.only or parts:
        with tempfile.TemporaryDirectory() as name:
            if part in checks:
                figures = checks[part](Path(name), range(options.seeds))
                text, missed = table(figures), missed or any(each.missed for each in figures)
            elif part == "training":
                text = training_tables(measure_costs(Path(name), options.copies))
            else:
                text = serving_tables(Path(name), options.documents)
        print(f"\n{text}", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
