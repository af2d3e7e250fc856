"""Kill -9 again and again, and check that each record counts once."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
from kafka import KafkaProducer

from benchmarks.figures import Figure, hardware, table
from benchmarks.runs import COMMAND, serving
from tests.durability import states
from tests.support import corpus
from tests.support.kafka import Broker
from tests.support.service import eventually
from tools.local_kafka import LocalKafka
from topictide_client import Client
from topictide_client.v1 import topic_service_pb2 as pb

_NONE = ("≤", 0)
_FLAGS = ("--topics=6", "--slice=1d", "--checkpoint-seconds=0.5")
_PIECE, _PIECES_A_DAY = 50, 40
_LONGEST_LIFE = 1.5  # seconds, from the first sign of learning

Send = Callable[[Client, int], object]  # hands over one numbered piece, or raises


def piece(number: int) -> list[bytes]:
    """Records without ids, so that the window of repeats cannot hide a double count."""
    day = number // _PIECES_A_DAY
    themes = (*corpus.THEMES, *list(corpus.NEW_THEMES)[: day % 3])
    rows = corpus.records(_PIECE, 1, seed=number, themes=themes, first_day=day)
    return [*states.encoded(states.without_ids(rows)), b"{bad"]


class Stream:
    """Pieces go to a service that is killed. One that was not acknowledged is sent again."""

    def __init__(self, name: str, state: Path, send: Send, *flags: str) -> None:
        self._name, self._state, self._send, self._flags = name, state, send, (*_FLAGS, *flags)
        self._sent = 0
        self._answers: dict[int, set[bytes]] = {}  # to one question, by model version

    def survive(self, kills: int, rng: random.Random) -> list[Figure]:
        for _ in range(kills):
            with serving(self._state, *self._flags) as (address, pid), Client(address) as client:
                self._live(client, pid, rng.uniform(0, _LONGEST_LIFE))
        with serving(self._state, *self._flags) as (address, _), Client(address) as client:
            self._send_next(client)
            with suppress(AssertionError):  # records that never come are counted below
                states.wait_for_records(client, self._sent * (_PIECE + 1))
            eventually(lambda: not any(each.lag for each in client.status().partitions))
        status, documents = states.status_of(self._state), self._sent * _PIECE
        query = "SELECT sum(documents) FROM parts WHERE until IS NULL"
        in_slices = states.query(self._state, query)[0][0]
        miscounted = abs(status.documents - documents) + abs(status.rejected - self._sent)
        confused = sum(len(answers) > 1 for answers in self._answers.values())
        return [
            Figure(f"{self._name}: kills", [kills]),
            Figure(f"{self._name}: documents", [documents]),
            Figure(f"{self._name}: records lost or counted twice", [miscounted], _NONE),
            Figure(f"{self._name}: error in the slices' sum", [abs(in_slices - documents)], _NONE),
            Figure(f"{self._name}: model versions seen", [len(self._answers)]),
            Figure(f"{self._name}: versions that named two models", [confused], _NONE),
        ]

    def _live(self, client: Client, pid: int, seconds: float) -> None:
        first, give_up = client.status().model_version, time.monotonic() + 120
        killer = threading.Timer(seconds, os.kill, (pid, signal.SIGKILL))
        try:
            while time.monotonic() < give_up:
                self._send_next(client)
                status = client.status()
                if status.vocabulary_size:
                    answer = client.infer(corpus.text_about("sport"))
                    seen = self._answers.setdefault(answer.model_version, set())
                    seen.add(answer.SerializeToString())
                if status.model_version != first and killer.ident is None:
                    killer.start()
                time.sleep(0.03)
            raise TimeoutError(f"{self._name}: nothing was learned")
        except grpc.RpcError as error:
            if killer.ident is None or error.code() is not grpc.StatusCode.UNAVAILABLE:
                raise
        finally:
            killer.cancel()

    def _send_next(self, client: Client) -> None:
        self._send(client, self._sent)
        self._sent += 1


def ingest(folder: Path, kills: int, rng: random.Random) -> list[Figure]:
    def send(client: Client, number: int) -> None:
        client.call("Ingest", pb.IngestRequest(request_id=str(number), records=piece(number)))

    return Stream("Ingest", folder / "state", send).survive(kills, rng)


def kafka(folder: Path, kills: int, rng: random.Random) -> list[Figure]:
    with LocalKafka(folder / "broker") as node:
        topic = Broker(node.address).create_topic(partitions=3)
        with KafkaProducer(bootstrap_servers=node.address, linger_ms=5) as producer:

            def send(_: Client, number: int) -> None:
                for sent in [producer.send(topic, r, partition=number % 3) for r in piece(number)]:
                    sent.get(60)

            flags = f"--kafka={node.address}", f"--kafka-topic={topic}"
            return Stream("Kafka", folder / "state", send, *flags).survive(kills, rng)


def files(folder: Path, kills: int, rng: random.Random) -> list[Figure]:
    """Each run is killed until it ends, and must then equal an unbroken one."""
    rows = states.with_rare_words(states.story(per_day=5000), 3000)
    path = corpus.write_jsonl(folder / "input.jsonl", rows)
    fit = [*COMMAND, "fit", str(path), "--topics=6", "--slice=1d", "--passes=3", "--max-words=1000"]
    fit += ["--checkpoint-seconds=0.01"]
    subprocess.run([*fit, f"--state={folder / 'unbroken'}"], check=True, stdout=subprocess.DEVNULL)
    expected, killed, runs, different = states.learned(folder / "unbroken"), 0, 0, 0
    while killed < kills:
        state, code = folder / f"state-{runs}", None
        while code != 0:
            before = set(state.glob("checkpoints/*"))
            with subprocess.Popen([*fit, f"--state={state}"], stdout=subprocess.DEVNULL) as process:
                if killed < kills:
                    while process.poll() is None and set(state.glob("checkpoints/*")) == before:
                        time.sleep(0.002)
                    time.sleep(rng.expovariate(1 / 0.1))
                    process.kill()
            code = process.returncode
            if code not in (0, -signal.SIGKILL):
                raise RuntimeError("topictide fit failed")
            killed += code != 0
        runs, different = runs + 1, different + (states.learned(state) != expected)
    return [
        Figure("File: kills", [killed]),
        Figure("File: runs", [runs]),
        Figure(
            "File: runs whose model or history differs from an unbroken one", [different], _NONE
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given, trials = parser.parse_args(), (kafka, ingest, files)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(trials)) as threads:
        running = [
            threads.submit(
                trial,
                Path(tempfile.mkdtemp(dir=scratch)),
                len(range(number, given.kills, len(trials))),
                random.Random(f"{given.seed} {number}"),
            )
            for number, trial in enumerate(trials)
        ]
        figures = [figure for each in running for figure in each.result()]
    print(hardware(), table(figures), sep="\n\n")
    sys.exit(any(figure.missed for figure in figures))


if __name__ == "__main__":
    main()
