"""Call Infer at ten times the rate that it can serve."""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from grpc import StatusCode

from benchmarks.figures import Figure, hardware, table
from benchmarks.runs import serving
from benchmarks.soak import calls, resident_mb, texts
from tests.support.service import eventually
from topictide_client import Client
from topictide_client.v1 import topic_service_pb2 as pb

_TIMES = 10.1  # a little over, as the last calls leave late
_LEARNED, _DOCUMENTS_A_CALL = 20_000, 1000
_CALLERS, _DEADLINE_SECONDS = 4, 10


def served_rate(call: Callable[[], object], seconds: float) -> float:
    """Calls a second, from callers that each wait for an answer. None may fail."""

    def count(_: int) -> int:
        made = 0
        while time.monotonic() < began + seconds:
            call()
            made += 1
        return made

    began = time.monotonic()
    with ThreadPoolExecutor(_CALLERS) as callers:
        return sum(callers.map(count, range(_CALLERS))) / (time.monotonic() - began)


class Flood:
    """Calls at a set rate, whatever comes back."""

    def __init__(self) -> None:
        self.milliseconds: dict[StatusCode, list[float]] = defaultdict(list)
        self.sent = 0

    def run(self, start: Callable[[], Any], rate: float, seconds: float) -> None:
        began = time.monotonic()
        while (now := time.monotonic()) < began + seconds:
            if self.sent < (now - began) * rate:
                start().add_done_callback(partial(self._note, now))
                self.sent += 1
            else:
                time.sleep(0.001)

    def _note(self, began: float, call: Any) -> None:
        self.milliseconds[call.code()].append(1000 * (time.monotonic() - began))

    def has_ended(self) -> bool:
        return sum(map(len, list(self.milliseconds.values()))) == self.sent


def overload(state: Path, seconds: float) -> list[Figure]:
    request = pb.InferRequest(documents=[{"text": text} for text in texts(_DOCUMENTS_A_CALL)])
    with serving(state) as (address, pid), grpc.insecure_channel(address) as channel:
        with Client(address) as client:
            for records in calls(_LEARNED):
                client.ingest(records=records)
            eventually(lambda: client.status().committed_documents == _LEARNED)
        # Bytes in and out, so that the callers take little of the machine.
        infer, message = (
            channel.unary_unary("/topictide.v1.TopicService/Infer"),
            request.SerializeToString(),
        )
        call, flood = partial(infer, message, _DEADLINE_SECONDS), Flood()
        call()
        before, resting = served_rate(call, seconds / 4), resident_mb(pid)
        flood.run(partial(infer.future, message, _DEADLINE_SECONDS), _TIMES * before, seconds)
        stopped, loaded = time.monotonic(), resident_mb(pid)
        eventually(flood.has_ended)
        call()
        recovery, after = time.monotonic() - stopped, served_rate(call, seconds / 4)
    served, shed = (flood.milliseconds[c] for c in (StatusCode.OK, StatusCode.RESOURCE_EXHAUSTED))
    return [
        Figure(f"Calls of {_DOCUMENTS_A_CALL:,} documents a second, before", [before]),
        Figure("Rate offered, over that", [flood.sent / seconds / before], ("≥", 10)),
        Figure("Rate served meanwhile, over that", [len(served) / seconds / before]),
        Figure("Calls shed with RESOURCE_EXHAUSTED", [len(shed)], ("≥", 1)),
        Figure("Calls that failed otherwise", [flood.sent - len(served) - len(shed)], ("≤", 0)),
        Figure("Served calls' ms, 99th percentile", [float(np.quantile(served or 0, 0.99))]),
        Figure("Shed calls' ms, 99th percentile", [float(np.quantile(shed or 0, 0.99))]),
        Figure("Resident MB, before", [resting]),
        Figure("Resident MB, under load", [loaded]),
        Figure("Seconds to recover", [recovery], ("≤", 3)),
        Figure("Rate afterwards, over that before", [after / before], ("≥", 0.8)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="how long the overload lasts")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as scratch:
        figures = overload(Path(scratch, "state"), seconds)
    print(hardware(), table(figures), sep="\n\n")
    sys.exit(any(figure.missed for figure in figures))


if __name__ == "__main__":
    main()
